"""Touching objects come out apart, in the outlines and in object F1 alike, each with a confidence."""

import numpy as np
import pytest
import shapely
import torch
from scipy import ndimage
from shapely import Point, affinity, box

from lab import STORED
from stainshift.scoring.mds1 import count_errors
from stainshift.segmentation import interface
from stainshift.segmentation.rescaled import Rescaled
from stainshift.segmentation.whole_slide import Segmenting
from stainshift.slides.annotations.annotation import Annotation
from stainshift.slides.slide import Slide
from stainshift.slides.tissue.mask import Tissue
from stainshift.store.models import StoredModel

MODEL = StoredModel(STORED / "format-1/unet").card().model


class RedIsProbability(interface.Segmenter):
    device = torch.device("cpu")

    def __init__(self, tile_px=64, mpp=None):
        super().__init__()
        self.window_px, self.scored_px, self.mpp = tile_px, tile_px, mpp

    def forward(self, rgb):
        return torch.stack([1 - rgb[:, 0], rgb[:, 0]], dim=1).clamp(1e-6).log()


class GreenIsCoreAndBlueFamiliar(RedIsProbability):
    @classmethod
    def maps_of_all(cls, seeds, rgb):
        every = rgb.expand(len(seeds), *rgb.shape)
        return interface.Maps(cls.logits_of_all(seeds, rgb), every[:, :, 1:2] - 0.5, every[:, :, 2:])


class RedAndGreenAreClasses(RedIsProbability):
    def forward(self, rgb):
        return 20 * torch.cat([torch.full_like(rgb[:, :1], 0.5), rgb[:, :2]], dim=1)


def disc(x, y, radius):
    return Point(x, y).buffer(radius)


def mask_of(*shapes, width=300, height=200):
    return shapely.contains_xy(
        shapely.union_all(shapes), np.arange(width) + 0.5, np.arange(height)[:, None] + 0.5
    )


def view_of(red, green=0, blue=1):
    return Slide(np.rint(255 * np.dstack(np.broadcast_arrays(red, green, blue))).astype(np.uint8), 1).at(1)


def found_in(view, segmenter=None, *, least=(0,), classes=(), **options):
    settings = MODEL.settings.model_copy(update={"class_names": classes})
    model = MODEL.model_copy(update={"least_object_um2": least, "settings": settings})
    return Segmenting(model, segmenter or RedIsProbability(), None).find(
        view, Tissue.everywhere(view), **options
    )


def assert_are(outlines, wanted, least_iou=0.85):
    assert len(outlines) == len(wanted)
    for shape in wanted:
        assert max((shape & outline).area / (shape | outline).area for outline in outlines) > least_iou


def assert_share_out(outlines, mask):
    """The outlines are valid, and each marked pixel lies in exactly one."""
    assert all(shapely.is_valid(outlines)) and sum(shapely.area(outlines)) == mask.sum()
    assert np.array_equal(mask_of(*outlines, width=mask.shape[1], height=mask.shape[0]), mask)


def ragged(seed):
    """A disc with a rough edge and holes, as an unsure segmenter marks a glomerulus."""
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal((200, 300)), 4)
    regions, _ = ndimage.label(
        ndimage.gaussian_filter(1.0 * mask_of(disc(150, 100, 70)), 10) + 4 * noise > 0.7
    )
    return regions == np.bincount(regions.ravel())[1:].argmax() + 1


