"""Slides are read right or refused by name, and a key names a fix only where it changes the pixels."""

import hashlib
import struct
import zlib

import numpy as np
import openslide
import pytest
import tifffile
from PIL import Image

from pictures import facts_of, save, tissue, write_tiff
from slide_files import jpeg, padded, reduced, tiles, write_dicom, write_svs
from stainshift.cohort.fingerprints import fingerprint
from stainshift.core.errors import Problem
from stainshift.core.files import sha256
from stainshift.slides.resampling import resampled
from stainshift.slides.slide import NoPixelSize, Slide

RGB, OTHER = tissue(96, 128), tissue(80, 144, seed=1)
PLANES = RGB.transpose(2, 0, 1)
ONE_UM = {"PhysicalSizeX": 1, "PhysicalSizeY": 1}


def read(path, scene=None):
    return Slide(path, 1, scene).at(1).whole


def reading(path, **options):
    return facts_of(path, slide_mpp=1, **options).image_reading


@pytest.mark.parametrize("empty", [(1, 0), (0, 9)])
def test_aperios_empty_tiles_are_filled_as_openslide_fills_them(empty, tmp_path):
    path = write_svs(tmp_path / "a.svs", tissue(512, 512), [empty])
    with openslide.OpenSlide(path) as slide:
        wanted = np.asarray(slide.read_region((0, 0), 1, (128, 128)))
    opaque = wanted[..., 3] == 255
    assert opaque.mean() > 0.95
    np.testing.assert_array_equal(Slide(path).at(4).whole[opaque], wanted[opaque][:, :3])
    assert (reading(path), Slide(path).at(1).fixes) == ("empty tiles", set())


def write_padded(kind, folder, rgb):
    levels = {factor: padded(reduced(rgb, factor), 64) for factor in (1, 2, 4)}
    if kind == "dicom":
        return [write_dicom(folder / f"{n}.dcm", pixels, n, series=1) for n, pixels in levels.items()][1]
    with tifffile.TiffWriter(folder / "a.tif", ome=kind == "ome") as tiff:
        for factor, pixels in levels.items():
            options = {"subifds": 2} if kind == "ome" and factor == 1 else {}
            per_cm = 1e4 / factor if kind == "stated" else 1e4
            options |= {"resolution": (per_cm, per_cm), "resolutionunit": "centimeter"}
            tiff.write(
                pixels,
                tile=(64, 64),
                subfiletype=int(factor > 1),
                metadata={} if kind == "ome" else None,
                **options,
            )
    return folder / "a.tif"


@pytest.mark.parametrize("kind", ["stated", "unstated", "ome", "dicom"])
def test_padded_levels_stay_aligned(kind, tmp_path):
    rgb = np.full((384, 576, 3), 240, np.uint8)
    rgb[240:320, 400:520] = 60
    slide = Slide(path := write_padded(kind, tmp_path, rgb), 1)
    for mpp, level in ((1, 0), (2, 1), (3, 1), (4, 2), (8, 2)):
        view = slide.at(mpp)
        rows, columns = np.nonzero(view.whole[..., 0] < 150)
        assert (np.array([columns.mean(), rows.mean()]) + 0.5) * mpp == pytest.approx((460, 280), abs=1.5)
        assert (view.level, view.fixes) == (level, {"padded levels"} if level else set())
    assert reading(path) == "padded levels"


def test_a_level_that_may_or_may_not_be_padded_is_not_read(tmp_path):
    rgb = tissue(384, 576)
    assert Slide(write_tiff(tmp_path / "a.tif", [rgb, padded(reduced(rgb, 4), 64)])).at(4).level == 0


def write_scenes(path, *scenes, ome=True):
    with tifffile.TiffWriter(path, ome=ome) as tiff:
        for pixels, metadata in scenes:
            tiff.write(pixels, photometric="rgb", metadata=metadata if ome else None)
    return path


@pytest.mark.parametrize("ome", [True, False])
def test_several_scenes_are_a_question_and_each_can_be_chosen(ome, tmp_path):
    path = write_scenes(tmp_path / "a.tif", (OTHER, ONE_UM), (RGB, ONE_UM), ome=ome)
    with pytest.raises(Problem, match="a.tif has 2 scenes: 1 .*144 × 80.* 2 .*128 × 96.* scene column"):
        read(path)
    np.testing.assert_array_equal(read(path, 1), OTHER)
    np.testing.assert_array_equal(read(path, 2), RGB)
    assert [reading(path, scene=n) for n in (1, 2)] == (["scene 1", ""] if ome else ["", "scene 2"])
    with pytest.raises(Problem, match="has no scene 3"):
        read(path, 3)


