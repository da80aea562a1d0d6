"""Image formats that stainshift does not read, each with a way to convert it."""

from pathlib import PurePath

from stainshift.core.errors import Problem

BY_QUPATH = "Convert it to OME-TIFF, with QuPath's File > Export images or with Bio-Formats' bfconvert."
BY_VIEWER = "Export it as SVS or pyramidal TIFF with the scanner's own software."
FOREIGN_FORMATS = {
    ".vsi": ("an Olympus VSI, which itself holds only a preview", BY_QUPATH),
    ".zarr": ("an OME-Zarr", "Convert it to OME-TIFF, with QuPath's File > Export images or raw2ometiff."),
    ".lif": ("a Leica LIF", BY_QUPATH),
    ".nd2": ("a Nikon ND2", BY_QUPATH),
    ".oir": ("an Olympus OIR", BY_QUPATH),
    ".zvi": ("a Zeiss ZVI", BY_QUPATH),
    ".jp2": ("a bare JPEG 2000 file", BY_QUPATH),
    ".ndpis": ("a Hamamatsu list of scans", "Name the brightfield .ndpi file that it lists."),
    ".isyntax": ("a Philips iSyntax", BY_VIEWER),
    ".i2syntax": ("a Philips iSyntax", BY_VIEWER),
    ".kfb": ("a KFBio slide", BY_VIEWER),
    ".sdpc": ("a Sqray slide", BY_VIEWER),
    ".mdsx": ("a Motic slide", BY_VIEWER),
}


def foreign_format(path: PurePath) -> Problem | None:
    if path.suffix.lower() not in FOREIGN_FORMATS:
        return None
    name, way_out = FOREIGN_FORMATS[path.suffix.lower()]
    return Problem(f"{path.name} is {name}. stainshift does not read that format. {way_out}")


def not_a_file(folder: PurePath) -> Problem:
    return foreign_format(folder) or Problem(
        f"{folder.name} is a folder. Name a file: for a DICOM slide, any one of its files."
    )
