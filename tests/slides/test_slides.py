import itertools

import numpy as np
import pytest
import pyvips
import shapely
import tifffile
from PIL import Image, ImageCms

from pictures import annotation_of, facts_of, save, slide_of, tissue, write_geojson, write_sparse, write_tiff
from stainshift.core.errors import Problem
from stainshift.slides import slide as slide_module
from stainshift.slides.annotations.annotation import Annotation
from stainshift.slides.slide import Slide, Window

RGB = tissue(96, 128)
GREY = np.repeat(RGB[..., 1:2], 3, axis=2)
OME = {"ome": True, "photometric": "rgb", "metadata": {"PhysicalSizeX": 1, "PhysicalSizeY": 1}}


def read(path, mpp=1):
    return Slide(path, mpp).at(mpp).whole


def deep(pixels):
    return pixels.astype(np.uint16) * 257


def palette(path):
    indexed = Image.fromarray(np.arange(256, dtype=np.uint8)[RGB[..., 1]])
    indexed.putpalette(np.repeat(np.arange(256, dtype=np.uint8), 3).tobytes())
    indexed.save(path)


WRITERS = {
    "rgb.png": (RGB, lambda path: save(path, RGB)),
    "RGB.BMP": (RGB, lambda path: save(path, RGB)),
    "strips.tif": (RGB, lambda path: save(path, RGB, compression="tiff_lzw")),
    "tiles.tif": (RGB, lambda path: write_tiff(path, [RGB])),
    "rgba.png": (RGB, lambda path: save(path, np.dstack([RGB, np.full((96, 128), 255, np.uint8)]))),
    "grey.png": (GREY, lambda path: save(path, GREY[..., 0])),
    "grey.bmp": (GREY, lambda path: save(path, GREY[..., 0])),
    "grey-tiles.tif": (GREY, lambda path: write_tiff(path, [GREY[..., 0]], photometric="minisblack")),
    "inverted.tif": (GREY, lambda path: tifffile.imwrite(path, 255 - GREY[..., 0], photometric="miniswhite")),
    "palette.png": (GREY, palette),
    "palette.tif": (GREY, palette),
    "palette.bmp": (GREY, palette),
    "grey16.png": (GREY, lambda path: save(path, deep(GREY[..., 0]))),
    "rgb16.png": (
        RGB,
        lambda path: pyvips.Image.new_from_array(deep(RGB), interpretation="rgb16").pngsave(path),
    ),
    "rgb16.tif": (RGB, lambda path: tifffile.imwrite(path, deep(RGB), photometric="rgb")),
    "rgb16-tiles.tif": (RGB, lambda path: write_tiff(path, [deep(RGB)])),
    "tiles.ome.tif": (RGB, lambda path: tifffile.imwrite(path, RGB, tile=(80, 48), **OME)),
    "strips.ome.tif": (RGB, lambda path: tifffile.imwrite(path, deep(RGB), rowsperstrip=7, **OME)),
    "planes.ome.tif": (
        RGB,
        lambda path: tifffile.imwrite(
            path, RGB.transpose(2, 0, 1), planarconfig="separate", tile=(32, 32), **OME
        ),
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_lossless_formats_give_their_pixels(name, tmp_path):
    wanted, write = WRITERS[name]
    write(tmp_path / name)
    np.testing.assert_array_equal(read(tmp_path / name), wanted)
    part = Slide(tmp_path / name, 1).pyramid.region(0, 45, 70, 60, 20)
    np.testing.assert_array_equal(part, wanted[70:90, 45:105])


def test_jpeg_keeps_its_colours_in_every_container(tmp_path):
    tifffile.imwrite(tmp_path / "a.ome.tif", RGB, tile=(64, 64), compression="jpeg", **OME)
    files = (
        tmp_path / "a.ome.tif",
        save(tmp_path / "a.jpg", RGB),
        write_tiff(tmp_path / "a.tif", [RGB], compression="jpeg"),
    )
    for path in files:
        assert read(path).mean(axis=(0, 1)) == pytest.approx(RGB.mean(axis=(0, 1)), abs=2)


def test_transparent_pixels_are_glass(tmp_path):
    rgba = np.dstack([RGB, np.full((96, 128), 255, np.uint8)])
    rgba[:, 64:] = 0
    for path in (save(tmp_path / "a.png", rgba), write_tiff(tmp_path / "a.tif", [rgba], extrasamples=[2])):
        assert (read(path)[:, 64:] == 255).all()
        np.testing.assert_array_equal(read(path)[:, :64], RGB[:, :64])


@pytest.mark.parametrize("ome", [False, True])
def test_missing_tiles_are_glass(ome, tmp_path):
    pixels = RGB.copy()
    pixels[:64, 64:] = 255
    np.testing.assert_array_equal(read(write_sparse(tmp_path / "a.tif", pixels, ome=ome)), pixels)


def test_pixel_sizes_are_read_from_the_file_unless_the_sheet_gives_one(tmp_path):
    in_nm = {
        f"PhysicalSize{axis}{field}": value for axis in "XY" for field, value in (("", 250), ("Unit", "nm"))
    }
    tifffile.imwrite(tmp_path / "a.ome.tif", RGB, **OME | {"metadata": in_nm})
    plain = save(tmp_path / "a.png", RGB, dpi=(101600, 101600))
    for path in (tmp_path / "a.ome.tif", plain, write_tiff(tmp_path / "a.tif", [RGB], (0.25, 0.25))):
        assert Slide(path).mpp == pytest.approx(0.25)
        assert Slide(path, 0.5).mpp == 0.5


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda folder: save(folder / "a.png", RGB), "has no pixel size"),
        (lambda folder: save(folder / "a.bmp", RGB), "has no pixel size"),
        (lambda folder: save(folder / "a.jpg", RGB, dpi=(72, 72)), "has no pixel size"),
        (lambda folder: save(folder / "a.tif", RGB, dpi=(300, 300)), "has no pixel size"),
        (lambda folder: write_tiff(folder / "a.tif", [RGB], (352.8, 352.8)), "has no pixel size"),
        (lambda folder: write_tiff(folder / "a.tif", [RGB], (0.5, 0.6)), "non-square"),
    ],
)
def test_a_pixel_size_is_never_guessed(write, cause, tmp_path):
    with pytest.raises(Problem, match=f"a\\..* {cause}.* mpp column"):
        Slide(write(tmp_path))


