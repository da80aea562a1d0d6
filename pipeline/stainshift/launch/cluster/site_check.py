"""`stainshift check --profile`: trying a cluster with two tiny jobs, submitted as a study's jobs are."""

import shlex
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from stainshift import PACKAGE
from stainshift.config.cluster import CLUSTER_FILE, NEEDS, Cluster, Scheduler
from stainshift.core import locks
from stainshift.core.errors import Problem
from stainshift.core.files import write_text
from stainshift.launch.cluster import queues, submissions
from stainshift.launch.cluster.node_check import HELD_LOCK, SLIDE_LIST, NodeReport
from stainshift.launch.cluster.submissions import Submission
from stainshift.launch.cluster.submit import prepare, send
from stainshift.launch.cluster.submit_commands import Request, submit_command
from stainshift.plan.plan import STATE, Plan

TINY_JOB = Request(name="check", threads=1, mem_mb=4000, minutes=5, gpus=0)
POLL_SECONDS = 1


@dataclass
class SiteReport:
    lines: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    tflops: float | None = None

    def add(self, job: str, found: NodeReport) -> None:
        working = ["submission", "shared folder"]
        working += [name for name, fault in found.faults.items() if not fault]
        where = found.host + (
            f", in partition {found.placed['partition']}" if "partition" in found.placed else ""
        )
        self.lines.append(f"{job} ran on {where}. These work: {', '.join(working)}.")
        self.problems += [f"{job}, {name}: {fault}" for name, fault in found.faults.items() if fault]
        if found.tflops:
            self.tflops = float(f"{found.tflops:.3g}")
            self.lines.append(
                f"Its {found.device} reaches {self.tflops:g} TFLOP/s on a wide convolution. For later "
                f"estimates, put `tflops: {self.tflops:g}` into {CLUSTER_FILE}."
            )


def _one_slide_per_folder(folder: Path, plan: Plan) -> list[str]:
    by_folder = {Path(sample.image.path).parent: sample.image.path for sample in plan.samples.values()}
    return [str(folder / path) for path in by_folder.values() if (folder / path).is_file()]


def _largest_request(plan: Plan, cluster: Cluster) -> Request:
    needs = NEEDS[plan.study.preset]["train"]
    return Request(
        name="check",
        threads=needs.threads,
        mem_mb=needs.mem_mb,
        minutes=min(needs.minutes, cluster.max_minutes),
        gpus=cluster.gpus_for_pixelcnn(plan.study.preset) if cluster.use_gpus else 0,
    )


def limit_problems(plan: Plan, cluster: Cluster) -> Iterator[str]:
    """A problem if Slurm could not run the study's largest job.

    Slurm may accept a job that is over a partition's limits, and then let it wait for ever.
    """
    command = submit_command("slurm", cluster, _largest_request(plan, cluster), Path("/dev/null"))
    accepted, reply = queues.call([*command, "--test-only"], "#!/bin/sh\n")
    if not accepted:
        yield (
            f"The study's largest job could not run: {reply}\n  Lower max_minutes or pixelcnn_gpus in "
            f"{CLUSTER_FILE}, or name another partition. The command was: {shlex.join(command)}"
        )


def kinds_of_job(cluster: Cluster) -> tuple[str, ...]:
    return ("cpu", "gpu") if cluster.use_gpus else ("cpu",)


def tiny_request(cluster: Cluster, kind: str) -> Request:
    return replace(TINY_JOB, gpus=int(kind == "gpu"), minutes=min(TINY_JOB.minutes, cluster.max_minutes))


def tiny_command(scratch: Path, kind: str) -> str:
    """Return the line for bash that tries a node, and writes its report as `KIND.json` into `scratch`."""
    module = [sys.executable, "-P", "-m", "stainshift.launch.cluster.node_check", str(scratch), kind]
    return f"PYTHONPATH={shlex.quote(str(PACKAGE.parent))}${{PYTHONPATH:+:$PYTHONPATH}} {shlex.join(module)}"


@contextmanager
def scratch_folder(folder: Path, plan: Plan) -> Iterator[Path]:
    """Yield a temporary folder within the study's, with the lock and the slides that a node must see."""
    (folder / STATE).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="check-", dir=folder / STATE, ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        write_text(scratch / SLIDE_LIST, "\n".join(_one_slide_per_folder(folder, plan)))
        with locks.lock(scratch / HELD_LOCK, wait=False):
            yield scratch


def _submit(scheduler: Scheduler, cluster: Cluster, scratch: Path, kind: str) -> Submission:
    submission = prepare(scheduler, cluster, tiny_request(cluster, kind), tiny_command(scratch, kind))
    send(submission, patience_seconds=0)
    return submission


def _await(waiting: dict[str, Submission], scratch: Path, wait_minutes: float, report: SiteReport) -> None:
    """Report on each job as it ends, and take it out of `waiting`."""
    deadline = time.monotonic() + 60 * wait_minutes
    while waiting and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
        for kind, submission in list(waiting.items()):
            status = submission.status()
            answer = scratch / f"{kind}.json"
            job = f"The {kind.upper()} job"
            if status == "failed":
                report.problems.append(f"{job} failed. {submission.end_of_log()}")
            elif status == "success" and answer.is_file():
                report.add(job, NodeReport.model_validate_json(answer.read_bytes()))
            else:
                continue
            del waiting[kind]
    for kind, submission in waiting.items():
        report.problems.append(
            f"The {kind.upper()} job, {submission.number}, had not ended after {wait_minutes:g} minutes, "
            "and is cancelled. If the queue is merely long, give --wait more minutes."
        )


def check_site(folder: Path, plan: Plan, cluster: Cluster, profile: str, wait_minutes: float) -> SiteReport:
    scheduler = cluster.scheduler_for(profile)
    report = SiteReport()
    waiting: dict[str, Submission] = {}
    with chdir(folder), scratch_folder(folder, plan) as scratch:
        try:
            for kind in kinds_of_job(cluster):
                try:
                    waiting[kind] = _submit(scheduler, cluster, scratch, kind)
                except Problem as problem:
                    report.problems.append(f"The {kind.upper()} job: {problem}")
            first = next(iter(waiting.values()), None)
            if first and queues.state(scheduler, first.number, first.cluster) == "unanswered":
                report.problems.append(_not_understood(first))
            if scheduler == "slurm" and not report.problems:
                report.problems += limit_problems(plan, cluster)
            _await(waiting, scratch, wait_minutes, report)
        finally:
            submissions.cancel(list(waiting.values()))
    return report


def _not_understood(submission: Submission) -> str:
    command = queues.question(submission.scheduler, submission.number, submission.cluster)
    return (
        f"`{shlex.join(command)}` gives no definite state, so a study would not notice a job that is killed. "
        f"Its reply was: {queues.call(command)[1] or 'nothing'}"
    )
