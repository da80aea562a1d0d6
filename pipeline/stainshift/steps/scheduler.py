"""Submitting to PBS, LSF or SGE for Snakemake's cluster-generic executor.

    python -m stainshift.steps.scheduler submit THREADS MEM_MB MINUTES GPUS SCRIPT
    python -m stainshift.steps.scheduler status HANDLE

A job writes its exit status to a file. So the scheduler is only asked whether it still has the job, which
all versions answer alike, and a job that vanishes without that file was killed.
"""

import re
import shlex
import subprocess
import sys
import uuid
from pathlib import Path

from stainshift.steps.launch import frozen_launch
from stainshift.study.cluster import CLUSTER_FILE, Cluster

JOB_FILES = Path("work", "logs", "cluster")
ASK = {"pbs": ["qstat"], "sge": ["qstat", "-j"], "lsf": ["bjobs", "-noheader", "-o", "stat"]}


def submit_command(
    cluster: Cluster, threads: int, mem_mb: int, minutes: int, gpus: int, log: str
) -> list[str]:
    model, time = cluster.gpu_model, f"{minutes // 60}:{minutes % 60:02d}"
    if cluster.scheduler == "pbs":
        chunk = f"select=1:ncpus={threads}:mem={mem_mb}mb"
        chunk += f":ngpus={gpus}" + (f":gpu_type={model}" if model else "") if gpus else ""
        command = ["qsub", "-V", "-j", "oe", "-l", chunk, "-l", f"walltime={time}:00"]
    elif cluster.scheduler == "sge":
        limits = f"h_rt={time}:00,mem_free={mem_mb}M"
        limits += f",gpu={gpus}" + (f",gpu_type={model}" if model else "") if gpus else ""
        command = ["qsub", "-V", "-terse", "-j", "y", "-S", "/bin/sh", "-l", limits]
        command += ["-pe", "smp", str(threads)] if threads > 1 else []
    else:
        command = ["bsub", "-n", str(threads), "-W", time, "-R", f"span[hosts=1] rusage[mem={mem_mb}MB]"]
        command += ["-gpu", f"num={gpus}" + (f":gmodel={model}" if model else "")] if gpus else []
    queue = cluster.gpu_partition if gpus else cluster.cpu_partition
    command += ["-q", queue] if queue else []
    command += ["-A" if cluster.scheduler == "pbs" else "-P", cluster.account] if cluster.account else []
    return [*command, "-o", log]


def submit(cluster: Cluster, threads: int, mem_mb: int, minutes: int, gpus: int, script: str) -> str:
    """The job's handle: the scheduler, its number there, and the name of its files."""
    name = uuid.uuid4().hex[:12]
    base = JOB_FILES.absolute() / name
    partial, done = (shlex.quote(f"{base}.{ending}") for ending in ("partial", "exit"))
    wrapper = f"#!/bin/sh\n{shlex.quote(script)}\necho $? >{partial} && mv {partial} {done}\n"
    JOB_FILES.mkdir(parents=True, exist_ok=True)
    command = submit_command(cluster, threads, mem_mb, minutes, gpus, f"{base}.log")
    answer = subprocess.run(command, input=wrapper, stdout=subprocess.PIPE, text=True, check=True).stdout
    number = re.search(r"Job <(\d+)>", answer) if cluster.scheduler == "lsf" else None
    return f"{cluster.scheduler}/{number[1] if number else answer.split()[-1]}/{name}"


def status(handle: str) -> str:
    scheduler, number, name = handle.split("/")
    done = JOB_FILES / f"{name}.exit"
    if not done.exists():
        answer = subprocess.run([*ASK[scheduler], number], capture_output=True, text=True, check=False)
        ended = scheduler == "lsf" and answer.stdout.strip() in ("", "DONE", "EXIT")
        if answer.returncode == 0 and not ended:
            return "running"
    return "success" if done.exists() and done.read_text().strip() == "0" else "failed"


def main(action: str, *arguments: str) -> None:
    if action == "status":
        print(status(*arguments))
        return
    launch = frozen_launch()
    if launch is None or launch.cluster.scheduler is None:
        sys.exit(f"Error: the generic profile needs `scheduler: pbs`, `lsf` or `sge` in {CLUSTER_FILE}.")
    threads, mem_mb, minutes, gpus = map(int, arguments[:4])
    print(submit(launch.cluster, threads, mem_mb, minutes, gpus, arguments[4]))


if __name__ == "__main__":
    main(*sys.argv[1:])
