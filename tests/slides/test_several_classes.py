"""A mapping under `classes`: labels, patches, the loss and the counts."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
import shapely
import torch

from lab import make
from pictures import save, tissue, write_tiff
from stainshift.config.study_file import resolve_study
from stainshift.core.labels import IGNORED, PERHAPS
from stainshift.launch.check import check
from stainshift.launch.freezing import describe_launch
from stainshift.plan.jobs import TrainJob
from stainshift.scoring.f1 import pooled
from stainshift.scoring.uncertainty import Runs
from stainshift.segmentation.loss import cross_entropy
from stainshift.slides.annotations.annotation import Annotation, read_outlines
from stainshift.slides.annotations.outline import Outline
from stainshift.slides.slide import Slide, Window
from stainshift.slides.writing import feature, write_features
from stainshift.steps.support.context import Context

TWO = {"Glomerulus": ["Glomerulus"], "Vessel": ["Artery", "Vein"]}


def classes_of(classes):
    written = {"samples": "s", "source": "A", "mpp": 1, "preset": "smoke", "classes": classes}
    return resolve_study(written, "study").annotation_classes


@pytest.fixture
def slide(tmp_path):
    return Slide(write_tiff(tmp_path / "a.tif", [tissue(64, 64)]), 1)


@pytest.mark.parametrize("order", [1, -1])
def test_the_smaller_of_two_overlapping_outlines_counts(slide, order):
    boxes = {"Vein": (0, 0, 40, 40), "Glomerulus: Sclerotic": (10, 10, 30, 30), "artery": (15, 15, 20, 20)}
    outlines = [Outline(shapely.box(*box), name, name) for name, box in boxes.items()][::order]
    annotation = Annotation.from_wkb(Annotation.select(outlines, classes_of(TWO), slide).to_wkb())
    assert annotation.labels(slide.at(1), Window(0, 0, 64, 64)).diagonal()[[5, 12, 17, 50]].tolist() == [
        2,
        1,
        2,
        0,
    ]


def test_the_values_of_a_mask_become_classes(slide, tmp_path):
    mask, classes = np.zeros((64, 64), np.uint8), classes_of({"Left": ["7"], "Right": ["2", "3"]})
    mask[5:20, 5:20], mask[5:20, 20:30], mask[30:40, 5:20], mask[50:60, 5:20] = 7, 2, 3, 9
    annotation = Annotation.select(
        read_outlines(save(tmp_path / "m.png", mask), slide, classes), classes, slide
    )
    np.testing.assert_array_equal(
        annotation.labels(slide.at(1), Window(0, 0, 64, 64)), (mask == 7) + 2 * np.isin(mask, (2, 3))
    )


def test_a_mapping_of_one_class_retrains_nothing(lab):
    assert lab.write(classes={"Gloms": ["Glomerulus"]}).model_keys() == lab.write().model_keys()


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        ({"A": ["Glomerulus"], "B": ["glomerulus"]}, "is in two entries of classes"),
        ({"A": ["Glomerulus"], "B": ["Tubule"]}, "names 'Tubule', which no outline has"),
        ({"A": "Glomerulus"}, "classes.A must be a list, such as [Glomerulus]"),
    ],
)
def test_a_faulty_mapping_is_explained(lab, classes, message):
    assert message in lab.write(classes=classes).problems()


def test_the_loss_lets_a_class_that_was_not_annotated_be_anywhere_in_the_background():
    logits = torch.tensor([0.1, 0.2, 0.3, 0.4]).log().view(1, 4, 1, 1).repeat(1, 1, 1, 5).requires_grad_()
    total, pixels = cross_entropy(logits, torch.tensor([[[0, 2, PERHAPS + 0b001, PERHAPS + 0b110, IGNORED]]]))
    assert (total.item(), pixels) == (pytest.approx(-np.log([0.1, 0.3, 0.1 + 0.2, 0.1 + 0.3 + 0.4]).sum()), 4)
    total.backward()
    assert logits.grad.isfinite().all() and not logits.grad[..., 4].any()


@pytest.fixture
def two_classes(lab, monkeypatch):
    """Each image has one glomerulus and 16 arteries."""
    monkeypatch.chdir(lab.folder)
    arteries = [
        feature(shapely.Point(110 + 50 * x, 110 + 50 * y).buffer(10), "Artery") for x, y in np.ndindex(4, 4)
    ]
    for row in lab.rows:
        write_features(
            lab.folder / row["annotation"],
            [feature(shapely.Point(185, 185).buffer(15), "Glomerulus"), *arteries],
        )
    return lab.write(classes=TWO | {"Vessel": ["Artery"]}, methods=[], pixelcnn={"stains": []})


def centres_of_patches(lab):
    context = Context(describe_launch(check(lab.file)), "local", 0)
    ((cutting,),) = context.plan.all_of(TrainJob)[0].train
    make(context, cutting)
    patches = np.load(context.plan.jobs[cutting].output)
    return Counter(patches[:, patches.shape[1] // 2, patches.shape[1] // 2, 3].tolist())


def test_a_rare_class_gets_as_many_patches(two_classes):
    centres = centres_of_patches(two_classes.amend(unet={"tissue_per_object": 1}))
    assert centres == {0: 4, 1: 4, 2: 4}


def test_a_slide_can_say_which_classes_it_has_annotated(two_classes):
    before = two_classes.model_keys()
    two_classes.rows = [
        row | {"annotated_classes": "glomerulus" * (row["patient"] != "val1")} for row in two_classes.rows
    ]
    assert two_classes.model_keys() != before
    assert 0 not in (centres := centres_of_patches(two_classes)) and centres[PERHAPS + 0b10]
    context = Context(describe_launch(check(two_classes.file)), "local", 0)
    job = next(job for job in context.plan.jobs.values() if job.step == "score_mds1")
    make(context, job.name)
    scored = {
        (context.plan.samples[job.samples[image]].patient, n)
        for image, n in pd.read_csv(job.output)[["image", "class"]].values
    }
    assert scored == {("test1", 1), ("val1", 1), ("val1", 2)}
    two_classes.rows = [row | {"annotated_classes": "Tubule"} for row in two_classes.rows]
    assert "annotated_classes names 'tubule', which is no entry" in two_classes.problems()


def test_each_class_counts_alike_in_the_mean_however_large_it_is():
    counts = [("a", "rare", 1, 2, 0), ("b", "rare", 1, 0, 2), ("a", "common", 900, 100, 100)]
    scores = pd.DataFrame(counts, columns=["patient", "class", "tp", "fp", "fn"]).assign(
        image_stain="A",
        model_stain="B",
        method="m",
        split="test",
        epoch="final",
        method_seed=np.nan,
        model_seed=1,
    )
    assert pooled(scores)["f1"].item() == Runs.of(scores).mean == pytest.approx((0.5 + 0.9) / 2)
