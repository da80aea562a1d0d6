"""A segmenter's outlines carry the study's name for their class. The slides are synthetic."""

import json
import shutil

import pytest
import shapely

import stainshift
from lab import ONE_UNET, STORED, UNET
from pictures import write_geojson
from stainshift.plan.jobs import SegmentSlideJob
from stainshift.store.model_labels import relabel


def annotate(lab, labels):
    boxes = [(shapely.box(40 * n + 10, 150, 40 * n + 35, 175), label) for n, label in enumerate(labels)]
    for row in lab.rows:
        write_geojson(lab.folder / row["annotation"], *boxes)


@pytest.mark.parametrize(
    ("labels", "classes", "wanted"),
    [
        (["Gland", "Gland"], None, "Gland"),
        (["Gland", "Vessel"], ["Vessel"], "Vessel"),
        (["Normal", "Sclerosed"], {"Glomerulus": ["Normal", "Sclerosed"]}, "Glomerulus"),
        (["Normal", "Sclerosed"], ["Normal", "Sclerosed"], "Object"),
        ([None, None], None, "Object"),
    ],
)
def test_a_studys_outlines_have_its_one_class(labels, classes, wanted, lab):
    annotate(lab, labels)
    named = (
        {"classes": classes, "background_classes": ["Gland"]}
        if classes == ["Vessel"]
        else {"classes": classes}
    )
    lab.write(**ONE_UNET, **named, whole_slides={"segment": "unet", "stains": ["PAS"]})
    assert {job.label for job in lab.plan().all_of(SegmentSlideJob)} == {wanted}


def test_a_stored_model_takes_the_name_and_keeps_its_key(lab):
    annotate(lab, ["Gland"])
    (model,) = (model for model in lab.write(**ONE_UNET).plan().models if model.name == UNET)
    folder = shutil.copytree(STORED / "format-1/unet", lab.folder / "models" / model.folder)
    card = json.loads((folder / "model.json").read_text())
    card["model"] |= {"name": model.name, "key": model.key, "stains": model.stains}
    (folder / "model.json").write_text(json.dumps(card))
    assert stainshift.load_model(folder).classes == ("Predicted",)
    for classes, wanted in ((None, "Gland"), ({"Crypt": ["Gland"]}, "Crypt")):
        relabel(lab.folder, lab.amend(classes=classes).plan())
        assert lab.model_keys()[UNET] == model.key
        outlines = stainshift.load_model(folder).outline(
            stainshift.open_slide(lab.folder / lab.rows[0]["image"])
        )
        assert list(outlines) == [wanted]
