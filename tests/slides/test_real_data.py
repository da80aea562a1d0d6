"""Real files from several programs and scanners. They are not part of the repository."""

import json

import numpy as np
import pytest
import shapely
from PIL import Image

from pictures import annotation_of, facts_of, outlines_of, slide_of, tissue
from stainshift.core.errors import Problem
from stainshift.slides.slide import Slide, Window


@pytest.mark.parametrize(
    ("name", "size", "mpp"),
    [
        ("slides/cmu-1-small-region.svs", (2220, 2967), 0.499),
        ("slides/tiny.dcm", (50, 50), 0.499),
    ],
)
def test_vendor_slides_state_their_size(name, size, mpp, data):
    facts = facts_of(data / name)
    assert ((facts.width, facts.height), facts.mpp) == (size, pytest.approx(mpp, abs=1e-3))


def test_jpeg_2000_is_read_once_the_sheet_gives_its_pixel_size(data):
    path = data / "slides/jpeg2000-no-mpp.svs"
    with pytest.raises(Problem, match="has no pixel size"):
        facts_of(path)
    red, green, blue = facts_of(path, slide_mpp=0.5).mean_rgb
    assert min(red, blue) > green > 100


def test_two_scans_of_one_field_as_ome_tiff_have_alike_and_true_colours(data):
    first, second = (facts_of(path) for path in sorted(data.glob("scanner-pairs/ki67/*.ome.tif")))
    assert first.mpp != second.mpp
    assert first.mean_rgb == pytest.approx(second.mean_rgb, abs=30)
    for facts in (first, second):
        assert np.ptp(facts.mean_rgb) < 25
        assert min(facts.mean_rgb) > 150


@pytest.mark.parametrize(
    "folder", ["aidpath", "glas", "colorectal", "scanner-pairs", "stain-examples", "kidney"]
)
def test_plain_images_equal_pillows_reading(folder, data):
    paths = [p for p in sorted((data / folder).rglob("*.*")) if p.suffix in (".jpg", ".png", ".tif")]
    images = [
        p for p in paths if not any(word in str(p.relative_to(data)) for word in ("mask", "_anno", ".ome"))
    ]
    assert images
    for path in images[:: len(images) // 8 + 1]:
        with Image.open(path) as image:
            assert np.abs(Slide(path, 1).at(1).whole - np.asarray(image.convert("RGB"), int)).mean() < 1


@pytest.mark.parametrize(
    ("pattern", "numbered"),
    [("aidpath/masks/*", False), ("glas/*_anno.png", True), ("kidney/masks/*", False)],
)
def test_real_masks_come_back_pixel_for_pixel(pattern, numbered, data, tmp_path):
    paths = sorted(data.glob(pattern))
    assert paths
    for path in paths[:: len(paths) // 4]:
        with Image.open(path) as stored:
            wanted = np.asarray(stored.convert("RGB")).any(axis=2)
        slide = slide_of(tmp_path, np.zeros(wanted.shape, np.uint8))
        annotation = annotation_of(path, slide, all_values_are_objects=numbered)
        assert wanted.any()
        np.testing.assert_array_equal(
            annotation.labels(slide.at(1), Window(0, 0, slide.width, slide.height)), wanted
        )


@pytest.mark.parametrize("name", ["qupath-glomeruli.geojson", "qupath-bare-list.geojson"])
def test_qupath_exports_keep_each_outlines_area(name, data, tmp_path):
    path = data / "annotations" / name
    content = json.loads(path.read_text())
    features = content if isinstance(content, list) else content["features"]
    areas = [shapely.geometry.shape(feature["geometry"]).area for feature in features]
    outlines = outlines_of(path, slide_of(tmp_path, tissue(8, 8)))
    assert [outline.shape.area for outline in outlines] == pytest.approx([a for a in areas if a], rel=1e-3)


def test_xml_exports_give_their_classes_and_shapes(data, tmp_path):
    slide = slide_of(tmp_path, tissue(8, 8))
    halo, asap, imagescope = (
        outlines_of(data / "annotations" / f"{name}.xml", slide)
        for name in ("halo", "asap-splines", "imagescope-all-region-types")
    )
    assert [(outline.label, outline.shape.area) for outline in halo] == [("Layer 1", 9 * 39), ("Tumor", 60.5)]
    assert "artifact" in {outline.label for outline in asap}
    texts = "Region", "malignant", "normal", "fat", "null", "lymph", "ink"
    assert [outline.label for outline in imagescope] == [f"Layer 1: {text}" for text in texts]
