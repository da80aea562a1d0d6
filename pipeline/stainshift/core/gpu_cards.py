"""The machine's NVIDIA cards as nvidia-smi lists them, and the variables that choose among them."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from typing import NamedTuple

VISIBLE = "CUDA_VISIBLE_DEVICES"
OVERRIDE = "STAINSHIFT_DEVICE"
SCHEDULER_VARIABLES = (VISIBLE, "SLURM_JOB_GPUS", "SLURM_STEP_GPUS")
"""Schedulers set one of these for a job to which they have given a GPU."""
NO_GPU = ("", "-1", "NoDevFiles")
IDLE_MB = 1000
"""The most memory that a card shows as used while nothing computes on it."""


class Card(NamedTuple):
    """A GPU. Of one that nvidia-smi does not list, such as a part of a MIG card, only the name is known."""

    name: str
    """What stands for it in CUDA_VISIBLE_DEVICES: nvidia-smi's number, or a UUID."""
    uuid: str = ""
    memory_mb: int | None = None
    is_shareable: bool = False


def _query(option: str) -> list[list[str]]:
    if shutil.which("nvidia-smi") is None:
        return []
    command = ["nvidia-smi", option, "--format=csv,noheader,nounits"]
    answer = subprocess.run(command, capture_output=True, text=True, check=False)
    return [line.split(", ") for line in answer.stdout.splitlines()] if answer.returncode == 0 else []


def listed_cards() -> list[Card]:
    """Return the cards that the system lets this process see, whatever CUDA_VISIBLE_DEVICES says."""
    rows = _query("--query-gpu=index,uuid,memory.total,compute_mode,mig.mode.current")
    return [
        Card(index, uuid, int(memory), mode == "Default" and mig != "Enabled")
        if memory.isdigit()
        else Card(index, uuid)
        for index, uuid, memory, mode, mig in rows
    ]


def cards_named(names: Iterable[str], listed: list[Card]) -> list[Card]:
    """Return the card for each number or UUID. As in CUDA, the start of a UUID is enough."""

    def find(name: str) -> Card:
        is_uuid = name.startswith("GPU-")
        found = (card for card in listed if (card.uuid.startswith(name) if is_uuid else card.name == name))
        return next(found, Card(name))

    return list(dict.fromkeys(map(find, names)))


def visible_cards() -> list[Card]:
    """Return the cards that CUDA_VISIBLE_DEVICES leaves to this process."""
    if VISIBLE not in os.environ:
        return listed_cards()
    names = [name for name in map(str.strip, os.environ[VISIBLE].split(",")) if name not in NO_GPU]
    return cards_named(names, listed_cards()) if names else []


def show_only(cards: Iterable[Card]) -> None:
    """Hide all other cards from this process and its children. It must not have used CUDA yet."""
    os.environ[VISIBLE] = ",".join(card.name for card in cards)
    os.environ["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"  # Unlike nvidia-smi, CUDA would number the fastest first.


def busy_uuids() -> set[str]:
    """Return the cards that are in use. A container may hide others' processes, but not their memory."""
    computing = {uuid for (uuid,) in _query("--query-compute-apps=gpu_uuid")}
    used = _query("--query-gpu=uuid,memory.used")
    return computing | {uuid for uuid, memory in used if memory.isdigit() and int(memory) > IDLE_MB}


def gpu_is_asked_for() -> bool:
    """Return whether the user or a scheduler has named a GPU, so that the CPU must not take its place."""
    named = any(os.environ.get(name, "") not in NO_GPU for name in SCHEDULER_VARIABLES)
    return named or os.environ.get(OVERRIDE) == "cuda"
