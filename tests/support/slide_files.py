"""Slides as scanners and converters write them."""

import io
import struct

import numpy as np
import tifffile
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate

WHOLE_SLIDE = "1.2.840.10008.5.1.4.1.1.77.1.6"


def reduced(rgb, factor):
    return np.asarray(Image.fromarray(rgb).reduce(factor))


def padded(rgb, tile_px):
    return np.pad(rgb, ((0, -len(rgb) % tile_px), (0, -rgb.shape[1] % tile_px), (0, 0)), constant_values=255)


def tiles(rgb, tile_px):
    rgb = padded(rgb, tile_px)
    return [
        rgb[y : y + tile_px, x : x + tile_px]
        for y in range(0, len(rgb), tile_px)
        for x in range(0, rgb.shape[1], tile_px)
    ]


def jpeg(rgb, subsampling="4:2:0", **options):
    Image.fromarray(rgb).save(data := io.BytesIO(), "JPEG", quality=95, subsampling=subsampling, **options)
    return data.getvalue()


def write_svs(path, rgb, empty=()):
    """At 1 and 4 µm. `empty` holds the level and the number of each tile that the encoder dropped."""
    with tifffile.TiffWriter(path) as tiff:
        for level, pixels in enumerate((rgb, reduced(rgb, 4))):
            data = [b"" if (level, n) in empty else jpeg(tile) for n, tile in enumerate(tiles(pixels, 64))]
            stored = {"shape": pixels.shape, "dtype": "u1", "tile": (64, 64), "compression": "jpeg"}
            tiff.write(iter(data), **stored, description="Aperio Image Library\n|MPP = 1", metadata=None)
    return path


def _element(group, number, kind, value):
    if kind == "SQ":  # One item, with lengths undefined as scanners write them.
        item = struct.pack("<HHi", 0xFFFE, 0xE000, -1) + value + struct.pack("<HHi", 0xFFFE, 0xE00D, 0)
        return (
            struct.pack("<HH2sHi", group, number, b"SQ", 0, -1)
            + item
            + struct.pack("<HHi", 0xFFFE, 0xE0DD, 0)
        )
    if isinstance(value, list):  # Compressed frames.
        start, end = (
            struct.pack("<HH2sHi", group, number, b"OB", 0, -1),
            struct.pack("<HHi", 0xFFFE, 0xE0DD, 0),
        )
        return start + encapsulate(value) + end
    if kind == "OB":
        return struct.pack("<HH2sHI", group, number, b"OB", 0, len(value)) + value
    data = struct.pack({"US": "<H", "UL": "<I"}[kind], value) if kind in ("US", "UL") else str(value).encode()
    data += (b"\0" if kind == "UI" else b" ") * (len(data) % 2)
    return struct.pack("<HH2sH", group, number, kind.encode(), len(data)) + data


def write_dicom(path, rgb, mpp, series, photometric="RGB", encode=None):
    """Write one level of a slide. `encode` turns a frame into JPEG or JPEG 2000."""
    frames, instance = tiles(rgb, 64), f"2.25.{series}{rgb.shape[1]}"
    meta = _element(2, 2, "UI", WHOLE_SLIDE) + _element(2, 3, "UI", instance)
    data, syntax = np.stack(frames).tobytes(), uid.ExplicitVRLittleEndian
    if encode:
        data = [encode(frame) for frame in frames]
        syntax = uid.JPEGBaseline8Bit if data[0].startswith(b"\xff\xd8") else uid.JPEG2000
    meta += _element(2, 0x10, "UI", syntax)
    spacing = _element(0x28, 0x9110, "SQ", _element(0x28, 0x30, "DS", f"{mpp / 1000}\\{mpp / 1000}"))
    elements = [
        (8, 8, "CS", "ORIGINAL\\PRIMARY\\VOLUME\\NONE"),
        (8, 0x16, "UI", WHOLE_SLIDE),
        (8, 0x18, "UI", instance),
        (8, 0x1115, "SQ", _element(0x20, 0xE, "UI", "2.25.999")),  # Another series, which it refers to.
        (0x20, 0xE, "UI", f"2.25.{series}"),
        (0x20, 0x9311, "CS", "TILED_FULL"),
        (0x28, 2, "US", 3),
        (0x28, 4, "CS", photometric),
        (0x28, 6, "US", 0),
        (0x28, 8, "IS", len(frames)),
        *((0x28, number, "US", n) for number, n in ((0x10, 64), (0x11, 64), (0x100, 8), (0x101, 8))),
        *((0x28, number, "US", n) for number, n in ((0x102, 7), (0x103, 0))),
        (0x48, 6, "UL", rgb.shape[1]),
        (0x48, 7, "UL", rgb.shape[0]),
        (0x5200, 0x9229, "SQ", spacing),
        (0x7FE0, 0x10, "OB", data),
    ]
    header = bytes(128) + b"DICM" + _element(2, 0, "UL", len(meta)) + meta
    path.write_bytes(header + b"".join(_element(*element) for element in elements))
    return path