def test_a_smaller_scene_of_the_same_shape_is_no_level(tmp_path):
    with pytest.raises(Problem, match="has 2 scenes"):
        read(write_scenes(tmp_path / "a.tif", (RGB, ONE_UM), (RGB[:48, :64], ONE_UM)))


@pytest.mark.parametrize(("pixels", "hint"), [(RGB, ""), (RGB[..., 0], " If they are red, green and blue")])
def test_pages_of_one_size_are_a_stack(pixels, hint, tmp_path):
    page = Image.fromarray(pixels)
    page.save(tmp_path / "a.tif", save_all=True, append_images=[page, page])
    with pytest.raises(Problem, match=f"a.tif is a stack of 3 pages.{hint}"):
        read(tmp_path / "a.tif")


def write_channels(path, planes=PLANES, **channel):
    metadata = {"axes": "CYX", "Channel": channel}
    tifffile.imwrite(path, planes, ome=True, photometric="minisblack", tile=(64, 64), metadata=metadata)


def imagej(path, pixels=RGB, **metadata):
    tifffile.imwrite(path, pixels, imagej=True, resolution=(4, 4), metadata=metadata)


READ_AS_EVER = {
    "channels": write_channels,
    "named channels": lambda path: write_channels(path, PLANES[::-1], Name=["Blue", "Green", "Red"]),
    "coloured channels": lambda path: write_channels(path, PLANES[::-1], Color=[65535, 16711935, -16776961]),
    "leading ones": lambda path: tifffile.imwrite(
        path, PLANES[None, None], photometric="rgb", planarconfig="separate", tile=(64, 64)
    ),
    "planar strips": lambda path: tifffile.imwrite(path, PLANES, photometric="rgb", planarconfig="separate"),
    "jpeg 2000": lambda path: tifffile.imwrite(path, RGB, compression="jpeg2000", tile=(64, 64)),
    "thumbnail": lambda path: write_scenes(path, (RGB, {}), (reduced(RGB, 4), {}), ome=False),
    "label and level": lambda path: write_scenes(
        path,
        (RGB, ONE_UM),
        (reduced(RGB, 2), {"PhysicalSizeX": 2, "PhysicalSizeY": 2}),
        (OTHER[:30], ONE_UM | {"Name": "label image"}),
        (OTHER[:40], {}),
    ),
    "pyramid": lambda path: write_tiff(path, [RGB, reduced(RGB, 2), reduced(RGB, 4)]),
    "imagej": imagej,
}


@pytest.mark.parametrize("name", READ_AS_EVER)
def test_a_tiff_of_one_image_is_read_and_its_key_names_no_fix(name, tmp_path):
    READ_AS_EVER[name](tmp_path / "a.tif")
    np.testing.assert_array_equal(read(tmp_path / "a.tif"), RGB)
    assert reading(tmp_path / "a.tif") == ""


def test_other_slides_keys_name_no_fix(tmp_path):
    odd = tissue(203, 335)
    levels = [write_dicom(tmp_path / f"{n}.dcm", reduced(odd, n), n, series=1) for n in (1, 4)]
    for path in (levels[0], write_svs(tmp_path / "a.svs", odd), save(tmp_path / "a.jpg", odd)):
        assert reading(path) == ""


def test_an_imagej_composite_is_read_in_the_order_of_its_colours(tmp_path):
    tables = [np.outer(colour, np.arange(256)).astype(np.uint8) for colour in np.eye(3)[::-1]]
    imagej(tmp_path / "a.tif", PLANES[::-1], axes="CYX", LUTs=tables)
    np.testing.assert_array_equal(read(tmp_path / "a.tif"), RGB)


