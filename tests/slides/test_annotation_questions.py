"""An annotation with more than one reading is a question, and the key that the question names answers it."""

import re
import unicodedata

import numpy as np
import pytest

from annotation_files import (
    BOTH,
    CORTEX,
    FIRST,
    IN_FIRST,
    PLANES,
    SECOND,
    WKT_LINES,
    WKT_TABLE,
    asap,
    checked,
    geojson,
    mask,
    tiff,
    unnamed_layers,
)
from stainshift.slides.annotations.annotation import read_outlines
from stainshift.slides.slide import Slide

ROW = [(10 + 15 * n, 120, 20 + 15 * n, 130) for n in range(12)]
REST = {"other_classes": "background"}
FOUR_PLANES = np.concatenate([PLANES, PLANES])

# The files, the study's keys, what the question must list, its answer, and the first file's objects and area.
QUESTIONS = {
    "background 1": (
        [mask((FIRST, 2), (SECOND, 2), background=1)],
        {},
        r"1 \(28,200 px\), 2 \(1,800 px\)",
        {"classes": [2]},
        BOTH,
    ),
    "tissue 1 around one object": (
        [mask((CORTEX, 1), (FIRST, 2))],
        {},
        "several classes",
        {"classes": [2]},
        (1, 1200),
    ),
    "255 for ignore": (
        [mask((FIRST, 1), (SECOND, 255))],
        {},
        "1 .*, 255 ",
        {"classes": [1]},
        (1, 1200),
    ),
    "much 255 beside many classes": (
        [mask((CORTEX, 255), *((box, n) for n, box in enumerate(ROW, 1)))],
        {},
        "1 .* and 1 more",
        {"classes": [3]},
        (1, 100),
    ),
    "two values beside the ignored one": (
        [mask((FIRST, 1), (SECOND, 2), (ROW[0], 255))],
        {"ignore_classes": [255]},
        r": 1 \S+ px., 2 \S+ px.\.",
        {"mask_values": "objects"},
        BOTH,
    ),
    "numbered objects": (
        [mask((FIRST, 1), (SECOND, 2))],
        {},
        "a number for each object",
        {"mask_values": "objects"},
        BOTH,
    ),
    "a value in each file": (
        [mask((FIRST, 1)), mask((SECOND, 2))],
        {},
        "'1' .in labels0.png., '2' .in labels1.png.",
        {"classes": [2]},
        (0, 0),
    ),
    "inverted, with an object at the edge": (
        [mask(((0, 0, 40, 30), 0), (SECOND, 0), background=255)],
        {},
        "may be inverted",
        {"classes": [0]},
        BOTH,
    ),
    "nothing but background 1": (
        [mask(background=1), mask((FIRST, 2), background=1)],
        {},
        "labels0.png is marked along",
        {"classes": [2]},
        (0, 0),
    ),
    "pages": ([tiff(PLANES, ome=True)], {}, r"1 \(78.0% marked\), 2 \(6.0%", {"mask_plane": 2}, BOTH),
    "channels": (
        [tiff(PLANES.transpose(1, 2, 0), photometric="minisblack", planarconfig="contig")],
        {},
        "several planes",
        {"mask_plane": 2},
        BOTH,
    ),
    "four planes tagged as RGBA": (
        [tiff(FOUR_PLANES, photometric="rgb", planarconfig="separate")],
        {},
        "several planes",
        {"mask_plane": 2},
        BOTH,
    ),
    "no such plane": ([tiff(PLANES)], {"mask_plane": 3}, "several planes", {"mask_plane": 2}, BOTH),
    "layers with attributes": (
        [unnamed_layers(("Cortex", CORTEX), ("Tuft", FIRST, SECOND))],
        REST,
        "'Cortex', 'Tuft'",
        {"classes": ["Tuft"]},
        BOTH,
    ),
    "layers without any name": (
        [unnamed_layers(("Description", CORTEX), ("Description", FIRST, SECOND))],
        REST,
        "'Layer 1', 'Layer 2'",
        {"classes": ["Layer 2"]},
        BOTH,
    ),
    "GeoJSON's names": (
        [geojson((CORTEX, {"name": "Cortex"}), (FIRST, {"name": "Tuft"}))],
        REST,
        "'Cortex', 'Tuft'",
        {"classes": ["Tuft"]},
        (1, 1200),
    ),
    "a name for each object": (
        [geojson((FIRST, {"name": "g1"}), (SECOND, {"name": "g2"}))],
        {},
        r"classes: \[unclassified\]",
        {"classes": ["unclassified"]},
        BOTH,
    ),
    "ASAP's names": (
        [asap((FIRST, "None", "Tuft"), (SECOND, "None", "Annotation 1"))],
        REST,
        "'Tuft', 'unclassified'",
        {"classes": ["Tuft"]},
        (1, 1200),
    ),
    "an exclusion": (
        [asap((FIRST, "_0", "_0"), (IN_FIRST, "_2", "_1"))],
        {"classes": ["_0"]} | REST,
        "'_2' .in labels0.xml. lie inside objects",
        {"hole_classes": ["_2"]},
        (1, 1100),
    ),
    "a part of an object": (
        [geojson((FIRST, "Tuft"), (IN_FIRST, "Cell"))],
        {"classes": ["Tuft"]} | REST,
        "'Cell' .* lie inside",
        {"background_classes": ["Cell"]},
        (1, 1200),
    ),
    "a misspelt class": (
        [geojson((FIRST, "Tuft"), (SECOND, "Tufts"))],
        {"classes": ["Tuft"]},
        "'Tufts' .in labels0.geojson.",
        {"classes": ["Tuft", "Tufts"]},
        BOTH,
    ),
    "outlines of other things": (
        [geojson((FIRST, "Tuft"), (CORTEX, "Cortex"), (SECOND, {}))],
        {"classes": ["Tuft"]},
        "'Cortex' .*'unclassified'",
        REST,
        (1, 1200),
    ),
    "a misspelt region": (
        [
            geojson((FIRST, "Tuft"), (SECOND, "Tuft"), ((0, 0, 90, 150), "R0I")),
            geojson((FIRST, "Tuft"), (CORTEX, "ROI")),
        ],
        {"classes": ["Tuft"], "region_classes": ["ROI"]} | REST,
        "'R0I' .* without a region",
        {"region_classes": ["ROI", "R0I"]},
        (1, 1200),
    ),
    "lines of WKT": ([WKT_LINES], {}, "where its y axis starts", {"wkt_origin": "top"}, BOTH),
    "a table of WKT": ([WKT_TABLE], {}, "where its y axis starts", {"wkt_origin": "top"}, BOTH),
}


