"""Ranking translators, and training a segmenter, for a stain that has no labels."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from scipy.stats import spearmanr

from counts import runs, tables_of
from lab import STORED, change, command, run_in_process, splits_behind
from stainshift.config.model_recipes import possible_recipes
from stainshift.config.models import AdaptedSettings
from stainshift.core.csv_files import read_csv
from stainshift.plan.jobs import LabelFreeJob, ScoreJob, TrainJob
from stainshift.scoring.label_free import Response, agreement, domain_shift
from stainshift.scoring.ranking import PATCH_SCORES, ranking_accuracy
from stainshift.training.augment import RandomDraws, draw_mixing, mix_densities
from stainshift.training.session import train
from trainings import session_for

STUDY = {
    "unet": {"seeds": 2},
    "adaptation": {"recipes": ["mixed", "both"]},
    "stability": {"targets": ["IHC"]},
    "report": {"formats": ["png"], "dpi": 72},
}


def adapted(lab):
    return {name: key for name, key in lab.model_keys().items() if name.startswith("adapted")}


def predicting(*masks):
    return Response(np.zeros((len(masks), 1, 1)), np.array(masks, bool)[:, None, None])


def test_domain_shift_averages_each_filters_distance():
    features = np.random.default_rng(0).normal(size=(2, 50, 2))
    moved = Response(features[:, ::-1] + [3, -1], None)
    assert domain_shift(Response(features, None), moved) == pytest.approx(2)


def test_agreement_is_not_won_by_predicting_nothing_everything_or_a_speck():
    half, speck = np.arange(100) < 50, np.arange(100) < 1
    real = predicting(half, half)
    assert agreement(real, real) == 1
    assert agreement(real, predicting(half, np.arange(100) < 60)) == pytest.approx(0.8)
    assert agreement(real, predicting(speck, speck)) == pytest.approx(0.02)
    assert [agreement(real, predicting(*[np.full(100, value)] * 2)) for value in (0, 1)] == [0, 0]
    assert np.isnan(agreement(real, predicting(half)))


def test_a_rankings_accuracy_is_its_rank_correlation_and_what_its_first_candidate_loses():
    f1, shift = [0.1, 0.3, 0.5, 0.9, 0.7, 0.5, np.nan], [6, 5, 3, 2, 1, 4, 0]
    candidates = pd.DataFrame({"method": list("abcdefg"), "method_seed": 1, "f1": f1, "domain_shift": shift})
    found = ranking_accuracy(candidates, "domain_shift")
    assert found.correlation.value == pytest.approx(-spearmanr(f1[:6], shift[:6]).statistic)
    assert found.correlation.low < found.correlation.value < found.correlation.high
    assert (found.candidates, found.lost, found.lost_at_random) == pytest.approx((6, 0.2, 0.4))
    seeds_of_one = candidates.assign(method="one", method_seed=range(7))
    assert np.isnan(ranking_accuracy(seeds_of_one, "domain_shift").correlation.low)
    assert ranking_accuracy(candidates[:3], "domain_shift") is None


def test_mixing_changes_the_hue_of_tissue_and_leaves_glass_white():
    torch.manual_seed(0)
    rgb = torch.tensor([[0.8, 1], [0.3, 1], [0.6, 1]]).expand(200, 3, 2)[..., None]
    mixed = mix_densities(rgb, draw_mixing(RandomDraws(200, 1), 0.5))
    assert (mixed[:, :, 1] == 1).all()
    assert mixed[:, :, 0, 0].argmin(dim=1).bincount().min() > 40
    assert torch.equal(mix_densities(rgb, draw_mixing(RandomDraws(200, 0), 0.5)), rgb)


def test_the_default_recipe_is_on_for_an_unlabelled_target_and_in_preset_cpu(lab):
    assert not adapted(lab)
    assert not adapted(lab.write(preset="paper"))
    assert len(adapted(lab.write(preset="cpu", methods=["cyclegan-residual"]))) == 2
    change(lab, "IHC", annotation="")
    assert len(adapted(lab.write(preset="paper"))) == 5
    assert len(adapted(lab.write(methods=[]))) == 1
    assert not adapted(lab.write(adaptation={"recipes": []}))


def test_each_recipe_and_method_has_models_of_its_own_that_read_only_the_sources_labels(lab):
    methods = ["cyclegan-instance", "restainnet", "macenko"]
    lab.write(
        methods=methods, adaptation={"recipes": ["mixed", "translated", "both"], "methods": methods[1:]}
    )
    plan = lab.plan()
    jobs = [
        job
        for job in plan.all_of(TrainJob)
        if job.model.settings.kind == "adapted" and job.method != "control"
    ]
    assert len({job.model.key for job in jobs}) == len(jobs) == 5
    assert {job.method for job in jobs} < possible_recipes(plan.study).keys()
    for job in jobs:
        assert {
            plan.samples[name].stain for parent in plan.upstream(job) for name in plan.jobs[parent].samples
        } == {"PAS"}
        assert plan.model(job.start).name == "unet-PAS-seed1"
        assert splits_behind(plan, job) == {"train", "val"}
        assert (job.model.settings.mixing > 0, len(job.train)) == (
            "translated" not in job.method,
            1 + (job.method != "mixed"),
        )


def test_any_recipe_brings_a_control_that_trains_as_long_on_the_source_alone(lab):
    def trainings(recipes):
        plan = lab.write(unet={"seeds": 2}, adaptation={"recipes": recipes}).plan()
        return plan, {(job.method, job.model.seed): job for job in plan.all_of(TrainJob)}

    assert ("control", 1) not in trainings([])[1]
    plan, jobs = trainings(["both"])
    for seed in (1, 2):
        control, both = jobs["control", seed], jobs["both:cyclegan-instance", seed]
        assert (control.start, control.train, control.val) == (both.start, both.train[:1], both.val)
        assert control.model.settings == both.model.settings.model_copy(
            update={"mixing": 0, "mixing_probability": 0}
        )
    scored = {job.translation.image_stain for job in plan.all_of(ScoreJob) if job.recipe == "control"}
    assert scored == {"PAS", "IHC"}
    assert trainings(["mixed", "translated"])[1]["control", 1].name == jobs["control", 1].name


def test_an_adapted_unet_goes_on_from_the_plain_one(tmp_path):
    session, start = session_for("unet", tmp_path, epochs=1), STORED / "format-1/unet/weights.safetensors"
    settings = AdaptedSettings(
        **session.model.settings.model_dump(exclude={"kind"}) | {"learning_rate": 1e-4}, mixing=1
    )
    train(
        replace(
            session, model=session.model.model_copy(update={"settings": settings, "seed": 9}), start=start
        )
    )
    before, after = (load_file(path)["unet.head.weight"] for path in (start, session.stored.weights))
    assert 0 < (after - before).abs().max() < 1e-3


def test_recipes_are_rows_beside_the_methods_and_never_the_best_method(tmp_path):
    splits = {"splits": ("val", "test")}
    recipe = [
        row | {"model_recipe": "mixed"}
        for stain, f1 in (("IHC", 0.8), ("PAS", 0.88))
        for row in runs(stain, "PAS", "untranslated", f1, **splits)
    ]
    cells = [
        ("IHC", "PAS", "untranslated", 0.5),
        ("IHC", "PAS", "restainnet", 0.6),
        ("IHC", "IHC", "untranslated", 0.9),
        ("PAS", "PAS", "untranslated", 0.9),
    ]
    tables = tables_of(tmp_path, [*(row for cell in cells for row in runs(*cell, **splits)), *recipe])
    means = tables["mds1_to_source"].values.set_index("method")["mean"].to_dict()
    assert means == pytest.approx(
        {"untranslated": 0.5, "restainnet": 0.6, "U-Net mixed": 0.8, "own_labels": 0.9}
    )
    assert tables["answer"].values["method"].tolist() == ["restainnet"]
    assert tables["adaptation"].values["gain_over_control"].isna().all()
    assert "no control" in tables["adaptation"].caption


def adaptation_tables(folder, translator_seeds):
    """Longer training alone gains 0.1. The first translator seed teaches U-Nets 1 and 3 better than the second."""
    recipes = {
        "plain": 0.5,
        "control": 0.6,
        "both:cyclegan-instance": lambda _, unet, *__: 0.7 + 0.02 * (unet % 2),
    }
    rows = [
        row | {"model_recipe": recipe}
        for recipe, f1 in recipes.items()
        for row in runs("IHC", "PAS", "untranslated", f1, unets=4)
    ]
    rows += runs("IHC", "PAS", "cyclegan-instance", 0.4, unets=4, seeds=translator_seeds)
    flagged = [("PAS", "IHC", "cyclegan-instance", 1)]
    return tables_of(folder, rows, flagged=flagged, cyclegan={"seeds": translator_seeds})


def test_gains_are_over_the_control_and_unets_of_one_translator_count_once(tmp_path):
    table = adaptation_tables(tmp_path, translator_seeds=2)["adaptation"]
    assert table.shown["Gain over the control"].tolist() == ["+0.110 [-0.024, +0.245]"]
    assert "%" not in str(table.rows)
    alone = adaptation_tables(tmp_path, translator_seeds=1)["adaptation"]
    assert alone.shown["Gain over the control"].tolist() == ["+0.110 [+0.063, +0.159]°"]


def test_an_adapted_unet_does_not_bear_its_translators_mark(tmp_path):
    tables = adaptation_tables(tmp_path, translator_seeds=2)
    assert {name for name, table in tables.items() if "†" in str(table.rows)} == {"changes", "checks"}


def test_a_score_is_also_tested_on_images_that_it_has_not_read(tmp_path):
    methods = ["untranslated", "reinhard", "macenko", "vahadane", "restainnet"]
    rows, ranked = [], []
    for rank, method in enumerate(methods):
        for split, f1 in (("test", 0.1 + 0.1 * rank), ("val", 0.9 - 0.1 * rank)):
            rows += runs("IHC", "PAS", method, f1, seeds=1, splits=(split,))
        scores = dict.fromkeys(PATCH_SCORES, rank)
        ranked.append(rows[-1] | scores | {"flags": ""})
    found = (
        tables_of(tmp_path, rows, label_free=ranked)["label_free"].values.set_index("score").loc["agreement"]
    )
    assert (found["correlation"], found["validation_correlation"]) == pytest.approx((1, -1))
    assert found["correlation_low"] < 0.5


def test_deleting_a_targets_annotations_changes_no_ranking_and_no_adapted_unet(finished):
    results, ranking = finished.folder / "results", "tables/ranking_1_IHC-to-PAS.csv"
    run_in_process(finished.write(**STUDY)).run()
    keys, labelled = adapted(finished), read_csv(results / ranking)
    assert len(keys) == len(labelled) == labelled["f1"].count() == 4
    assert "its rank correlation with F1 is" in (results / "report.html").read_text()
    recipes = read_csv(results / "scores.csv").groupby("model_recipe")["image_stain"].nunique().to_dict()
    assert recipes == {"plain": 2, "control": 2, "mixed": 2, "both:cyclegan-instance": 2}

    change(finished, "IHC", annotation="")
    for path in (
        *finished.folder.glob("slides/*IHC.geojson"),
        *(finished.folder / job.output for job in finished.plan().all_of(LabelFreeJob)),
    ):
        path.unlink()
    outcome = finished.run()
    assert (outcome.trained, outcome.jobs["appraise_translators"], adapted(finished)) == ([], 3, keys)
    blind, page = read_csv(results / ranking), (results / "report.html").read_text()
    pd.testing.assert_frame_equal(blind.drop(columns="f1"), labelled.drop(columns="f1"))
    assert blind["f1"].isna().all()
    assert "The score is unproven in this study" in page
    assert "ranks first" in page

    segmenter, out = finished.model("adapted-mixed-PAS-seed1"), finished.folder / "found.geojson"
    assert f"stainshift segment models/{segmenter.name}" in page
    assert "stainshift segment models/control" not in page
    command("segment", segmenter, finished.folder / "slides/phantom-test1-IHC.tif", "-o", out)
    assert json.loads(out.read_text())["type"] == "FeatureCollection"
