"""Trying the container before any job: that it starts, has the right packages, and sees the study's files."""

import json
import os
import subprocess
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from stainshift import BUNDLED
from stainshift.config.cluster import CLUSTER_FILE
from stainshift.config.yaml_files import read_yaml
from stainshift.core.errors import Problem
from stainshift.core.gpu_cards import OVERRIDE, visible_cards
from stainshift.core.records import Frozen
from stainshift.core.wording import listed
from stainshift.launch.check import Checked
from stainshift.launch.container import apptainer
from stainshift.launch.container.folders import used_paths
from stainshift.launch.freezing import describe_container
from stainshift.plan.plan import Container, Plan

INSIDE = Path(__file__).with_name("inside.py")
JOB_MODULES = (
    "stainshift.launch.job",
    "stainshift.steps.cut_patches",
    "stainshift.steps.train",
    "stainshift.report.figures.all_figures",
)
REBUILD = "Build it again from envs/apptainer.def of this version of stainshift."
MOST_NAMED = 3


class Found(Frozen):
    """The answer of `inside.py`."""

    python: str
    versions: dict[str, str]
    unseen: list[str]
    read_only: list[str]
    import_fault: str
    has_cuda: bool = False
    fonts: list[str] = []


def _requirements() -> list[Requirement]:
    """Return the packages that jobs need. Those that only plan and start them may be absent."""
    pins = read_yaml(BUNDLED / "envs" / "stainshift.yaml")["dependencies"][-1]["pip"]
    names = {Requirement(pin).name for pin in pins if not pin.startswith("--")}
    every = map(Requirement, metadata.requires("stainshift") or ())
    return [needed for needed in every if not needed.marker and needed.name in names]


def _look_inside(container: Container, plan: Plan, arguments: str) -> Found:
    if not container.image.exists():
        raise Problem(
            f"{CLUSTER_FILE} names the container {container.image}, which is missing. Correct the path, "
            f"which is relative to the study file. {apptainer.HOW_TO_BUILD}."
        )
    question = {
        "packages": [needed.name for needed in _requirements()],
        "paths": list(map(str, used_paths(container.study_folder, plan))),
        "written": [str(container.study_folder)],
        "modules": [*JOB_MODULES, *container.plugins],
    }
    reply = subprocess.run(
        apptainer.command(container, ["python", "-c", INSIDE.read_text("utf-8")], arguments),
        input=json.dumps(question),
        cwd=container.study_folder,
        env=os.environ | apptainer.variables(container),
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if reply.returncode:
        said = "\n    ".join(reply.stderr.strip().splitlines()[-MOST_NAMED:])
        raise Problem(
            f"Python does not start in the container {container.image}:\n    {said}\n  If Apptainer lacks a "
            f"privilege, try `export APPTAINER_USERNS=1`. If the image is at fault: {apptainer.HOW_TO_BUILD}."
        )
    return Found.model_validate_json(reply.stdout.splitlines()[-1])


def _wrong_packages(found: Found) -> Iterator[str]:
    python = metadata.metadata("stainshift")["Requires-Python"]
    if not SpecifierSet(python).contains(found.python, prereleases=True):
        yield f"Python {found.python} in place of {python}"
    for needed in _requirements():
        if not (version := found.versions[needed.name]):
            yield f"no {needed.name}"
        elif not needed.specifier.contains(version, prereleases=True):
            yield f"{needed.name} {version} in place of {needed.specifier}"


def _faults(container: Container, plan: Plan, found: Found, *, on_cluster: bool) -> Iterator[str]:
    """Yield what is wrong, as the ends of sentences that start with the container's name."""
    if unusable := found.unseen or found.read_only:
        yield (
            f"cannot {'read' if found.unseen else 'write to'} {listed(unusable, MOST_NAMED)}. Bind "
            "the folder, as in `export APPTAINER_BIND=/data`, and let no bind of yours cover it. If the site "
            "forbids binds, move the files to a folder that it binds itself."
        )
    if wrong := list(_wrong_packages(found)):
        yield f"has {listed(wrong)}. {REBUILD}"
    elif found.import_fault:
        if not found.unseen:
            yield f"cannot import what the jobs need: {found.import_fault}. Add what is missing. {REBUILD}"
    else:
        gets_gpus = container.use_gpus and (on_cluster or visible_cards())
        if gets_gpus and not found.has_cuda and os.environ.get(OVERRIDE) != "cpu":
            yield (
                f"has torch {found.versions['torch']} without CUDA, but jobs would be given GPUs. Build it "
                f"with `--build-arg TORCH=cuda`, or put `use_gpus: false` into {CLUSTER_FILE}."
            )
        if (font := plan.study.report.font) not in found.fonts:
            yield (
                f"lacks report.font, '{font}'. Copy the font's files into .fonts/ beside the study file, and "
                f"delete {apptainer.CACHE}."
            )


def container_problems(
    container: Container, plan: Plan, *, on_cluster: bool, arguments: str = ""
) -> list[str]:
    """Start the container on this machine, with these further arguments, and return all that is wrong."""
    try:
        found = _look_inside(container, plan, arguments)
    except Problem as problem:
        return problem.messages
    faults = _faults(container, plan, found, on_cluster=on_cluster)
    return [f"The container {container.image} {fault}" for fault in faults]


def check_container(checked: Checked, *, on_cluster: bool) -> list[str]:
    """Return what is wrong with the study's container. If nothing is, the nodes will be tried in it too."""
    container = describe_container(checked)
    problems = (
        container_problems(container, checked.require_plan(), on_cluster=on_cluster) if container else []
    )
    apptainer.leave_for_nodes(checked.study_file.parent, None if problems else container)
    return problems