RING = disc(150, 100, 70) - disc(150, 100, 50)
ALONG = np.linspace(30, 270, 200)
TOUCHING = {
    "two discs": [disc(100, 100, 40), disc(175, 100, 40)],
    "a small and a large one": [disc(100, 100, 50), disc(155, 135, 20)],
    "small nuclei": [disc(60, 60, 6), disc(71, 60, 6)],
    "a chain": [disc(x, 100, 25) for x in range(50, 250, 46)],
    "four around a gap": [disc(x, y, 30) for x in (100, 157) for y in (70, 127)],
    "two rings": [disc(x, 100, 50) - disc(x, 100, 35) for x in (100, 195)],
    "two ellipses": [affinity.scale(disc(150, y, 20), 2, 1) for y in (80, 119)],
    "at the image's edge": [disc(10, 60, 40), disc(10, 136, 40)],
    "thick ones": [disc(75, 100, 75), disc(220, 100, 75)],
    "at a corner": [box(20, 20, 60, 60), box(60, 60, 100, 100)],
}
SINGLE = {
    "a long object": mask_of(affinity.rotate(affinity.scale(disc(150, 100, 15), 7, 1), 25)),
    "a crescent": mask_of(disc(150, 100, 70) - disc(180, 100, 65)),
    "a ring": mask_of(RING),
    "a ring with two thin places": mask_of(disc(150, 100, 70) - affinity.scale(disc(150, 100, 67), 0.5, 1)),
    "an open ring": mask_of(RING - box(150, 90, 300, 110)),
    "a winding tubule": mask_of(
        *(disc(x, 100 + 50 * np.sin(x / 25), 12 + 4 * np.sin(x / 13)) for x in ALONG)
    ),
    "a waist": mask_of(disc(130, 100, 40), disc(170, 100, 40)),
    "a bud": mask_of(disc(130, 100, 60), disc(198, 100, 10)),
    "everything": np.ones((200, 300), bool),
} | {f"ragged {seed}": ragged(seed) for seed in range(4)}


@pytest.mark.parametrize("name", TOUCHING)
def test_objects_that_meet_at_a_neck_are_outlined_and_scored_apart(name):
    objects, mask = [shape & box(0, 0, 300, 200) for shape in TOUCHING[name]], mask_of(*TOUCHING[name])
    view = view_of(mask)
    (outlines,) = found_in(view).shapes
    assert_are(outlines, objects, 0.8)
    assert_share_out(outlines, mask)
    errors = count_errors(view, Tissue.everywhere(view), Annotation(objects), [RedIsProbability()], None)
    assert errors.objects.tolist() == [[[len(objects), 0, 0]]]


@pytest.mark.parametrize("name", SINGLE)
def test_an_object_without_a_clear_neck_stays_whole(name):
    (outlines,) = found_in(view_of(SINGLE[name])).shapes
    assert len(outlines) == 1
    assert_share_out(outlines, SINGLE[name])


@pytest.mark.parametrize(
    "segmenter",
    [
        GreenIsCoreAndBlueFamiliar(),
        GreenIsCoreAndBlueFamiliar(mpp=0.5),
        Rescaled(GreenIsCoreAndBlueFamiliar(), 2),
    ],
    ids=["as it is", "at its own resolution", "rescaled"],
)
def test_cores_alone_say_what_is_an_object(segmenter):
    pair, coreless = [box(20, 20, 70, 60), box(70, 20, 160, 60)], box(162, 20, 200, 60)
    necked = disc(60, 140, 30) | disc(115, 140, 30)
    speck, on_background = box(120, 138, 123, 141), box(250, 100, 280, 130)
    cores = [shape.buffer(-8) for shape in pair] + [disc(60, 140, 15), speck, on_background]
    objects = [*pair, coreless, necked]
    view = view_of(mask_of(*objects), mask_of(*cores))
    assert_are(found_in(view, segmenter, least=(100,)).shapes[0], objects, 0.95)
    errors = count_errors(
        view, Tissue.everywhere(view), Annotation(objects), [segmenter] * 2, None, least_object_um2=[100]
    )
    assert errors.objects.tolist() == [[[4, 0, 0]] * 2]


def test_a_region_of_many_blocks_is_shared_out_among_its_cores():
    cells = [box(x, 0, x + 100, 40) for x in range(0, 3300, 100)]
    cores = mask_of(*shapely.buffer(cells, -10), width=3300, height=40)
    assert_are(found_in(view_of(1, cores), GreenIsCoreAndBlueFamiliar(256)).shapes[0], cells, 0.999)


