"""The tuned code computes what plain code does. How fast it is belongs to the benchmarks."""

from typing import get_args

import numpy as np
import plain
import pytest
import safetensors.torch
import tifffile
import torch
from kornia.color import lab_to_rgb, rgb_to_grayscale, rgb_to_lab
from kornia.filters import gaussian_blur2d
from PIL import Image

from lab import CPU
from pictures import facts_of, tissue, write_tiff
from stainshift.config.cluster import Cluster
from stainshift.config.models import Norm, PixelCNNSettings, UNetSettings
from stainshift.config.patches import TissueSettings
from stainshift.core.errors import Problem
from stainshift.launch.cost.estimate import Estimator
from stainshift.launch.cost.rates import model_cost
from stainshift.networks import colour, precision
from stainshift.networks.gan import ColourConv, Discriminator, Generator
from stainshift.networks.logistic_mixture import bits_per_dimension
from stainshift.networks.norms import GroupNorm
from stainshift.networks.pixelcnn import PixelCNN
from stainshift.plan.jobs import PatchesJob, TranslateJob
from stainshift.segmentation.unet import UNetSegmenter
from stainshift.slides.resampling import resampled
from stainshift.slides.slide import Slide
from stainshift.slides.tissue import mask as masks
from stainshift.training.augment import _smoothed
from stainshift.training.session import train
from trainings import SETTINGS, session_for


