"""Launching a study: freezing its plan, its code and its rules where the jobs will read them."""

import compileall
import hashlib
import os
import py_compile
import re
import shlex
import shutil
import subprocess
import sys
import uuid
from importlib import metadata
from pathlib import Path

from stainshift import BUNDLED, PACKAGE
from stainshift.config.models import ModelSettings
from stainshift.config.plugins import is_plugin, source_files
from stainshift.config.yaml_files import read_yaml
from stainshift.core.code_keys import package_files
from stainshift.core.errors import Problem
from stainshift.core.files import read_text, write_text
from stainshift.core.hashing import digest
from stainshift.launch.check import Checked, check
from stainshift.launch.container.folders import folders_to_bind, used_paths
from stainshift.launch.users_files import kept_files, obstacles
from stainshift.plan.frozen_plan import read_launch, write_launch
from stainshift.plan.jobs import Job, TrainJob, WholeSlideJob
from stainshift.plan.plan import PLAN_VARIABLE, PLANS, STATE, Container, Launch, Plan
from stainshift.store import model_owners, superseded
from stainshift.store.models import StoredModel
from stainshift.store.outside_models import bring_in
from stainshift.store.study_outputs import StudyOutputs

FROZEN_WORKFLOW = Path(PACKAGE.name, "bundled")
ENVIRONMENT = Path("envs", "stainshift.yaml")
WORKFLOW_FILES = "Snakefile", "workflow/rules/*.smk", "workflow/captions/*.rst"


def conda_environment(torch_version: str) -> str:
    """The jobs' environment, with this build of torch. One such as 2.6.0+cu124 is on PyTorch's own index."""
    _, _, build = torch_version.partition("+")
    lines = [f"--extra-index-url https://download.pytorch.org/whl/{build}"] if build else []
    pins = "\n".join(f"      - {line}" for line in [*lines, f"torch=={torch_version}"])
    return re.sub(r"(?m)^ +- torch==.*$", pins, read_text(BUNDLED / ENVIRONMENT))


def _plugins_of(plan: Plan) -> list[ModelSettings]:
    every = [
        *(method.settings for method in plan.study.all_methods),
        *(segmenter.settings for segmenter in plan.study.segmenters),
        *(model.settings for model in plan.models),
    ]
    return list(filter(is_plugin, every))


def _plugin_modules(plan: Plan) -> tuple[str, ...]:
    return tuple(sorted({type(settings).__module__ for settings in _plugins_of(plan)}))


def _freeze_code(folder: Path, plugins: list[ModelSettings]) -> Path:
    sources = {str(path.relative_to(PACKAGE.parent)): path for path in package_files()}
    for path in (path for pattern in WORKFLOW_FILES for path in BUNDLED.glob(pattern)):
        sources[str(FROZEN_WORKFLOW / path.relative_to(BUNDLED))] = path
    for settings in plugins:
        sources |= source_files(settings)
    contents = {name: path.read_bytes() for name, path in sources.items()}
    contents[str(FROZEN_WORKFLOW / ENVIRONMENT)] = conda_environment(metadata.version("torch")).encode()
    code = (
        folder
        / STATE
        / "code"
        / digest({name: hashlib.sha256(c).hexdigest() for name, c in contents.items()})
    )
    if not code.exists():
        partial = code.with_name(f".partial-{uuid.uuid4().hex}")
        for name, content in contents.items():
            (partial / name).parent.mkdir(parents=True, exist_ok=True)
            (partial / name).write_bytes(content)
        try:
            partial.rename(code)
        except OSError:  # Another launch was quicker.
            shutil.rmtree(partial)
    return code


def compile_code(launch: Launch) -> None:
    """Spare each job compiling the frozen code anew, where Python is set to keep no bytecode."""
    if sys.dont_write_bytecode and not (launch.code / PACKAGE.name / "__pycache__").exists():
        mode = py_compile.PycInvalidationMode.CHECKED_HASH  # It outlasts copying the study.
        compileall.compile_dir(launch.code, quiet=2, invalidation_mode=mode)


def frozen_snakefile(launch: Launch) -> Path:
    return launch.code / FROZEN_WORKFLOW / "Snakefile"


def frozen_environment(launch: Launch) -> Path:
    return launch.code / FROZEN_WORKFLOW / ENVIRONMENT


