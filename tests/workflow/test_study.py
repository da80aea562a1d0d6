"""A whole smoke study, from slides to report."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import torch

from lab import STAINSHIFT
from stainshift.config.patches import ObjectPatches
from stainshift.core.csv_files import read_csv
from stainshift.networks.precision import precision
from stainshift.plan.jobs import PatchesJob
from stainshift.translation.interface import load_translator


def test_every_rule_ran_with_a_log_and_a_benchmark(first_run):
    jobs = first_run.outcome.jobs
    for kind, ending in (("logs", "log"), ("benchmarks", "tsv")):
        assert len(list((first_run.folder / "work" / kind).rglob(f"*.{ending}"))) == jobs.total()


def test_a_run_prints_its_progress_in_few_plain_lines_and_ends_with_the_answer(first_run):
    lines, jobs = first_run.outcome.text.splitlines(), first_run.outcome.jobs.total()
    assert len(lines) < 60 and "\x1b" not in first_run.outcome.text
    for shown in (
        rf"\d+ of {jobs} jobs done, roughly \d+ (s|min) left",
        r"Training \d/7",
        f"Finished {jobs} jobs",
    ):
        assert re.search(shown, first_run.outcome.text)
    assert any(line.startswith("IHC: ") for line in lines) and " F1 0." in first_run.outcome.text
    assert re.fullmatch("The report is .*/results/report.html", lines[-1])


def test_a_second_run_does_nothing(first_run):
    outcome = first_run.execute("env", "-C", "/", *STAINSHIFT, "run", first_run.file)
    assert not outcome.jobs
    assert "Nothing to be done" in outcome.text and "The report is" in outcome.text


def test_scores_hold_every_cell_with_the_same_pixels(first_run):
    scores, samples = read_csv(first_run.folder / "results/scores.csv"), first_run.plan().samples
    assert ", ".join(scores.columns) == (
        "image_stain, model_stain, method, method_seed, epoch, model_recipe, model_seed, split, sample, patient, tp, fp, fn, tn, dropped_px, class, fold"
    )
    assert set(scores["split"]) == {"val", "test"}
    for name, rows in scores.groupby("sample"):
        own, other = samples[name].stain, {"PAS": "IHC", "IHC": "PAS"}[samples[name].stain]
        cells = [
            (own, "untranslated"),
            *((other, m) for m in ("untranslated", "cyclegan-instance", "restainnet")),
        ]
        assert sorted(zip(rows["model_stain"], rows["method"], strict=True)) == sorted(cells)
        (objects_px,), (other_px,) = set(rows["tp"] + rows["fn"]), set(rows["fp"] + rows["tn"])
        assert objects_px * 2**2 == pytest.approx(samples[name].annotated_px, rel=0.01)
        assert (objects_px + other_px) * 3**2 == pytest.approx(samples[name].tissue_um2, rel=0.02)


def test_the_tables_follow_from_the_raw_counts(first_run):
    scores = pd.read_csv(first_run.folder / "results/scores.csv").query("split == 'test'")
    table = pd.read_csv(first_run.folder / "results/tables/mds1_to_source.csv")
    scores["direction"] = scores["image_stain"] + " → " + scores["model_stain"]
    joined = table.merge(scores, on=["direction", "method"])
    assert len(joined) == 3
    np.testing.assert_allclose(joined["mean"], joined.eval("2 * tp / (2 * tp + fp + fn)"), rtol=1e-5)


def test_likelihoods_cover_each_real_split_and_each_translation(first_run):
    tiles = read_csv(first_run.folder / "results/likelihoods.csv").query("model_stain == 'PAS'")
    assert tiles.groupby(["image_stain", "method", "split"]).size().to_dict() == {
        **{("PAS", "untranslated", split): 64 for split in ("train", "val", "test")},
        **{("IHC", method, "test"): 64 for method in ("untranslated", "cyclegan-instance", "restainnet")},
    }
    assert tiles["bits_per_dim"].between(1, 100).all()


def test_patches_are_one_array_per_job_with_their_coordinates(first_run):
    for job in first_run.plan().all_of(PatchesJob):
        path = first_run.folder / job.output
        patches = np.load(path)
        assert patches.dtype == np.uint8
        assert len(patches) == len(pd.read_csv(path.with_suffix(".csv")))
        assert len(patches) == sum(job.counts) * (8 / 7 if isinstance(job.request, ObjectPatches) else 1)


def test_the_report_holds_every_figure_and_says_what_its_numbers_are_worth(first_run):
    results = first_run.folder / "results"
    page = (results / "report.html").read_text()
    figures = list(results.glob("figures/*.png"))
    assert len(figures) == len(list(results.glob("figures/*.pdf")))
    assert len([path for path in figures if "_check_" not in path.name]) == 19
    assert page.count('<figure id="figure-') == len(figures)
    assert not re.search('src="(?!data:)|href="[a-z]+:', page)
    assert "These numbers mean nothing" in page
    provenance = json.loads((results / "provenance.json").read_text())
    assert (provenance["devices"], provenance["study"]["unet"]["epochs"]) == (
        [f"CPU in {precision(torch.device('cpu'))}"],
        2,
    )


def test_names_stay_text_everywhere(finished):
    """The models are found by their keys, so this trains nothing."""
    stain, name = "=H&E <b>$(touch x)$ 5%_é/'2\"", "@a b;`touch x`{c}"
    (finished.folder / "slides").rename(finished.folder / name)
    rows = [{key: cell.replace("slides/", f"{name}/") for key, cell in row.items()} for row in finished.rows]
    patients = {"train1": "NA", "val1": "007", "test1": "-1+1"}
    finished.rows = [
        row
        | {
            "stain": row["stain"].replace("IHC", stain),
            "patient": patients[row["patient"]],
            "sample": f"{name}<i>{n}",
        }
        for n, row in enumerate(rows)
    ]
    finished.write(methods=[{"name": "$a^b$", "base": "restainnet"}], pixelcnn={"stains": []})
    assert not finished.run().trained

    results = finished.folder / "results"
    assert not list(finished.folder.rglob("x"))
    scores = read_csv(results / "scores.csv")
    assert (set(scores["image_stain"]), set(scores["patient"])) == ({"PAS", stain}, {"007", "-1+1"})
    for path in results.rglob("*.csv"):
        cells = pd.read_csv(path, dtype=str, keep_default_na=False).to_numpy().ravel()
        assert not [cell for cell in cells if cell.startswith(("=", "@", "-1+"))]
    page = (results / "report.html").read_text()
    assert "=H&amp;E &lt;b&gt;$(touch x)$" in page
    assert "<b>$" not in page
    assert not re.search(r"<i>\d", page)
    latex = (results / "tables" / "mds1_to_source.tex").read_text()
    assert r"=H\&E \textless{}b\textgreater{}\$(touch x)\$ 5\%\_é" in latex
    assert r"\$a\textasciicircum{}b\$" in latex


def test_stored_models_need_nothing_but_their_folder_and_are_readable_by_the_lab(first_run, tmp_path):
    folder = shutil.copytree(first_run.model("cyclegan-instance-PAS-IHC-seed1"), tmp_path / "borrowed")
    images = torch.zeros(1, 3, 32, 32, dtype=torch.uint8)
    first, second = (
        load_translator(folder, destination, torch.device("cpu"))(images) for destination in (0, 1)
    )
    assert not torch.equal(first, second)
    assert (folder / "weights.safetensors").stat().st_mode == first_run.file.stat().st_mode
