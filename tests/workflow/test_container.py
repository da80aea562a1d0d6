"""Jobs under a real Apptainer. The image is an empty folder that borrows this machine's programs."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from lab import ONE_UNET, ROOT, UNET, command, skip_outside_ci
from stainshift.launch.container.folders import MOST_FOLDERS, folders_to_bind

SCORES = "results/scores.csv"


def touched(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    return path


def test_each_folder_through_which_a_link_leads_is_bound(tmp_path):
    slide = touched(tmp_path / "archive/2024/a.svs")
    for link, target in {"share/a.svs": "../mounts/latest/a.svs", "mounts/latest": slide.parent}.items():
        (tmp_path / link).parent.mkdir()
        (tmp_path / link).symlink_to(target)
    (tmp_path / "study").mkdir()
    bound = folders_to_bind([tmp_path / "study", tmp_path / "study/../share/a.svs"])
    assert bound == [tmp_path / name for name in ("archive/2024", "mounts/latest", "share", "study")]


def test_a_folder_that_apptainer_cannot_name_is_bound_through_its_parent(tmp_path):
    assert folders_to_bind([touched(tmp_path / "data/Smith, 2024/10:30/a.svs")]) == [tmp_path / "data"]


def test_very_many_folders_are_bound_through_their_parent(tmp_path):
    patches = [touched(tmp_path / f"patches/{number}/a.png") for number in range(MOST_FOLDERS + 1)]
    bound = folders_to_bind([*patches, touched(tmp_path / "slides/a.svs")])
    assert bound == [tmp_path / "patches", tmp_path / "slides"]


def test_docker_and_apptainer_run_the_one_recipe_on_the_same_files():
    docker, apptainer = ((ROOT / "envs" / name).read_text() for name in ("Dockerfile", "apptainer.def"))
    copied = set(" ".join(re.findall(r"(?m)^COPY (.*) \S+$", docker)).split())
    assert copied == set(re.findall(r"(?m)^ +(\S+) /stainshift/$", apptainer))
    assert copied == set(re.findall(r"(?m)^!(.*)", (ROOT / "envs/Dockerfile.dockerignore").read_text()))
    packed = re.findall(r'(?m)^"([^/"]+).*" = "stainshift/bundled', (ROOT / "pyproject.toml").read_text())
    assert copied > set(packed) and all((ROOT / name).exists() for name in copied)
    assert all("sh /stainshift/envs/container.sh" in text for text in (docker, apptainer))


@pytest.fixture
def image(tmp_path, monkeypatch, lab):
    """Its `python` notes each call. Of the test's folders, it sees only those that stainshift binds."""
    if not shutil.which("apptainer"):
        skip_outside_ci("Container tests need apptainer")
    folder, borrowed = tmp_path / "an image", ["/usr", sys.prefix, sys.base_prefix]
    for name in ("bin", "lib", "lib64"):
        if Path("/", name).is_symlink():
            folder.mkdir(exist_ok=True)
            (folder / name).symlink_to(Path("/", name).readlink())
        elif Path("/", name).exists():
            borrowed.append(f"/{name}")
    for name in ("passwd", "group"):
        touched(folder / "etc" / name)
    python = touched(folder / "programs/python")
    python.write_text(
        f'#!/bin/sh\necho "$3 $4" >>calls\nPYTHONPATH=$PYTHONPATH:/packages exec {sys.executable} "$@"\n'
    )
    python.chmod(0o755)
    (tmp_path / "scratch").mkdir()
    for name, value in {
        "APPTAINER_BIND": ",".join(borrowed),
        "APPTAINER_NO_MOUNT": "tmp",
        "APPTAINER_USERNS": "1",
        "APPTAINERENV_PREPEND_PATH": "/programs",
        "TMPDIR": str(tmp_path / "scratch"),
    }.items():
        monkeypatch.setenv(name, value)
    # torch sets this in any earlier test that trains, to a folder that this container does not have.
    monkeypatch.delenv("TORCHINDUCTOR_CACHE_DIR", raising=False)
    lab.write(**ONE_UNET).cluster(container="../an image")
    return folder


@pytest.mark.study
def test_every_job_runs_in_the_container_and_leaving_it_makes_nothing_again(image, lab, tmp_path):
    (lab.folder / "slides").symlink_to((lab.folder / "slides").rename(tmp_path / "archive"))
    annotation = lab.folder / lab.rows[0]["annotation"]
    annotation.symlink_to(annotation.rename(touched(tmp_path / "outlines/a.geojson")))
    (tmp_path / "store").mkdir()
    (lab.folder / "models").symlink_to(tmp_path / "store")
    keys = lab.model_keys()

    jobs = lab.run(SCORES).jobs
    assert (lab.folder / "calls").read_text().count("stainshift.launch.job") == jobs.total() > 0
    assert (tmp_path / "store" / lab.model(UNET).name / "weights.safetensors").is_file()

    (lab.folder / "cluster.yaml").unlink()
    assert lab.model_keys() == keys
    assert not lab.dry_run(SCORES).jobs


@pytest.mark.study
def test_check_finds_wrong_packages_and_a_folder_that_the_container_cannot_see(
    image, lab, tmp_path, monkeypatch
):
    touched(image / "packages/numpy-1.26.4.dist-info/METADATA").write_text("Name: numpy\nVersion: 1.26.4\n")
    monkeypatch.setenv(
        "APPTAINER_BIND", f"{os.environ['APPTAINER_BIND']},{tmp_path}/scratch:{lab.folder}/slides"
    )
    unseen, packages = json.loads(command("check", lab.file, "--json", status=2).stdout)["problems"]
    assert re.search(r"cannot read \S+/slides/phantom.* Bind the folder", unseen)
    assert "has numpy 1.26.4 in place of >=2. Build it again" in packages


@pytest.mark.study
def test_a_launch_without_its_container_starts_no_job(image, lab):
    assert "Add `--sdm apptainer`" in lab.snakemake(status=2).text
    shutil.rmtree(image)
    assert f"{image}, which is missing" in lab.run(status=2).text
    (lab.folder / "cluster.yaml").unlink()
    assert "names no image" in lab.run("--sdm", "apptainer", status=2).text
    assert not list(lab.folder.glob("work/logs/*/*.log"))
