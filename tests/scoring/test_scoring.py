import numpy as np
import pandas as pd
import pytest
import shapely
import torch
from scipy import ndimage

from pictures import slide_of
from red import PADDED, UNPADDED, RedIsObject
from stainshift.config.models import PixelCNNSettings
from stainshift.core.errors import Problem
from stainshift.networks.pixelcnn import PixelCNN
from stainshift.scoring.f1 import pooled, summarise
from stainshift.scoring.likelihood import generate
from stainshift.scoring.mds1 import count_errors
from stainshift.segmentation.objects import Marks
from stainshift.slides.annotations.annotation import Annotation
from stainshift.slides.slide import Window
from stainshift.slides.tissue.mask import Tissue
from stainshift.translation.interface import WindowTranslator


def count_pixels(*arguments):
    return count_errors(*arguments).pixels[0]


def counts_of(predicted, truth, counted):
    cases = predicted & truth, predicted & ~truth, ~predicted & truth, ~predicted & ~truth
    return [int((case & counted).sum()) for case in cases]


@pytest.mark.parametrize("settings", [UNPADDED, PADDED])
@pytest.mark.parametrize(("height", "width"), [(101, 67), (56, 84), (9, 13), (29, 1)])
@pytest.mark.parametrize("window_px", [None, 20, 48])
def test_tiled_scoring_counts_each_pixel_once(tmp_path, settings, height, width, window_px):
    rgb = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    truth = np.zeros((height, width), bool)
    truth[height // 3 :, width // 2 :] = True
    annotation = Annotation([shapely.box(width // 2, height // 3, width, height)])
    swap = WindowTranslator(window_px, lambda images: images.flip(1)) if window_px else None
    segmenters = [RedIsObject(settings), RedIsObject(settings, 0.9)]
    everywhere = np.ones_like(truth)

    counts = count_pixels(slide_of(tmp_path, rgb).at(1), Tissue(everywhere, 1), annotation, segmenters, swap)

    seen = rgb[..., 2 if swap else 0] / 255
    assert counts.tolist() == [counts_of(seen > threshold, truth, everywhere) for threshold in (0.5, 0.9)]
    assert counts.sum(axis=1).tolist() == [height * width] * 2


def test_glass_does_not_count_but_an_object_on_it_does(tmp_path):
    view = slide_of(tmp_path, np.zeros((60, 100, 3), np.uint8)).at(1)
    left_half = Tissue(np.array([[True, False]]), 50)
    annotation = Annotation([shapely.box(45, 0, 65, 10)])
    counts = count_pixels(view, left_half, annotation, [RedIsObject(PADDED)], None)
    assert counts.tolist() == [[0, 0, 200, 50 * 60 - 50]]


def test_unmarked_objects_outside_the_regions_are_no_false_positives(tmp_path):
    rgb = np.zeros((60, 100, 3), np.uint8)
    rgb[10:20, 10:20] = rgb[10:20, 70:80] = rgb[40:50, 10:20] = 255
    annotation = Annotation(
        [shapely.box(10, 10, 20, 20)],
        regions=[shapely.box(0, 0, 50, 60)],
        ignored=[shapely.box(0, 30, 30, 60)],
    )
    everywhere = Tissue(np.ones((1, 1), bool), 100)
    counts = count_pixels(slide_of(tmp_path, rgb).at(1), everywhere, annotation, [RedIsObject(PADDED)], None)
    assert counts.tolist() == [[100, 0, 0, 50 * 60 - 30 * 30 - 100]]


def test_a_broken_unet_is_an_error_and_not_a_score(tmp_path):
    view, everywhere = (
        slide_of(tmp_path, np.zeros((9, 9, 3), np.uint8)).at(1),
        Tissue(np.ones((1, 1), bool), 9),
    )
    with pytest.raises(Problem, match="not finite"):
        count_pixels(view, everywhere, Annotation([]), [RedIsObject(PADDED, float("nan"))], None)


@pytest.mark.parametrize("size_px", [5, 16, 40])
def test_a_translator_sees_only_windows_of_its_training_size(size_px):
    def invert(windows):
        assert windows.shape[1:] == (3, 16, 16)
        return 1 - windows

    images = torch.randint(256, (2, 3, size_px, size_px), dtype=torch.uint8)
    assert torch.equal(WindowTranslator(16, invert)(images), 255 - images)


def scores(*rows):
    table = pd.DataFrame(rows, columns=["method_seed", "model_seed", "tp", "fp", "fn", "tn"])
    cell = {"image_stain": "A", "model_stain": "B", "method": "m", "split": "test"}
    return table.assign(**cell, epoch="final", model_recipe="plain")


def test_f1_pools_the_counts_of_all_images():
    run = pooled(scores((1, 1, 80, 10, 20, 500), (1, 1, 0, 10, 20, 900))).iloc[0]
    assert (run.precision, run.recall) == pytest.approx((80 / 100, 80 / 120))
    assert run.f1 == pytest.approx(160 / 220)  # The mean of the two images' F1 would be 0.42.


def test_f1_without_objects_or_predictions_is_missing():
    assert pooled(scores((1, 1, 0, 0, 0, 50)))["f1"].isna().all()


def test_both_spreads_match_a_worked_example():
    wanted = {(1, 1): 70, (1, 2): 90, (2, 1): 30, (2, 2): 50}
    cell = summarise(scores(*((*seeds, f1, 100 - f1, 100 - f1, 0) for seeds, f1 in wanted.items()))).iloc[0]
    assert (cell["mean"], cell.runs) == pytest.approx((0.6, 4))
    assert cell.sd_runs == pytest.approx((0.2 / 3) ** 0.5)
    assert cell.sd_translators == pytest.approx(0.08**0.5)


def test_generated_tiles_follow_from_the_seed():
    network = PixelCNN(PixelCNNSettings(tile_px=4, width=4, blocks=1, mixtures=2)).eval()
    tiles = []
    for seed in (0, 0, 1):
        torch.manual_seed(seed)
        tiles.append(generate(network, 2))
    assert (tiles[0].shape, tiles[0].dtype) == ((2, 3, 4, 4), torch.uint8)
    assert torch.equal(tiles[0], tiles[1])
    assert not torch.equal(tiles[0], tiles[2])


def object_counts(folder, predicted, annotation, settings=PADDED, **options):
    rgb = np.repeat(255 * predicted[..., None].astype(np.uint8), 3, axis=2)
    view, everywhere = slide_of(folder, rgb).at(1), Tissue(np.ones((1, 1), bool), 1000)
    return (
        count_errors(view, everywhere, annotation, [RedIsObject(settings)], None, **options)
        .objects[0, 0]
        .tolist()
    )


@pytest.mark.parametrize("settings", [UNPADDED, PADDED])
def test_objects_are_matched_once_across_tile_borders(settings, tmp_path):
    predicted = np.zeros((120, 200), bool)
    predicted[10:70, 10:70] = True  # Found, over nine tiles or more.
    predicted[10:20, 80:90] = True  # Half of an object is no match.
    predicted[30:40, 80:101] = True  # One region over two objects matches neither.
    predicted[5:100, 130:190] = True  # A false U, whose arms meet only in a later row of tiles.
    predicted[5:90, 140:180] = False
    predicted[110:112, 10:12] = True  # A speck.
    objects = [(12, 12, 72, 72), (80, 10, 100, 20), (80, 30, 90, 40), (91, 30, 101, 40), (30, 90, 50, 110)]
    annotation = Annotation([shapely.box(*bounds) for bounds in objects])
    assert object_counts(tmp_path, predicted, annotation, settings, least_object_um2=[5]) == [1, 3, 4]
    assert object_counts(tmp_path, predicted, annotation, settings) == [1, 4, 4]


@pytest.mark.parametrize("seed", range(5))
def test_tiles_find_the_objects_of_the_whole_image(seed, tmp_path):
    predicted = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal((90, 130)), 2) > 0
    whole = Marks(130, 90)
    whole.add(Window(0, 0, 130, 90), predicted.astype(np.uint8), None)
    objects = whole.objects([0]).runs.numbers.max()
    assert objects >= ndimage.label(predicted, np.ones((3, 3)))[1]
    assert object_counts(tmp_path, predicted, Annotation([])) == [0, objects, 0]


def test_objects_outside_the_regions_and_repeated_outlines_do_not_count(tmp_path):
    predicted = np.zeros((60, 100), bool)
    predicted[10:20, 10:20] = predicted[10:20, 45:70] = predicted[40:50, 80:90] = True
    objects = [shapely.box(10, 10, 20, 20), shapely.box(10, 10, 20, 20), shapely.box(45, 10, 70, 20)]
    assert object_counts(tmp_path, predicted, Annotation(objects, [shapely.box(0, 0, 50, 60)])) == [1, 0, 0]
