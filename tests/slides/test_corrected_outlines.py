"""A segmenter's outline file as an annotation, after a user has corrected it. The slides are synthetic."""

import json

import numpy as np
import pytest
import shapely
from shapely import affinity

from archives import small_study, squares, write_slide
from lab import change, command
from pictures import annotation_of, outlines_of, save, write_geojson
from qupath import edit
from stainshift.core.labels import BACKGROUND, IGNORED, OBJECT
from stainshift.segmentation.found import Found
from stainshift.slides.slide import Slide

# The segmenter has found three squares. Their centres, that of one that it missed, and a place far from all:
FIRST, SECOND, THIRD, MISSED, FAR = (35, 55), (75, 55), (115, 55), (40, 95), (170, 105)
DISC = shapely.Point(MISSED).buffer(10)
LEFT_PART = shapely.box(10, 20, 95, 112)


@pytest.fixture
def lab(tmp_path):
    """The annotation of the training slide k3 is a segmenter's file."""
    lab = small_study(tmp_path).amend(segmenters=[], unet={"stains": ["PAS"]})
    change(lab, "k3", split="train")
    return lab


def predict(lab, classes=("Predicted",), on="k3"):
    """Write k3's outlines, each class in turn, as a segmenter does that sees at another resolution."""
    image = lab.plan().samples[on].image.scene_hash(None)
    shapes = [affinity.scale(square, 1.00123, 1.00123, origin=(0, 0)) for square in squares(3)]
    by_class = [shapes[number :: len(classes)] for number in range(len(classes))]
    Found(classes, by_class, 2, 1e5, [0] * len(classes)).write(lab.folder / "k3.geojson", image)
    return lab.folder / "k3.geojson"


def labels(lab, *points):
    classes = dict(lab.plan().study.annotation_classes)
    annotation = annotation_of(lab.folder / "k3.geojson", Slide(lab.folder / "k3.tif"), **classes)
    return [annotation.labels_at(np.array([x]), np.array([y])).item() for x, y in points]


def test_only_a_checked_rectangle_counts_with_all_that_was_accepted_deleted_and_drawn_in_it(lab):
    edit(predict(lab), (DISC, "Predicted"), (LEFT_PART, "checked"), delete=[1])
    assert labels(lab, FIRST, SECOND, MISSED, THIRD, FAR) == [OBJECT, BACKGROUND, OBJECT, IGNORED, IGNORED]
    sample = lab.plan().samples["k3"]
    assert (sample.objects, sample.labelled_um2, sample.notes) == (2, 85 * 92 * 4, ())


def test_without_a_rectangle_only_the_edits_and_their_rims_count(lab):
    edit(predict(lab), (DISC, None), reshape={0: shapely.box(20, 40, 58, 70)})
    rim, untouched_in_the_rim = (MISSED[0] + 13, MISSED[1]), (62, 55)
    assert labels(lab, FIRST, MISSED, rim) == [OBJECT, OBJECT, BACKGROUND]
    assert labels(lab, untouched_in_the_rim, THIRD, FAR) == [IGNORED] * 3
    assert "only the 2 outlines that you drew or changed" in command("check", lab.file).output


@pytest.mark.parametrize("case", ["unedited", "exported", "deleted", "renamed", "empty"])
def test_a_file_in_which_nothing_was_drawn_leaves_its_image_unlabelled(lab, case):
    change(lab, "k3", annotation="")
    unlabelled, path = lab.model_keys(), predict(lab)
    if case == "empty":
        path.write_text(json.dumps(json.loads(path.read_text()) | {"features": []}))
    elif case != "unedited":
        renamed = dict.fromkeys(range(3), "Glomerulus") if case == "renamed" else None
        edit(path, delete=[1] * (case == "deleted"), reclassify=renamed)
    change(lab, "k3", annotation=path.name)
    assert lab.model_keys() == unlabelled
    assert "draw a rectangle of the class Checked" in command("check", lab.file).output


def test_a_file_without_ids_counts_within_its_checked_rectangle_or_whole_with_a_warning(lab):
    outlines = [(square, "Predicted") for square in squares(3)]
    with_masks(lab)
    write_geojson(lab.folder / "k3.geojson", *outlines, (LEFT_PART, "Checked"))
    assert labels(lab.amend(classes=["Predicted"], other_classes="background"), THIRD) == [IGNORED]
    assert labels(lab.amend(classes=None), FIRST, MISSED, THIRD) == [OBJECT, BACKGROUND, IGNORED]
    write_geojson(lab.folder / "k3.geojson", *outlines)
    assert "so it is taken as complete" in lab.plan().samples["k3"].notes[0]


