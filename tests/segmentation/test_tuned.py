"""The parts of the tuned segmenter. `test_pretrained.py` trains and applies it."""

import copy

import numpy as np
import pytest
import shapely
import torch
from scipy import ndimage

from lab import CPU
from pictures import tissue, write_tiff
from stainshift.config.patches import EncoderFacts
from stainshift.config.segmenters.tuned import TunedSettings
from stainshift.core.labels import IGNORED, UNIT_WEIGHT
from stainshift.networks.encoder import stand_in_encoder
from stainshift.segmentation.familiarity import Familiarity
from stainshift.segmentation.tuned import TunedSegmenter
from stainshift.slides.annotations.annotation import Annotation
from stainshift.slides.slide import Slide, Window
from stainshift.slides.training_windows import ObjectTargets
from stainshift.training.any_lab import as_in_any_lab, draw_any_lab
from stainshift.training.stand_ins import stand_in_recipe
from stainshift.training.updates import EagerUpdate, take_step

TINY = EncoderFacts(sha256="", token_px=4, width=16, blocks=3)


def recipe_with(**keys):
    return stand_in_recipe(TunedSettings(**TunedSettings.presets["smoke"] | keys, encoder_facts=TINY), CPU)


def targets_of(shapes, mean_um2, folder):
    view = Slide(write_tiff(folder / "a.tif", [tissue(64, 96)]), 1).at(1)
    return np.moveaxis(ObjectTargets(view, Annotation(shapes), mean_um2).within(Window(0, 0, 96, 64)), 2, 0)


def test_touching_objects_have_separate_cores_and_small_ones_weigh_more(tmp_path):
    shapes = [shapely.box(4, 4, 36, 36), shapely.box(36, 4, 68, 36), shapely.box(68, 4, 76, 12)]
    cores, weights = targets_of(shapes, 16**2, tmp_path)
    assert ndimage.label(cores, np.ones((3, 3)))[1] == 3
    assert [weights[y, x] / UNIT_WEIGHT for y, x in ((50, 50), (20, 20), (8, 72), (8, 76))] == [1, 0.5, 2, 2]


def test_an_image_without_objects_has_no_cores(tmp_path):
    cores, weights = targets_of([], 100, tmp_path)
    assert not cores.any() and (weights == UNIT_WEIGHT).all()


def test_labels_stay_on_their_pixels_whatever_the_lab():
    torch.manual_seed(0)
    marked = torch.zeros(20, 1, 96, 96, dtype=torch.bool)
    marked[..., 30:50, 40:75] = True
    stored = torch.cat([torch.where(marked, 60, 250).expand(-1, 3, -1, -1), marked], dim=1).byte()
    rgb, labels = as_in_any_lab(stored, draw_any_lab(20), 64)
    grey = rgb.mean(dim=1, keepdim=True)
    dark = grey < (grey.amin(dim=(2, 3), keepdim=True) + grey.amax(dim=(2, 3), keepdim=True)) / 2
    assert (dark != labels).float().mean(dim=(1, 2, 3)).max() < 0.02
    assert len({int(patch.sum()) for patch in labels}) > 15


def test_only_the_last_blocks_learn_and_only_they_are_stored():
    recipe = recipe_with(tuned_blocks=2)
    encoder = recipe.segmenter._features.__self__
    before = {name: weight.clone() for name, weight in encoder.named_parameters()}
    take_step(recipe, EagerUpdate(recipe), 1)
    changed = {name for name, weight in encoder.named_parameters() if not weight.equal(before[name])}
    assert {name.split(".")[3] for name in changed} == {"1", "2"}
    stored = {name.rsplit(".")[1] for name in recipe.product().state_dict() if name.startswith("blocks")}
    assert stored == {"0", "1"}


def test_stored_weights_fit_an_encoder_whose_modules_were_renamed_and_reordered():
    settings = recipe_with().settings
    encoder = stand_in_encoder(TINY, CPU)
    for weight in encoder.parameters():
        weight.normal_()
    renamed = copy.deepcopy(encoder)
    for block in renamed.last_blocks(3):
        block._modules = {f"new_{name}": part for name, part in reversed(block._modules.items())}
    stored = TunedSegmenter(settings, encoder)
    with torch.no_grad():
        for weight in stored.parameters():
            weight.add_(torch.rand_like(weight))
    TunedSegmenter(settings, renamed).load_state_dict(stored.state_dict())
    assert renamed.last_blocks(1)[0].new_norm1.weight.equal(encoder.last_blocks(1)[0].norm1.weight)


@pytest.mark.parametrize("class_names", [(), ("a", "b")])
def test_ignored_pixels_teach_nothing(class_names):
    recipe = recipe_with(class_names=class_names)
    batch = recipe.batch(0)
    assert all(loss > 0 for loss in recipe.update(batch).values())
    batch["stored"][:, 3] = IGNORED
    assert not any(recipe.update(batch).values())


def test_tissue_unlike_the_trainings_is_unfamiliar():
    random, familiarity = torch.Generator().manual_seed(0), Familiarity(8)
    spread = torch.tensor([1.0] * 4 + [0.1] * 4).view(8, 1, 1)

    def features(spread):
        return 3 + spread * torch.randn(4, 8, 6, 6, generator=random)

    for _ in range(20):
        familiarity.learn(features(spread))
    assert familiarity(features(spread), 4).mean() > 0.95
    assert familiarity(features(2 * spread.flip(0)), 4).mean() < 0.1
