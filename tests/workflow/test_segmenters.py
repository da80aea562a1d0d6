"""A whole study with a pretrained segmenter, whose encoder is tiny and random."""

import pytest

from encoders import write_encoder
from lab import PRETRAINED_RULES, run_in_process
from stainshift.core.csv_files import read_csv

pytestmark = pytest.mark.study
SEGMENTERS = [{"name": "<dino>", "encoder": "tiny"}]


def test_a_study_of_the_segmenter_alone_gives_a_report(lab):
    write_encoder(lab.folder / "tiny")
    lab.write(
        methods=[],
        unet={"stains": []},
        pixelcnn={"stains": []},
        segmenters=[SEGMENTERS[0] | {"stains": ["PAS"]}],
    )
    assert lab.run(lab.receipt("pretrained-dino-PAS-seed1")).jobs["train_segmenter"] == 1
    run_in_process(lab).run()
    scores = read_csv(lab.folder / "results/scores.csv")
    assert set(zip(scores["model_recipe"], scores["model_stain"], scores["image_stain"], strict=True)) == {
        ("<dino>", "PAS", stain) for stain in ("PAS", "IHC")
    }
    page = (lab.folder / "results/report.html").read_text()
    assert "<h2>IHC: " in page and "Validation F1 on IHC" in page
    assert "<dino>" not in page


def test_adding_it_retrains_nothing_else_and_ranks_the_translators_both_ways(finished):
    write_encoder(finished.folder / "tiny")
    frozen = {"name": "frozen", "encoder": "tiny", "base": "pretrained", "stains": ["PAS"]}
    finished.write(segmenters=[*SEGMENTERS, frozen])
    assert finished.dry_run().trained == [
        f"pretrained-{name}-seed1" for name in ("dino-IHC", "dino-PAS", "frozen-PAS")
    ]
    plan = run_in_process(finished).plan()
    for rule in PRETRAINED_RULES - {"train_segmenter"}:  # So that Snakemake runs one job of each rule.
        (finished.folder / next(job for job in plan.jobs.values() if job.rule_name == rule).output).unlink()
    targets = [job.output for job in plan.jobs.values() if not (finished.folder / job.output).exists()]
    assert set(finished.run(*targets, "results/report.html").jobs) >= PRETRAINED_RULES - {"train_segmenter"}
    ranked = read_csv(finished.folder / "results/label_free.csv")
    assert ranked.groupby("image_stain").size().to_dict() == {"IHC": 4, "PAS": 4}
    assert ranked[["outline_f1", "encoder_kid", "encoder_frechet", "labelled_f1"]].notna().all().all()
    assert ranked.query("method == 'untranslated'")[["erased", "invented"]].eq(0).all().all()
    assert ranked["encoder_frechet"].nunique() == len(ranked)
    assert not finished.dry_run().jobs
