"""What the plan holds, and which models an edit of the study gives a new key."""

import os
import shutil
from collections import Counter

import pytest
import shapely

from lab import change, splits_behind
from pictures import save, tissue, write_geojson, write_tiff
from stainshift.config.patches import ObjectPatches
from stainshift.plan.jobs import LikelihoodJob, PatchesJob, ScoreJob, TrainJob

UNETS = {"unet-PAS-seed1", "unet-IHC-seed1"}
OF_IHC = {"unet-IHC-seed1", "pixelcnn-IHC-seed1", "restainnet-IHC-seed1", "cyclegan-instance-PAS-IHC-seed1"}


def retrained(lab, edit):
    before = set(lab.model_keys().values())
    edit()
    return {name for name, key in lab.model_keys().items() if key not in before}


def repaint(lab, name):
    write_tiff(lab.folder / "slides" / f"phantom-{name}.tif", [tissue(384, 384)], (1.5, 1.5))


def redraw(lab, name):
    write_geojson(lab.folder / "slides" / f"phantom-{name}.geojson", shapely.box(150, 150, 230, 230))


def test_no_test_image_reaches_any_training(lab, cohort):
    lab.rows += cohort.spare_rows
    plan = lab.plan()
    for job in plan.all_of(TrainJob):
        for names, split in ((sum(job.train, ()), "train"), (job.val, "val")):
            assert {plan.samples[name].split for parent in names for name in plan.jobs[parent].samples} <= {
                split
            }
        assert splits_behind(plan, job) in ({"train"}, {"train", "val"})
    assert len(plan.models) == 3 + 3 + 3 + 2


def test_adapt_images_train_only_translators_and_without_their_labels(lab):
    change(lab, "test1", split="adapt")
    plan = lab.plan()
    readers = {job.method for job in plan.all_of(TrainJob) if "adapt" in splits_behind(plan, job)}
    assert readers == {"cyclegan-instance", "restainnet"}
    assert not retrained(lab, lambda: redraw(lab, "test1-IHC"))


def test_every_translator_seed_meets_every_unet_seed_in_both_directions(lab):
    plan = lab.write(unet={"seeds": 3}, cyclegan={"seeds": 2}).plan()
    scored = Counter(
        (t.image_stain, t.model_stain, t.method, t.method_seed, plan.model(unet).seed)
        for job in plan.all_of(ScoreJob)
        for t in [job.translation]
        for unet in job.segmenters
        if plan.model(unet).stains == (t.model_stain,)
    )
    methods = [("untranslated", None), ("cyclegan-instance", 1), ("cyclegan-instance", 2), ("restainnet", 1)]
    cells = [(*pair, *method) for pair in (("PAS", "IHC"), ("IHC", "PAS")) for method in methods]
    cells += [(stain, stain, "untranslated", None) for stain in ("PAS", "IHC")]
    assert scored == Counter((*cell, seed) for cell in cells for seed in (1, 2, 3))
    for t in (job.translation for job in plan.all_of(ScoreJob) if job.translation.model):
        assert plan.model(t.model).stains[t.destination] == t.model_stain


def test_a_unet_gets_seven_tissue_patches_for_each_object(lab):
    plan = lab.plan()
    jobs = [job for job in plan.all_of(PatchesJob) if isinstance(job.request, ObjectPatches)]
    assert len(jobs) == 4
    for job in jobs:
        assert sum(job.counts) == 7 * sum(plan.samples[name].objects for name in job.samples) > 0


def test_an_unlabelled_stain_gets_likelihoods_but_no_unet_and_no_score(lab):
    change(lab, "IHC", annotation="")
    plan = lab.plan()
    assert "unet-IHC-seed1" not in lab.model_keys()
    on_ihc = [job for job in plan.all_of(ScoreJob) if job.translation.image_stain == "IHC"]
    assert {job.recipe for job in on_ihc} == {"both:cyclegan-instance"}, "only to show the model to use"
    assert {s.translation.image_stain for job in plan.all_of(LikelihoodJob) for s in job.sets} == {
        "PAS",
        "IHC",
    }
    assert "IHC has no annotated objects in its train split, so it gets no U-Net." in plan.notes
    assert "Remove it from the U-Net's `stains`" in lab.write(unet={"stains": ["IHC"]}).problems()


