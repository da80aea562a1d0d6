"""What a TIFF holds: one scene or several, each with its levels, channels and pixel size."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
import tifffile
from defusedxml import ElementTree
from tifffile import TiffFile, TiffPage

from stainshift.core.errors import Problem
from stainshift.formats.levels import ROUNDING_PX, Level, Size
from stainshift.formats.pyramid import FLUORESCENCE

MICROMETRES = {"nm": 1e-3, "µm": 1, "um": 1, "mm": 1e3, "cm": 1e4, "m": 1e6}
IMAGEJ_MICROMETRES = MICROMETRES | dict.fromkeys(("micron", "microns", "micrometer", "μm", "\\u00b5m"), 1)
ASSOCIATED = re.compile("label|macro|overview|thumbnail|preview", re.IGNORECASE)
PRIMARIES = ("red", "green", "blue")
OME_PRIMARIES = {0xFF0000: "red", 0x00FF00: "green", 0x0000FF: "blue"}
PLAIN_CHANNEL_NAME = re.compile(r"(c|ch|channel|band|bf|brightfield|tl brightfield|rgb)?[\W\d_]*")
MAX_LISTED = 6


@dataclass
class Scene:
    levels: list[list[TiffPage]]
    """For each level, its one page, or those of red, green and blue."""
    mpp: tuple[float, float] | None = None
    name: str = ""
    significant_bits: int | None = None
    """As OME's metadata state them."""
    fault: str = ""
    """Why it cannot be read, as the rest of a sentence that starts with the file's name."""

    @property
    def page(self) -> TiffPage:
        return self.levels[0][0]

    @property
    def size(self) -> Size:
        return size_of(self.page)

    @property
    def stated_bits(self) -> int:
        """How many bits of each sample the file says are in use."""
        largest = int(np.max(self.page.tags.valueof("MaxSampleValue", 0)))
        by_largest = largest.bit_length() if (largest + 1).bit_count() == 1 else None
        return min(filter(None, (self.page.bitspersample, self.significant_bits, by_largest)))

    @property
    def area_px(self) -> int:
        return self.size[0] * self.size[1]


def size_of(page: TiffPage) -> Size:
    return page.imagewidth, page.imagelength


def _resolution(page: TiffPage, axis: str) -> float:
    """Pixels per unit, or 0. It is rounded as libtiff does, so that all readers give one pixel size."""
    numerator, denominator = page.tags.valueof(f"{axis}Resolution", (0, 1))[:2]
    return float(np.float32(numerator / denominator)) if denominator else 0


def level_of(page: TiffPage) -> Level:
    resolution = _resolution(page, "X")
    tile = page.tilewidth or 1, page.tilelength or 1
    return Level(size_of(page), tile, 1 / resolution if resolution else None)


def stated_mpp(page: TiffPage) -> tuple[float, float] | None:
    """The page's pixel size across and down, if it states one.

    ImageJ names micrometres in its description, since a TIFF's own units are inch and centimetre.
    """
    unit_um: float | None = {2: 25_400, 3: 10_000}.get(page.resolutionunit)
    if page.resolutionunit == tifffile.RESUNIT.NONE:
        unit = str((page.parent.imagej_metadata or {}).get("unit", ""))
        unit_um = IMAGEJ_MICROMETRES.get(unit.lower())
    across, down = _resolution(page, "X"), _resolution(page, "Y")
    return (unit_um / across, unit_um / down) if unit_um and across and down else None


def _is_smaller_copy(own: Size, full: Size) -> bool:
    longer = int(full[1] > full[0])
    expected_px = full[1 - longer] * own[longer] / full[longer]
    return own[longer] < full[longer] and abs(own[1 - longer] - expected_px) < 2 * ROUNDING_PX


def _paged_scenes(tiff: TiffFile) -> list[Scene]:
    """The scenes of a plain TIFF.

    Every page starts one, unless it is a level, a thumbnail or a label of the one before.
    """
    scenes: list[Scene] = []
    for page in (page.aspage() for page in tiff.pages):
        if page.is_mask:
            continue
        if scenes and page.imagewidth * page.imagelength < scenes[-1].area_px:
            if page.is_reduced and not ASSOCIATED.search(page.description):
                if page.is_tiled:
                    scenes[-1].levels.append([page])
                continue
            if ASSOCIATED.search(page.description) or _is_smaller_copy(size_of(page), scenes[-1].size):
                continue
        scenes.append(Scene([[page]], stated_mpp(page)))
    return [scene for scene in scenes if not scene.page.is_reduced] or scenes


def _ome_colour(channel: Element) -> str:
    """A primary colour, nothing if the channel is merely numbered, or else what it was called."""
    name = channel.get("Name", "").strip().casefold()
    if channel.get("Fluor") or channel.get("ExcitationWavelength"):
        return channel.get("Fluor") or name or "excited"
    if primary := next((colour for colour in PRIMARIES if name in (colour, colour[0])), None):
        return primary
    if not PLAIN_CHANNEL_NAME.fullmatch(name):
        return name
    colour = int(channel.get("Color", -1)) >> 8 & 0xFFFFFF
    return "" if colour == 0xFFFFFF else OME_PRIMARIES.get(colour, f"#{colour:06x}")


