"""A file whose colour space or bit depth is not what it states is read right, or refused by name."""

from functools import partial

import imagecodecs
import numpy as np
import pytest
import pyvips
import tifffile
from PIL import Image

from pictures import facts_of, save, tissue, write_tiff
from slide_files import jpeg, reduced, tiles, write_dicom
from stainshift.core.errors import Problem
from stainshift.slides.slide import Slide

NO_GLASS = tissue(128, 192, contrast=0.08)
RGB = NO_GLASS.copy()
RGB[:, :64] = 242, 241, 243


def assert_read(path, wanted, fix, mpp=1, tolerance=3):
    assert abs(Slide(path, 1).at(mpp).whole - wanted.astype(int)).mean() <= tolerance
    assert facts_of(path, slide_mpp=1, mpp=mpp).image_reading == fix


def ycbcr(rgb):
    return np.asarray(Image.fromarray(rgb).convert("YCbCr"))


def without_marker(data):
    """Remove the JFIF or Adobe segment that follows the start of a JPEG."""
    return data[:2] + data[4 + int.from_bytes(data[4:6]) :]


def unmarked_ycbcr(rgb):
    return without_marker(jpeg(rgb, "4:4:4"))


def rgb_jpeg(rgb):
    return jpeg(rgb, "4:4:4", keep_rgb=True)


def rgb_with_jfif(rgb):
    return jpeg(rgb)[:20] + without_marker(rgb_jpeg(rgb))[2:]


def jpeg_2000(pixels, *, transform=False):
    return imagecodecs.jpeg2k_encode(pixels, codecformat="j2k", mct=transform)


FRAMES_AND_FIXES = {
    "subsampled JPEG as RGB": ("RGB", jpeg, "ycbcr"),
    "4:4:4 JPEG as RGB": ("RGB", partial(jpeg, subsampling="4:4:4"), "ycbcr"),
    "unmarked JPEG as RGB": ("RGB", unmarked_ycbcr, "ycbcr"),
    "untransformed JPEG 2000": ("YBR_ICT", lambda rgb: jpeg_2000(ycbcr(rgb)), "ycbcr"),
    "RGB JPEG": ("RGB", rgb_jpeg, ""),
    "YCbCr JPEG": ("YBR_FULL_422", jpeg, ""),
    "RGB JPEG 2000": ("RGB", jpeg_2000, ""),
    "transformed JPEG 2000": ("YBR_ICT", partial(jpeg_2000, transform=True), ""),
    "transformed JPEG 2000 as RGB": ("RGB", partial(jpeg_2000, transform=True), ""),
}


@pytest.mark.parametrize("rgb", [RGB, NO_GLASS], ids=["glass", "no glass"])
@pytest.mark.parametrize("kind", FRAMES_AND_FIXES)
def test_dicom_frames_have_their_true_colours(kind, rgb, tmp_path):
    photometric, encode, fix = FRAMES_AND_FIXES[kind]
    assert_read(write_dicom(tmp_path / "a.dcm", rgb, 1, 1, photometric, encode), rgb, fix)


@pytest.mark.parametrize(("photometric", "encode"), [("RGB", rgb_with_jfif), ("YBR_ICT", jpeg_2000)])
def test_frames_that_only_claim_to_be_ycbcr_are_not_converted(photometric, encode, tmp_path):
    assert_read(write_dicom(tmp_path / "a.dcm", RGB, 1, 1, photometric, encode), RGB, "")


def test_each_level_of_a_dicom_slide_has_its_own_colour_space(tmp_path):
    path = write_dicom(tmp_path / "1.dcm", RGB, 1, 1, "RGB", rgb_jpeg)
    write_dicom(tmp_path / "2.dcm", reduced(RGB, 2), 2, 1, "RGB", jpeg)
    for mpp in (1, 2):
        assert_read(path, reduced(RGB, mpp), "ycbcr", mpp)
    assert Slide(path).at(1).fixes == set()


@pytest.mark.parametrize(
    ("photometric", "pixels", "encode"),
    [
        ("YBR_FULL_422", NO_GLASS, rgb_jpeg),
        ("YBR_FULL_422", RGB, rgb_with_jfif),
        ("RGB", ycbcr(RGB), None),
        ("RGB", ycbcr(RGB), rgb_jpeg),
        ("RGB", ycbcr(RGB), jpeg_2000),
        ("YBR_ICT", ycbcr(RGB), partial(jpeg_2000, transform=True)),
    ],
)
def test_other_false_colours_in_dicom_are_refused(photometric, pixels, encode, tmp_path):
    with pytest.raises(Problem, match="a.dcm is not in the colour space that it states"):
        Slide(write_dicom(tmp_path / "a.dcm", pixels, 1, 1, photometric, encode))


def write_jpeg_tiff(path, rgb, encode, tagged, *, tiled):
    stored = {"shape": rgb.shape, "dtype": "u1", "compression": "jpeg", "subsampling": (1, 1)}
    tifffile.imwrite(
        path,
        map(encode, tiles(rgb, 64) if tiled else [rgb]),
        **stored | ({"tile": (64, 64)} if tiled else {"rowsperstrip": len(rgb)}),
        compressionargs={"outcolorspace": tagged},
    )
    return path


