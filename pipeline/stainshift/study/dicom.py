"""The few facts of a single DICOM file that OpenSlide gives only for a whole slide."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

SERIES, PIXEL_SPACING, COLUMNS, ROWS = (0x20, 0xE), (0x28, 0x30), (0x48, 0x6), (0x48, 0x7)
PER_FRAME = (0x5200, 0x9230)
"""This sequence and the pixels after it are large, and hold nothing that is needed."""
ITEM_GROUP, SEQUENCE_END = 0xFFFE, 0xE0DD
LONG_TYPES = {b"OB", b"OD", b"OF", b"OL", b"OV", b"OW", b"SQ", b"SV", b"UC", b"UN", b"UR", b"UT", b"UV"}
UNDEFINED_LENGTH = 0xFFFFFFFF
Tag = tuple[int, int]


class Header(NamedTuple):
    series: bytes | None
    """The files of one slide share it."""
    size: tuple[int, int]
    pixel_spacing_mm: float | None


def _elements(file: BinaryIO, end: int | None, depth: int) -> Iterator[tuple[Tag, int, bytes]]:
    """Tag, depth and value, in the explicit little-endian encoding that slides have (DICOM part 5, 7.1.2)."""
    while end is None or file.tell() < end:
        group, element, kind, length = struct.unpack("<HH2sH", file.read(8))
        if (group, element) == (ITEM_GROUP, SEQUENCE_END):
            return
        if group == ITEM_GROUP:
            continue
        if kind in LONG_TYPES:
            (length,) = struct.unpack("<I", file.read(4))
        if depth == 0 and (group, element) >= PER_FRAME:
            return
        if kind == b"SQ":
            yield from _elements(
                file, None if length == UNDEFINED_LENGTH else file.tell() + length, depth + 1
            )
        elif length == UNDEFINED_LENGTH or not kind.isupper():
            raise ValueError("another encoding")
        elif kind in LONG_TYPES:
            file.seek(length, 1)
        else:
            yield (group, element), depth, file.read(length)


def read_header(path: Path) -> Header:
    """As much as can be read. Whether the file is sound is for OpenSlide to say."""
    values: dict[Tag, bytes] = {}
    spacing_mm = None
    with suppress(OSError, struct.error, ValueError, RecursionError), path.open("rb") as file:
        if file.read(132).endswith(b"DICM"):
            for tag, depth, value in _elements(file, None, 0):
                if tag == PIXEL_SPACING:
                    spacing_mm = float(value.split(b"\\")[0])
                elif depth == 0:
                    values[tag] = value
    columns, rows = (int.from_bytes(values.get(tag, b""), "little") for tag in (COLUMNS, ROWS))
    return Header(values.get(SERIES, b"").rstrip(b"\0 ") or None, (columns, rows), spacing_mm)


def files_beside(path: Path) -> list[Path]:
    return sorted(other for other in path.parent.glob("*.[dD][cC][mM]") if other.is_file() and other != path)


def others_of_slide(path: Path) -> list[Path]:
    """The files beside it, except those that are known to belong to another slide."""
    own = read_header(path).series
    return [other for other in files_beside(path) if not own or read_header(other).series in (own, None)]
