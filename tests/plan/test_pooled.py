"""Planning a segmenter that learns from the labels of several stains. The slides are synthetic."""

from collections import Counter

import pytest
import shapely

from encoders import write_encoder
from lab import change
from pictures import write_geojson
from stainshift.plan.jobs import FieldsJob, ScoreJob, SegmentSlideJob, TrainJob, WindowsJob

POOLED = {"name": "all", "encoder": "tiny", "pooled": True}
ALONE = {"methods": [], "unet": {"stains": []}, "pixelcnn": {"stains": []}}
MODEL = "pretrained-all-pooled-seed1"


@pytest.fixture
def pooled(lab):
    write_encoder(lab.folder / "tiny")
    return lab.write(**ALONE, segmenters=[POOLED])


def draw_objects(lab, stain, count):
    boxes = [shapely.box(20 * n + 10, 150, 20 * n + 25, 165) for n in range(count)]
    write_geojson(lab.folder / "slides" / f"phantom-train1-{stain}.geojson", *boxes)


def test_one_model_per_seed_is_scored_on_every_stain_and_segments_whole_slides(pooled):
    asked = {"segment": "all", "stains": ["IHC"]}
    plan = pooled.amend(segmenters=[POOLED | {"seeds": 2}], whole_slides=asked).plan()
    assert [(model.name, {*model.stains}) for model in plan.models] == [
        (f"pretrained-all-pooled-seed{seed}", {"PAS", "IHC"}) for seed in (1, 2)
    ]
    scored = {(j.recipe, j.translation.model_stain, j.translation.image_stain) for j in plan.all_of(ScoreJob)}
    assert scored == {("all", "pooled", "PAS"), ("all", "pooled", "IHC")}
    assert {plan.model(job.segmenter).name for job in plan.all_of(SegmentSlideJob)} == {MODEL}


def test_a_stain_weighs_as_the_square_root_of_its_objects(pooled):
    draw_objects(pooled, "PAS", 16)
    draw_objects(pooled, "IHC", 1)
    plan, windows = pooled.amend(segmenters=[POOLED | {"windows": 100}]).plan(), Counter()
    for job in plan.all_of(WindowsJob):
        for name, (count,) in zip(job.samples, job.on_objects, strict=True):
            windows[plan.samples[name].stain] += count
    assert windows == {"PAS": 40, "IHC": 10}


def test_its_key_follows_the_labels_of_its_stains_and_not_their_names(pooled):
    before = pooled.model_keys()
    change(pooled, "IHC", stain="Zeta")
    assert pooled.model_keys() == before
    draw_objects(pooled, "IHC", 1)
    assert pooled.model_keys() != before
    assert pooled.amend(segmenters=[POOLED | {"stains": ["PAS"]}]).plan().models[0].stains == ("PAS",)


def test_a_stain_that_is_called_pooled_is_to_be_renamed(pooled):
    change(pooled, "IHC", stain="pooled")
    assert "Rename that stain" in pooled.problems()
    assert not pooled.amend(segmenters=[POOLED | {"pooled": False}]).problems()


def test_each_fold_pools_the_other_folds(pooled):
    plan = pooled.amend(folds=3).plan()
    assert [job.fold for job in plan.all_of(TrainJob)] == [1, 2, 3]
    for job in plan.all_of(TrainJob):
        read = [plan.samples[name] for cut in job.train[0] for name in plan.jobs[cut].samples]
        assert {sample.stain for sample in read} == {"PAS", "IHC"}
        assert job.fold not in {sample.fold for sample in read}


def test_it_ranks_no_translation_of_a_stain_whose_labels_it_learnt(pooled):
    assert not pooled.write(segmenters=[POOLED]).plan().all_of(FieldsJob)
    change(pooled, "train1-IHC", annotation="")
    assert pooled.plan().all_of(FieldsJob)
