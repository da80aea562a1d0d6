"""The cells of a sample sheet that is an Excel workbook."""

import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any
from xml.parsers import expat

from stainshift.cohort.sheet_header import HEADER_ROWS, known_columns
from stainshift.cohort.spoilt_cells import UNCOMPUTED
from stainshift.core.errors import Problem
from stainshift.core.limits import (
    MAX_CELL_CHARACTERS,
    MAX_NESTING,
    MAX_ROWS,
    MAX_SHEET_BYTES,
    MAX_UNPACKED_BYTES,
    long_cell,
    require_small_file,
    require_small_table,
    too_large,
)

PIECE_BYTES = 1_000_000
STREAMED = {"row", "si", "c"}
"""openpyxl holds one row or shared text at a time, and skips the list of cells to compute."""
MAX_HELD_ELEMENTS = 500_000
DAMAGE = (zipfile.BadZipFile, zlib.error, expat.ExpatError, SyntaxError, OSError, EOFError, RuntimeError)
MISFITS = (LookupError, ValueError, TypeError)
"""What openpyxl raises for sound XML that is no workbook's."""


class _Survey:
    """Goes through a workbook's XML piece by piece, and refuses what would be too much for openpyxl."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.has_formulas = False
        self._elements = 0
        self._held = 0
        self._held_at_starts: list[int] = []

    def _start(self, tag: str, _attributes: object) -> None:
        self._elements += 1
        self._held_at_starts.append(self._held)
        self._held += 1
        if len(self._held_at_starts) > MAX_NESTING:
            raise too_large(self.path, f"{MAX_NESTING} levels of nesting")

    def _end(self, tag: str) -> None:
        before, name = self._held_at_starts.pop(), tag.rpartition(":")[2]
        self.has_formulas |= name == "f"
        if name in STREAMED and (name != "c" or len(self._held_at_starts) == 1):
            self._held = before

    def _refuse_entities(self, *_: object) -> None:
        raise ValueError("it declares XML entities")

    def count(self, pieces: Iterator[bytes]) -> None:
        """Count a part's rows and cells by their tags, which is many times quicker than parsing it."""
        rows = cells = 0
        for piece in pieces:
            rows += piece.count(b"<row ") + piece.count(b"<row>")
            cells += sum(map(piece.count, (b"<c ", b"<c>", b"<c/", b"<si>", b"<si/")))
            require_small_table(self.path, rows, cells)

    def parse(self, pieces: Iterator[bytes]) -> None:
        parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.EntityDeclHandler = self._refuse_entities
        for piece in pieces:
            before = self._elements
            parser.Parse(piece)
            if len(piece) == PIECE_BYTES and self._elements == before:
                raise long_cell(self.path)
            if self._held > MAX_HELD_ELEMENTS:
                raise too_large(self.path, f"{MAX_HELD_ELEMENTS:,} styles, links and other parts")


def _surveyed(path: Path) -> _Survey:
    require_small_file(path, MAX_SHEET_BYTES)
    survey = _Survey(path)
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise too_large(path, f"{MAX_UNPACKED_BYTES // 10**6} MB when it is unpacked")
        parts = [part for part in archive.infolist() if part.filename.endswith((".xml", ".rels"))]
        for look_at in (survey.count, survey.parse):
            for part in parts:
                with archive.open(part) as content:
                    look_at(iter(partial(content.read, PIECE_BYTES), b""))
    return survey


def _shown(cell: Any) -> str:
    """Return the cell's value as text, with the leading zeros that its format shows."""
    if isinstance(cell.value, int) and re.fullmatch("0+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return "" if cell.value is None else str(cell.value)


def _rows(path: Path, tab: Any, most: int | None = None) -> Iterator[tuple[int, tuple[Any, ...]]]:
    """Yield the number and cells of each row that has any, so that a stray cell widens only its own row."""
    tab.reset_dimensions()
    cells = characters = 0
    for number, row in enumerate(tab.iter_rows(max_row=most), 1):
        if not row and number <= MAX_ROWS:
            continue
        lengths = [len(cell.value) for cell in row if isinstance(cell.value, str)]
        cells, characters = cells + len(row), characters + sum(lengths)
        require_small_table(path, number, cells)
        if lengths and max(lengths) > MAX_CELL_CHARACTERS:
            raise long_cell(path)
        if characters > MAX_SHEET_BYTES:
            raise too_large(path, f"{MAX_SHEET_BYTES // 10**6} MB of text")
        yield number, row


def _tab_of_samples(path: Path, tabs: list[Any]) -> int:
    """Return the index of the tab whose header names three columns or, failing that, the most."""
    columns = [
        max((known_columns(list(map(_shown, row))) for _, row in _rows(path, tab, HEADER_ROWS)), default=0)
        for tab in tabs
    ]
    if sum(count >= 3 for count in columns) > 1:
        raise Problem(f"{path.name} has several tabs that list samples. Keep one.")
    return columns.index(max(columns))


def _table(path: Path) -> list[list[str]]:
    import openpyxl  # Slow to import, and every job imports this module.

    def opened(*, data_only: bool) -> Any:
        return closing(openpyxl.load_workbook(path, read_only=True, data_only=data_only, keep_links=False))

    has_formulas = _surveyed(path).has_formulas
    table, without_value = list[list[str]](), set[tuple[int, int]]()
    with opened(data_only=True) as workbook:
        tab = _tab_of_samples(path, workbook.worksheets)
        for number, row in _rows(path, workbook.worksheets[tab]):
            table += [[]] * (number - 1 - len(table))
            table.append(list(map(_shown, row)))
            if has_formulas:  # One that gave an empty text has the type `str`.
                blank = (cell for cell in row if cell.value is None and cell.data_type != "str")
                without_value.update((cell.row, cell.column) for cell in blank if hasattr(cell, "row"))
    if without_value:
        with opened(data_only=False) as workbook:
            for cell in (cell for _, row in _rows(path, workbook.worksheets[tab]) for cell in row):
                if cell.data_type == "f" and (cell.row, cell.column) in without_value:
                    table[cell.row - 1][cell.column - 1] = UNCOMPUTED
    return table


def workbook_cells(path: Path) -> list[list[str]]:
    """Return the cells of the tab that lists the samples. Each row ends with its own last cell."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Of the features that saving it again would lose.
            return _table(path)
    except (*DAMAGE, *MISFITS) as error:
        raise Problem(f"{path.name} is not an Excel workbook ({error}). Save it again.") from None
