"""The GPUs that a scheduler has granted to this job, where it says so in variables or files of its own.

Slurm, PBS Pro and LSF set CUDA_VISIBLE_DEVICES. Grid Engine and Torque may leave that to the job.
"""

import os
import re
import socket
from pathlib import Path
from typing import NamedTuple

from stainshift.core.errors import Problem
from stainshift.core.gpu_cards import VISIBLE, cards_named, listed_cards, show_only, visible_cards

GRID_ENGINE = re.compile(r"SGE_GPU|SGE_HGR_(?!\w*mem)\w*(gpu|cuda)\w*", re.IGNORECASE)
"""A resource map's variable ends in the name that the site has given the resource."""
AMOUNT = re.compile(r"\d+\.\d+\w?")
"""A resource that is only counted names no card."""
TORQUE, LSF = "PBS_GPUFILE", "CUDA_VISIBLE_DEVICES_ORIG"
CUDA_NAME = re.compile(r"\d+|(GPU|MIG)-[0-9a-f]{8}\S*")
SITE_NAME = re.compile(r"(?:gpu|cuda|/dev/nvidia)[-_]?(\d+)", re.IGNORECASE)


class Grant(NamedTuple):
    variable: str
    names: list[str]

    @property
    def is_certain(self) -> bool:
        """Whether it outranks CUDA_VISIBLE_DEVICES, which `qsub -V` may have brought from the login node.

        LSF renumbers that variable itself, and a site that has names for its cards knows best what they mean.
        """
        return self.variable != LSF and all(map(CUDA_NAME.fullmatch, self.names))


def _in_torques_file(path: str) -> list[str]:
    """Return this node's numbers from lines such as `node7-gpu1`."""
    try:
        lines = [line.rpartition("-gpu") for line in Path(path).read_text().split()]
    except OSError:  # Torque also names the file for jobs without a GPU.
        return []
    node = socket.gethostname().partition(".")[0]
    here = [number for host, _, number in lines if host.partition(".")[0] == node]
    return here or [number for _, _, number in lines]


def _grant_variables() -> list[str]:
    of_grid_engine = sorted(filter(GRID_ENGINE.fullmatch, os.environ))
    return of_grid_engine + [name for name in (TORQUE, LSF) if name in os.environ]


def _grant() -> Grant | None:
    for variable in _grant_variables():
        value = os.environ[variable]
        if AMOUNT.fullmatch(value):
            continue
        if names := _in_torques_file(value) if variable == TORQUE else value.replace(",", " ").split():
            return Grant(variable, list(dict.fromkeys(names)))
    return None


def keep_to_granted_gpus(least: int = 0) -> None:
    """Hide the GPUs of other jobs. A choice of at least `least` of the granted ones is left as it is."""
    grant = _grant()
    if grant is None:
        return
    chosen = visible_cards() if VISIBLE in os.environ else None
    has_choice = chosen is not None and len(chosen) >= least
    listed = listed_cards()
    if has_choice and not (grant.is_certain and listed):
        return
    names = [found[1] if (found := SITE_NAME.fullmatch(name)) else name for name in grant.names]
    granted = cards_named(names, listed)
    can_be_checked = listed and not any(name.startswith("MIG-") for name in names)
    if can_be_checked and len(listed) <= len(granted):
        granted = listed  # The site hides the others, so the numbers here start anew from 0.
    for card in granted:
        if not (card in listed if can_be_checked else CUDA_NAME.fullmatch(card.name)):
            if has_choice:
                return
            raise Problem(
                f"{grant.variable} gives this job the GPU '{card.name}', and nvidia-smi lists none of that "
                f"number or UUID. Ask the site which card is meant, and export {VISIBLE} in a `setup` line "
                "of cluster.yaml."
            )
    if not (has_choice and set(chosen or ()) <= set(granted)):
        show_only(granted)


def forget_gpus() -> None:
    """Keep what names this machine's GPUs from the jobs that are submitted here, which inherit variables."""
    for variable in (VISIBLE, *_grant_variables()):
        os.environ.pop(variable, None)
