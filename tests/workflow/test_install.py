"""Installing as a user does: with `./run`, or from the wheel."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from importlib import metadata

import pandas as pd
import pytest
import shapely
from ruamel.yaml import YAML

from lab import ROOT, Lab, run_in_process, stretches, wait_for
from qupath import edit
from stainshift.config.study import PhantomSettings
from stainshift.launch.check import check
from stainshift.launch.freezing import conda_environment, describe_launch, frozen_environment
from stainshift.slides.synthetic.cohort import draw_cohort
from wheels import write_wheel


@pytest.fixture
def checkout(tmp_path):
    """Its pip only notes its arguments, and fails while a file named `offline` exists."""
    folder = tmp_path / "a checkout"
    shutil.copytree(ROOT / "envs", folder / "envs")
    for name in ("run", "pyproject.toml"):
        shutil.copy(ROOT / name, folder)
    script = folder / "envs/install.py"
    script.write_text(script.read_text().replace("with_pip=True", "with_pip=False"))
    (folder / "pip.py").write_text(
        "import os, sys\nprint(*sys.argv[3:], file=open('calls', 'a'))\nsys.exit(os.path.exists('offline'))"
    )
    return folder


def start(checkout, *words, **variables):
    command = [checkout / "run", *words, "--help"]
    return subprocess.run(command, cwd="/", env=os.environ | variables, capture_output=True, text=True)


def test_run_starts_anew_after_an_interrupted_install_and_then_installs_no_more(checkout):
    (checkout / "offline").touch()
    assert "The installation failed" in start(checkout).stderr
    (checkout / "offline").rename(checkout / ".venv/half-written")
    assert "Installing" in start(checkout).stderr
    assert not (checkout / ".venv/half-written").exists()
    assert "Installing" not in start(checkout).stderr
    assert len((checkout / "calls").read_text().splitlines()) == 2


def test_only_the_tests_and_linters_install_what_they_need_and_only_once(checkout):
    for words in ([], ["test"], ["test"], []):
        start(checkout, *words)
    assert [call.split()[-1] for call in (checkout / "calls").read_text().splitlines()] == [".", ".[dev]"]


def test_run_installs_and_remembers_the_users_build_of_torch(checkout):
    start(checkout, STAINSHIFT_TORCH="torch==2.6.0 --index-url mine")
    assert "Installing" not in start(checkout).stderr
    assert (checkout / "calls").read_text().splitlines()[0] == "--no-deps torch==2.6.0 --index-url mine"
    assert "torch==" not in (checkout / ".venv/constraints.txt").read_text()


@pytest.mark.study
@pytest.mark.wheel
def test_debian_12s_pip_installs_the_users_build_of_torch_with_what_it_needs(tmp_path):
    index, folder = tmp_path / "index", tmp_path / "checkout"
    write_wheel(index, "torch", "2.6.0+cu124", "stainshift-stand-in")
    needed = write_wheel(index, "stainshift_stand_in", "1")  # Spelt otherwise, as typing_extensions is.
    shutil.copytree(ROOT / "envs", folder / "envs")
    (folder / "project").mkdir()
    (folder / "project/__init__.py").touch()
    (folder / "pyproject.toml").write_text(
        '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
        '[project]\nname = "project"\nversion = "1"\ndependencies = ["torch>=2.6"]\n'
    )
    lab = Lab(folder)
    lab.execute(sys.executable, "-m", "pip", "install", "--target", tmp_path / "old", "pip==23.0.1")
    torch = f"torch==2.6.0 --index-url {index.as_uri()}"
    lab.environment = {"PYTHONPATH": str(tmp_path / "old"), "STAINSHIFT_TORCH": torch}
    (folder / "usual").mkdir()
    shutil.copy(needed, folder / "usual")
    with (folder / "envs/constraints.txt").open("a") as pins:  # Stands in for the usual index.
        print("--find-links", folder / "usual", file=pins)
    lab.execute(sys.executable, "envs/install.py")
    assert "pip 23.0.1" in lab.execute(".venv/bin/python", "-m", "pip", "--version").text
    installed = lab.execute(".venv/bin/python", "-m", "pip", "freeze").text.lower()
    assert "torch==2.6.0+cu124" in installed
    assert "stainshift_stand_in==1" in installed


def test_conda_jobs_get_the_build_of_torch_that_the_study_is_launched_with(lab):
    def pins(text):
        return YAML().load(text)["dependencies"][-1]["pip"]

    *others, index, torch = pins(conda_environment("2.6.0+cu124"))
    assert (index.split("/")[-1], torch) == ("cu124", "torch==2.6.0+cu124")
    assert pins(conda_environment("2.9.1")) == [*others, "torch==2.9.1"]
    frozen = frozen_environment(describe_launch(check(lab.file)))
    assert pins(frozen)[-1] == f"torch=={metadata.version('torch')}"


def test_run_says_what_to_do_when_python_is_too_old(checkout):
    for name, program in {"bash": "bash", "dirname": "dirname", "python3": "false"}.items():
        (checkout / name).symlink_to(shutil.which(program))
    outcome = start(checkout, PATH=str(checkout), PYTHON="")
    assert (outcome.returncode, "needs Python 3.11 or newer" in outcome.stderr) == (1, True)


def test_no_pin_names_a_server():
    for name in ("envs/constraints.txt", "envs/stainshift.yaml", "pyproject.toml"):
        assert not re.search("://|index-url|find-links", (ROOT / name).read_text())


def train_the_example_plugin_through_a_kill(lab):
    shutil.copytree(ROOT / "docs/examples", lab.folder / "mine")
    lab.cluster(checkpoint_seconds=0.5)
    lab.write(
        samples="slides/samples.tsv",
        plugins=["mine/colouriser.py"],
        methods=["colouriser"],
        colouriser={"seeds": 1, "steps": 1500},
        unet={"stains": []},
        pixelcnn={"stains": []},
    )
    with lab.start("stainshift", "run", "study.yaml", output=subprocess.DEVNULL) as running:
        checkpoint = wait_for(lambda: next(lab.folder.glob("models/colouriser-*/resume/step-*.pt"), None))
        os.killpg(running.pid, signal.SIGKILL)
    model = checkpoint.parents[1]
    assert not (model / "model.json").exists()
    with lab.start("stainshift", "run", "study.yaml", output=subprocess.DEVNULL) as running:
        wait_for(lambda: len(stretches(model)) == 2)
        (lab.folder / "mine").rename(lab.folder / "moved")  # The jobs have their own copy.
    assert running.returncode == 0 and stretches(model)[1] > 0
    assert "For Colouriser we trained Colouriser models" in (lab.folder / "results/report.html").read_text()

    translate = (
        "stainshift",
        "translate",
        model,
        "slides/phantom-test1-IHC.tif",
        "--to",
        "PAS",
        "-o",
        "out.tif",
    )
    assert "unknown method 'colouriser'" in lab.execute(*translate, status=2).text
    lab.execute(*translate, "--plugin", "moved/colouriser.py")


def follow_the_tutorial(lab):
    """On synthetic slides, with the preset that it names for a first try, and with no hours to spare."""
    draw_cohort(lab.folder / "drawn/samples.tsv", PhantomSettings(stains=2, train=3, test=1, size_px=384))
    (lab.folder / "slides/images").mkdir(parents=True)
    for patient, pas in enumerate(sorted(lab.folder.glob("drawn/*-PAS.tif")), 1):
        for drawn, name in {
            "PAS.tif": "PASM_1.tif",
            "PAS.geojson": "PASM_1.geojson",
            "IHC.tif": "Masson_1.tif",
        }.items():
            pas.with_name(pas.name.replace("PAS.tif", drawn)).rename(
                lab.folder / f"slides/images/p0{patient}_{name}"
            )

    printed, study = "", Lab(lab.folder / "slides")
    for language, block in re.findall(r"(?s)```(\w+)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text()):
        if language == "sh":
            for line in block.replace("--hours 0.5", "--hours 0.001 --preset smoke").splitlines():
                if line.startswith("stainshift run"):  # Starting a process for each job takes minutes.
                    run_in_process(study)
                printed = lab.execute("bash", "-ec", line.replace(".jpg", ".tif")).text
        elif language == "text":
            assert words_of(block.splitlines()[0]) in words_of(printed)
        elif language == "csv":
            assert (lab.folder / "slides/samples.csv").read_text().startswith(block.splitlines()[0])
            if "../found/" in block:
                correct_a_training_image(study)


def correct_a_training_image(study):
    """Whatever the barely trained segmenter has found, the user draws an object and checks a region."""
    sheet = pd.read_csv(study.folder / "samples.csv", dtype=str)
    row = sheet.query("stain == 'Masson' and split == 'train'").index[0]
    sheet.loc[row, "annotation"] = file = f"../found/{sheet.loc[row, 'sample']}.geojson"
    drawn = (shapely.Point(190, 190).buffer(50), "Glomerulus"), (shapely.box(50, 50, 330, 330), "Checked")
    edit(study.folder / file, *drawn)
    sheet.to_csv(study.folder / "samples.csv", index=False)


def words_of(output):
    return " ".join(word for word in output.replace(".jpg", ".tif").split() if not re.search(r"\d", word))


@pytest.mark.study
@pytest.mark.wheel
@pytest.mark.hub
def test_the_wheel_runs_the_tutorial_and_the_example_plugin(tmp_path):
    lab, programs = Lab(tmp_path), tmp_path / "env/bin"
    lab.environment = {"PATH": f"{programs}:/usr/bin:/bin", "PYTHONPATH": ""}
    lab.execute(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", ROOT)
    lab.execute(sys.executable, "-m", "venv", "env")
    lab.execute(programs / "pip", "install", "-c", ROOT / "envs/constraints.txt", *tmp_path.glob("*.whl"))

    steps = (f"stainshift.steps.{path.stem}" for path in ROOT.glob("pipeline/stainshift/steps/[a-z]*.py"))
    lab.execute(programs / "python", "-c", f"import {', '.join(steps)}")
    follow_the_tutorial(lab)
    report = (tmp_path / "slides/results/report.html").read_text()
    assert re.search("which learnt the labels of (PASM and Masson|Masson and PASM)", report)
    assert pd.read_csv(tmp_path / "found/slides.csv")["edited"].sum() == 1
    assert len(list(tmp_path.glob("found/*.geojson"))) == 10
    assert json.loads((tmp_path / "found.geojson").read_text())["type"] == "FeatureCollection"

    own = Lab(tmp_path / "own")
    own.environment = lab.environment
    draw_cohort(own.folder / "slides/samples.tsv", PhantomSettings(stains=2, train=1, test=1, size_px=384))
    train_the_example_plugin_through_a_kill(own)

    (tmp_path / "demo").mkdir()
    lab.folder /= "demo"
    assert "Group job" in lab.execute("stainshift", "run", "-n", "--profile", "slurm").text
