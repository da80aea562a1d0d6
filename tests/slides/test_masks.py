"""Masks as people save them."""

import itertools
import math

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

from pictures import (
    annotation_of,
    measured,
    outlines_of,
    save,
    slide_of,
    tissue,
    write_tiff,
)
from stainshift.core.errors import Problem
from stainshift.core.labels import BACKGROUND, IGNORED, OBJECT
from stainshift.slides.annotations import masks
from stainshift.slides.slide import Window

WHOLE = Window(0, 0, 200, 150)
MASK = np.zeros((150, 200), bool)
MASK[10:60, 10:60] = MASK[120:, 170:] = True
MASK[20:40, 20:40] = False
NUMBERED = MASK * np.where(np.arange(200) < 100, 1, 2)


@pytest.fixture
def slide(tmp_path):
    return slide_of(tmp_path, tissue(150, 200))


def coloured(colour, background):
    return np.where(MASK[..., None], colour, background).astype(np.uint8)


def with_palette(path, indices, colours):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette([level for colour in colours for level in colour])
    image.save(path)


MASK_WRITERS = {
    "bits.png": lambda path: save(path, MASK),
    "ones.png": lambda path: save(path, MASK.astype(np.uint8)),
    "ones.bmp": lambda path: save(path, MASK.astype(np.uint8)),
    "full.png": lambda path: save(path, 255 * MASK.astype(np.uint8)),
    "numbered.png": lambda path: save(path, NUMBERED.astype(np.uint8)),
    "numbered16.png": lambda path: save(path, 256 * NUMBERED.astype(np.uint16)),
    "numbered32.tif": lambda path: tifffile.imwrite(path, 70_000 * NUMBERED.astype(np.int32)),
    "boolean.tif": lambda path: tifffile.imwrite(path, MASK),
    "inverting-table.tif": lambda path: tifffile.imwrite(
        path, 255 * np.uint8(MASK), photometric="miniswhite"
    ),
    "shown-white.tif": lambda path: tifffile.imwrite(path, ~MASK, metadata=None, software="scanner"),
    "planar-opaque.tif": lambda path: tifffile.imwrite(
        path,
        coloured((255, 0, 0, 255), (0, 0, 0, 255)).transpose(2, 0, 1),
        photometric="rgb",
        planarconfig="separate",
    ),
    "float.tif": lambda path: tifffile.imwrite(path, MASK.astype(np.float32)),
    "numbered-palette.png": lambda path: with_palette(
        path, NUMBERED, [(68, 1, 84), (255, 0, 0), (0, 255, 0)]
    ),
    "palette.tif": lambda path: with_palette(path, MASK, [(68, 1, 84), (255, 0, 0)]),
    "palette.bmp": lambda path: with_palette(path, MASK, [(68, 1, 84), (255, 0, 0)]),
    "palette-black-last.png": lambda path: with_palette(path, ~MASK, [(255, 0, 0), (0, 0, 0)]),
    "red.png": lambda path: save(path, coloured((255, 0, 0), (0, 0, 0))),
    "opaque.png": lambda path: save(path, coloured((0, 0, 255, 255), (0, 0, 0, 255))),
    "overlay.png": lambda path: save(path, coloured((0, 255, 0, 90), (255, 255, 255, 0))),
    "alpha.png": lambda path: save(path, coloured((0, 0, 0, 255), (0, 0, 0, 0))),
    "lossy.jpg": lambda path: save(path, 255 * MASK.astype(np.uint8), quality=80),
    "pyramid.tif": lambda path: write_tiff(
        path,
        [MASK.astype(np.uint8), MASK[::2, ::2].astype(np.uint8)],
        photometric="minisblack",
        compression="zlib",
    ),
}


@pytest.mark.parametrize("name", MASK_WRITERS)
def test_every_kind_of_mask_gives_the_same_labels(name, slide, tmp_path):
    MASK_WRITERS[name](tmp_path / name)
    keys = {"all_values_are_objects": name.startswith("numbered")}
    labels = annotation_of(tmp_path / name, slide, **keys).labels(slide.at(1), WHOLE)
    np.testing.assert_array_equal(labels, MASK)
    assert measured(tmp_path / name, slide, **keys) == (2, 3000)


