"""Tables for a LaTeX manuscript. They need no package."""

import math
import re
import textwrap
import unicodedata
from collections.abc import Iterator

from stainshift.report.marks import FLAGGED, INCOMPLETE, ONE_SEED, RAISED_DIGITS

LINE_CHARACTERS, SMALL_CHARACTERS = 62, 86
"""What a line of the class `article` holds, in its usual print and in 7 pt."""
PAGE_LINES, SMALL_LINE = 32, 2 / 3
"""The lines of a table that fit a page below its caption, and the height of one in small print."""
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


def _width(text: str) -> float:
    """Return the width in digits. A capital is about half as wide again."""
    return len(text) + sum(map(str.isupper, text)) / 2


def _widths(rows: list[list[str]]) -> list[float] | None:
    """Return each column's width in small print, or None if the table fits a line without wrapping.

    A column gets room for its longest word, and what is left of the line goes to the longer cells.
    """
    columns = list(zip(*rows, strict=True))
    if sum(max(map(_width, column)) + 3 for column in columns) <= LINE_CHARACTERS:
        return None
    words = ([word for cell in column for word in cell.split()] for column in columns)
    least = [max((_width(word[: BREAK_AFTER * 3 // 2]) for word in of), default=0) + 1.5 for of in words]
    cells = [max(map(_width, column[1:] or column)) + 1.5 for column in columns]
    wanted = [max(0, whole - room) for whole, room in zip(cells, least, strict=True)]
    spare = min(1, max(0, SMALL_CHARACTERS - sum(least)) / max(1, sum(wanted)))
    widths = [room + spare * more for room, more in zip(least, wanted, strict=True)]
    return [SMALL_CHARACTERS * width / sum(widths) for width in widths]


def _tabular(rows: list[list[str]], widths: list[float] | None) -> list[str]:
    size, layout, start = "", "l" * len(rows[0]), ""
    if widths:
        size, start = r"\scriptsize\setlength{\tabcolsep}{2pt}", r"\raggedright "
        shares = (math.floor(1000 * width / SMALL_CHARACTERS) / 1000 for width in widths)
        layout = "".join(rf"p{{\dimexpr{share}\linewidth-4pt}}" for share in shares)
    header, *body = (" & ".join(start + _escaped(cell) for cell in row) + r" \tabularnewline" for row in rows)
    return [
        f"{{{size}",
        rf"\begin{{tabular}}{{{layout}}}",
        *(r"\hline", header, r"\hline", *body, r"\hline"),
        r"\end{tabular}\par}\medskip",
    ]


def _pieces(rows: list[list[str]]) -> Iterator[tuple[list[str], float]]:
    """Yield the rows as tabulars that each fit a page, with the lines that each takes."""
    widths, (header, *body) = _widths(rows), rows

    def lines(row: list[str]) -> float:
        if widths is None:
            return 1
        wrapped = (
            textwrap.wrap(cell, max(1, int(width) - 2)) for cell, width in zip(row, widths, strict=True)
        )
        return SMALL_LINE * max(1, *map(len, wrapped))

    piece = [header]
    for row in body:
        if len(piece) > 1 and sum(map(lines, [*piece, row])) > PAGE_LINES:
            yield _tabular(piece, widths), sum(map(lines, piece))
            piece = [header]
        piece.append(row)
    yield _tabular(piece, widths), sum(map(lines, piece))


def latex_table(name: str, caption: str, parts: list[list[list[str]]]) -> str:
    """Return a float, which goes on in further ones if it is taller than a page."""
    start, taken = [r"\begin{table}", r"\centering"], 0.0
    lines = [*start, rf"\caption{{{caption.translate(ESCAPES)}}}", rf"\label{{tab:{name}}}"]
    for tabular, height in (piece for part in parts for piece in _pieces(part)):
        if taken and taken + height > PAGE_LINES:
            lines += [r"\end{table}", *start, rf"Table~\ref{{tab:{name}}}, continued\par\medskip"]
            taken = 0
        lines += tabular
        taken += height + 1
    return "\n".join([*lines, r"\end{table}"]) + "\n"
