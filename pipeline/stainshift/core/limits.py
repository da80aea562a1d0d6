"""The limits on study files and sample sheets, which keep a wrong or damaged file from filling the memory."""

from pathlib import Path

from stainshift.core.errors import Problem

MAX_YAML_BYTES = 1_000_000
MAX_NESTING = 32
MAX_SHEET_BYTES = 200_000_000
MAX_UNPACKED_BYTES = 500_000_000
MAX_ROWS, MAX_CELL_CHARACTERS = 1_048_576, 32_767
"""These are Excel's limits too."""
MAX_CELLS = 20_000_000


def require_small_file(path: Path, most_bytes: int) -> None:
    """Refuse a file that is too large, and a pipe or device, which may never end. A missing file passes."""
    if path.exists() and not path.is_file():
        raise Problem(f"{path} is {'a folder' if path.is_dir() else 'a pipe or a device'}. Name a file.")
    if path.is_file() and path.stat().st_size > most_bytes:
        raise Problem(
            f"{path.name} is too large: the limit is {most_bytes // 10**6} MB. Is it the right file?"
        )


def too_large(sheet: Path, excess: str) -> Problem:
    """Return the refusal of a sheet, for an excess such as `1,048,576 rows`."""
    return Problem(
        f"{sheet.name} is too large: it has over {excess}, which is the limit. Copy the samples' rows and "
        "columns into a new file."
    )


def require_small_table(sheet: Path, rows: int, cells: int) -> None:
    if rows > MAX_ROWS:
        raise too_large(sheet, f"{MAX_ROWS:,} rows")
    if cells > MAX_CELLS:
        raise too_large(sheet, f"{MAX_CELLS:,} cells")


def long_cell(sheet: Path) -> Problem:
    return too_large(sheet, f"{MAX_CELL_CHARACTERS:,} characters in one cell")