@pytest.mark.parametrize(
    "write",
    [
        lambda path: write_channels(path, Name=["DAPI", "FITC", "Cy5"]),
        lambda path: write_channels(path, PLANES[:2]),
        lambda path: imagej(path, np.concatenate([PLANES, PLANES]), axes="CYX"),
    ],
)
def test_channels_that_are_not_red_green_and_blue_are_fluorescence_however_bright(write, tmp_path):
    write(tmp_path / "a.tif")
    with pytest.raises(Problem, match=r"a.tif has \d separate channels.* fluorescence"):
        read(tmp_path / "a.tif")


def test_channels_are_found_whatever_tifffile_calls_them(tmp_path, monkeypatch):
    """Its newer versions give `sizes` by letter, where older ones give it by name."""
    by_letter = property(lambda series: dict(zip(series.axes, series.shape, strict=True)))
    monkeypatch.setattr(tifffile.TiffPageSeries, "sizes", by_letter)
    write_channels(tmp_path / "a.tif", PLANES[:2])
    with pytest.raises(Problem, match="fluorescence"):
        read(tmp_path / "a.tif")


@pytest.mark.parametrize(
    ("unit", "mpp"), [("micron", 0.25), ("um", 0.25), ("\\u00B5m", 0.25), ("nm", 0.00025)]
)
def test_imagejs_unit_gives_the_pixel_size(unit, mpp, tmp_path):
    imagej(tmp_path / "a.tif", unit=unit)
    assert Slide(tmp_path / "a.tif", 1).pyramid.mpp == pytest.approx((mpp, mpp))


