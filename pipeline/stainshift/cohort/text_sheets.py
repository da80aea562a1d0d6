"""The cells of a sample sheet that is saved as text, with commas, semicolons or tabs."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path, PurePath

from stainshift.cohort.sheet_header import HEADER_ROWS, column_names, header_index, known_columns
from stainshift.core.errors import Problem
from stainshift.core.files import read_text
from stainshift.core.limits import (
    MAX_CELL_CHARACTERS,
    MAX_SHEET_BYTES,
    long_cell,
    require_small_file,
    require_small_table,
    too_large,
)
from stainshift.formats.files import is_image

SEPARATORS = "\t,;"
PIECE_BYTES = 1_000_000


def _require_limits(path: Path) -> None:
    """Count the rows and cells without holding them."""
    require_small_file(path, MAX_SHEET_BYTES)
    rows = separators = 0
    with path.open(encoding="latin-1") as file:  # It reads any bytes, and ends lines as `read_text` does.
        while piece := file.read(PIECE_BYTES):
            if len(piece) == PIECE_BYTES and "\n" not in piece:
                raise too_large(path, f"{PIECE_BYTES // 10**6} MB in one line")
            rows, separators = rows + piece.count("\n"), separators + max(map(piece.count, SEPARATORS))
            require_small_table(path, rows, rows + separators)


def _lines(text: str) -> Iterator[str]:
    return (line[0].removesuffix("\n") + "\n" for line in re.finditer(r".*\n|.+", text))


def _separator(text: str) -> str:
    """Return the separator that parts the header into the most known columns."""
    top = [line.replace('"', "") for line in islice(_lines(text), HEADER_ROWS)]
    return max(SEPARATORS, key=lambda sign: max((known_columns(line.split(sign)) for line in top), default=0))


def _closes_its_quotes(lines: Iterable[str], separator: str) -> bool:
    tight = (re.sub(f'" +(?=[{separator}\n])', '"', line) for line in lines)
    try:
        return bool(list(csv.reader(tight, delimiter=separator, skipinitialspace=True, strict=True)))
    except csv.Error:
        return False


def _lines_with_images(lines: Iterable[str], separator: str, header: list[str]) -> int:
    """Count the lines that would name an image if each were a row."""
    if "image" not in header:
        return 0
    column = header.index("image")
    cells = (cell for line in lines for cell in line.split(separator)[column : column + 1])
    return sum(is_image(PurePath(cell.strip('" \n'))) for cell in cells)


def _unclosed_quote(path: Path, row: int) -> Problem:
    return Problem(
        f"{path.name} row {row}: an unclosed quote swallows what follows it. Close it within its line, or "
        "remove it."
    )


def text_cells(path: Path) -> tuple[list[list[str]], str]:
    """Return the cells of each row, and the separator between them.

    A quoted cell may hold line breaks. It is refused if its quote does not close as CSV has it, or if a stray
    quote closes it only after other rows.
    """
    _require_limits(path)
    text = read_text(path)
    separator = _separator(text)
    reader = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True)
    table: list[list[str]] = []
    unread, lines_read, spanning = _lines(text), 0, dict[int, list[str]]()
    try:
        for cells in reader:
            lines, lines_read = list(islice(unread, reader.line_num - lines_read)), reader.line_num
            if any("\n" in cell for cell in cells):
                spanning[len(table)] = lines
            table.append(cells)
    except csv.Error:  # A cell has outgrown the reader's own limit.
        spans_lines = reader.line_num > lines_read + 1
        raise _unclosed_quote(path, len(table) + 1) if spans_lines else long_cell(path) from None
    start = header_index(table)
    header = column_names(table[start] if table else [])
    for index, lines in spanning.items():
        its_own = 1 if index > start else 0
        if not _closes_its_quotes(lines, separator) or _lines_with_images(lines, separator, header) > its_own:
            raise _unclosed_quote(path, index + 1)
    if any(len(cell) > MAX_CELL_CHARACTERS for cells in table for cell in cells):
        raise long_cell(path)
    return table, separator