@pytest.mark.parametrize("kind", QUESTIONS)
def test_a_question_lists_what_was_found_and_its_key_answers_it(kind, tmp_path):
    files, keys, found, answer, wanted = QUESTIONS[kind]
    question = "\n".join(checked(tmp_path, *files, **keys).problems)
    assert re.search(found, question)
    assert all(f"`{key}" in question for key in answer)

    answered = checked(tmp_path, *files, **keys | answer)
    assert answered.problems == []
    assert (answered.samples[0].objects, answered.samples[0].annotated_px) == wanted


@pytest.mark.parametrize("keys", [{}, {"classes": [255]}, {"mask_values": "objects"}])
def test_a_jpeg_of_two_classes_is_refused(keys, tmp_path):
    (problem,) = checked(tmp_path, mask((FIRST, 120), (SECOND, 255), ending="jpg"), **keys).problems
    assert re.search(r"several classes, with values near 1[12]\d, 255.* Export it as PNG", problem)


def test_wkt_from_the_top_is_not_mirrored(tmp_path):
    from_the_top = checked(tmp_path, WKT_TABLE, wkt_origin="top").require_plan().study.annotation_classes
    outlines = read_outlines(tmp_path / "labels0.csv", Slide(tmp_path / "image0.png", 1), from_the_top)
    assert [outline.shape.bounds for outline in outlines] == [FIRST, SECOND]


def test_an_accent_matches_however_it_is_encoded(tmp_path):
    composed, decomposed = (unicodedata.normalize(form, "Glomérule") for form in ("NFC", "NFD"))
    for keys in ({}, {"classes": [composed]}, {"classes": [decomposed]}):
        found = checked(tmp_path, geojson((FIRST, composed), (SECOND, decomposed)), **keys)
        assert (found.problems, found.samples[0].objects) == ([], 2)


@pytest.mark.parametrize(
    ("objects", "background", "area"), [("Tuft", "Sclerotic", 1200), ("Sclerotic", "Tuft", 600)]
)
def test_the_narrower_name_decides_between_object_and_background(objects, background, area, tmp_path):
    outlines = geojson((FIRST, "Tuft"), (SECOND, "Tuft: Sclerotic"))
    found = checked(tmp_path, outlines, classes=[objects], background_classes=[background])
    assert (found.problems, found.samples[0].annotated_px) == ([], area)


def test_an_object_within_a_hole_stays(tmp_path):
    outlines = geojson((CORTEX, "Tumour"), (FIRST, "Exclusion"), (IN_FIRST, "Tumour"))
    (sample, _) = checked(tmp_path, outlines, hole_classes=["Exclusion"]).require_plan().samples.values()
    assert (sample.objects, sample.annotated_px) == (2, 180 * 130 - 1200 + 100)


def test_a_masks_only_other_value_is_the_objects_beside_named_outlines(tmp_path):
    files = mask((FIRST, 1), (SECOND, 255)), geojson((FIRST, "Tuft"))
    found = checked(tmp_path, *files, classes=["Tuft"], ignore_classes=[255])
    assert (found.problems, found.samples[0].annotated_px) == ([], 1200)


@pytest.mark.parametrize(
    "keys", [{"mask_values": "objects"}, {"background_classes": [1]}, {"hole_classes": [1]}]
)
def test_keys_that_contradict_each_other_are_refused(keys, tmp_path):
    assert "keep one" in checked(tmp_path, mask((FIRST, 1)), classes=[1], **keys).problems[0]