def _imagej_colours(tiff: TiffFile) -> list[str]:
    tables = (tiff.imagej_metadata or {}).get("LUTs", [])
    brightest = (int.from_bytes(bytes(table[:, -1])) for table in np.reshape(tables, (-1, 3, 256)))
    return [OME_PRIMARIES.get(colour, f"#{colour:06x}") for colour in brightest]


def _series_scene(tiff: TiffFile, series: Any, colours: list[str]) -> Scene:
    """The scene of one of tifffile's series. `colours` are its channels', as far as the file names them."""
    scene = Scene([[level.keyframe] for level in series.levels], stated_mpp(series.keyframe))
    # The names of `series.sizes` differ between versions of tifffile, whereas these letters do not.
    lengths = {axis: n for axis, n in zip(series.axes, series.shape, strict=True) if n > 1}
    channels = lengths.get("C", 1)
    is_rgb = channels == 3 and (not any(colours) or sorted(colours) == sorted(PRIMARIES)) and not tiff.is_qpi
    if channels > 1 and not is_rgb:
        named = f" ({', '.join(colours)})" if all(colours) and colours else ""
        scene.fault = (
            f"has {channels} separate channels{named}. {FLUORESCENCE} If it is one, export it as RGB."
        )
    elif set(lengths) - set("CYXS") or {"C", "S"} <= set(lengths):
        scene.fault = f"is a stack ({series.axes}). Export one plane of it."
    elif is_rgb and series.keyframe.samplesperpixel == 1:
        order = [colours.index(colour) for colour in PRIMARIES] if any(colours) else range(3)
        planes = [list(level) for level in series.levels]
        if all(len(own) == 3 and all(p is not None and p.parent is tiff for p in own) for own in planes):
            scene.levels = [[own[index].aspage() for index in order] for own in planes]
        else:
            scene.fault = "does not hold all of its channels as pages of its own. Export it as one RGB file."
    return scene


def _ome_scenes(tiff: TiffFile) -> list[Scene]:
    scenes = []
    images = ElementTree.fromstring(tiff.ome_metadata).findall("{*}Image")
    for series, image in zip(tiff.series, images, strict=False):
        if series.keyframe.parent is not tiff:  # The files of a set each describe all of its images.
            continue
        scene = _series_scene(tiff, series, [_ome_colour(c) for c in image.findall(".//{*}Channel")])
        stated = image.find("{*}Pixels").attrib
        x, y = (
            float(stated.get(f"PhysicalSize{axis}", 0))
            * MICROMETRES.get(stated.get(f"PhysicalSize{axis}Unit", "µm"), 0)
            for axis in "XY"
        )
        scene.mpp = (x, y) if x and y else None
        scene.significant_bits = int(stated.get("SignificantBits", 0))
        scene.name = image.get("Name", "")
        scenes.append(scene)
    return [scene for scene in scenes if not any(_accompanies(scene, other) for other in scenes)]


def _accompanies(image: Scene, main: Scene) -> bool:
    """Whether the image is only the label, the overview or a level of `main`, as converters store them."""
    if image.area_px >= main.area_px:
        return False
    if (ASSOCIATED.search(image.name) and not ASSOCIATED.search(main.name)) or (main.mpp and not image.mpp):
        return True
    as_fine = image.mpp and main.mpp and image.mpp[0] < 1.5 * main.mpp[0]
    return not as_fine and _is_smaller_copy(image.size, main.size)


def scenes_of(tiff: TiffFile) -> list[Scene]:
    with suppress(ElementTree.ParseError):  # The pages can be read without it.
        if tiff.is_ome and (scenes := _ome_scenes(tiff)):
            return scenes
    if tiff.is_imagej or tiff.is_qpi or tiff.is_shaped:
        largest = max(tiff.series, key=lambda series: series.size)
        scene = _series_scene(tiff, largest, _imagej_colours(tiff))
        if scene.fault or len(scene.levels[0]) > 1:
            return [scene]
    return _paged_scenes(tiff)


def select_scene(file_name: str, scenes: list[Scene], number: int | None) -> Scene:
    """The scene with this number, which counts from 1 and may be None if there is only one."""
    if number is None and len(scenes) > 1:
        raise Problem(_question(file_name, scenes))
    if number and number > len(scenes):
        raise Problem(f"{file_name} has no scene {number}: its last is {len(scenes)}. Correct the number.")
    scene = scenes[(number or 1) - 1]
    if scene.fault:
        raise Problem(f"{file_name} {scene.fault}")
    return scene


def _question(file_name: str, scenes: list[Scene]) -> str:
    way_out = "Choose one by its number, in a scene column of the sheet or with --scene"
    if len({scene.size for scene in scenes}) == 1 and not scenes[0].page.parent.is_ome:
        may_be_colours = len(scenes) == 3 and scenes[0].page.samplesperpixel == 1
        colours = "If they are red, green and blue, export it as RGB. " if may_be_colours else ""
        return f"{file_name} is a stack of {len(scenes)} pages. {colours}{way_out}, or export one page."
    described = []
    for number, scene in enumerate(scenes[:MAX_LISTED], 1):
        name = f"{scene.name}, " if scene.name else ""
        described.append(f"{number} ({name}{scene.size[0]} × {scene.size[1]} px)")
    if len(scenes) > MAX_LISTED:
        described.append("…")
    return f"{file_name} has {len(scenes)} scenes: {', '.join(described)}. {way_out}."