def test_a_coarse_slide_is_reported_and_a_very_coarse_one_refused(tmp_path):
    path = write_tiff(tmp_path / "a.tif", [RGB], (2, 2))
    assert not facts_of(path, mpp=1.9).notes
    assert "much coarser" in facts_of(path, mpp=1).notes[0]
    with pytest.raises(Problem, match="a.tif has 2 µm per pixel, much coarser"):
        facts_of(path, mpp=0.5)


def test_a_level_with_a_cut_off_pixel_serves_and_stays_aligned_in_the_far_corner(tmp_path):
    full = np.full((203, 13_335, 3), 255, np.uint8)
    full[160:192, 13_280:13_320] = 0
    quarter = np.asarray(Image.fromarray(full[:200, :13_332]).reduce(4))
    slide = Slide(write_tiff(tmp_path / "a.tif", [full, quarter], compression="zlib"))
    assert slide.pyramid.slide.level_downsamples[1] > 4.0003
    view, window = slide.at(4), Window(3310, 30, 23, 20)
    assert view.level == 1
    labels = Annotation([shapely.box(13_280, 160, 13_320, 192)]).labels(view, window)
    assert labels.sum() == 10 * 8
    np.testing.assert_array_equal(view.read(window)[..., 0], 255 - 255 * labels)


