"""A real Slurm of one node with four fake GPUs. It runs in a network namespace that has only loopback."""

import os
import re
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from lab import wait_for

PATH = f"{os.environ['PATH']}:/usr/sbin"
PROGRAMS = "slurmctld", "slurmd", "sbatch", "munged", "ip", "unshare", "nsenter"
CONFIG = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/pgid
TaskPlugin=task/none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
KillWait=10
MinJobAge=3600
MessageTimeout=2
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 Sockets=1 CoresPerSocket=4 RealMemory=64000 Gres=gpu:a100:2,gpu:v100-32:2 Features=volta,local-disk
PartitionName=default-partition Nodes={host} Default=YES
PartitionName=cpu Nodes={host}
PartitionName=gpu Nodes={host} MaxTime=1440
PartitionName=urgent Nodes={host} PriorityTier=2
"""


def obstacle():
    """Why this machine cannot run it, if so."""
    if absent := [name for name in PROGRAMS if not shutil.which(name, path=PATH)]:
        return f"Slurm tests need {', '.join(absent)}"
    return None if os.geteuid() == 0 else "Slurm tests need root"


class Slurm:
    def __init__(self, prefix, folder, daemon):
        self.prefix = prefix
        """Runs a command as a client of this cluster, which it finds only through SLURM_CONF."""
        self._folder, self._daemon = folder, daemon

    def start_controller(self):
        self._controller = self._daemon("slurmctld", *self.prefix, "slurmctld", "-D")
        wait_for(lambda: "Running as primary" in (self._folder / "slurmctld.log").read_text(), 30)

    @contextmanager
    def outage(self):
        self._controller.terminate()
        self._controller.wait()
        try:
            yield
        finally:
            self.start_controller()

    def prefix_with_configured_srun(self):
        """As at a site that keeps slurm.conf in its usual place, srun finds it without SLURM_CONF."""
        srun = self._folder / "bin" / "srun"
        srun.parent.mkdir(exist_ok=True)
        srun.write_text(f'#!/bin/sh\nSLURM_CONF={self._folder}/slurm.conf exec {shutil.which("srun")} "$@"\n')
        srun.chmod(0o755)
        return [*self.prefix, f"PATH={srun.parent}:{PATH}"]

    def preempt_all(self):
        self.call("sbatch", "--partition=urgent", "--cpus-per-task=4", "--output=/dev/null", "--wrap=true")

    def call(self, *command, check=True):
        return subprocess.run([*self.prefix, *command], capture_output=True, text=True, check=check).stdout

    def active(self):
        return self.call("squeue", "--noheader", "--format=%i").split()

    def jobs(self, folder):
        """What Slurm has on record of each job that was submitted from a folder, oldest first."""
        lines = self.call("scontrol", "--oneliner", "show", "job").splitlines()
        jobs = [dict(re.findall(r"(\S+?)=(\S*)", line)) for line in lines if str(folder) in line]
        return sorted(jobs, key=lambda job: int(job["JobId"]))


def _configure(folder):
    for name in ("state", "spool"):
        (folder / name).mkdir()
    (folder / "slurm.conf").write_text(CONFIG.format(host=socket.gethostname().split(".")[0], folder=folder))
    with (folder / "gres.conf").open("w") as gres:
        for number, model in enumerate(("a100", "a100", "v100-32", "v100-32")):
            # Slurm sets CUDA_VISIBLE_DEVICES only for real device files. These are copies of /dev/null.
            subprocess.run(["mknod", folder / f"gpu{number}", "c", "1", "3"], check=True)
            print(f"Name=gpu Type={model} File={folder}/gpu{number} Flags=nvidia_gpu_env", file=gres)


@contextmanager
def running_slurm(folder):
    _configure(folder)
    with ExitStack() as stack:

        def daemon(name, *command):
            log = stack.enter_context((folder / f"{name}.log").open("w"))
            process = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
            stack.callback(process.terminate)
            return process

        network = Path(f"/proc/{daemon('network', 'unshare', '--net', 'sleep', 'infinity').pid}/ns/net")
        wait_for(lambda: network.readlink() != Path("/proc/self/ns/net").readlink())
        variables = f"SLURM_CONF={folder}/slurm.conf", f"PATH={PATH}"
        slurm = Slurm(["nsenter", f"--net={network}", "env", *variables], folder, daemon)
        slurm.call("ip", "link", "set", "lo", "up")
        slurm.call("ip", "address", "add", "127.0.0.2/8", "dev", "lo")  # Name lookups want a second address.
        slurm.call("mungekey", "--create", "--keyfile", folder / "munge.key")
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        daemon("munged", *slurm.prefix, "munged", "--foreground", f"--socket={folder}/munge.socket", *files)
        wait_for((folder / "munge.socket").exists, 30)
        slurm.start_controller()
        daemon("slurmd", *slurm.prefix, "slurmd", "-D")
        wait_for(
            lambda: slurm.call("sinfo", "-h", "-p", "gpu", "-o", "%t", check=False).strip() == "idle", 30
        )
        try:
            yield slurm
        finally:
            slurm.call("scancel", "--user=root")
            wait_for(lambda: not slurm.active(), 60)
