"""Small images and annotation files for tests."""

import itertools
import json

import numpy as np
import shapely
import tifffile
from PIL import Image
from scipy import ndimage

from stainshift.config.annotations import Classes
from stainshift.config.patches import TissueSettings
from stainshift.slides.annotations.annotation import Annotation, read_outlines
from stainshift.slides.inspection import inspect
from stainshift.slides.slide import Slide


def tissue(height, width, colour=(190, 120, 170), contrast=0.15, seed=0):
    """A colour with a fine grain."""
    grain = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal((height, width)), 1)
    return np.clip((1 + contrast * grain / grain.std())[..., None] * colour, 0, 255).astype(np.uint8)


def save(path, pixels, **options):
    Image.fromarray(pixels).save(path, **options)
    return path


def slide_of(folder, pixels, mpp=1):
    return Slide(save(folder / "slide.png", pixels), mpp)


def write_tiff(path, levels, mpp=(1, 1), ome=False, **options):
    """A tiled pyramid, which OpenSlide opens."""
    with tifffile.TiffWriter(path, ome=ome) as tiff:
        for number, pixels in enumerate(levels):
            resolution = {"resolution": [1e4 / size for size in mpp], "resolutionunit": "centimeter"}
            stated = {
                "tile": (64, 64),
                "photometric": "rgb",
                "subfiletype": int(number > 0),
                "metadata": None,
            }
            tiff.write(pixels, **stated | resolution | options)
    return path


def write_sparse(path, pixels, *, ome=False):
    """A TIFF that lacks its white tiles."""
    stated = {"metadata": {"PhysicalSizeX": 1, "PhysicalSizeY": 1}, "ome": True} if ome else {}
    write_tiff(path, [pixels], compression="zlib", **stated)
    corners = itertools.product(range(0, pixels.shape[0], 64), range(0, pixels.shape[1], 64))
    kept = np.array([(pixels[y : y + 64, x : x + 64] < 255).any() for y, x in corners])
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for tag in (tiff.pages[0].tags[name] for name in ("TileOffsets", "TileByteCounts")):
            tag.overwrite((tag.value * kept).tolist())
    return path


def write_geojson(path, *outlines):
    """Each outline is a shape, or a shape and its class."""
    features = []
    for outline in outlines:
        shape, label = outline if isinstance(outline, tuple) else (outline, "Glomerulus")
        properties = {"classification": {"name": label}} if label else {}
        features.append(
            {"type": "Feature", "geometry": shapely.geometry.mapping(shape), "properties": properties}
        )
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def outlines_of(path, slide, **classes):
    return read_outlines(path, slide, Classes(**classes))


def annotation_of(path, slide, **classes):
    return Annotation.select(outlines_of(path, slide, **classes), Classes(**classes), slide)


def facts_of(image, annotation=None, *, slide_mpp=None, mpp=4, scene=None, **classes):
    settings = {"tissue": TissueSettings(), "classes": Classes(**classes)}
    return inspect(image, annotation, slide_mpp=slide_mpp, mpp=mpp, scene=scene, **settings)


def measured(path, slide, **classes):
    annotation = annotation_of(path, slide, **classes)
    return len(annotation.object_centres()), annotation.area_px()
