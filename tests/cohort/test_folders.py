"""What `init` finds in a folder: each slide once, no program's own files, and masks as annotations."""

import csv
import os
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

from archives import correct, small_study, squares, stored_segmenter, write_slide
from lab import STORED, command
from pictures import save, tissue, write_geojson
from stainshift.commands.init import write_study


def put(folder, *names, pixels=None):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        known = Path(name).suffix in Image.registered_extensions()
        drawn = tissue(64, 64, seed=number) if pixels is None else pixels
        save(folder / name, drawn, format=None if known else "TIFF")


def init(folder):
    """The sheet's rows by their image, and what is named as left out."""
    told = write_study(folder, None, mpp=2).partition("Not in the sheet:\n")[2]
    with (folder / "samples.csv").open(encoding="utf-8") as file:
        return {row["image"]: row for row in csv.DictReader(file)}, [
            line.strip() for line in told.splitlines()
        ]


def disk(size=64, value=255):
    return (np.hypot(*np.indices((size, size)) - size / 2) < size / 4).astype(np.uint8) * np.uint8(value)


def test_a_slide_is_found_once_under_its_own_path(tmp_path):
    folder = tmp_path / "archive"
    put(tmp_path, "archive/z/deep/k1.png", "elsewhere/k2.png")
    links = {"a": "z/deep", "a.png": "z/deep/k1.png", "z/up": "..", "b": "../elsewhere", "c": "../elsewhere"}
    for name, target in links.items():
        (folder / name).symlink_to(target)
    rows, left_out = init(folder)
    assert set(rows) == {"z/deep/k1.png", "b/k2.png"}
    assert left_out == ["a.png", "a/", "c/", "z/up/"]


def test_what_programs_keep_for_themselves_gets_no_row(tmp_path):
    slides = {"k1.png", "qp/data/7/k2.png", "data/1/thumbnail.jpg", "k3.vms", "k3_2.jpg"}
    put(tmp_path, *slides, "qp/project.qpproj", "qp/data/1/thumbnail.jpg", "qp/thumbnails/k1.jpg")
    put(tmp_path, "moved/2/thumbnail.jpg", "moved/2/server.json", "@eaDir/k1.png/SYNOPHOTO_THUMB_M.jpg")
    put(tmp_path, "k3.jpg", "k3_macro.jpg")
    (tmp_path / "k3.vms").write_text("NoLayers=1\r\nImageFile=k3.jpg\r\nMacroImage=k3_macro.jpg\r\n")
    rows, left_out = init(tmp_path)
    assert (set(rows), left_out) == (slides, [])


def test_every_slide_gets_a_row_or_is_named(tmp_path, monkeypatch):
    slides = {"k1.ome.btf", "k2.btf", "k3.QPTIFF", "k4.czi"}
    put(tmp_path, *slides, "k5.ome.zarr/0/0", "k6/.zgroup", "k7/Slidedat.ini", "locked/k8.png")
    (tmp_path / "nas").symlink_to("unmounted")
    os.mkfifo(tmp_path / "pipe.dat")
    iterdir = Path.iterdir

    def as_another_user(folder):
        if folder.name == "locked":
            raise PermissionError(13, "Permission denied")
        return iterdir(folder)

    monkeypatch.setattr(Path, "iterdir", as_another_user)
    rows, left_out = init(tmp_path)
    assert set(rows) == {*slides, "k5.ome.zarr"}
    assert [line.split()[0] for line in left_out] == ["k6", "k7", "locked", "nas"]
    assert "Permission denied" in left_out[2]