def test_an_untouched_outline_is_known_after_an_export_wherever_it_lies_on_a_slide(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "found.geojson"
    shapes = [shapely.Point(rng.uniform(0, 200_000, 2)).buffer(rng.uniform(3, 300)) for _ in range(300)]
    Found(["Nucleus"], [shapes], 1, 1, [0]).write(path, "0123456789ab")
    edit(path, reshape={0: min(shapes, key=lambda shape: shape.bounds).buffer(2)})
    outlines = outlines_of(path, Slide(write_slide(tmp_path / "any.tif", 1)))
    assert sum(outline.stated == "Nucleus" for outline in outlines) == 1


def with_masks(lab):
    mask = np.zeros((128, 192), np.uint8)
    mask[40:70, 20:50] = 2
    save(lab.folder / "mask.png", mask)
    for image in ("k1", "k2"):
        change(lab, image, annotation="mask.png")


@pytest.mark.parametrize("written", ["Predicted", "Tuft"])
@pytest.mark.parametrize("classes", [None, ["Glomerulus"], [2], {"Any": [2]}], ids=str)
def test_the_segmenters_class_is_that_of_the_studys_objects(lab, written, classes):
    edit(predict(lab, [written]), (DISC, written), (LEFT_PART, "Checked"))
    if "2" in str(classes):
        with_masks(lab)
    lab.amend(classes=classes, other_classes="background")
    assert labels(lab, FIRST, MISSED) == [OBJECT, OBJECT]


def test_several_classes_go_by_the_names_of_their_entries(lab):
    edit(predict(lab, ["Left", "Right"]), (LEFT_PART, "Checked"))
    lab.amend(classes={"Right": ["Glomerulus"], "Left": ["Left"]})
    assert labels(lab, FIRST, SECOND) == [2, 1]


@pytest.mark.parametrize(
    ("edits", "asked"),
    [
        ({"drawn": [(LEFT_PART, None)]}, "give it the class Checked"),
        ({"drawn": [(LEFT_PART, "Predicted")]}, "give it the class Checked"),
        ({"drawn": [(LEFT_PART, "Region*")]}, "give it the class Checked"),
        ({"drawn": [(DISC, "Artery")]}, "'Artery' (in k3.geojson) stand beside a segmenter's"),
        ({"drawn": [(LEFT_PART, "Checked")], "reclassify": {0: "Artery"}}, "'Artery' (in k3.geojson)"),
    ],
)
def test_what_may_or_may_not_be_an_object_is_asked_about(lab, edits, asked):
    edit(predict(lab), *edits["drawn"], reclassify=edits.get("reclassify"))
    with_masks(lab)
    assert asked in lab.problems()


def test_a_file_that_was_corrected_for_another_slide_is_refused(lab):
    edit(predict(lab, on="k2"), (LEFT_PART, "Checked"))
    assert "found on another image than k3.tif" in lab.problems()


@pytest.mark.parametrize("split", ["test", "adapt"])
def test_a_held_out_correction_changes_no_model_and_its_scores_are_called_flattering(lab, split):
    change(lab, "k3", split=split)
    before = lab.model_keys()
    edit(predict(lab), (LEFT_PART, "Checked"))
    assert lab.model_keys() == before
    assert "k3 began as a segmenter's outlines, so scores against them" in command("check", lab.file).output


@pytest.mark.parametrize(
    ("cells", "refusal"),
    [
        ({"patient": "P2"}, "Patient 'P2' is in test"),
        ({"split": ""}, "split is empty"),
        ({"sample": "again", "patient": "other"}, "leaks between the splits"),
    ],
)
def test_a_correction_is_not_learnt_by_way_of_a_test_patient_or_a_second_row(lab, cells, refusal):
    edit(predict(lab), (LEFT_PART, "Checked"))
    *others, k3 = lab.rows
    tested = [k3 | {"split": "test"}] if "sample" in cells else []
    lab.rows = [*others, *tested, k3 | cells]
    assert refusal in lab.problems()
