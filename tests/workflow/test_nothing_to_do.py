"""`stainshift run` spares starting Snakemake only when that would find nothing to do."""

import os
import shutil

import pytest
from safetensors.numpy import load_file, save_file

from lab import UNET, change, command
from stainshift.commands import run


@pytest.fixture
def starts_snakemake(finished, monkeypatch):
    """A function that runs the finished study up to the start of Snakemake, and says if it got there."""
    started = []
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr(run, "_run_until_done", lambda *_: started.append(True) or 1)

    def starts(*options):
        started.clear()
        said = command("run", finished.file, *options, status=None).output
        assert started or "Nothing to be done" in said, said
        return bool(started)

    return starts


def a_file(lab, column, split):
    return lab.folder / next(row[column] for row in lab.rows if row["split"] == split)


def append_to(path):
    """Change the content, and keep the date."""
    before = path.stat()
    path.write_bytes(path.read_bytes() + b"\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def replace_weights(lab):
    path = lab.model(UNET) / "weights.safetensors"
    save_file({name: values + 1 for name, values in load_file(path).items() if values.ndim}, path)


EDITS = {
    "slide": lambda lab: append_to(a_file(lab, "image", "test")),
    "annotation": lambda lab: append_to(a_file(lab, "annotation", "train")),
    "patient": lambda lab: change(lab, "test1", patient="another"),
    "setting": lambda lab: lab.amend(unet={"epochs": 3}),
    "report setting": lambda lab: lab.amend(report={"dpi": 100}),
    "weights": replace_weights,
    "no model": lambda lab: shutil.rmtree(lab.model(UNET)),
    "no scores": lambda lab: (lab.folder / "results/scores.csv").unlink(),
    "no figure": lambda lab: next((lab.folder / "results/figures").glob("*.png")).unlink(),
    "no page": lambda lab: (lab.folder / "results/report.html").unlink(),
    "no record": lambda lab: shutil.rmtree(lab.folder / "results"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_is_noticed(edit, finished, starts_snakemake):
    assert not starts_snakemake()
    EDITS[edit](finished)
    assert starts_snakemake()


def test_an_edited_result_is_named(finished, starts_snakemake):
    append_to(finished.folder / "results/scores.csv")
    assert "scores.csv was not written by stainshift" in command("run", finished.file, status=2).output


def test_any_option_that_may_ask_for_more_goes_to_snakemake(finished, starts_snakemake):
    assert not starts_snakemake("--cores", 2)
    assert starts_snakemake("--cores", 2, "--forceall")
    assert starts_snakemake("results/scores.csv")
    (finished.folder / "profiles/default").mkdir(parents=True)
    assert starts_snakemake()
