"""`stainshift normalise`, and `Normaliser` in Python. All images are synthetic."""

import shutil
from pathlib import Path

import numpy as np
import openslide
import pytest
import pyvips
import tifffile
from PIL import Image, ImageCms

import stainshift
from lab import command
from normalisers import CLASSICAL, DYES, OTHER_DYES, two_dyes
from pictures import write_tiff
from stainshift.slides import small_images

Y, X = np.indices((192, 192))
LUMEN, GLASS = np.hypot(X - 120, Y - 90) < 22, X < 56
STAINED = ~(LUMEN | GLASS)
WHITE, WARM = (242, 241, 243), (198, 185, 160)


def field(dyes=OTHER_DYES, strength=0.6, lamp=WHITE, stained=STAINED):
    light = np.tile(two_dyes(dyes, strength) / 255, (2, 2, 1)) ** stained[..., None]
    return np.rint(light * lamp + np.random.default_rng(0).normal(0, 0.7, light.shape)).astype(np.uint8)


REAL, TRUTH, BLANK = field(), field(DYES, 1), field(stained=X < 0)


def error(made, wanted, where=STAINED):
    return abs(made.astype(int) - wanted)[where].mean()


def read(path):
    return np.asarray(Image.open(path))


def normalise(*arguments, status=0):
    return command("normalise", *arguments, "--like", "reference.png", status=status).output


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("archive/2019").mkdir(parents=True)
    Image.fromarray(TRUTH).save("reference.png")


@pytest.fixture(scope="module")
def expected():
    return stainshift.Normaliser().fit(TRUTH).transform(REAL)


@pytest.mark.parametrize("method", CLASSICAL)
def test_tissue_gets_the_references_colours_under_any_lamp_and_empty_space_stays_empty(method):
    normaliser = stainshift.Normaliser(method).fit("reference.png")
    made, dim = normaliser.transform(REAL), normaliser.transform(field(lamp=WARM))
    assert error(made, TRUTH) < error(REAL, TRUTH) / 3
    assert error(made, REAL, ~STAINED) < 0.1
    assert error(dim, made) < 2
    assert dim[LUMEN].mean(axis=0) == pytest.approx([247] * 3, abs=4) == dim[GLASS].mean(axis=0)


def test_macenko_keeps_eosin_that_absorbs_no_red():
    real = field(np.array([[0.65, 0.70, 0.29], [0.01, 0.95, 0.3]]), 0.5)
    assert error(stainshift.Normaliser("macenko").fit(TRUTH).transform(real), TRUTH) < 3


def test_black_fill_stays_black_and_is_not_fitted(expected):
    filled = REAL.copy()
    filled[-40:] = 0
    made = stainshift.Normaliser().fit(TRUTH).transform(filled)
    assert not made[-40:].any() and error(made, expected, STAINED & (Y < 150)) < 1.5


def test_each_image_keeps_its_name_format_and_size(expected):
    names = ["a.png", "a.JPG", "a.bmp", "a.tiff", "2019/a.webp"]
    for name in names:
        Image.fromarray(REAL).save(f"archive/{name}", quality=100, subsampling=0, lossless=True)
    assert "5 of 5 images" in normalise("archive", "-o", "out")
    for name in names:
        assert Image.open(f"out/{name}").format == Image.open(f"archive/{name}").format
        assert error(read(f"out/{name}"), expected) < (5 if name == "a.JPG" else 0.01)
    assert read("out/a.png").shape == REAL.shape and not pyvips.Image.new_from_file("out/a.tiff").xres > 3


def test_alpha_sixteen_bits_and_palettes(expected):
    alpha = np.where(Y < 8, 0, 255).astype(np.uint8)
    Image.fromarray(np.dstack([REAL, alpha])).save("archive/alpha.png")
    Image.fromarray(REAL).quantize().save("archive/palette.png")
    deep = pyvips.Image.new_from_array(REAL.astype(np.uint16) * 257, interpretation="rgb16")
    deep.write_to_file("archive/deep.png"), deep.write_to_file("archive/deep.tif")
    normalise("archive", "-o", "out")
    np.testing.assert_array_equal(read("out/alpha.png")[..., 3], alpha)
    assert error(read("out/alpha.png")[..., :3], expected) < 1.5
    assert error(read("out/palette.png"), expected) < 5
    for name in ("deep.png", "deep.tif"):
        samples = pyvips.Image.new_from_file(f"out/{name}").numpy()
        assert error(np.rint(samples / 257), expected) < 0.1 and len(np.unique(samples)) > 256


def test_rotation_and_resolution_stay_and_the_profile_is_the_references(expected):
    own_profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    wanted_profile = own_profile[:80] + b"ref " + own_profile[84:]
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(REAL[:160]).save(
        "archive/a.jpg", exif=exif, quality=98, subsampling=0, icc_profile=own_profile
    )
    for name, dpi in {"b.png": 101600, "b.tif": 101600, "b.jpg": 50800, "c.png": 300, "c.bmp": 300}.items():
        Image.fromarray(REAL).save(f"archive/{name}", dpi=(dpi, dpi), icc_profile=own_profile)
    tifffile.imwrite("archive/no-unit.tif", REAL, resolution=(72, 72), resolutionunit="none")
    normalise("archive", "-o", "plain")
    with pytest.raises(stainshift.Problem, match="no pixel size"):
        stainshift.open_slide("plain/no-unit.tif")
    Image.fromarray(TRUTH).save("reference.png", icc_profile=wanted_profile)
    normalise("archive", "-o", "out")
    assert Image.open("out/a.jpg").getexif()[0x0112] == 6
    assert error(read("out/a.jpg"), expected[:160], STAINED[:160]) < 6
    for name in ("b.png", "b.tif", "b.jpg"):
        assert stainshift.open_slide(f"out/{name}").mpp == stainshift.open_slide(f"archive/{name}").mpp
        assert Image.open(f"out/{name}").info["icc_profile"] == wanted_profile
        assert not Image.open(f"plain/{name}").info.get("icc_profile")
    for name in ("c.png", "c.bmp"):
        assert Image.open(f"out/{name}").info["dpi"] == pytest.approx((300, 300), abs=0.1)


