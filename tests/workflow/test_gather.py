"""Gathering a folder and installing from it. pip is real, and the wheels are empty stand-ins."""

import shutil
import sys
from importlib import metadata
from unittest.mock import Mock

import huggingface_hub
import pytest

from lab import Lab, command
from stainshift.commands import gather
from stainshift.store import encoders
from wheels import write_wheel


@pytest.fixture
def index(tmp_path, monkeypatch):
    """It has a newer torch and NumPy besides those that are installed."""
    folder = tmp_path / "index"
    folder.mkdir()
    for name in ("torch", "numpy"):
        for version in (metadata.version(name), "99"):
            shutil.copy(write_wheel(tmp_path / version, name, version), folder)
    own = write_wheel(tmp_path / "own", "stainshift", "1", "torch", "numpy")
    monkeypatch.setattr(gather, "_own_wheel", lambda wheels: shutil.copy(own, wheels))
    monkeypatch.setattr(gather, "REMEMBERED_TORCH", tmp_path / "nothing")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(folder))
    return folder


@pytest.mark.study
def test_a_study_plans_from_the_gathered_folder_alone(index, lab, tmp_path, monkeypatch):
    lab.write(segmenters=[{"name": "dino", "encoder": "maker/tiny"}])
    (tmp_path / "laptop").mkdir()
    study_file = shutil.copy(lab.file, tmp_path / "laptop")  # Without the sheet and the slides.
    command("gather", study_file, "-o", tmp_path / "offline")
    shutil.rmtree(index)
    folder = (tmp_path / "offline").rename(tmp_path / "carried over")

    cluster = Lab(tmp_path)
    cluster.execute(sys.executable, folder / "install.py", "env")
    installed = {path.stem for path in tmp_path.glob("env/lib/*/site-packages/*.dist-info")}
    assert installed > {"stainshift-1", *(f"{name}-{metadata.version(name)}" for name in ("torch", "numpy"))}

    monkeypatch.setattr(huggingface_hub, "snapshot_download", Mock(side_effect=ConnectionError))
    assert "cannot be fetched" in lab.problems()
    monkeypatch.setattr(encoders, "GATHERED", tmp_path / "env" / encoders.GATHERED.relative_to(sys.prefix))
    assert not lab.problems()

    (folder / "gathered-for.txt").write_text("Python 3.99 on x86_64\n")
    refusal = cluster.execute(sys.executable, folder / "install.py", "other", status=1).text
    assert "These wheels are for Python 3.99" in refusal and not (tmp_path / "other").exists()


def test_gathering_leaves_a_folder_of_other_files_alone(tmp_path):
    (tmp_path / "install.py").write_text("mine")
    assert "holds other files" in command("gather", "-o", tmp_path, status=2).output
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
