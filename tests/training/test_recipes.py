import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
from kornia.filters import gaussian_blur2d

from stainshift.core.errors import Problem
from stainshift.core.gpu_cards import OVERRIDE, SCHEDULER_VARIABLES
from stainshift.networks.colour import to_unit_lab
from stainshift.segmentation import unet_training
from stainshift.training import augment
from stainshift.training.devices import choose_device
from stainshift.training.patches import Patches, batch_indices
from stainshift.training.recipe import TrainingData, recipe_class
from stainshift.training.session import train
from stainshift.training.weights import copy_weights
from stainshift.translation.interface import load_translator
from stainshift.translation.methods.cyclegan import ImagePool
from trainings import session_for

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def recipe_for(kind, folder, **changes):
    session = session_for(kind, folder, **changes)
    data = TrainingData([Patches(files) for files in session.train], None)
    torch.manual_seed(1)
    return recipe_class(session.model.settings)(session.model.settings, data, 1, CPU)


def test_cyclegans_schedule_is_the_papers(tmp_path):
    recipe = recipe_for("cyclegan", tmp_path, epochs=50)
    steps = [4 * epoch for epoch in (0, 24, 25, 30, 50)]
    assert [recipe.learning_rate(step) for step in steps] == pytest.approx([2e-4, 2e-4, 2e-4, 1.6e-4, 0])
    assert [recipe.loss_weights(step) for step in steps[1:3]] == [(10, 5), (5, 2.5)]


@pytest.mark.parametrize("norm", ["instance", "batch", "layer", "group8", "none"])
def test_cyclegans_losses_match_their_definitions(norm, tmp_path):
    recipe = recipe_for("cyclegan", tmp_path, norm=norm, width=8)
    a, b = (real / 127.5 - 1 for real in recipe.read(0).values())
    (to_a, to_b), (is_a, is_b) = recipe.generators, recipe.discriminators
    wanted = {
        "adversarial": ((is_a(to_a(b)) - 1) ** 2).mean() + ((is_b(to_b(a)) - 1) ** 2).mean(),
        "cycle": (to_a(to_b(a)) - a).abs().mean() + (to_b(to_a(b)) - b).abs().mean(),
        "identity": (to_a(a) - a).abs().mean() + (to_b(b) - b).abs().mean(),
        "discriminator": sum(
            ((discriminator(real) - 1) ** 2).mean() + (discriminator(fake) ** 2).mean()
            for discriminator, real, fake in ((is_a, a, to_a(b)), (is_b, b, to_b(a)))
        )
        / 2,
    }
    torch.testing.assert_close(recipe.update(recipe.batch(0)), wanted)