@pytest.mark.parametrize("seed", range(12))
def test_image_and_outline_agree_at_any_resolution_and_place(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(slide_module, "MAX_READ_PX", 100**2)  # Read in parts, as from a large slide.
    rng = np.random.default_rng(seed)
    width, height = rng.integers(500, 900, 2)
    x, y = width - rng.uniform(60, 200), height - rng.uniform(60, 200)
    disc = shapely.Point(x, y).buffer(45)
    inside = shapely.contains_xy(disc, np.arange(width) + 0.5, np.arange(height)[:, None] + 0.5)
    image = Image.fromarray(np.where(inside, 50, 200).astype(np.uint8)).convert("RGB")
    cut = [image.crop((0, 0, width // n * n, height // n * n)) if seed % 2 else image for n in (1, 2, 4)]
    levels = [np.asarray(level.reduce(n)) for level, n in zip(cut, (1, 2, 4), strict=True)]
    view = Slide(write_tiff(tmp_path / "a.tif", levels)).at(rng.uniform(0.7, 6))
    window = Window.around(x / view.scale, y / view.scale, round(110 / view.scale))

    dark, labels = (200.0 - view.read(window)[..., 0]) / 150, Annotation([disc]).labels(view, window)

    grid = np.indices(dark.shape)[::-1] + 0.5 + np.array([window.x, window.y])[:, None, None]
    for weights, tolerance_px in ((dark, 0.2), (labels, 0.25)):
        centre = (grid * weights).sum(axis=(1, 2)) / weights.sum()
        assert centre == pytest.approx(np.array([x, y]) / view.scale, abs=tolerance_px)


def test_reading_in_parts_equals_reading_whole(tmp_path, monkeypatch):
    path, window = write_tiff(tmp_path / "a.tif", [tissue(300, 400)]), Window(-9, 20, 170, 120)
    whole = Slide(path).at(2.7).read(window)
    monkeypatch.setattr(slide_module, "MAX_READ_PX", 50**2)
    assert np.abs(Slide(path).at(2.7).read(window) - whole.astype(int)).max() <= 1


def test_beyond_its_edges_an_image_is_mirrored(tmp_path):
    pixels = slide_of(tmp_path, RGB).at(1).read(Window(-5, -5, 138, 106))
    np.testing.assert_array_equal(pixels, np.pad(RGB, ((5, 5), (5, 5), (0, 0)), "symmetric"))


def test_icc_profiles_are_not_applied(tmp_path):
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    red, blue = profile.index(b"rXYZ"), profile.index(b"bXYZ")
    profile[red], profile[blue] = profile[blue], profile[red]  # Applying it would swap red and blue.
    plain = save(tmp_path / "a.png", RGB, icc_profile=bytes(profile))
    for path in (plain, write_tiff(tmp_path / "a.tif", [RGB], iccprofile=bytes(profile))):
        np.testing.assert_array_equal(read(path), RGB)


def turned(path, pixels, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return save(path, pixels, exif=exif)


@pytest.mark.parametrize(("orientation", "ending"), list(itertools.product([3, 6], ["png", "jpg", "tif"])))
def test_exif_rotation_is_not_applied_and_no_annotation_is_guessed_to_fit(orientation, ending, tmp_path):
    pixels = np.full((40, 60, 3), 220, np.uint8)
    pixels[:16, :16] = 40
    slide = Slide(turned(tmp_path / f"a.{ending}", pixels, orientation), 1)
    mask = (pixels[..., 0] < 128).astype(np.uint8)
    np.testing.assert_array_equal(slide.at(1).whole[..., 0] < 128, mask)

    alike = annotation_of(turned(tmp_path / "alike.png", mask, orientation), slide)
    np.testing.assert_array_equal(alike.labels(slide.at(1), Window(0, 0, 60, 40)), mask)
    as_shown = save(tmp_path / "shown.png", np.rot90(mask, 2 if orientation == 3 else -1))
    for path in (as_shown, write_geojson(tmp_path / "a.geojson", shapely.box(0, 0, 16, 16))):
        with pytest.raises(Problem, match="EXIF rotation"):
            annotation_of(path, slide)


@pytest.mark.parametrize("name", ["rgb.png", "RGB.BMP", "strips.tif", "tiles.tif", "tiles.ome.tif", "a.jpg"])
@pytest.mark.parametrize("kept", [0, 0.001, 0.6, 0.95])
def test_a_truncated_file_is_named_as_such(name, kept, tmp_path):
    path = tmp_path / name
    (WRITERS[name][1] if name in WRITERS else lambda path: save(path, RGB))(path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(Problem, match=f"{name} is truncated"):
        facts_of(path, slide_mpp=1)


@pytest.mark.parametrize("kind", ["pyramid", "ome"])
def test_a_corrupt_tile_is_found_at_the_working_resolution(kind, tmp_path):
    path = tmp_path / "a.tif"
    if kind == "ome":
        tifffile.imwrite(path, RGB, tile=(64, 64), compression="zlib", **OME)
    else:
        write_tiff(path, [RGB, RGB[::4, ::4]], compression="zlib")
    with tifffile.TiffFile(path) as tiff:
        offset = tiff.pages[0].dataoffsets[3]
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(bytes(200))
    with pytest.raises(Problem, match="a.tif .*corrupt tile within x=0 to 128, y=0 to 96"):
        facts_of(path, mpp=1)


def test_a_mirax_file_without_its_folder_is_named_as_such(tmp_path):
    path = save(tmp_path / "k1.mrxs", RGB, format="JPEG")  # The file itself is only a thumbnail.
    with pytest.raises(Problem, match="k1.mrxs lacks its data folder 'k1'"):
        Slide(path, 1)


def test_fluorescence_is_named_as_such(tmp_path):
    dark = np.zeros_like(RGB)
    dark[20:40, 20:60, 2] = 200
    channels = dark.transpose(2, 0, 1)
    tifffile.imwrite(tmp_path / "a.ome.tif", channels, photometric="minisblack", metadata={"axes": "CYX"})
    tifffile.imwrite(tmp_path / "imagej.tif", channels, imagej=True, metadata={"axes": "CYX"})
    nuclei = np.zeros_like(RGB)
    nuclei[(np.indices((96, 128)) % 24).max(axis=0) < 8] = 120
    pictures = save(tmp_path / "a.png", dark), save(tmp_path / "grey.png", nuclei)
    for path in (tmp_path / "a.ome.tif", tmp_path / "imagej.tif", *pictures):
        with pytest.raises(Problem, match=f"{path.name} .*fluorescence"):
            facts_of(path, slide_mpp=1)


def test_an_image_beyond_the_size_limit_is_refused_before_it_is_read(tmp_path):
    shape = 64, 1_000_064, 3
    tiles = iter([RGB[:64, :64], *[None] * (shape[1] // 64 - 2), RGB[:64, :64]])
    tifffile.imwrite(tmp_path / "a.tif", tiles, shape=shape, dtype="uint8", tile=(64, 64), compression="zlib")
    with pytest.raises(Problem, match="over 1,000,000 pixels"):
        Slide(tmp_path / "a.tif", 1)