def _revision() -> str | None:
    if not (BUNDLED / ".git").exists() or shutil.which("git") is None:
        return None
    command = ["git", "-C", str(BUNDLED), "describe", "--always", "--dirty"]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip() or None


def describe_container(checked: Checked) -> Container | None:
    """Return the container that cluster.yaml names, if any, with a frozen copy of the code to run in it."""
    if not checked.cluster.container:
        return None
    plan, folder = checked.require_plan(), checked.study_file.parent
    return Container(
        image=(folder / Path(checked.cluster.container).expanduser()).resolve(),
        study_folder=folder,
        folders=tuple(folders_to_bind(used_paths(folder, plan))),
        code=_freeze_code(folder, _plugins_of(plan)),
        plugins=_plugin_modules(plan),
        use_gpus=checked.cluster.use_gpus,
    )


def describe_launch(checked: Checked) -> Launch:
    plan, folder = checked.require_plan(), checked.study_file.parent
    for job in plan.all_of(TrainJob):
        if job.borrowed_from:
            bring_in(folder, job, StoredModel(folder / plan.model_folder(job.name)))
    outputs = StudyOutputs(folder, plan)
    finished = [job.name for job in plan.all_of(TrainJob) if not outputs.why_stale(job.name)]
    finished += filter(outputs.is_kept, plan.jobs)
    trainings = (job for job in plan.all_of(TrainJob) if job.name not in finished)
    targets: list[Job] = [job for job in trainings if outputs.can_train(job.name)]
    targets += (job for job in plan.all_of(WholeSlideJob) if outputs.has_image(job.samples[0]))
    return Launch(
        study_file=checked.study_file,
        plan=plan,
        cluster=checked.cluster,
        finished=tuple(finished),
        targets=tuple(job.output for job in targets),
        code=_freeze_code(folder, _plugins_of(plan)),
        plugins=_plugin_modules(plan),
        container=describe_container(checked),
        revision=_revision(),
    )


def launch_study(study_file: Path) -> Launch:
    """Check and freeze the study, and point this process and its children at the frozen plan."""
    checked = check(study_file)
    plan, folder = checked.require_plan(), checked.study_file.parent
    outputs = StudyOutputs(folder, plan)
    if in_the_way := obstacles(outputs):
        raise Problem(*in_the_way)
    for warning in checked.warnings + kept_files(outputs):
        print(f"Warning: {warning}", file=sys.stderr)
    launch = describe_launch(checked)
    model_owners.announce_use(folder, plan)
    superseded.note_missing_teachers(StudyOutputs(folder, plan))
    for job in launch.plan.all_of(TrainJob):
        if job.name not in launch.finished:
            (folder / job.output).unlink(missing_ok=True)
        elif not (folder / job.output).exists():
            write_text(folder / job.output, "")
    os.environ[PLAN_VARIABLE] = str(write_launch(launch, folder / PLANS))
    return launch


def frozen_launch() -> Launch | None:
    """The launch to which this process belongs, if `stainshift run` or a controller started it."""
    path = os.environ.get(PLAN_VARIABLE)
    return read_launch(Path(path)) if path else None


def prepare_job_environment(launch: Launch) -> str:
    """Give the rules this interpreter, unless a conda environment takes over, and the frozen code.

    Returns what their shell commands must start with, since Snakemake hides PYTHONPATH from conda's jobs.
    """
    for variable, first in (("PATH", Path(sys.executable).parent), ("PYTHONPATH", launch.code)):
        rest = [
            part for part in os.environ.get(variable, "").split(os.pathsep) if part not in ("", str(first))
        ]
        os.environ[variable] = os.pathsep.join([str(first), *rest])
    return f'test -n "$PYTHONPATH" || export PYTHONPATH={shlex.quote(str(launch.code))}; set -euo pipefail; '


DEMO = "config.yaml"


def demo_study(folder: Path) -> Path:
    """The demo's study file in this folder, copied there if need be."""
    path = folder / DEMO
    if not path.exists():
        write_text(path, read_text(BUNDLED / DEMO))
    elif "phantom" not in read_yaml(path):
        raise Problem(f"{path} is not the demo. To run it as a study, name it: stainshift run {DEMO}")
    return path