def test_cyclegan_learns_each_direction_and_stores_snapshots(tmp_path):
    session = session_for(
        "cyclegan", tmp_path, norm="instance", epochs=20, snapshot_epochs=10, learning_rate=0.01
    )
    colours = torch.tensor([[200, 40, 40], [40, 40, 200]], dtype=torch.uint8)
    for (file,), colour in zip(session.train, colours, strict=True):
        np.save(file, np.load(file) // 16 + colour.numpy())
    train(session)
    for destination, colour in enumerate(colours):
        images = Patches(session.train[1 - destination]).take([0], CPU)
        translated = load_translator(session.stored.folder, destination, CPU)(images)
        assert translated.float().mean(dim=(0, 2, 3)).tolist() == pytest.approx(colour.tolist(), abs=45)
    assert sorted(path.stem for path in session.stored.snapshot(0).parent.iterdir()) == [
        "epoch-10",
        "epoch-20",
    ]


def test_batch_norm_with_per_image_statistics_translates_as_in_training(tmp_path):
    session = session_for("cyclegan", tmp_path, norm="batch")
    train(session)
    recipe = recipe_for("cyclegan", tmp_path, norm="batch")
    recipe.generators.load_state_dict(safetensors.torch.load_file(session.stored.weights))
    rgb = Patches(session.train[0]).take([0, 1], CPU) / 255
    one_by_one = torch.cat([(recipe.generators[1](2 * image[None] - 1) + 1) / 2 for image in rgb])
    for statistics in ("image", "running"):
        translator = load_translator(session.stored.folder, 1, CPU, batch_statistics=statistics)
        assert torch.allclose(translator.apply(rgb), one_by_one, atol=1e-4) == (statistics == "image")


def test_a_snapshot_is_the_model_of_its_epoch(tmp_path):
    short, long = (session_for("cyclegan", tmp_path / str(n), epochs=n, decay_from=1) for n in (2, 3))
    train(short)
    train(long)
    rgb = torch.rand(1, 3, 16, 16)
    wanted, snapshot, last = (
        load_translator(session.stored.folder, 0, CPU, epoch=epoch).apply(rgb)
        for session, epoch in ((short, None), (long, 2), (long, None))
    )
    assert torch.equal(snapshot, wanted)
    assert not torch.equal(last, wanted)


def test_the_image_pool_shows_earlier_translations_half_of_the_time():
    pool = ImagePool(5, 1)
    shown = [
        int(pool(torch.full((1, 3, 1, 1), float(step)), pool.draw(step, 1)).mean()) for step in range(405)
    ]
    assert shown[:5] == list(range(5))
    assert all(image <= step for step, image in enumerate(shown))
    assert 170 < sum(image < step for step, image in enumerate(shown)) < 230


def test_restainnet_keeps_the_sources_lightness_and_changes_its_colour(tmp_path):
    restainer = recipe_for("restainnet", tmp_path).restainer
    restainer.unet.head.weight.data.zero_()
    restainer.unet.head.bias.data = torch.tensor([0.9, 0.1, -0.1]).atanh()
    rgb = 0.3 + 0.3 * torch.rand(2, 3, 16, 16)
    lab = to_unit_lab(restainer.translate(rgb))
    torch.testing.assert_close(lab[:, 0], to_unit_lab(rgb)[:, 0], atol=1e-3, rtol=0)
    assert lab[:, 1:].mean(dim=(0, 2, 3)).tolist() == pytest.approx([0.1, -0.1], abs=1e-3)


@pytest.mark.parametrize("bias", [-5, 0, 5])
@pytest.mark.parametrize("level", [0, 255])
def test_restainnets_gradients_are_finite_at_black_white_and_out_of_gamut(level, bias, tmp_path):
    recipe = recipe_for("restainnet", tmp_path)
    recipe.data.train[0].arrays[0] = np.full((8, 16, 16, 3), level, np.uint8)
    recipe.restainer.unet.head.bias.data.fill_(bias)
    assert set(recipe.update(recipe.batch(0))) == {"lab", "staining", "adversarial", "discriminator"}
    assert all(parameter.grad.isfinite().all() for parameter in recipe.parameters())


def test_the_epoch_with_the_lowest_validation_loss_is_kept(tmp_path, monkeypatch):
    seen = []

    def scripted(recipe, patches):
        seen.append(copy_weights(recipe.product()))
        return [0.5, 0.2, 0.4][len(seen) - 1]

    monkeypatch.setattr(unet_training.UNetTraining, "validation_loss", scripted)
    session = session_for("unet", tmp_path)
    train(session)
    assert (session.stored.card().kept_epoch, session.stored.card().validation_loss) == (2, 0.2)
    torch.testing.assert_close(safetensors.torch.load_file(session.stored.weights), seen[1], atol=0, rtol=0)
    history = pd.read_csv(session.stored.history)
    assert history.loc[history["quantity"] == "validation", "value"].tolist() == [0.5, 0.2, 0.4]


def test_an_epoch_visits_every_patch_once_in_an_order_of_its_own():
    visited = [index for step in range(6) for index in batch_indices(9, step=step, batch_size=3, seed=1)]
    assert sorted(visited[:9]) == sorted(visited[9:]) == list(range(9))
    assert visited[:9] != visited[9:]


def checkerboard(patches):
    y, x = torch.meshgrid(torch.arange(96), torch.arange(96), indexing="ij")
    label = ((x + 5) // 19 + y // 13) % 2
    return torch.stack([50 + 150 * label] * 3 + [label]).to(torch.uint8).expand(patches, -1, -1, -1)


def drawn(patches, probability, patch_px, shift_px=0):
    random = augment.RandomDraws(patches, probability)
    return augment.draw_augmentations(random, CPU, patch_px=patch_px, shift_px=shift_px)


def test_without_augmentation_a_patch_is_the_centre_of_the_stored_one():
    stored = checkerboard(2)
    rgb, labels = augment.augment(stored, drawn(2, 0, 48, 24))
    torch.testing.assert_close(rgb, stored[:, :3, 24:72, 24:72] / 255, atol=1e-4, rtol=0)
    assert torch.equal(labels, stored[:, 3, 24:72, 24:72])


def test_labels_follow_the_image_through_every_deformation():
    stored = checkerboard(16)
    rgb, labels = augment.deform(stored, drawn(16, 1, 48, 24))
    assert ((rgb[:, 0] > 125 / 255) == labels).float().mean() > 0.99
    assert (labels != stored[:, 3, 24:72, 24:72]).float().mean() > 0.3


@pytest.mark.parametrize("change", augment.PHOTOMETRIC)
def test_each_colour_augmentation_changes_about_half_of_the_patches(change):
    rgb = 0.2 + 0.6 * torch.rand(200, 3, 8, 8)
    changed = (change(rgb, drawn(200, 0.5, 8)) - rgb).abs().amax(dim=(1, 2, 3)) > 1e-5
    assert 55 < changed.sum() < 125


def test_elastic_offsets_have_the_papers_size():
    # Uniform noise has a deviation of 1/sqrt(3), and a Gaussian of sigma 10 divides it by 20 sqrt(pi).
    offsets = augment.elastic_offsets(drawn(1, 1, 508))
    assert offsets.std().item() == pytest.approx(100 / 3**0.5 / (20 * np.pi**0.5), rel=0.15)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
@pytest.mark.parametrize("variable", [None, *SCHEDULER_VARIABLES])
def test_a_job_that_was_given_a_gpu_does_not_fall_back_to_the_cpu(variable, monkeypatch):
    for name in (OVERRIDE, *SCHEDULER_VARIABLES):
        monkeypatch.delenv(name, raising=False)
    assert choose_device(gpu_required=False) == CPU
    if variable:
        monkeypatch.setenv(variable, "0")
    with pytest.raises(Problem, match="given a GPU and cannot use it. torch .* says"):
        choose_device(gpu_required=not variable)


def test_the_tasks_turn_and_flip_patches_with_their_labels_and_change_no_colour():
    patch = torch.arange(4 * 3 * 3, dtype=torch.uint8).view(1, 4, 3, 3)
    orientations = [view.rot90(turns, (2, 3)) for view in (patch, patch.flip(3)) for turns in range(4)]
    seen = augment.turn_and_flip(patch.expand(200, -1, -1, -1), augment.draw_orientations(200)).unique(dim=0)
    assert torch.equal(seen, torch.cat(orientations).unique(dim=0))


def test_stst_sees_only_the_grey(tmp_path):
    colourer, rgb = recipe_for("stst", tmp_path).restainer, torch.rand(1, 3, 16, 16)
    grey = (rgb * torch.tensor([0.299, 0.587, 0.114]).view(3, 1, 1)).sum(dim=1, keepdim=True)
    torch.testing.assert_close(colourer(rgb), colourer(grey.expand_as(rgb)), atol=1e-4, rtol=0)
    assert not torch.allclose(colourer(rgb), colourer(1 - rgb), atol=1e-2)


def test_blurring_by_matrices_is_a_gaussian_blur():
    torch.manual_seed(0)
    images, sigma = torch.rand(2, 3, 12, 12), torch.tensor([0.4, 1.0])
    wanted = gaussian_blur2d(images, 7, sigma[:, None].expand(-1, 2))
    torch.testing.assert_close(augment._smoothed(images, sigma.view(-1, 1, 1, 1), 3), wanted)
