"""The whole round on synthetic slides: segmenting, correcting, and training a pooled segmenter."""

import numpy as np
import pytest
import shapely

from archives import DARK, small_study, write_slide
from browser import broken_links, cut_off, opened
from encoders import write_encoder
from lab import change, run_in_process
from qupath import edit
from stainshift.core.csv_files import read_csv
from stainshift.core.labels import BACKGROUND, IGNORED, OBJECT
from stainshift.plan.jobs import EncodeJob, SegmentSlideJob, TrainJob

SIZES = {"mpp": 2, "window_tokens": 48, "windows": 16}
"""A window is 192 px wide, and so holds a whole slide."""
POOLED = {"name": "all", "base": "pretrained", "encoder": "tiny", "pooled": True} | SIZES


def outline_files(lab):
    return {job.samples[0]: lab.folder / job.output for job in lab.plan().all_of(SegmentSlideJob)}


def learnt_pixels(lab, plan):
    """By sample, the numbers of object and of background pixels that occur in its training windows."""
    found = {}
    for job in plan.all_of(EncodeJob):
        labels = iter(np.load(lab.folder / job.output)[..., job.request.features :])
        for name, on_objects, on_tissue in zip(job.samples, job.on_objects, job.on_tissue, strict=True):
            windows = [next(labels) for _ in range(sum(on_objects) + on_tissue)]
            assert {*np.unique(windows)} <= {OBJECT, BACKGROUND, IGNORED}
            found[name] = {((each == OBJECT).sum(), (each == BACKGROUND).sum()) for each in windows}
    return found


@pytest.mark.study
def test_corrected_outlines_teach_a_pooled_segmenter_what_was_checked_and_no_more(tmp_path):
    lab = small_study(tmp_path).amend(whole_slides={"stains": ["HE"], "segment": "dark"})
    for seed, (name, split) in enumerate({"checked": "train", "unedited": "train", "tested": "test"}.items()):
        write_slide(tmp_path / f"{name}.tif", 3 if split == "test" else 4, seed=10 + seed)
        lab.rows += [{"sample": name, "image": f"{name}.tif", "patient": name, "stain": "HE", "split": split}]
    files = outline_files(run_in_process(lab))

    # Of four squares of 30 px, the user accepts one, deletes one and does not look at the others.
    edit(files["checked"], (shapely.box(10, 20, 95, 100), "Checked"), delete=[1])
    edit(files["tested"], (shapely.box(0, 0, 192, 128), "Checked"), delete=[2])
    for name, file in files.items():
        change(lab, name, annotation=file.relative_to(tmp_path))
    corrected = {file: file.read_bytes() for file in files.values()}
    write_encoder(tmp_path / "tiny")
    lab.amend(segmenters=[DARK, POOLED], whole_slides={"stains": ["HE"], "segment": "all"})
    plan = run_in_process(lab).plan()

    assert learnt_pixels(lab, plan) == {"k1": {(900, 192 * 128 - 900)}, "checked": {(900, 85 * 80 - 900)}}
    (training,) = (job for job in plan.all_of(TrainJob) if job.method == "all")
    read = {plan.samples[name].split for job in plan.upstream(training) for name in plan.jobs[job].samples}
    assert read == {"train"}

    assert "enter no table" not in lab.run().text
    assert {file: file.read_bytes() for file in files.values()} == corrected
    scores = read_csv(tmp_path / "results/scores.csv").query("model_recipe == 'all'")
    assert set(scores["model_stain"]) == {"pooled"}
    truth_px = (scores["tp"] + scores["fn"]).set_axis(scores["sample"])
    assert truth_px.to_dict() == {"k2": 1800, "k3": 2700, "tested": 1800}
    measured = read_csv(tmp_path / "results/outlines/slides.csv").query("edited").set_index("sample")
    assert measured["objects"].to_dict() == {"checked": 3, "tested": 2}

    report = tmp_path / "results/report.html"
    with opened(report) as page:
        text = page.inner_text("body")
        assert not cut_off(page) + broken_links(page, report)
    assert "HE: use the pretrained segmenter all, which learnt the labels of PAS and HE" in text
    assert "tested began as a segmenter's outlines, so scores against them flatter it" in text
