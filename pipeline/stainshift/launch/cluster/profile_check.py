"""`stainshift check --profile` with a site's own profile: two tiny jobs, each sent by Snakemake."""

import re
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from stainshift.config.cluster import CLUSTER_FILE, Cluster
from stainshift.core.errors import Problem, problems_listed
from stainshift.core.files import last_lines, write_text
from stainshift.core.gpu_grants import forget_gpus
from stainshift.launch.cluster.executors import OUR_WAY, Executor
from stainshift.launch.cluster.node_check import NodeReport
from stainshift.launch.cluster.site_check import (
    SiteReport,
    kinds_of_job,
    limit_problems,
    scratch_folder,
    tiny_command,
    tiny_request,
)
from stainshift.launch.snakemake_internals import Snakemake
from stainshift.plan.plan import Plan

SNAKEFILE = Path(__file__).with_suffix(".smk")
SETTINGS, REFUSALS = "cluster.json", "refusals.txt"
SHOWN_LINES = 6
TELLING = re.compile(r"(?i)(?:sbatch|srun): (?:error|fatal): [^'\n]+|failed with exception: .+|\w+Error: .+")
REMEDIES = {
    r"srun: (error|fatal): .*(configuration source|resolve_ctls|slurm\.conf)": (
        "The executor hides SLURM_CONF from srun, so srun finds no configuration. Ask your site to let it "
        f"find one without, {OUR_WAY}."
    ),
    r"(?i)invalid partition": f"Correct KIND_partition in {CLUSTER_FILE}, or slurm_partition in the profile.",
    r"(?i)account": f"Correct `account` in {CLUSTER_FILE}, or slurm_account in the profile.",
    r"(?i)invalid qos": f"Correct KIND_qos in {CLUSTER_FILE}.",
    r"(?i)node configuration is not available|generic resource": (
        f"That partition has no node for this job. State KIND_partition in {CLUSTER_FILE}, and check "
        "KIND_constraint and gpu_model."
    ),
}


class TinyJob:
    """What the Snakefile asks about its job. It works in `cpu` or `gpu` within the scratch folder."""

    def __init__(self, workflow: Any) -> None:
        self._scratch, kind = Path.cwd().parent, Path.cwd().name
        cluster = Cluster.model_validate_json((self._scratch / SETTINGS).read_bytes())
        self._request = tiny_request(cluster, kind)
        snakemake = Snakemake(workflow)
        self._is_controller = snakemake.is_controller
        self._executor = Executor(snakemake, cluster, has_our_profile=False)
        self.answer, self.command = str(self._scratch / f"{kind}.json"), tiny_command(self._scratch, kind)

    def no_input(self, _: Any) -> list[str]:
        """Refuse what a study's run would refuse. The executor is known only now."""
        if not self._is_controller:
            return []
        forget_gpus()
        with problems_listed():
            try:
                self._executor.refuse_what_it_would_ignore({})
            except Problem as problem:
                write_text(Path(REFUSALS), "\n".join(problem.messages))
                raise
        return []

    def resources(self) -> dict[str, Any]:
        needs = {"mem_mb": self._request.mem_mb, "runtime": self._request.minutes}
        return needs | self._executor.resources(lambda _wildcards, _attempt: self._request)


def _log(scratch: Path, kind: str) -> Path:
    return scratch / f"{kind}.log"


def _run_jobs(scratch: Path, kinds: tuple[str, ...], profile: str, minutes: float) -> dict[str, int | None]:
    """Return the exit status of each kind's Snakemake, or None for one that had to be stopped."""
    command = [sys.executable, "-P", "-m", "snakemake", "--profile", profile, "--snakefile", str(SNAKEFILE)]
    command += ["--jobs", "1", "--retries", "0", "--show-failed-logs", "--directory"]
    deadline = time.monotonic() + 60 * minutes
    with ExitStack() as stack:
        processes = {}
        for kind in kinds:
            log = stack.enter_context(_log(scratch, kind).open("wb"))
            process = subprocess.Popen(
                [*command, str(scratch / kind)], stdout=log, stderr=log, preexec_fn=_heed_interrupts
            )
            processes[kind] = stack.enter_context(process)
        for process in processes.values():
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(0, deadline - time.monotonic()))
        statuses = {kind: process.poll() for kind, process in processes.items()}
        for process in processes.values():
            process.send_signal(signal.SIGINT)  # Snakemake then cancels its job.
    return statuses


def _heed_interrupts() -> None:
    """A command that a script has started in the background would ignore SIGINT, as would its children."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def _why_failed(log: Path, kind: str) -> str:
    lines = list(dict.fromkeys(TELLING.findall(log.read_text(errors="replace"))))[:SHOWN_LINES]
    said = "\n    ".join(lines or last_lines(log, 3 * SHOWN_LINES))
    remedies = (remedy.replace("KIND", kind) for sign, remedy in REMEDIES.items() if re.search(sign, said))
    return f"\n    {said}\n  {next(remedies, '')}".rstrip()


def _as_placed(cluster: Cluster, kind: str, found: NodeReport) -> Cluster:
    """Return the settings with the partition, account and qos that the profile has given a job."""
    keys = {"partition": f"{kind}_partition", "qos": f"{kind}_qos", "account": "account"}
    return cluster.model_copy(update={keys[name]: value for name, value in found.placed.items()})


def check_profile(
    folder: Path, plan: Plan, cluster: Cluster, profile: str, wait_minutes: float, *, is_slurm: bool
) -> SiteReport:
    report, kinds = SiteReport(), kinds_of_job(cluster)
    with scratch_folder(folder, plan) as scratch:
        write_text(scratch / SETTINGS, cluster.model_dump_json())
        for kind, status in _run_jobs(scratch, kinds, profile, wait_minutes).items():
            job, answer = f"The {kind.upper()} job", scratch / f"{kind}.json"
            if (refusals := scratch / kind / REFUSALS).is_file():
                raise Problem(*refusals.read_text("utf-8").splitlines())
            if answer.is_file():
                found = NodeReport.model_validate_json(answer.read_bytes())
                report.add(job, found)
                if is_slurm and kind == kinds[-1]:
                    report.problems += limit_problems(plan, _as_placed(cluster, kind, found))
            if status is None:
                report.problems.append(
                    f"{job} was not reported as ended after {wait_minutes:g} minutes, and is cancelled. If "
                    "the queue is merely long, give --wait more minutes. If the job has run, the profile's "
                    "way of asking about jobs fails: under Slurm, try `slurm-status-command: squeue`."
                )
            elif status:
                report.problems.append(f"{job} failed:{_why_failed(_log(scratch, kind), kind)}")
    return report
