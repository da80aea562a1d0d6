"""Tables for a LaTeX manuscript. They need no package."""

import math
import re
import unicodedata

from stainshift.report.marks import FLAGGED, INCOMPLETE, ONE_SEED, RAISED_DIGITS

LINE_CHARACTERS, SMALL_CHARACTERS = 62, 86
"""What a line of the class `article` holds, in its usual print and in 7 pt."""
BREAK_AFTER = 10
GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
"""As in α-SMA or TGF-β. pdfLaTeX knows them only as mathematics."""


def _greek(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    return f"$\\{name.capitalize() if letter.isupper() else name.lower()}$"


ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        **{character: f"{{{character}}}" for character in "[]*"},
        **{letter: _greek(letter) for letter in GREEK},
        **{raised: f"$^{digit}$" for digit, raised in enumerate(RAISED_DIGITS)},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "→": r"$\rightarrow$",
        "↔": r"$\leftrightarrow$",
        "↑": r"$\uparrow$",
        "↓": r"$\downarrow$",
        "×": r"$\times$",
        "µ": r"$\mu$",
        FLAGGED: r"$^\dagger$",
        INCOMPLETE: r"$^\ddagger$",
        ONE_SEED: r"$^\circ$",
        "–": "--",
    }
)


def _escaped(cell: str) -> str:
    """Return the cell as LaTeX, in which a very long word may break."""
    pieces = re.split(rf"(\S{{{BREAK_AFTER}}})(?=\S{{{BREAK_AFTER // 2}}})", cell)
    ends = [r"\hspace{0pt}" * (number % 2) for number in range(len(pieces))]
    return "".join(piece.translate(ESCAPES) + end for piece, end in zip(pieces, ends, strict=True))


def _shares(columns: list[tuple[str, ...]]) -> list[float]:
    """Return each column's share of the line: its longest word first, and the rest for longer cells."""
    words = [max(len(word) for cell in column for word in [*cell.split(), "0"]) for column in columns]
    least = [min(length, BREAK_AFTER * 3 // 2) + 2 for length in words]
    wanted = [
        max(0, max(map(len, column[1:] or column)) + 2 - room)
        for column, room in zip(columns, least, strict=True)
    ]
    spare = max(0, SMALL_CHARACTERS - sum(least)) / max(1, sum(wanted))
    widths = [room + min(1, spare) * more for room, more in zip(least, wanted, strict=True)]
    return [width / sum(widths) for width in widths]


def _tabular(rows: list[list[str]]) -> list[str]:
    """Return plain columns if they fit a line, and else small print in columns that wrap."""
    columns = list(zip(*rows, strict=True))
    if sum(max(map(len, column)) + 3 for column in columns) <= LINE_CHARACTERS:
        size, layout, start = "", "l" * len(columns), ""
    else:
        size, start = r"\scriptsize\setlength{\tabcolsep}{2pt}", r"\raggedright "
        layout = "".join(
            rf"p{{\dimexpr{math.floor(1000 * share) / 1000}\linewidth-4pt}}" for share in _shares(columns)
        )
    header, *body = (" & ".join(start + _escaped(cell) for cell in row) + r" \tabularnewline" for row in rows)
    return [
        f"{{{size}",
        rf"\begin{{tabular}}{{{layout}}}",
        *(r"\hline", header, r"\hline", *body, r"\hline"),
        r"\end{tabular}\par}\medskip",
    ]


def latex_table(name: str, caption: str, parts: list[list[list[str]]]) -> str:
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{caption.translate(ESCAPES)}}}",
        rf"\label{{tab:{name}}}",
        *(line for part in parts for line in _tabular(part)),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