def nuclei(size):
    """Touching cells, each with its own number."""
    return np.kron(np.arange((size // 8) ** 2).reshape(size // 8, -1), np.ones((8, 8))).astype(np.uint16)


@pytest.mark.parametrize(
    ("image", "mask", "pixels"),
    [
        ("fields/k1.png", "truth/k1.png", disk()),
        ("k1.png", "k1mask.jpg", disk()),
        ("a/k1.png", "b/k1.jpg", disk(256, value=120)),
        ("a/k1.png", "b/k1.jpg", np.array([(0, 0, 0), (128, 0, 0)], np.uint8)[disk(256, value=1)]),
        ("k1.png", "k1_glomeruli.png", disk(value=1)),
        ("k1.png", "binary_k1.bmp", 255 - disk()),
        ("img_001.png", "mask_001.png", ndimage.gaussian_filter(disk(), 1)),
        ("k1/image.png", "k1/label.tif", nuclei(64)),
        ("a/k1.png", "b/k1.png", nuclei(2040)),
        ("k1.tif", "k1.png", np.array([(68, 1, 84), (253, 231, 37)], np.uint8)[disk(value=1)]),
        ("a/k1.png", "b/k1.png", disk(value=0)),
    ],
)
def test_a_mask_by_any_name_is_its_images_annotation(image, mask, pixels, tmp_path):
    put(tmp_path, image, "k10.png")
    put(tmp_path, mask, pixels=pixels)
    rows, _ = init(tmp_path)
    assert {name: row["annotation"] for name, row in rows.items()} == {image: mask, "k10.png": ""}


@pytest.mark.parametrize("masks", [["k1_tissue.png"], ["k1_2.png"], ["ann/k1.png", "bob/k1.png"]])
def test_a_mask_with_two_readings_is_asked_about(masks, tmp_path):
    put(tmp_path, "k1.png")
    put(tmp_path, *masks, "lost.png", pixels=disk())
    rows, left_out = init(tmp_path)
    assert (list(rows), rows["k1.png"]["annotation"]) == (["k1.png"], "")
    assert all(mask in rows["k1.png"]["todo"] for mask in masks)
    assert left_out == [*masks, "lost.png"]


def test_grey_pale_blank_and_black_edged_pictures_are_no_masks(tmp_path):
    pictures = {
        "a/0.png": tissue(64, 64),
        "b/0.png": tissue(64, 64)[..., 0],
        "c/0.jpg": tissue(64, 64, colour=(235, 230, 235), contrast=0.01),
        "d/0.png": np.full((64, 64, 3), 255, np.uint8),
        "e/0.png": tissue(64, 64) * disk(value=1)[..., None],
        "f/0.png": np.pad(tissue(60, 60), ((900, 900), (900, 100), (0, 0))),
    }
    for name, pixels in pictures.items():
        put(tmp_path, name, pixels=pixels)
    assert set(init(tmp_path)[0]) == set(pictures)


def test_a_picture_that_fails_to_decode_is_not_taken_for_a_black_mask(tmp_path):
    path = save(tmp_path / "k1.tif", tissue(64, 64), compression="tiff_adobe_deflate")
    with tifffile.TiffFile(path) as tiff:
        start = tiff.pages.first.dataoffsets[0]
    with path.open("r+b") as file:
        file.seek(start)
        file.write(bytes(20))
    assert list(init(tmp_path)[0]) == ["k1.tif"]


def test_predictions_become_annotations_only_once_they_are_corrected(tmp_path):
    model, folder = stored_segmenter(small_study(tmp_path)), tmp_path / "archive"
    for count in (2, 3):
        write_slide(folder / f"k{count}.tif", count)
    command("segment", model, folder, "-o", folder / "found")
    correct(folder / "found" / "k3.geojson")
    rows, left_out = init(folder)
    assert (rows["k2.tif"]["annotation"], rows["k3.tif"]["annotation"]) == ("", "found/k3.geojson")
    assert "found/k2.geojson" in left_out


def test_translations_are_slides_only_without_their_originals(tmp_path):
    folder = write_slide(tmp_path / "archive" / "k1.tif", 2).parent
    command("translate", STORED / "format-1/reinhard", folder, "--to", "A", "-o", folder / "as-A")
    rows, left_out = init(folder)
    assert (list(rows), left_out) == (["k1.tif"], ["as-A/k1.tif"])
    assert list(init(folder / "as-A")[0]) == ["k1.tif"]


def test_what_is_named_as_a_models_output_is_only_offered_as_an_annotation(tmp_path):
    put(tmp_path, "k1.png", "k2.png", "k3.png", "response-prediction/k4.png")
    put(tmp_path, "k2_prob.png", pixels=disk())
    for name in ("predictions/k1.geojson", "probe/k3.geojson", "response-prediction/k4.geojson"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        write_geojson(tmp_path / name, *squares(1))
    rows, _ = init(tmp_path)
    annotations = [row["annotation"] for row in rows.values()]
    assert annotations == ["", "", "probe/k3.geojson", "response-prediction/k4.geojson"]
    assert "predictions/k1.geojson" in rows["k1.png"]["todo"]
    assert "k2_prob.png" in rows["k2.png"]["todo"]