def test_a_resolution_without_a_unit_is_no_pixel_size(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", RGB, resolution=(72, 72), resolutionunit="none")
    with pytest.raises(NoPixelSize):
        Slide(tmp_path / "a.tif")


@pytest.mark.parametrize(
    ("tiled", "subsampling", "jfif", "fix"),
    [
        (False, "4:2:0", True, "ycbcr"),
        (False, "4:4:4", True, "ycbcr"),
        (True, "4:2:0", False, "ycbcr"),
        (True, "4:2:0", True, ""),
    ],
)
def test_ycbcr_jpeg_that_is_tagged_rgb_has_its_true_colours(tiled, subsampling, jfif, fix, tmp_path):
    data = [jpeg(part, subsampling) for part in (tiles(RGB, 64) if tiled else [RGB])]
    tifffile.imwrite(
        tmp_path / "a.tif",
        (own if jfif else own[:2] + own[20:] for own in data),
        shape=RGB.shape,
        dtype="u1",
        tile=(64, 64) if tiled else None,
        compression="jpeg",
        compressionargs={"outcolorspace": "rgb"},
    )
    assert abs(read(tmp_path / "a.tif") - RGB.astype(int)).mean() < 4
    assert reading(tmp_path / "a.tif") == fix


@pytest.mark.parametrize(
    ("options", "fix"), [({}, "ycbcr"), ({"ome": True}, "ycbcr"), ({"tile": (64, 64)}, "")]
)
def test_uncompressed_ycbcr_has_its_true_colours(options, fix, tmp_path):
    codes = np.asarray(Image.fromarray(RGB).convert("YCbCr"))
    tifffile.imwrite(tmp_path / "a.tif", codes, photometric="ycbcr", subsampling=(1, 1), **options)
    np.testing.assert_allclose(read(tmp_path / "a.tif").astype(int), RGB, atol=3)
    assert reading(tmp_path / "a.tif") == fix


def test_a_dicom_slides_fingerprint_holds_its_own_files_alone(tmp_path):
    first, level = (write_dicom(tmp_path / f"a{n}.dcm", reduced(RGB, n), n, series=1) for n in (1, 2))
    wanted = hashlib.sha256((sha256(first) + sha256(level)).encode()).hexdigest()
    assert fingerprint(tmp_path, first.name, None).fingerprint == wanted
    other = write_dicom(tmp_path / "b.dcm", OTHER, 1, series=2)
    assert fingerprint(tmp_path, first.name, None).fingerprint == wanted
    assert fingerprint(tmp_path, other.name, None).fingerprint == sha256(other)
    np.testing.assert_array_equal(read(other), OTHER)


@pytest.mark.parametrize("ending", ["vms", "vmu"])
def test_a_hamamatsu_slides_fingerprint_holds_the_files_that_it_lists(ending, tmp_path):
    index = tmp_path / f"k1.{ending}"
    index.write_bytes(
        b"[Specimen]\r\nReference=\x82\xa0\r\nImageFile=k1.jpg\r\nImageFile(1,0)=k1(1,0).jpg\r\n"
    )
    for name in ("k1.jpg", "k1(1,0).jpg"):
        (tmp_path / name).write_text(name)
    hashes = [sha256(index), *sorted(map(sha256, tmp_path.glob("*.jpg")))]
    alone = fingerprint(tmp_path, index.name, None)
    assert alone.fingerprint == hashlib.sha256("".join(hashes).encode()).hexdigest()

    for name in (f"k10.{ending}", "k10.jpg", "k1.geojson"):
        (tmp_path / name).write_text(name)
    assert fingerprint(tmp_path, index.name, None) == alone
    (tmp_path / "k1(1,0).jpg").write_text("scanned again")
    assert fingerprint(tmp_path, index.name, alone).fingerprint != alone.fingerprint


def write_qptiff(path, rgb):
    images = [
        ("FullResolution", rgb),
        ("Thumbnail", reduced(rgb, 8)),
        ("ReducedResolution", reduced(rgb, 2)),
        ("Overview", OTHER),
        ("Label", OTHER[:40, :40]),
    ]
    with tifffile.TiffWriter(path) as tiff:
        for kind, pixels in images:
            per_cm = 1e4 * len(pixels) / len(rgb)
            tiff.write(
                pixels,
                tile=(64, 64) if kind.endswith("Resolution") else None,
                subfiletype=int(kind == "ReducedResolution"),
                resolution=(per_cm, per_cm),
                resolutionunit="centimeter",
                software="PerkinElmer-QPI",
                description=f"<PerkinElmer-QPI-ImageDescription><ImageType>{kind}</ImageType>"
                "</PerkinElmer-QPI-ImageDescription>",
                metadata=None,
            )


@pytest.mark.parametrize("name", ["a.btf", "a.ome.btf", "a.qptiff"])
def test_tiffs_with_other_endings_are_pyramids(name, tmp_path):
    rgb, path = tissue(256, 384), tmp_path / name
    if name == "a.qptiff":
        write_qptiff(path, rgb)
    else:
        first = {"subifds": 1, "metadata": ONE_UM} if "ome" in name else {"metadata": None}
        with tifffile.TiffWriter(path, bigtiff=True, ome="ome" in name) as tiff:
            tiff.write(rgb, tile=(64, 64), resolution=(1e4, 1e4), resolutionunit="centimeter", **first)
            tiff.write(reduced(rgb, 2), tile=(64, 64), subfiletype=1, metadata=None)
    for mpp in (1, 2):
        np.testing.assert_array_equal(Slide(path).at(mpp).whole, reduced(rgb, mpp))


def test_formats_that_are_not_read_are_named_with_the_way_out(tmp_path):
    (tmp_path / "a.ome.zarr").mkdir()
    with pytest.raises(Problem, match="a.ome.zarr is an OME-Zarr.* OME-TIFF"):
        fingerprint(tmp_path, "a.ome.zarr", None)
    (tmp_path / "a.czi").write_bytes(
        b"ZISRAWFILE".ljust(16, b"\0") + struct.pack("<qq", 512, 512) + bytes(512)
    )
    (tmp_path / "a.xyz").write_bytes(bytes(range(256)))
    for path, kind in (
        (save(tmp_path / "a.vsi", RGB, format="TIFF"), "an Olympus VSI"),
        (tmp_path / "a.czi", "a kind of CZI that is not supported"),
        (tmp_path / "a.xyz", "in no format that stainshift reads"),
    ):
        with pytest.raises(Problem, match=f"{path.name} is {kind}.* OME-TIFF"):
            read(path)


def test_a_small_file_that_claims_a_vast_image_is_refused_before_it_is_read(tmp_path):
    path, side_px, tile = tmp_path / "a.tif", 4096 * 20, zlib.compress(bytes(4096 * 4096 * 3))
    stored = {"shape": (side_px, side_px, 3), "dtype": "u1", "tile": (4096, 4096), "compression": "zlib"}
    tifffile.imwrite(path, iter([tile, *[b"x"] * 399]), **stored)
    with pytest.raises(Problem, match="claims 81,920 × 81,920 pixels.* pyramid"):
        Slide(path, 0.25)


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