def test_touching_instances_stay_apart_and_colours_are_classes(slide, tmp_path):
    numbers = np.zeros((150, 200), np.uint8)
    numbers[10:30, 10:30], numbers[10:30, 30:40] = 1, 2
    assert measured(save(tmp_path / "a.png", numbers), slide, all_values_are_objects=True) == (2, 600)
    colours = np.array([(0, 0, 0), (255, 0, 0), (0, 128, 0)], np.uint8)[numbers]
    assert measured(save(tmp_path / "b.png", colours), slide, foreground=["#008000"]) == (1, 200)
    assert measured(tmp_path / "a.png", slide, foreground=["2"]) == (1, 200)
    only_red = save(tmp_path / "c.png", coloured((255, 0, 0), (0, 0, 0)))
    assert measured(only_red, slide, foreground=["#008000"]) == (0, 0)
    assert measured(only_red, slide, foreground=["glomerulus"]) == (2, 3000)


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [
        (MASK[::2, ::3], "67 × 75 px, but slide.png is 200 × 150"),
        (MASK[:100, :133], "whole downsample"),
        (np.float32(0.7) * MASK, "fractions"),
        (tissue(150, 200), "is a picture"),
        (coloured((255, 0, 0), (255, 255, 255)), 'several classes.*: "#ff0000" .3,000 px., 255 '),
        (np.pad(~MASK[:100, :100], ((0, 50), (0, 100)), constant_values=True), "may be inverted"),
        (np.uint8(np.arange(200) // 20 % 3 * MASK.any(axis=1, keepdims=True)), "several classes.*: 1 .*, 2 "),
    ],
)
def test_a_mask_that_does_not_fit_is_refused(pixels, cause, slide, tmp_path):
    with pytest.raises(Problem, match=cause):
        outlines_of(save(tmp_path / "a.tif", pixels), slide)


@pytest.mark.parametrize("colour", [(255, 255, 255), (200, 200, 200), (255, 0, 0), (0, 0, 255)])
@pytest.mark.parametrize(("name", "blur"), [("a.jpg", 0), ("a.jpg", 2), ("a.png", 2)])
def test_a_blurred_mask_of_one_value_is_cut_at_half(colour, name, blur, slide, tmp_path):
    disc = np.hypot(*(np.indices((150, 200)) - 75)) < 60
    pixels = ndimage.gaussian_filter(disc[..., None] * np.array(colour, float), (blur, blur, 0))
    path = save(tmp_path / name, pixels.round().astype(np.uint8))
    if name == "a.png" and max(colour) < 255:  # Without loss, these could as well be numbers of classes.
        with pytest.raises(Problem, match="several classes"):
            outlines_of(path, slide)
    else:
        assert measured(path, slide) == pytest.approx((1, disc.sum()), rel=0.02)


def test_a_jpeg_answers_to_the_colour_that_was_painted(slide, tmp_path):
    path = save(tmp_path / "a.jpg", coloured((255, 0, 0), (0, 0, 0)), quality=95)
    assert measured(path, slide, foreground=["#ff0000"]) == pytest.approx((2, 3000), rel=0.01)


@pytest.mark.parametrize(("factor", "rounded"), list(itertools.product([2, 3, 8], [math.floor, math.ceil])))
def test_a_smaller_mask_is_enlarged_by_its_whole_downsample(factor, rounded, slide, tmp_path):
    small = np.zeros((rounded(150 / factor), rounded(200 / factor)), bool)
    small[2:7, 3:9] = small[-4:, -5:] = True
    wanted = np.pad(small, (0, 1), "edge").repeat(factor, 0).repeat(factor, 1)[:150, :200]
    annotation = annotation_of(save(tmp_path / "a.png", small), slide)
    np.testing.assert_array_equal(annotation.labels(slide.at(1), WHOLE), wanted)
    assert annotation.area_px() == wanted.sum()


@pytest.mark.parametrize("background", [0, (0, 0, 0)])
def test_zero_may_be_ignored_also_where_it_fills_a_tile(background, slide, tmp_path, monkeypatch):
    monkeypatch.setattr(masks, "TILE_PX", 32)
    values = np.zeros((150, 200), np.uint8)
    values[:, 100:], values[20:50, 120:160] = 2, 1
    pixels = values if background == 0 else np.dstack([values] * 3)
    annotation = annotation_of(save(tmp_path / "a.png", pixels), slide, foreground=["1"], ignore=["0"])
    wanted = np.array([IGNORED, OBJECT, BACKGROUND])[values]
    np.testing.assert_array_equal(annotation.labels(slide.at(1), WHOLE), wanted)


def test_objects_belong_to_the_region_that_a_mask_marks_around_them(slide, tmp_path):
    values = np.zeros((150, 200), np.uint8)
    values[:, 100:], values[20:50, 120:160] = 1, 2
    annotation = annotation_of(save(tmp_path / "a.png", values), slide, foreground=["2"], region=["1"])
    wanted = np.array([IGNORED, BACKGROUND, OBJECT])[values]
    np.testing.assert_array_equal(annotation.labels(slide.at(1), WHOLE), wanted)


@pytest.mark.parametrize("seed", range(8))
def test_any_mask_comes_back_pixel_for_pixel(seed, slide, tmp_path, monkeypatch):
    monkeypatch.setattr(masks, "TILE_PX", 64)
    mask = tissue(150, 200, seed=seed)[..., 0] > 185 + 6 * seed
    annotation = annotation_of(save(tmp_path / "a.png", mask), slide, all_values_are_objects=True)
    np.testing.assert_array_equal(annotation.labels(slide.at(1), WHOLE), mask)
    assert annotation.area_px() == mask.sum()