@pytest.mark.parametrize(
    ("encode", "tagged", "tiled", "fix"),
    [
        (unmarked_ycbcr, "rgb", True, "ycbcr"),
        (unmarked_ycbcr, "rgb", False, "ycbcr"),
        (rgb_jpeg, "ycbcr", True, ""),
        (rgb_jpeg, "ycbcr", False, "ycbcr"),
        (rgb_jpeg, "rgb", True, ""),
        (rgb_jpeg, "rgb", False, ""),
        (unmarked_ycbcr, "ycbcr", True, ""),
        (unmarked_ycbcr, "ycbcr", False, ""),
    ],
)
def test_jpeg_in_a_tiff_has_its_true_colours(encode, tagged, tiled, fix, tmp_path):
    assert_read(write_jpeg_tiff(tmp_path / "a.tif", NO_GLASS, encode, tagged, tiled=tiled), NO_GLASS, fix)


@pytest.mark.parametrize("compression", ["jpeg2000", "jpeg"])
def test_a_tiff_with_false_colours_and_no_sign_of_them_is_refused(compression, tmp_path):
    options = {"compressionargs": {"outcolorspace": "rgb"}} if compression == "jpeg" else {}
    with pytest.raises(Problem, match="a.tif is not in the colour space that it states"):
        Slide(write_tiff(tmp_path / "a.tif", [ycbcr(RGB)], compression=compression, **options))


def deep(rgb, bits, *, hot=False):
    pixels = np.rint(rgb * ((2**bits - 1) / 255)).astype(np.uint16)
    if hot:
        pixels[5::30, 7::30] = 65535
        pixels[20::30, 20::30, 1] = 50000
    return pixels


DEEP_WRITERS = {
    "strips.tif": partial(tifffile.imwrite, photometric="rgb"),
    "tiles.tif": lambda path, pixels: write_tiff(path, [pixels]),
    "a.ome.tif": lambda path, pixels: tifffile.imwrite(path, pixels, metadata={"SignificantBits": 16}),
    "rgb.png": lambda path, pixels: pyvips.Image.new_from_array(pixels, interpretation="rgb16").pngsave(path),
    "grey.png": lambda path, pixels: save(path, pixels[..., 1]),
}


@pytest.mark.parametrize("name", DEEP_WRITERS)
@pytest.mark.parametrize("hot", [False, True])
def test_samples_that_leave_bits_unused_are_refused(name, hot, tmp_path):
    for bits in (10, 12, 13, 14, 15):
        DEEP_WRITERS[name](tmp_path / name, deep(RGB, bits, hot=hot))
        with pytest.raises(Problem, match=f"{name} uses at most {bits} of its 16 bits.* 8 bits"):
            Slide(tmp_path / name, 1)


def test_white_fill_does_not_hide_unused_bits(tmp_path):
    pixels = deep(RGB, 14)
    pixels[:64, 64:] = 65535
    with pytest.raises(Problem, match="at most 14 of its 16 bits"):
        Slide(write_tiff(tmp_path / "a.tif", [pixels]))


@pytest.mark.parametrize("brightness", [1, 0.6])
def test_samples_that_use_all_bits_are_read_however_dim_the_glass(brightness, tmp_path):
    rgb = (RGB * brightness).astype(np.uint8)
    assert_read(write_tiff(tmp_path / "a.tif", [deep(rgb, 16, hot=True)]), rgb, "", tolerance=0.3)


STATING_WRITERS = {
    "ome": lambda path, pixels, bits: tifffile.imwrite(
        path, pixels, ome=True, metadata={"SignificantBits": bits}
    ),
    "largest value": lambda path, pixels, bits: write_tiff(
        path, [pixels], extratags=[(281, "H", 3, [2**bits - 1] * 3, True)]
    ),
}


@pytest.mark.parametrize("bits", [10, 14, 15])
@pytest.mark.parametrize("kind", STATING_WRITERS)
def test_a_stated_depth_is_read(kind, bits, tmp_path):
    STATING_WRITERS[kind](tmp_path / "a.tif", deep(RGB, bits, hot=True), bits)
    assert_read(tmp_path / "a.tif", RGB, f"{bits} bits", tolerance=0.3)


def test_twelve_bit_jpeg_is_read(tmp_path):
    write_tiff(tmp_path / "a.tif", [deep(RGB, 12)], compression="jpeg", bitspersample=12)
    assert_read(tmp_path / "a.tif", RGB, "12 bits")


@pytest.mark.parametrize("kind", STATING_WRITERS)
def test_a_stated_depth_does_not_count_if_the_values_fill_all_bits(kind, tmp_path):
    STATING_WRITERS[kind](tmp_path / "a.tif", deep(RGB, 16), 12)
    assert_read(tmp_path / "a.tif", RGB, "", tolerance=0)
