"""Writing a table as CSV, Markdown and LaTeX, with users' names kept as text."""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from stainshift.core.csv_files import write_csv
from stainshift.core.files import write_text
from stainshift.report.cells import INCOMPLETE, ONE_SEED
from stainshift.report.results import FLAGGED, FLAGGED_MEANS

LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        **{character: f"{{{character}}}" for character in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "→": r"$\rightarrow$",
        "↑": r"$\uparrow$",
        "↓": r"$\downarrow$",
        "×": r"$\times$",
        "Δ": r"$\Delta$",
        "²": r"$^2$",
        FLAGGED: r"$^\dagger$",
        INCOMPLETE: r"$^\ddagger$",
        ONE_SEED: r"$^\circ$",
        "–": "--",
    }
)


@dataclass(frozen=True)
class Table:
    name: str
    section: str
    caption: str
    shown: pd.DataFrame
    """Text, laid out for reading."""
    values: pd.DataFrame
    """The numbers behind it, for the CSV file."""

    @property
    def rows(self) -> list[list[str]]:
        """The header, then the body."""
        return [list(self.shown.columns), *self.shown.to_numpy().tolist()]

    @property
    def full_caption(self) -> str:
        """The caption, followed by the meaning of the marks that its cells bear."""
        marks = {
            FLAGGED: FLAGGED_MEANS,
            INCOMPLETE: f"{INCOMPLETE} Some seeds have not been scored yet.",
            f"]{ONE_SEED}": f"{ONE_SEED} A model has one seed, so the interval holds for that trained model "
            "only. Training it again may give a value outside.",
        }
        return " ".join(
            [self.caption, *(meaning for mark, meaning in marks.items() if mark in str(self.rows))]
        )


def with_last(table: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """The table with these columns, where it has them, moved to the end."""
    return table[sorted(table.columns, key=lambda column: column in columns)]


def _markdown(table: Table, caption: str) -> str:
    def text(words: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", words)

    header, *body = ("| " + " | ".join(map(text, row)) + " |" for row in table.rows)
    return "\n".join([text(caption), "", header, "|" + "---|" * table.shown.shape[1], *body, ""])


def _latex(table: Table, caption: str) -> str:
    header, *body = (" & ".join(cell.translate(LATEX) for cell in row) + r" \\" for row in table.rows)
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{caption.translate(LATEX)}}}",
        rf"\begin{{tabular}}{{{'l' * table.shown.shape[1]}}}",
        *(r"\hline", header, r"\hline", *body, r"\hline"),
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def write_table(folder: Path, table: Table, caveat: str) -> None:
    csv, markdown, latex = [folder / f"{table.name}{ending}" for ending in (".csv", ".md", ".tex")]
    caption = f"{table.full_caption} {caveat}".strip()
    write_csv(csv, table.values)
    write_text(markdown, _markdown(table, caption))
    write_text(latex, _latex(table, caption))