@pytest.mark.parametrize("kind", [RedIsProbability, GreenIsCoreAndBlueFamiliar])
def test_nothing_depends_on_where_the_tiles_meet(kind):
    noise = ndimage.gaussian_filter(np.random.default_rng(0).standard_normal((3, 150, 190)), (0, 3, 3))
    view = view_of(*(0.5 + 3 * noise).clip(0, 1))
    whole, tiled = (found_in(view, kind(tile_px)) for tile_px in (256, 23))
    marked = view.whole[..., 0] > 127
    assert len(whole.shapes[0]) > ndimage.label(marked)[1]
    assert_share_out(whole.shapes[0], marked)
    assert tiled == whole


def test_a_lace_is_left_whole():
    noise = ndimage.gaussian_filter(np.random.default_rng(0).standard_normal((200, 200)), 1)
    view, regions = view_of(noise > 0), ndimage.label(noise > 0, np.ones((3, 3)))[1]
    assert len(found_in(view, least=(400,), least_um2=0).shapes[0]) == regions


def test_no_speck_is_split_off_and_those_left_out_are_counted():
    pair, specks = [disc(100, 100, 30), disc(142, 100, 14)], [box(5, 5, 8, 8), box(20, 5, 23, 8)]
    view = view_of(mask_of(*pair, *specks))
    apart, together = (found_in(view, least=(least,)) for least in (100, 800))
    assert_are(apart.shapes[0], pair)
    assert_are(together.shapes[0], [shapely.union_all(pair)], 0.95)
    assert apart.specks == together.specks == [2]
    filtered = found_in(view, least=(100,), least_um2=800)
    assert_are(filtered.shapes[0], pair[:1])
    assert filtered.specks == [3]


def test_each_class_is_split_and_judged_by_itself():
    red, green = [disc(60, 60, 30), disc(116, 60, 30)], [box(40, 90, 140, 120), box(200, 5, 203, 8)]
    view = view_of(mask_of(*red), 0.6 * mask_of(*green))
    found = found_in(view, RedAndGreenAreClasses(), least=(1, 20), classes=("Red", "Green"))
    assert_are(found.shapes[0], red)
    assert_are(found.shapes[1], green[:1])
    assert found.specks == [0, 1]
    assert [np.round(of_class, 2).tolist() for of_class in found.confidences] == [[1, 1], [0.88]]


def test_confidence_matches_a_worked_example():
    sure, unsure, missed = (mask_of(box(x, 20, x + 50, 60)) for x in (20, 70, 200))
    cores = mask_of(box(30, 30, 60, 50), box(80, 30, 110, 50))
    view = view_of(sure + 0.6 * unsure + 0.4 * missed, cores, 1 - 0.8 * unsure)
    found = found_in(view, GreenIsCoreAndBlueFamiliar())
    expected_f1 = 2 * (1 + 0.6) / (2 + 1 + 0.6 + 0.4)
    assert found.confidences[0] == pytest.approx([1, 0.6 * 0.2], abs=1e-3)
    assert found.confidence == pytest.approx([expected_f1 * (1 - 0.8 * unsure.mean())], abs=1e-3)
    plain = found_in(view)
    assert [*plain.confidences[0], *plain.confidence] == pytest.approx([0.8, expected_f1], abs=1e-3)


@pytest.mark.parametrize(("near_miss", "familiar", "wanted"), [(0, 1, 1), (0.4, 1, 1 / 1.4), (0, 0.2, 0.2)])
def test_an_empty_slide_is_trusted_unless_it_is_strange_or_nearly_has_an_object(near_miss, familiar, wanted):
    view = view_of(near_miss * mask_of(box(20, 20, 70, 40)), 0, familiar)
    found = found_in(view, GreenIsCoreAndBlueFamiliar(), least=(100,))
    assert (found.shapes, found.confidences, found.specks) == ([[]], [[]], [0])
    assert found.confidence == pytest.approx([wanted], abs=1e-3)
