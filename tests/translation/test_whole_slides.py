"""`stainshift translate` and `stainshift segment`."""

import json
import shutil
import signal

import numpy as np
import openslide
import pytest
import pyvips
import shapely
import tifffile
import torch
from PIL import Image

from lab import CPU, STAINSHIFT, STORED, Lab, command, wait_for
from normalisers import CLASSICAL, DYES, OTHER_DYES, applied, normaliser_to, statistics_of, two_dyes
from pictures import outlines_of, save, slide_of, tissue, write_tiff
from red import PADDED, RedIsObject
from stainshift.config.methods.cyclegan import CycleGANSettings
from stainshift.networks.norms import SlidingNorm, norm_layer
from stainshift.segmentation.found import Found
from stainshift.segmentation.whole_slide import Segmenting
from stainshift.slides.slide import Slide, Window
from stainshift.slides.tissue.mask import Tissue
from stainshift.slides.writing import write_pyramid
from stainshift.store.models import StoredModel
from stainshift.training.weights import copy_weights, save_weights
from stainshift.translation.methods import cyclegan
from stainshift.translation.whole_slide import for_blocks, translated_blocks

MODELS = STORED / "format-1"


@pytest.fixture
def scan(tmp_path):
    """Glass at the left and tissue at the right, at twice the models' resolution."""
    pixels = tissue(1100, 1300)
    pixels[:, :400] = 238, 240, 243
    return write_tiff(tmp_path / "scan.tif", [pixels], (0.5, 0.5))


def tiles_of(rgb, size):
    return (
        rgb[y : y + size, x : x + size]
        for y in range(0, len(rgb), size)
        for x in range(0, rgb.shape[1], size)
    )


@pytest.mark.parametrize(("height", "width"), [(521, 1033), (64, 64), (1, 700)])
def test_both_readers_open_every_level_with_its_true_colours(height, width, tmp_path):
    rgb, path = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8), tmp_path / "a.tif"
    write_pyramid(path, tiles_of(rgb, 64), tile_px=64, width=width, height=height, mpp=0.506)
    assert [file.name for file in tmp_path.iterdir()] == ["a.tif"]
    with openslide.OpenSlide(path) as slide, tifffile.TiffFile(path) as tiff:
        assert (tiff.is_bigtiff, Slide(path).mpp) == (True, 0.506)
        assert max(slide.level_dimensions[-1]) <= 256
        for page, size in zip(tiff.pages, slide.level_dimensions, strict=True):
            assert size == rgb.shape[1::-1]
            np.testing.assert_allclose(page.asarray().reshape(rgb.shape), rgb, atol=1)
            rgb = np.asarray(Image.fromarray(page.asarray().reshape(rgb.shape)).reduce(2))
        np.testing.assert_array_equal(
            np.asarray(slide.read_region((0, 0), 0, (width, height)))[..., :3], tiff.pages[0].asarray()
        )
        if height > 1:
            assert len(tiff.series[0].levels) == slide.level_count


@pytest.mark.parametrize(("height", "width"), [(100, 90), (300, 1100), (1, 700)])
@pytest.mark.parametrize("tile_px", [512, 1024])
def test_libvips_opens_levels_that_are_smaller_than_a_block(height, width, tile_px, tmp_path):
    rgb, path = tissue(height, width), tmp_path / "a.tif"
    write_pyramid(path, tiles_of(rgb, tile_px), tile_px=tile_px, width=width, height=height, mpp=1)
    np.testing.assert_array_equal(pyvips.Image.tiffload(path).numpy(), rgb)
    with tifffile.TiffFile(path) as tiff:
        for number, page in enumerate(tiff.pages):
            level = pyvips.Image.tiffload(path, page=number).numpy()
            np.testing.assert_array_equal(level, page.asarray().reshape(level.shape))


@pytest.mark.parametrize(("kind", "to"), [("cyclegan", "b"), ("restainnet", "A")])
def test_a_slide_is_translated_at_the_models_resolution_and_glass_stays_glass(kind, to, scan):
    out = scan.with_name("out put.tif")
    assert "100%" in command("translate", MODELS / kind, scan, "--to", to, "-o", out).stderr
    written, original = Slide(out), Slide(scan).at(1).whole
    assert (written.mpp, written.width, written.height) == (1, 650, 550)
    change = abs(written.at(1).whole - original.astype(int)).mean(axis=2)
    assert not change[:, :160].any()
    assert change[:, 205:].mean() > 5


@pytest.mark.parametrize("norm", ["instance", "layer"])
def test_a_sliding_norm_is_the_trained_one_on_the_window_around_each_pixel(norm):
    torch.manual_seed(0)
    trained, x = (
        norm_layer(norm, 4).requires_grad_(False),
        3 + torch.randn(1, 4, 30, 30) * torch.linspace(1, 5, 30),
    )
    trained.weight.uniform_(), trained.bias.uniform_()
    torch.testing.assert_close(
        SlidingNorm(trained, 7)(x)[..., 13, 20], trained(x[..., 10:17, 17:24])[..., 3, 3]
    )


