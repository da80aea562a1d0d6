"""An empty lumen stays empty under every classical normaliser, while the tissue is normalised."""

import os
from contextlib import chdir

import numpy as np
import pytest

import stainshift
from lab import PLAN_VARIABLE, change, command, launch_study, make
from normalisers import CLASSICAL, DYES, OTHER_DYES, applied, normaliser_to, statistics_of, two_dyes
from pictures import save, write_tiff
from stainshift.plan.jobs import ScoreJob
from stainshift.plan.planner import make_plan
from stainshift.slides.patches import tissue_colours
from stainshift.slides.slide import Slide
from stainshift.steps.support.context import Context
from stainshift.steps.support.job_translator import JobTranslator
from stainshift.translation.whole_slide import default_tissue

Y, X = np.indices((384, 384))
SECTION = (abs(X - 192) < 150) & (abs(Y - 192) < 150)
LUMENS = [np.hypot(X - x, Y - y) < radius for x, y, radius in ((160, 160, 95), (295, 290, 30), (90, 300, 7))]
"""At 1 µm per pixel, the first is left out of the tissue mask, and the last is too small to pass for glass."""
EMPTY = np.any(LUMENS, axis=0)
LAMPS = {"white": (242, 241, 243), "dim and warm": (198, 195, 184), "blue": (185, 210, 240)}


def scan(stained, lamp, strength=0.4, noise=1):
    """`stained` is each pixel's share of the dyes."""
    light = np.tile(two_dyes(OTHER_DYES, strength) / 255, (4, 4, 1)) ** stained[..., None]
    pixels = light * lamp + np.random.default_rng(0).normal(0, noise, light.shape)
    return np.rint(pixels).clip(0, 255).astype(np.uint8)


def translated(kind, pixels, folder, reference_strength=1):
    """What `translate` writes, and the normaliser that it used."""
    normaliser = normaliser_to(kind, two_dyes(DYES, reference_strength), folder)
    command(
        "translate",
        folder / "model",
        write_tiff(folder / "a.tif", [pixels]),
        "--to",
        "A",
        "-o",
        folder / "b.tif",
    )
    return stainshift.open_slide(folder / "b.tif").read().astype(int), normaliser


def largest_change(made, real, where):
    return np.quantile(abs(made.astype(int) - real)[where].max(axis=1), 0.99)


@pytest.mark.parametrize("kind", CLASSICAL)
@pytest.mark.parametrize("lamp", LAMPS)
def test_lumens_of_any_size_keep_the_colour_of_the_glass(kind, lamp, tmp_path):
    stained = SECTION & ~EMPTY
    real = scan(stained, LAMPS[lamp])
    made, normaliser = translated(kind, real, tmp_path, reference_strength=1.3)
    for empty in (*LUMENS, ~SECTION):
        assert largest_change(made, real, empty) <= 3
    slide = Slide(tmp_path / "a.tif")
    colours = tissue_colours(slide.at(1), default_tissue(slide), np.random.default_rng(0))
    plain = applied(normaliser(statistics_of(kind, colours[None])), real)
    assert abs(made - plain)[stained].mean() < 1 < 20 < abs(made - real)[stained].mean()


@pytest.mark.parametrize("kind", CLASSICAL)
def test_a_small_lumen_stays_empty_in_an_array_without_other_glass(kind, tmp_path):
    real = scan(~LUMENS[2], (230, 200, 160))
    normaliser_to(kind, two_dyes(DYES, 1.5), tmp_path)
    made = stainshift.load_model(tmp_path / "model").translate(real, "A")
    assert largest_change(made, real, LUMENS[2]) <= 3 < 20 < largest_change(made, real, ~LUMENS[2])


def test_lumens_stay_empty_under_uneven_light(tmp_path):
    real = scan(SECTION & ~EMPTY, (1 - 0.2 * X / 384)[..., None] * LAMPS["white"])
    made, _ = translated("reinhard", real, tmp_path, reference_strength=1.3)
    assert largest_change(made, real, EMPTY) <= 3


def test_tissue_a_few_levels_below_the_glass_is_normalised(tmp_path):
    stained = SECTION & ~LUMENS[1]
    real = scan(stained, LAMPS["white"], strength=0.07, noise=0.5)
    made, _ = translated("reinhard", real, tmp_path)
    assert (242 - real[stained].mean(), largest_change(made, real, LUMENS[1])) == pytest.approx(
        (11, 0), abs=3
    )
    assert made[stained].mean() < 170


@pytest.mark.parametrize("kind", CLASSICAL)
def test_a_lumen_that_fades_into_the_tissue_gets_no_edge(kind, tmp_path):
    real, ramp = scan(SECTION, LAMPS["dim and warm"], noise=0), np.s_[150:230, 60:320]
    dye = np.clip((np.arange(260) - 60) / 200, 0, 1)[:, None] * (0.2, 0.35, 0.2)
    real[ramp] = np.rint(LAMPS["dim and warm"] * np.exp(-dye))
    row = translated(kind, real, tmp_path, reference_strength=1.3)[0][ramp][40]
    np.testing.assert_array_equal(row[0], LAMPS["dim and warm"])
    assert abs(np.diff(row, axis=0)).max() <= 8


def test_lumens_turn_white_where_the_tissue_would_outshine_them(tmp_path):
    real = scan(SECTION & ~EMPTY, (160, 156, 145))
    made, _ = translated("reinhard", real, tmp_path, reference_strength=0.4)
    for lumen in LUMENS:
        assert made[lumen].mean(axis=0) == pytest.approx([247] * 3, abs=4)
    assert largest_change(made, real, ~SECTION) <= 3


def test_a_study_scores_the_pixels_that_translate_writes(lab, tmp_path):
    real = scan(SECTION & ~EMPTY, LAMPS["white"])
    image = write_tiff(lab.folder / "gland.tif", [real], (3, 3))
    labels = save(lab.folder / "gland.png", 255 * LUMENS[1].astype(np.uint8))
    change(lab, "test1-IHC", image=image.name, annotation=labels.name, sample="gland", mpp="3")
    with chdir(lab.folder):
        context = Context(launch_study(lab.write(methods=["reinhard"]).file), "local", 0)
        del os.environ[PLAN_VARIABLE]
        job = next(j for j in context.plan.all_of(ScoreJob) if j.translation.model and "gland" in j.samples)
        for name in set(job.inputs) - set(job.segmenters):
            make(context, name)
        scored = applied(JobTranslator(context, job, job.translation).on(context.plan.samples["gland"]), real)
        written = stainshift.load_model(context.plan.model_folder(job.translation.model)).translate(
            stainshift.open_slide(image), "PAS"
        )
    assert largest_change(scored, real, EMPTY) <= 3
    assert largest_change(scored, written, SECTION) <= 3


def test_only_models_that_learn_from_normalised_lumens_get_other_keys(lab):
    plan = lab.write(methods=["reinhard", "stst"], tasks=["mds1", "segmentation"]).plan()
    solid = [sample.model_copy(update={"has_empty_space": False}) for sample in plan.samples.values()]
    keys = {model.key for model in make_plan(plan.study, solid, {}).models}
    changed = {model.name.rpartition("-seed")[0] for model in plan.models if model.key not in keys}
    assert changed == {"segmentation-reinhard-PAS"}
