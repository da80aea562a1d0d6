"""A resized mask has the objects that a person would count."""

import numpy as np
import pytest
from PIL import Image

from pictures import facts_of, save, tissue
from stainshift.slides.annotations import masks

BOTH = {"foreground": ("1", "2")}
APART = BOTH | {"groups": (("1",), ("2",))}
NUMBERED = {"all_values_are_objects": True}


def discs(*discs, scale=1):
    """Each disc is x, y, its radius and its value, on 200 × 150 pixels."""
    ys, xs = (np.indices((round(150 * scale), round(200 * scale))) + 0.5) / scale
    pixels = np.zeros(xs.shape, np.uint8)
    for x, y, radius, value in discs:
        pixels[np.hypot(xs - x, ys - y) < radius] = value
    return pixels


def resized(pixels, how=Image.Resampling.BILINEAR):
    return np.asarray(Image.fromarray(pixels).resize((200, 150), how))


@pytest.fixture
def found(tmp_path):
    image = save(tmp_path / "image.png", tissue(150, 200))
    return lambda mask, **classes: facts_of(image, save(tmp_path / "mask.png", mask), slide_mpp=1, **classes)


@pytest.mark.parametrize("scale", [4, 1.5, 0.5])
@pytest.mark.parametrize("tile_px", [2048, 50])
def test_a_fringe_belongs_to_the_object_that_it_surrounds(scale, tile_px, found, monkeypatch):
    monkeypatch.setattr(masks, "TILE_PX", tile_px)
    mask = resized(discs((40, 40, 25, 1), (120, 50, 30, 2), (60, 110, 15, 2), scale=scale))
    pooled = found(mask, **BOTH)
    assert (pooled.objects, pooled.annotated_px) == (3, np.count_nonzero(mask))
    assert pooled.annotation_reading == "stray pixels"
    first = np.count_nonzero(mask[:75, :75])
    assert found(mask, **APART).by_class == ((1, first), (2, np.count_nonzero(mask) - first))
    assert found(mask, foreground=("1",)).objects == 1


def test_stray_background_changes_no_key(found):
    facts = found(resized(discs((40, 40, 25, 1), (120, 50, 30, 2), scale=4)), foreground=("2",))
    assert (facts.objects, facts.annotation_reading) == (1, "")


@pytest.mark.parametrize("how", [Image.Resampling.BILINEAR, Image.Resampling.BICUBIC])
def test_numbered_objects_that_touch_stay_apart(how, found):
    mask = resized(discs((40, 40, 25, 3), (80, 40, 20, 40), (120, 110, 12, 17), scale=3), how)
    assert found(mask, **NUMBERED).objects == 3


def test_strays_of_the_higher_value_join_too(found):
    mask = discs((40, 40, 25, 1), (120, 50, 30, 2))
    mask[40, 14] = mask[13:15, 39:41] = 2
    assert [objects for objects, _ in found(mask, **APART).by_class] == [1, 1]


def test_small_objects_stay(found):
    mask = discs((120, 50, 30, 2))
    mask[10, 10] = mask[20:22, 10:12] = 1  # Alone.
    mask[50, 120] = 1  # Within another.
    mask[49:52, 87:90] = mask[50, 150:160] = 1  # Beside another, but wide or pointing away.
    mask[100:102, 10:12], mask[100:103, 12:15] = 1, 2  # Beside one that is hardly larger.
    facts = found(mask, **BOTH)
    assert (facts.objects, facts.annotation_reading) == (8, "")


@pytest.mark.parametrize("classes", [APART, {"foreground": ("1",), "ignore": ("2",)}])
def test_a_border_that_was_drawn_stays(classes, found):
    mask = discs((40, 40, 26.5, 2), (40, 40, 25, 1))
    assert "stray" not in found(mask, **classes).annotation_reading