@pytest.mark.parametrize("quality", [None, 98])
def test_a_slide_becomes_a_pyramid_with_one_fit(quality):
    real = np.tile(REAL, (3, 4, 1))
    real[:, 576:] = np.tile(field(strength=0.3), (3, 1, 1))
    write_tiff(Path("archive/k1.tif"), [real, real[::2, ::2]], (0.25, 0.25))
    normalise("archive/k1.tif", "-o", "k1.tif", *(["--jpeg-quality", quality] if quality else []))
    with openslide.OpenSlide("k1.tif") as slide:
        assert (slide.dimensions, slide.level_count) == ((768, 576), 3)
        made = np.asarray(slide.read_region((0, 0), 0, slide.dimensions))[..., :3]
    assert stainshift.open_slide("k1.tif").mpp == 0.25
    normaliser = stainshift.Normaliser().fit(TRUTH)
    assert error(made, normaliser.transform("archive/k1.tif"), ...) <= (1.5 if quality else 0)
    assert error(made[:192, :192], made[384:, 384:576]) <= (1.5 if quality else 0)
    assert made[:, 576:].mean() > made[:, :192].mean() + 15


def test_a_large_picture_becomes_a_pyramid_and_no_pixel_size_is_made_up(monkeypatch, expected):
    monkeypatch.setattr(small_images, "MOST_PX", 190**2)
    Image.fromarray(REAL).save("archive/large.png")
    tifffile.imwrite("archive/tiled.ome.tif", REAL, tile=(64, 64))
    normalise("archive", "-o", "out")
    for name in ("large.tif", "tiled.ome.tif"):
        assert error(stainshift.open_slide(f"out/{name}", image_mpp=1).read(), expected) < 0.01
        with pytest.raises(stainshift.Problem, match="no pixel size"):
            stainshift.open_slide(f"out/{name}")


def test_bad_images_are_named_and_a_rerun_does_only_what_has_changed():
    for name, pixels in {"a": REAL, "2019/a": REAL[::-1], "empty": BLANK, "grey": REAL[..., 1]}.items():
        Image.fromarray(pixels).save(f"archive/{name}.png")
    Path("archive/cut.png").write_bytes(Path("archive/a.png").read_bytes()[:3000])
    text = normalise("archive", "-o", "archive/out", status=1)
    for named in ("2 of 5 images", "empty.png is blank", "grey.png is grey", "cut.png is truncated"):
        assert named in text
    assert sorted(map(str, Path("archive/out").rglob("*.png"))) == [
        "archive/out/2019/a.png",
        "archive/out/a.png",
    ]
    text = normalise("archive", "-o", "archive/out", status=1)
    assert "2 of 5 images" in text and text.count("done already") == 2
    Image.fromarray(field(DYES, 1.3)).save("reference.png")
    assert normalise("archive", "-o", "archive/out", status=1).count(" written") == 2


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("archive --like blank.png -o new", 2, "The reference cannot be used. blank.png is blank"),
        ("archive --like gone.png -o new", 2, "gone.png is missing"),
        ("archive --like reference.png -o new --method cyclegan", 2, "Choose among macenko, reinhard"),
        ("archive --like reference.png -o archive", 1, "is the image itself"),
        ("archive/a.png --like reference.png -o reference.png", 2, "is not an earlier output"),
        ("archive/a.png --like reference.png -o new.jpg", 2, "must end in a plain .png"),
        ("archive --like out/a.png -o out", 1, "is one of this command's inputs"),
        ("a.svs a.tif --like reference.png -o new", 2, "would both be written as 'a'"),
    ],
)
def test_what_is_refused_changes_no_file(arguments, status, message):
    Image.fromarray(BLANK).save("blank.png")
    Image.fromarray(REAL).save("archive/a.png")
    normalise("archive", "-o", "out")
    before = {path: path.read_bytes() for path in Path().rglob("*.*") if path.is_file()}
    assert message in command("normalise", *arguments.split(), status=status).output
    assert {path: path.read_bytes() for path in Path().rglob("*.*") if path.is_file()} == before


def test_python_writes_what_the_command_does_and_spares_the_users_files():
    Image.fromarray(REAL).save("a.png")
    normalise("a.png", "-o", "by-command.png", "--method", "macenko")
    normaliser = stainshift.Normaliser("macenko")
    with pytest.raises(stainshift.Problem, match="Call fit first"):
        normaliser.transform(REAL)
    normaliser.fit(Path("reference.png")).write("a.png", "by-python.png")
    np.testing.assert_array_equal(read("by-python.png"), read("by-command.png"))
    assert normaliser.transform(stainshift.open_slide(REAL, 2, image_mpp=1)).shape == (96, 96, 3)
    with pytest.raises(stainshift.Problem, match="is not an earlier output"):
        normaliser.write("a.png", shutil.copy("a.png", "mine.png"))
    with pytest.raises(stainshift.Problem, match="is blank"):
        normaliser.transform(BLANK)
