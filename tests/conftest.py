import fcntl
import gc
import os
import shutil
from pathlib import Path

import huggingface_hub
import pytest
import torch

from lab import STORED, Lab, Outcome
from stainshift.config.study import PhantomSettings
from stainshift.slides.synthetic.cohort import draw_cohort

torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def no_hub(request, monkeypatch, tmp_path_factory):
    """The encoder that `init` names is a tiny one, except in the tests that are marked to fetch it."""

    def download(*_, **__):
        from encoders import write_encoder  # Importing transformers takes seconds.

        return write_encoder(tmp_path_factory.mktemp("encoder"))

    if not request.node.get_closest_marker("hub"):
        monkeypatch.setattr(huggingface_hub, "snapshot_download", download)


@pytest.fixture(scope="session")
def data():
    if "STAINSHIFT_TEST_DATA" not in os.environ:
        pytest.skip("STAINSHIFT_TEST_DATA does not name the folder of real images")
    return Path(os.environ["STAINSHIFT_TEST_DATA"])


@pytest.fixture(scope="session")
def cohort(tmp_path_factory):
    """Phantom slides of three stains and four patients. The sheet leaves out one stain and one patient."""
    lab = Lab(tmp_path_factory.mktemp("cohort"))
    draw_cohort(lab.folder / "slides" / "all.tsv", PhantomSettings(train=1, val=1, test=2, size_px=384))
    (lab.folder / "slides" / "all.tsv").rename(lab.sheet)
    rows = [row | {name: f"slides/{row[name]}" for name in ("image", "annotation")} for row in lab.rows]
    lab.rows = [row for row in rows if row["stain"] != "Sirius Red" and row["patient"] != "test2"]
    lab.spare_rows = [row for row in rows if row not in lab.rows]
    lab.write().plan()
    return lab


@pytest.fixture
def lab(cohort, tmp_path):
    """A study that has not run yet."""
    return cohort.copy(tmp_path / "study")


@pytest.fixture(scope="session")
def first_run(cohort, tmp_path_factory):
    """The test processes share one run, and each gets a copy."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    lab, printed = Lab(shared / "a folder with spaces"), shared / "first-run.txt"
    with (shared / "first-run.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not printed.exists():
            shutil.rmtree(lab.folder, ignore_errors=True)
            printed.write_text(cohort.copy(lab.folder).run().text)
    lab = lab.copy(tmp_path_factory.mktemp("finished") / lab.folder.name)
    lab.outcome = Outcome(0, printed.read_text())
    return lab


@pytest.fixture
def finished(first_run, tmp_path):
    """A study that has run to its end, and has then been copied to another place."""
    return first_run.copy(tmp_path / "study")


@pytest.fixture
def old_study(tmp_path):
    """A tiny study as version 0.1 finished it, after the upgrade steps of the changelog."""
    lab = Lab(shutil.copytree(STORED / "study-1", tmp_path / "study"))
    (lab.folder / "results").rename(lab.folder / "results-0.1")
    return lab.amend(tissue={"rule": "texture"})


def pytest_collection_modifyitems(items):
    gc.freeze()  # Spares each later garbage collection a search through all that the tests import.
    for item in items:
        if {"first_run", "papers_run", "tasks_run"} & set(item.fixturenames):
            item.add_marker("study")
    items.sort(key=lambda item: not item.get_closest_marker("slurm"))  # Other tests run while these wait.