def test_blocks_meet_without_the_seams_that_windows_have(tmp_path):
    torch.manual_seed(0)
    settings = CycleGANSettings(patch_px=28, width=4, blocks=1)
    save_weights(tmp_path / "weights", copy_weights(cyclegan._generators(settings)))
    translator = cyclegan.load(settings, tmp_path / "weights", 0, CPU)
    ramp = np.linspace(0.4, 1.2, 200)[:, None] * tissue(200, 200)
    view = slide_of(tmp_path, ramp.clip(0, 255).astype(np.uint8)).at(1)
    first, second, seamless = Window(28, 28, 84, 84), Window(68, 68, 84, 84), for_blocks(translator, 84)

    def disagreement(translate):
        return abs(translate(first)[40:, 40:] - translate(second)[:44, :44].astype(int)).mean()

    assert disagreement(lambda block: applied(translator, view.read(block))) > 5
    assert (
        disagreement(
            lambda block: next(translated_blocks(view, Tissue.everywhere(view), seamless, [block], CPU))
        )
        < 1
    )


@pytest.mark.parametrize("kind", CLASSICAL)
def test_a_table_of_colours_gives_what_computing_each_pixel_does(kind, tmp_path):
    translator = normaliser_to(kind, two_dyes(DYES), tmp_path)(statistics_of(kind, two_dyes(OTHER_DYES)))
    table = translator.seamless(512)
    for seed in (0, 1, 0):
        rgb = two_dyes(OTHER_DYES, seed=seed)
        rgb[0, :2] = [0, 0, 0], [255, 255, 255]
        np.testing.assert_allclose(applied(table, rgb).astype(int), applied(translator, rgb), atol=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("translate unet scan.tif --to A -o out.tif", "holds a unet model, which does not translate"),
        ("translate cyclegan scan.tif --to C -o out.tif", "translates into A and B, not into C"),
        ("translate cyclegan scan.tif --to A -o out.tif --epoch 9", "no snapshot of epoch 9"),
        ("translate nothing scan.tif --to A -o out.tif", "holds no finished model"),
        ("translate cyclegan gone.tif --to A -o out.tif", "gone.tif is missing"),
        ("translate cyclegan plain.png --to A -o out.tif", "no pixel size. Give its µm per pixel with --mpp"),
        ("translate cyclegan plain.png --to A -o out.tif --mpp 5", "much coarser than the model's 1"),
        ("translate cyclegan scan.tif --to A -o out.png", "must end in a plain .tif"),
        ("translate cyclegan scan.tif --to A -o scan.tif", "is the image itself"),
        ("translate cyclegan plain.png --to A -o scan.tif --mpp 1", "is not an earlier output"),
        ("translate macenko plain.png --to A -o out.tif --mpp 1", "cannot be fitted to plain.png"),
        ("segment cyclegan scan.tif -o out.geojson", "holds a cyclegan model, which does not segment"),
        ("segment unet scan.tif -o mine.geojson", "is not an earlier output"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tiff(tmp_path / "scan.tif", [tissue(64, 64)])
    save(tmp_path / "plain.png", np.full((64, 64, 3), 240, np.uint8))
    (tmp_path / "mine.geojson").write_text("[]")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    name, model, *rest = arguments.split()
    assert message in command(name, MODELS / model, *rest, status=2).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_earlier_outputs_are_replaced(tmp_path):
    image = save(tmp_path / "field.png", tissue(50, 70))
    for mpp in (1, 2):
        command("translate", MODELS / "stst", image, "--to", "A", "-o", tmp_path / "a.tif", "--mpp", mpp)
        command(
            "segment",
            MODELS / "unet",
            image,
            "-o",
            tmp_path / "a.geojson",
            "--mpp",
            mpp,
            "--through",
            MODELS / "stst",
        )
    assert Slide(tmp_path / "a.tif").width == 140


@pytest.mark.study
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_translation_leaves_no_file_that_looks_finished(number, scan):
    model = shutil.copytree(MODELS / "cyclegan", scan.with_name("model"))
    with Lab(scan.parent).start(
        *STAINSHIFT, "translate", model, scan, "--to=A", "--mpp=2", "-o", "out.tif"
    ) as process:
        wait_for(lambda: list(scan.parent.glob(".partial-*")))
        process.send_signal(number)
        assert "Traceback" not in process.communicate()[0]
    assert {path.name for path in scan.parent.glob("[!.]*")} == {"model", "scan.tif"}
    if number != signal.SIGKILL:  # A killed process cannot remove its partial file.
        assert not list(scan.parent.glob(".*"))


def test_predicted_outlines_are_valid_and_land_on_their_objects(tmp_path):
    truth = [
        shapely.Point(130, 110).buffer(90) - shapely.Point(130, 110).buffer(40),
        shapely.box(300, 200, 400, 300),
    ]
    xs, ys = np.meshgrid(np.arange(400) + 0.5, np.arange(300) + 0.5)
    red = 255 * shapely.contains_xy(shapely.union_all(truth), xs, ys).astype(np.uint8)
    slide = slide_of(tmp_path, np.dstack([red] * 3))
    view = slide.at(2.5)
    model = StoredModel(STORED / "format-1/unet").card().model
    (found,) = Segmenting(model, RedIsObject(PADDED), None).find(view, Tissue.everywhere(view)).shapes
    Found(["Glomerulus"], [found], 1, 0, [0]).write(tmp_path / "found.geojson", "image")

    written = json.loads((tmp_path / "found.geojson").read_text())["features"]
    assert all(shapely.geometry.shape(feature["geometry"]).is_valid for feature in written)
    for classification in (feature["properties"]["classification"] for feature in written):
        assert [type(level) for level in classification["color"]] == [int] * 3  # QuPath needs these.
    outlines = sorted(
        outlines_of(tmp_path / "found.geojson", slide), key=lambda outline: outline.shape.bounds
    )
    for outline, wanted in zip(outlines, truth, strict=True):
        assert outline.label == "Glomerulus"
        assert (outline.shape & wanted).area / (outline.shape | wanted).area > 0.96