def test_a_new_stain_method_or_seed_adds_only_its_own_models(lab, cohort):
    def add_stain():
        lab.rows += [row for row in cohort.spare_rows if row["stain"] == "Sirius Red"]

    assert retrained(lab, lambda: lab.write(unet={"seeds": 2})) == {"unet-PAS-seed2", "unet-IHC-seed2"}
    methods = ["cyclegan-none", "restainnet", "cyclegan-instance"]
    assert retrained(lab, lambda: lab.write(methods=methods)) == {"cyclegan-none-PAS-IHC-seed1"}
    lab.write()
    assert retrained(lab, add_stain) == {name.replace("IHC", "Sirius-Red") for name in OF_IHC}


@pytest.mark.parametrize(
    ("edit", "name", "wanted"),
    [
        (repaint, "train1-IHC", OF_IHC),
        (repaint, "val1-IHC", OF_IHC - {"cyclegan-instance-PAS-IHC-seed1"}),
        (repaint, "test1-IHC", set()),
        (redraw, "train1-IHC", {"unet-IHC-seed1"}),
        (redraw, "val1-PAS", {"unet-PAS-seed1"}),
        (redraw, "test1-PAS", set()),
    ],
)
def test_changed_content_retrains_just_the_models_that_used_it(edit, name, wanted, lab):
    assert retrained(lab, lambda: edit(lab, name)) == wanted


def test_a_corrected_pixel_size_retrains_the_models_that_used_it(lab):
    assert retrained(lab, lambda: change(lab, "train1-IHC", mpp="1.4")) == OF_IHC


@pytest.mark.parametrize(
    ("keys", "wanted"),
    [
        ({"unet": {"learning_rate": 0.5}}, UNETS),
        ({"unet": {"learning_rate": 1e-4}}, set()),
        ({"cyclegan": {"cycle_weight": 3}}, {"cyclegan-instance-PAS-IHC-seed1"}),
        ({"cyclegan": {"snapshot_epochs": 2}}, set()),
        ({"evaluation": {"patches": 9}}, set()),
        ({"methods": ["cyclegan-batch", "cyclegan-batch-per-image"]}, {"cyclegan-batch-PAS-IHC-seed1"}),
        ({"stability": {"targets": ["IHC"]}, "report": {"dpi": 600}}, set()),
        ({"classes": ["GLOMERULUS"]}, set()),
        ({"methods": [{"name": "mine", "base": "restainnet"}]}, set()),
    ],
)
def test_a_setting_retrains_the_models_that_it_decides(keys, wanted, lab):
    assert retrained(lab, lambda: lab.write(**keys)) == wanted


@pytest.mark.parametrize("keys", [{"mpp": 2.5}, {"tissue": {"rule": "mean"}}])
def test_extraction_settings_retrain_everything(keys, lab):
    assert retrained(lab, lambda: lab.write(**keys)) == set(lab.model_keys())


def test_order_dates_names_and_the_machine_enter_no_key(lab, cohort):
    def rearrange():
        shutil.move(lab.folder / "slides", lab.folder / "scans")
        for path in (lab.folder / "scans").iterdir():
            os.utime(path, (1, 1))
        renamed = [{key: cell.replace("slides/", "scans/") for key, cell in row.items()} for row in lab.rows]
        lab.rows = [
            row
            | {
                "sample": f"s{n}",
                "patient": row["patient"].upper(),
                "stain": row["stain"].replace("IHC", "CD3"),
            }
            for n, row in enumerate(reversed(renamed))
        ]
        lab.cluster(pixelcnn_gpus=4, gpu_model="v100", checkpoint_seconds=1)

    lab.rows += [row | {"split": "train"} for row in cohort.spare_rows if row["stain"] != "Sirius Red"]
    assert not retrained(lab, rearrange)


def test_a_file_replaced_by_one_of_the_same_size_and_date_is_noticed(lab):
    path = lab.folder / "slides" / "phantom-train1-PAS.geojson"

    def replace():
        before = path.stat()
        path.write_text(path.read_text().replace(".1,", ".2,"))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    assert retrained(lab, replace) == {"unet-PAS-seed1"}


def test_the_same_image_under_two_names_in_two_splits_is_a_leak(lab):
    shutil.copy(lab.folder / "slides" / "phantom-train1-PAS.tif", lab.folder / "copy.tif")
    lab.rows += [{"image": "copy.tif", "stain": "PAS", "patient": "other", "split": "test"}]
    assert "'phantom-train1-PAS' (train) and 'copy' (test) are the same image" in lab.problems()


def test_the_same_pixels_saved_in_another_format_are_a_leak_too(lab):
    for name, split in (("a.png", "train"), ("b.bmp", "test")):
        save(lab.folder / name, tissue(200, 200))
        lab.rows += [{"image": name, "stain": "PAS", "patient": name, "split": split, "mpp": 1.5}]
    assert "'a' (train) and 'b' (test) are the same image" in lab.problems()
