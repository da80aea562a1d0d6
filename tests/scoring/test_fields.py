"""The scores that a pretrained segmenter makes possible."""

import numpy as np
import pytest
from scipy.linalg import sqrtm

from encoders import write_encoder
from lab import change
from pictures import tissue, write_tiff
from stainshift.plan.jobs import FieldsJob, OutlinesJob, ScoreFieldsJob, TranslateFieldsJob
from stainshift.scoring.fields import choose_fields, lost_objects, pooled_f1
from stainshift.scoring.realism import frechet_distance, kernel_distance
from stainshift.slides.slide import Slide
from stainshift.slides.tissue.mask import Tissue


def test_the_frechet_distance_is_that_of_its_formula_also_with_fewer_vectors_than_channels():
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(50, 6)), rng.normal(1, 2, (40, 6)) @ rng.normal(size=(6, 6))
    a, b = np.cov(first.T), np.cov(second.T)
    wanted = np.sum((first.mean(0) - second.mean(0)) ** 2) + np.trace(a + b - 2 * sqrtm(a @ b).real)
    assert frechet_distance(first, second) == pytest.approx(wanted)
    assert frechet_distance(first[:3], first[:3] + 1) == pytest.approx(6)


def test_the_kernel_distance_is_zero_on_average_for_one_distribution_and_grows_with_a_shift():
    rng = np.random.default_rng(0)
    same, shifted = (
        [kernel_distance(rng.normal(size=(20, 8)), rng.normal(shift, size=(30, 8))) for _ in range(300)]
        for shift in (0, 0.5)
    )
    assert abs(np.mean(same)) < 0.03 < 0.8 < np.mean(shifted)


def test_an_object_is_lost_only_if_it_is_large_and_hardly_covered():
    before, after = np.zeros((2, 40, 60), bool)
    before[:10, :10] = before[:10, 20:30] = before[20:22, :2] = True
    after[:10, 20:24] = after[20:35, 30:45] = True
    assert [mask.sum() for mask in lost_objects(before, after, 20)] == [100]
    assert [mask.sum() for mask in lost_objects(after, before, 20)] == [225]


def test_f1_is_pooled_over_fields_and_averaged_over_segmenters():
    truth = [np.ones((2, 2), bool), np.zeros((1, 4), bool)]
    predicted = [np.stack([truth[0], truth[0]]), np.stack([truth[1], ~truth[1]])]
    assert pooled_f1(predicted, truth) == pytest.approx((1 + 2 / 3) / 2)


def test_fields_lie_on_tissue_and_do_not_overlap(tmp_path):
    view = Slide(write_tiff(tmp_path / "a.tif", [tissue(110, 400)]), 1).at(1)
    mask = np.zeros((11, 40), bool)
    mask[:, :20] = True
    fields = choose_fields(view, Tissue(mask, 10), 50, 100, np.random.default_rng(0))
    assert [(field.x, field.y) for field in fields] == [(x, y) for y in (5, 55) for x in (0, 50, 100, 150)]
    (field,) = choose_fields(view, Tissue(mask, 10), 300, 100, np.random.default_rng(0))
    assert (field.width, field.height) == (300, 110)


def test_the_scores_read_no_test_image_and_no_label_of_the_translated_stain(lab):
    write_encoder(lab.folder / "tiny")

    def towards_source():
        plan = lab.write(segmenters=[{"name": "dino", "encoder": "tiny"}]).plan()
        assert "test" not in {
            plan.samples[name].split for job in plan.all_of(FieldsJob) for name in job.samples
        }
        jobs = [job for job in plan.all_of(TranslateFieldsJob) if job.translations[0].image_stain == "IHC"]
        assert not any(plan.all_of(OutlinesJob, tuple(plan.upstream(job))) for job in jobs)
        return [job.name for job in jobs], len(plan.all_of(ScoreFieldsJob))

    names, ceilings = towards_source()
    assert (len(names), ceilings) == (3, 2)
    change(lab, "IHC", annotation="")
    assert towards_source() == (names, 0)
