"""A user's sheet as cells, for filling in empty ones and leaving the rest as it was written."""

import codecs
import csv
import io
from pathlib import Path

from stainshift.cohort.sheet_header import column_names, header_index
from stainshift.cohort.text_sheets import text_cells
from stainshift.cohort.workbooks import workbook_cells
from stainshift.core.errors import Problem


class SheetTable:
    def __init__(self, path: Path) -> None:
        self.path, self.is_workbook = path, path.suffix.lower() == ".xlsx"
        self._table, self._separator = (workbook_cells(path), ",") if self.is_workbook else text_cells(path)
        start = header_index(self._table)
        self._headings = self._table[start] if self._table else []
        self.columns = column_names(self._headings)
        self._lines = {
            number: line
            for number, line in enumerate(self._table[start + 1 :], start + 2)
            if any(map(str.strip, line)) and line != self._headings
        }
        self.is_changed = False

    @property
    def rows(self) -> dict[int, dict[str, str]]:
        """The cells of each row by their column, under the row's number as a spreadsheet shows it."""
        return {
            number: dict.fromkeys(self.columns, "")
            | dict(zip(self.columns, map(str.strip, line), strict=False))
            for number, line in self._lines.items()
        }

    def _add_column(self, name: str) -> None:
        width = len(self.columns)
        if not self.is_workbook and any(any(line[width:]) for line in self._lines.values()):
            raise Problem(
                f"{self.path.name} has rows with more cells than the header. Quote cells that hold "
                "the separator."
            )
        for line in (line for line in self._table if line == self._headings and line is not self._headings):
            line.append(name)
        for line in self._lines.values():
            line.insert(width, "")
        self.columns.append(name)
        self._headings.append(name)

    def fill(self, number: int, column: str, value: str) -> None:
        """Put a value into a row's cell, and take the request for it out of the row's `todo`."""
        if column not in self.columns:
            self._add_column(column)
        line = self._lines[number]
        line += [""] * (len(self.columns) - len(line))
        line[self.columns.index(column)], self.is_changed = value, True
        if "todo" in self.columns:
            done = tuple(
                f"fill in the {name}" for name, cell in zip(self.columns, line, strict=False) if cell.strip()
            )
            items = line[self.columns.index("todo")].split("; ")
            left = (item for item in items if not item.casefold().rstrip(".").endswith(done))
            line[self.columns.index("todo")] = "; ".join(left)

    def text(self) -> str:
        """Return the sheet as text with its own separator. That of a workbook is CSV."""
        text = io.StringIO()
        csv.writer(text, delimiter=self._separator, lineterminator="\n").writerows(self._table)
        # Excel needs the byte-order mark to open the file as UTF-8 again.
        has_mark = self.is_workbook or self.path.read_bytes().startswith(codecs.BOM_UTF8)
        return "\ufeff" * has_mark + text.getvalue()
