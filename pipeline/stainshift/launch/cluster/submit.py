"""Submitting a job for Snakemake's cluster-generic executor.

python -m stainshift.launch.cluster.submit PROFILE JOBSCRIPT
"""

import json
import re
import shlex
import sys
import time
import uuid
from pathlib import Path
from typing import Any

from stainshift.config.cluster import CLUSTER_FILE, Cluster, Scheduler
from stainshift.config.study_file import validated
from stainshift.core.errors import Problem
from stainshift.launch.cluster import queues
from stainshift.launch.cluster.submissions import Submission, log_of
from stainshift.launch.cluster.submit_commands import WARNING_SECONDS, Request, submit_command
from stainshift.launch.events import notify, record
from stainshift.launch.freezing import frozen_launch

OUTAGE_SECONDS = 2 * 3600
RETRY_SECONDS = 20
RECEIPTS = Path("work", "train")
KEYS_FOR_RESOURCES = {
    "gres": "use_gres",
    "slurm_extra": "cpu_arguments or gpu_arguments",
    "qos": "cpu_qos or gpu_qos",
    "constraint": "cpu_constraint or gpu_constraint",
}
"""Resources that users know from other workflows, and the keys that take their place."""
SCRIPT = """\
exit_file=$1
rm -f "$exit_file"
status=1
trap 'echo $status >"$exit_file"' EXIT
cd {folder} || exit
{setup}
# Pass SIGTERM on to all of the job's processes, and stay until they have saved their work.
# Those named for FUSE are spared, since they serve a container's image.
children() {{ pgrep -lP $1 | grep -v fuse | cut -d' ' -f1; }}
descendants() {{ for child in $(children $1); do echo $child; descendants $child; done; }}
trap 'kill -TERM $(descendants $$) 2>/dev/null' TERM
{timer}
(trap : TERM; {command}) &
job=$!
while kill -0 $job 2>/dev/null; do wait $job; done
wait $job
status=$?
kill $timer 2>/dev/null
exit $status
"""


def _setup_lines(cluster: Cluster) -> str:
    """The site's `setup` lines, after /etc/profile, which defines the function `module`."""
    if not cluster.setup:
        return ""
    stop = """trap 'echo "A setup line failed: $BASH_COMMAND" >&2; exit 1' ERR"""
    return "\n".join([". /etc/profile", stop, *cluster.setup, "set +eu", "trap - ERR"])


def prepare(scheduler: Scheduler, cluster: Cluster, request: Request, command: str) -> Submission:
    """The submission that runs `command`, a line for bash, in the current folder."""
    handle = f"{request.name}-{uuid.uuid4().hex[:8]}"
    timer = "timer="
    if request.warned and scheduler != "slurm":  # Only Slurm warns of a time limit by itself.
        seconds = request.minutes * 60 - WARNING_SECONDS
        timer = f"(trap 'kill $!' EXIT; sleep {seconds} & wait $! && kill -TERM $$) & timer=$!"
    script = SCRIPT.format(
        folder=shlex.quote(str(Path.cwd())), setup=_setup_lines(cluster), timer=timer, command=command
    )
    return Submission(handle, scheduler, submit_command(scheduler, cluster, request, log_of(handle)), script)


def send(submission: Submission, *, patience_seconds: float) -> None:
    """Submit, waiting while the scheduler is down. Two refusals in a row from one that is up are final.

    With any patience, a full queue is waited for without a limit, since the jobs in it may run for days.
    """
    deadline, was_up, was_full = time.monotonic() + patience_seconds, False, False
    while True:
        try:
            submission.send()
        except FileNotFoundError as error:
            raise Problem(f"There is no {error.filename} here. Start the study on a login node.") from None
        except queues.Refused as refusal:
            if isinstance(refusal, queues.QueueFull) and patience_seconds:
                if not was_full:
                    notify(f"The scheduler takes no more jobs for now. Waiting for room. It says: {refusal}")
                time.sleep(RETRY_SECONDS)
                deadline, was_up, was_full = time.monotonic() + patience_seconds, False, True
                continue
            is_up = queues.answers(submission.scheduler, submission.command)
            if (is_up and was_up) or time.monotonic() >= deadline:
                command = shlex.join(submission.command)
                record("notice", [], f"The job was not accepted: {refusal}")
                raise Problem(f"The job was not accepted: {refusal}\n  The command was: {command}") from None
            if not is_up:
                notify("The scheduler does not answer. Waiting for it.")
                time.sleep(RETRY_SECONDS)
            was_up = is_up
        else:
            return


def _with_overrides(cluster: Cluster, resources: dict[str, Any]) -> Cluster:
    """The site's settings with the partition, account or kind of GPU that `--set-resources` gives."""
    for resource, keys in KEYS_FOR_RESOURCES.items():
        if resource in resources:
            raise Problem(f"The resource `{resource}` would be ignored. Use {keys} in {CLUSTER_FILE}.")
    partition = "gpu_partition" if resources.get("gpu") else "cpu_partition"
    keys_for = {"slurm_partition": partition, "slurm_account": "account", "gpu_model": "gpu_model"}
    overrides = {key: str(resources[resource]) for resource, key in keys_for.items() if resource in resources}
    return validated(Cluster, cluster.model_dump() | overrides, "--set-resources")


def submit_jobscript(profile: str, cluster: Cluster, jobscript: Path) -> Submission:
    properties = json.loads(re.findall(r"(?m)^# properties = (.*)", jobscript.read_text())[0])
    resources = properties["resources"]
    name = properties.get("rule") or properties["groupid"]
    minutes = resources["runtime"]
    if "groupid" in properties:  # Snakemake has added up the times of the group's jobs.
        minutes = min(minutes, cluster.max_minutes)
    request = Request(
        name=name,
        threads=properties["threads"],
        mem_mb=resources["mem_mb"],
        minutes=minutes,
        gpus=resources.get("gpu", 0),
        # A workflow that has ours as a module may rename the rules, and have a `train_` rule of its own.
        is_training=any(Path(output).parent == RECEIPTS for output in properties.get("output") or ()),
    )
    command = f". {shlex.quote(str(jobscript))}"
    submission = prepare(
        cluster.scheduler_for(profile), _with_overrides(cluster, resources), request, command
    )
    send(submission, patience_seconds=OUTAGE_SECONDS)
    return submission


def main(profile: str, jobscript: str) -> None:
    launch = frozen_launch()
    assert launch is not None
    try:
        submission = submit_jobscript(profile, launch.cluster, Path(jobscript))
    except Problem as problem:
        sys.exit(problem.listing())
    print(f"{submission.handle} is the scheduler's job {submission.number}.", file=sys.stderr)
    print(submission.handle)


if __name__ == "__main__":
    main(*sys.argv[1:])
