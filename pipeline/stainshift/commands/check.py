"""`stainshift check`: what it prints, and trying a cluster."""

import json
import sys
from pathlib import Path

from rich.console import Console
from rich.table import Table

from stainshift.cohort.summary import cohort_rows
from stainshift.commands.snakemake_options import SnakemakeOptions, profile_path
from stainshift.config.cluster import CLUSTER_FILE
from stainshift.core.errors import Problem
from stainshift.core.wording import listed
from stainshift.launch.check import Checked, check
from stainshift.launch.cluster.executors import OUR_SUBMIT_MODULE
from stainshift.launch.cluster.profile_check import check_profile
from stainshift.launch.cluster.site_check import SiteReport, check_site
from stainshift.launch.container.trial import check_container
from stainshift.launch.usable_gpus import keep_to_usable_gpus
from stainshift.launch.users_files import kept_files, obstacles
from stainshift.plan.jobs import TrainJob
from stainshift.plan.listing import model_lines
from stainshift.store.study_outputs import StudyOutputs


def _as_json(checked: Checked) -> str:
    samples = [
        sample.model_dump(
            exclude={"image", "annotation", "roles", "pixels", "sketch", "given"}, exclude_none=True
        )
        for sample in checked.samples
    ]
    models = [
        {"name": model.name, "key": model.key, "kind": model.settings.kind}
        for model in (checked.plan.models if checked.plan else ())
    ]
    return json.dumps(
        {
            "samples": samples,
            "problems": checked.problems,
            "models": models,
            "given_files": checked.plan.given_files if checked.plan else (),
        },
        indent=2,
    )


def _print_table(header: list[str], rows: list[list[str]]) -> None:
    table = Table(*header, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    Console(markup=False, emoji=False, highlight=False).print(table)


def _print_warnings(checked: Checked) -> None:
    for warning in checked.warnings:
        print(f"Warning: {warning}", file=sys.stderr)


def _print_plan(checked: Checked) -> None:
    if checked.samples:
        header, *rows = cohort_rows(checked.samples)
        _print_table(header, rows)
    for note in (note for sample in checked.samples for note in sample.notes):
        print(f"Warning: {note}")
    if checked.plan:
        for fold, validation in checked.plan.validation.items():
            tested = sorted({sample.patient for sample in checked.samples if sample.fold == fold})
            print(
                f"Fold {fold} tests {', '.join(tested)}, and validates on "
                f"{', '.join(validation) or 'nobody'}."
            )
        count = len(checked.plan.all_of(TrainJob))
        print(f"\nThe plan has {count} models:", *model_lines(checked.plan), sep="\n")
        if checked.plan.given_files:
            print("It reads these translations:", *checked.plan.given_files, sep="\n  ")
        for note in checked.plan.notes:
            print(f"Note: {note}")
    for finding in checked.findings:
        print(finding)


def _site_report(checked: Checked, profile: str, wait_minutes: float) -> SiteReport:
    folder, plan, cluster = checked.study_file.parent, checked.require_plan(), checked.cluster
    path = profile_path(profile)
    options = SnakemakeOptions(["--profile", path])
    if not options.executor:
        here = f"The profile {profile} names no executor, so every job would run on this machine"
        if keys := cluster.submission_keys:
            raise Problem(
                f"{here}, although {CLUSTER_FILE} sets {listed(keys)}. Add `executor: slurm` to it."
            )
        return SiteReport(lines=[f"{here}."])
    print(f"Trying the cluster with tiny jobs. Waiting up to {wait_minutes:g} minutes.", file=sys.stderr)
    if OUR_SUBMIT_MODULE in options.submit_command:
        return check_site(folder, plan, cluster, options.submit_command.split()[-1], wait_minutes)
    return check_profile(folder, plan, cluster, path, wait_minutes, is_slurm=options.executor == "slurm")


def _try_cluster(checked: Checked, profile: str, wait_minutes: float) -> None:
    """Adds its problems, and the GPU's speed unless cluster.yaml states one."""
    cluster = checked.cluster
    try:
        site = _site_report(checked, profile, wait_minutes)
    except Problem as problem:
        site = SiteReport(problems=problem.messages)
    print(*site.lines, "", sep="\n", file=sys.stderr)
    checked.problems += site.problems
    checked.cluster = cluster.model_copy(update={"tflops": cluster.tflops or site.tflops})


def _try_local_gpus(checked: Checked, profile: str | None) -> None:
    """Add what `run` would say of this machine's GPUs, unless the profile sends the jobs elsewhere."""
    try:
        if not (profile and SnakemakeOptions(["--profile", profile_path(profile)]).executor):
            required, in_container = profile == "workstation", bool(checked.cluster.container)
            checked.warnings += keep_to_usable_gpus(required=required, in_container=in_container)
    except Problem as problem:
        checked.problems += problem.messages
        checked.cluster = checked.cluster.model_copy(update={"use_gpus": False})  # For the estimate.


def _print_estimate(checked: Checked) -> None:
    from stainshift.launch.cost.estimate import TOTAL, Estimator  # Needs torch, unlike `run` and `--json`.

    estimator = Estimator(checked.require_plan(), checked.cluster)
    if stages := estimator.stages(checked.study_file.parent):
        for fold in range(1, (estimator.plan.study.folds or 0) + 1):
            if total := estimator.stages(checked.study_file.parent, fold).get(TOTAL):
                stages[f"  of which fold {fold}"] = total
        print(f"\nStill to do, {estimator.basis}:")
        _print_table(
            ["Stage", "Jobs", "Device hours", "Disk (GB)"],
            [
                [name, str(own.jobs), f"{own.seconds / 3600:,.3f}", f"{own.disk_bytes / 1e9:,.3f}"]
                for name, own in stages.items()
            ],
        )


def print_check(study_file: Path, *, as_json: bool, profile: str | None, wait_minutes: float) -> None:
    checked = check(study_file)
    if checked.plan:
        outputs = StudyOutputs(checked.study_file.parent, checked.plan)
        checked.problems += obstacles(outputs)
        checked.warnings += kept_files(outputs)
        checked.problems += check_container(checked, on_cluster=bool(profile))
    if checked.cluster.use_gpus:
        _try_local_gpus(checked, profile)
    _print_warnings(checked)
    if profile and checked.plan:
        _try_cluster(checked, profile, wait_minutes)
    if as_json:
        print(_as_json(checked))
    else:
        _print_plan(checked)
        _print_estimate(checked)
    if checked.problems:
        raise Problem(*dict.fromkeys(checked.problems))