@pytest.fixture(autouse=True)
def in_float32(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setenv(precision.OVERRIDE, "float32")


@pytest.mark.parametrize("norm", get_args(Norm))
def test_the_gan_has_the_outputs_and_gradients_of_torchs_own_layers(norm):
    ours = torch.nn.Sequential(
        Generator(width=32, blocks=1, norm=norm), Discriminator(width=16, layers=1, norm=norm)
    )
    for parameter in ours.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    theirs, x = plain.plain_gan(ours), torch.rand(2, 3, 16, 12)
    found = []
    for network in (ours, theirs):
        scores = network(x)
        found.append(
            torch.cat(
                [
                    g.flatten()
                    for g in (scores, *torch.autograd.grad(scores.square().sum(), network.parameters()))
                ]
            )
        )
    assert (found[0] - found[1]).norm() < 1e-3 * found[1].norm()


def with_gradients(function, x, layer):
    y = function(x.requires_grad_())
    return y, torch.autograd.grad(
        (y * torch.arange(y.numel()).view(y.shape).sin()).sum(), [x, *layer.parameters()]
    )


@pytest.mark.parametrize("channels", [(3, 8), (8, 3)])
def test_the_gpus_colour_convolution_is_the_plain_one(channels):
    conv, x = ColourConv(*channels, 7), torch.randn(2, channels[0], 12, 20)
    found, wanted = (with_gradients(f, x, conv) for f in (conv.in_cells, conv))
    torch.testing.assert_close(found, wanted, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("groups", [1, 2, 8])
@pytest.mark.parametrize("spread", [1, 1e-3])
def test_the_gpus_group_norm_is_torchs_also_on_flat_glass(groups, spread):
    norm, exact = GroupNorm(groups, 8), torch.nn.GroupNorm(groups, 8).double()
    for parameter in norm.parameters():
        parameter.data.normal_()
    exact.load_state_dict(norm.state_dict())
    x = 10 + spread * (torch.randn(2, 8, 9, 7) + torch.randn(8, 1, 1))
    found, wanted = (
        with_gradients(norm.from_channel_moments, x, norm),
        with_gradients(exact, x.double(), exact),
    )
    for ours, theirs in zip((found[0], *found[1]), (wanted[0], *wanted[1]), strict=True):
        assert (ours - theirs).norm() < 1e-3 * theirs.norm()


def test_lab_and_grey_are_kornias():
    rgb = torch.rand(2, 3, 32, 32) ** 3
    lab = torch.cat([100 * rgb[:, :1], 200 * torch.rand(2, 2, 32, 32) - 100], dim=1)
    torch.testing.assert_close(colour.to_lab(rgb), rgb_to_lab(rgb), atol=1e-3, rtol=0)
    torch.testing.assert_close(colour.from_lab(lab), lab_to_rgb(lab), atol=1e-4, rtol=0)
    torch.testing.assert_close(colour.to_grey(rgb), rgb_to_grayscale(rgb))


@torch.no_grad()
def test_the_unet_and_pixelcnn_equal_their_baselines_and_bfloat16_is_close(monkeypatch):
    segmenter, pixelcnn = (
        UNetSegmenter(UNetSettings(patch_px=44, levels=3, width=8)),
        PixelCNN(PixelCNNSettings(width=8, blocks=1)).eval(),
    )
    rgb, pixels = torch.rand(2, 3, 44, 44), torch.randint(256, (8, 3, 8, 8)) / 127.5 - 1
    pixelcnn.calibrate(pixels)
    logits, predicted = plain.segment(segmenter, rgb), plain.predict_pixels(pixelcnn, pixels)
    torch.testing.assert_close(segmenter(rgb), logits, atol=1e-4, rtol=0)
    torch.testing.assert_close(pixelcnn(pixels), predicted, atol=1e-3, rtol=0)

    monkeypatch.setenv(precision.OVERRIDE, "bfloat16")
    assert 0 < (segmenter(rgb) - logits).abs().max() < 0.05 * logits.abs().max()
    bits = [bits_per_dimension(own, pixels).mean() for own in (pixelcnn(pixels), predicted)]
    assert 0 < abs(bits[0] - bits[1]) < 0.05


def test_pixelcnn_is_calibrated_alike_in_both_formats(monkeypatch):
    pixels, biases = torch.rand(8, 3, 8, 8), []
    for name in ("float32", "bfloat16"):
        monkeypatch.setenv(precision.OVERRIDE, name)
        torch.manual_seed(0)
        network = PixelCNN(PixelCNNSettings(width=8, blocks=1, dropout=0))
        network.calibrate(pixels)
        biases.append(network.head.bias)
    torch.testing.assert_close(*biases, atol=0.02, rtol=0)


def test_bfloat16_is_used_only_where_it_is_native(monkeypatch):
    monkeypatch.delenv(precision.OVERRIDE)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation=True: including_emulation)
    assert precision.precision(torch.device("cuda", 7)) == "float32"
    monkeypatch.setenv(precision.OVERRIDE, "half")
    with pytest.raises(Problem, match="Set it to bfloat16 or float32"):
        precision.precision(CPU)


def test_blurring_by_matrices_is_a_gaussian_blur():
    images, sigma = torch.rand(2, 3, 12, 12), torch.tensor([0.4, 1.0])
    wanted = gaussian_blur2d(images, 7, sigma[:, None].expand(-1, 2))
    torch.testing.assert_close(_smoothed(images, sigma.view(-1, 1, 1, 1), 3), wanted)


@pytest.mark.parametrize(
    ("size", "box"),
    [((37, 50), (3.3, 7.1, 80.2, 111)), ((90, 1), (0, 0, 50, 120)), ((5, 5), (0, 0, 90, 120))],
)
def test_resampling_is_pillows_lanczos(size, box):
    rgb = tissue(120, 90, contrast=0.08)
    wanted = Image.fromarray(rgb).resize(size, Image.Resampling.LANCZOS, box)
    np.testing.assert_allclose(resampled(rgb, *size, box).astype(int), wanted, atol=1)


@pytest.mark.parametrize("stored_as", ["rgb", "ycbcr"])
def test_jpeg_tiles_are_read_as_openslide_reads_them_and_a_corrupt_one_is_named(stored_as, tmp_path):
    options = {"compression": "jpeg", "compressionargs": {"outcolorspace": stored_as}}
    path = write_tiff(tmp_path / "a.tif", [tissue(200, 300)], **options)
    pyramid = Slide(path).pyramid
    assert pyramid.tiles
    wanted = np.asarray(pyramid.slide.read_region((50, 30), 0, (250, 170)))[..., :3]
    np.testing.assert_array_equal(pyramid.region(0, 50, 30, 250, 170), wanted)

    with tifffile.TiffFile(path) as tiff, path.open("r+b") as file:
        file.seek(tiff.pages[0].dataoffsets[3] + tiff.pages[0].databytecounts[3] - 300)
        file.write(b"\xff\xd9")
    with pytest.raises(Problem, match="corrupt tile"):
        facts_of(path, mpp=1)


def test_the_tissue_mask_does_not_depend_on_its_strips(cohort, monkeypatch):
    view = masks.overview(Slide(cohort.folder / cohort.rows[0]["image"]))
    whole = masks.find_tissue(view, TissueSettings()).mask
    monkeypatch.setattr("stainshift.slides.tissue.overview_filters.STRIP_PX", 10 * view.width)
    assert 0.2 < whole.mean() < 0.98
    np.testing.assert_array_equal(masks.find_tissue(view, TissueSettings()).mask, whole)


@pytest.mark.parametrize("kind", SETTINGS)
def test_each_recipes_cost_and_size_are_counted(kind, tmp_path):
    session = session_for(kind, tmp_path, epochs=1)
    train(session)
    cost = model_cost(session.model.settings, len(np.load(session.train[0][0])), CPU, 1e9)
    assert cost.training_seconds > cost.seconds_per_px > 0
    stored = safetensors.torch.load_file(session.stored.weights)
    statistics = ("mean", "deviation", "running_var", "num_batches_tracked")
    assert cost.weights_bytes == sum(v.nbytes for name, v in stored.items() if not name.endswith(statistics))


def test_the_papers_unet_is_counted_as_by_hand():
    settings, operations, px = (
        UNetSettings(levels=2, patch_px=20, width=4, epochs=3, steps_per_epoch=5),
        0,
        20,
    )
    for inputs, outputs, taps, side in [
        (3, 4, 9, 18),
        (4, 4, 9, 16),
        (4, 8, 9, 6),
        (8, 8, 9, 4),
        (8, 4, 1, 8),
        (8, 4, 9, 6),
        (4, 4, 9, 4),
        (4, 2, 1, 4),
    ]:
        operations += 2 * inputs * outputs * taps * side**2
    assert model_cost(settings, 1, CPU, 1).seconds_per_px == operations / px**2


def test_the_estimate_knows_the_size_of_the_patches_and_leaves_out_what_is_done(first_run, lab):
    plan = first_run.plan()
    estimator = Estimator(plan, Cluster(tflops=1))
    for job in (*plan.all_of(PatchesJob), *plan.all_of(TranslateJob)):
        assert estimator.disk_bytes(job) == np.load(first_run.folder / job.output).nbytes
    assert not estimator.stages(first_run.folder)
    assert estimator.stages(lab.folder)["Total"].jobs == len(plan.jobs)
