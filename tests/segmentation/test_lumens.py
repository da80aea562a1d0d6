"""A prediction counts on the tissue and on the lumens that it encloses, and on no other glass."""

import numpy as np
import pytest
import shapely

from lab import STORED
from pictures import facts_of, save, slide_of, tissue, write_geojson
from red import PADDED, RedIsObject
from stainshift.scoring.mds1 import count_errors
from stainshift.segmentation.whole_slide import Segmenting
from stainshift.slides.annotations.annotation import Annotation
from stainshift.store.models import StoredModel
from stainshift.translation.whole_slide import default_tissue

MPP = 4
MARKS_EVERYTHING = RedIsObject(PADDED, threshold=-1)
X, Y = np.meshgrid(np.arange(240) + 0.5, np.arange(200) + 0.5)


def gland(x=120, y=100):
    """Its outline, and its wall. The lumen is 480 µm wide, which is wider than a tile."""
    outline = shapely.Point(x, y).buffer(80)
    return outline, outline - shapely.Point(x, y).buffer(60)


def picture_of(wall):
    return np.where(shapely.contains_xy(wall, X, Y)[..., None], tissue(200, 240), np.uint8(243))


OPENED = gland()[1] - shapely.box(120, 70, 240, 130)
BAY = shapely.box(20, 0, 220, 150) - shapely.box(70, 0, 170, 90)


@pytest.mark.parametrize(
    ("wanted", "wall"),
    [gland(), gland(y=40), (OPENED, OPENED), (BAY, BAY)],
    ids=["closed", "cut by the image's edge", "open to the glass", "a bay at the image's edge"],
)
def test_only_an_enclosed_lumen_is_part_of_the_outline(wanted, wall, tmp_path):
    """The command, `whole_slides` and the Python interface all segment through `Segmenting`."""
    slide = slide_of(tmp_path, picture_of(wall), MPP)
    segmenting = Segmenting(StoredModel(STORED / "format-1/unet").card().model, MARKS_EVERYTHING, None)
    ((found,),) = segmenting.find(slide.at(MPP), default_tissue(slide)).shapes
    wanted &= shapely.box(0, 0, 240, 200)
    assert wanted.buffer(-3).within(found) and found.within(wanted.buffer(5))
    assert np.count_nonzero(segmenting.labels(slide.at(MPP), default_tissue(slide))) == found.area


def test_a_false_positive_in_a_wide_lumen_is_scored_and_one_outside_is_not(tmp_path):
    outline, wall = gland()
    slide = slide_of(tmp_path, picture_of(wall), MPP)
    errors = count_errors(slide.at(MPP), default_tissue(slide), Annotation([wall]), [MARKS_EVERYTHING], None)
    tp, fp, fn, _ = errors.pixels[0, 0]
    assert (tp, fp, fn) == pytest.approx((wall.area, outline.area - wall.area, 0), rel=0.1)
    assert errors.dropped_px == pytest.approx(X.size - outline.area, rel=0.05)


def test_an_outline_round_a_wide_lumen_is_not_said_to_lie_on_glass(tmp_path):
    outline, wall = gland()
    image = save(tmp_path / "gland.png", picture_of(wall))
    assert not facts_of(image, write_geojson(tmp_path / "gland.geojson", outline), slide_mpp=MPP).notes
