"""Tables for a LaTeX manuscript. They need no package."""

import unicodedata

from stainshift.report.marks import FLAGGED, INCOMPLETE, ONE_SEED, RAISED_DIGITS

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


def _tabular(rows: list[list[str]]) -> list[str]:
    header, *body = (" & ".join(cell.translate(ESCAPES) for cell in row) + r" \\" for row in rows)
    return [
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{'l' * len(rows[0])}}}",
        *(r"\hline", header, r"\hline", *body, r"\hline"),
        r"\end{tabular}}\par\medskip",
    ]


def latex_table(name: str, caption: str, parts: list[list[list[str]]]) -> str:
    lines = [
        r"\begin{table}",
        r"\centering",
        r"\providecommand{\resizebox}[3]{#3}% With the package graphicx, a wide table shrinks to the page.",
        rf"\caption{{{caption.translate(ESCAPES)}}}",
        rf"\label{{tab:{name}}}",
        *(line for part in parts for line in _tabular(part)),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
