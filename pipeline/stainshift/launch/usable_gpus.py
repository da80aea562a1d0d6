"""Which of this machine's GPUs torch can use: the one answer of `init`, `check`, `run` and its jobs.

torch is asked in a process of its own, and only where nvidia-smi lists a card.
"""

import json
import os
from typing import NamedTuple

from stainshift.config.cluster import CLUSTER_FILE
from stainshift.core.errors import Problem
from stainshift.core.gpu_cards import (
    OVERRIDE,
    VISIBLE,
    Card,
    cards_named,
    gpu_is_asked_for,
    listed_cards,
    show_only,
    visible_cards,
)
from stainshift.core.gpu_grants import keep_to_granted_gpus
from stainshift.core.own_process import run_module
from stainshift.launch.gpus import JOB_VARIABLES

WITHOUT_GPUS = f"To do without, put `use_gpus: false` into {CLUSTER_FILE}."


class Gpus(NamedTuple):
    usable: list[Card]
    faults: list[str]
    """For the other cards: why torch cannot use them, and the remedy."""


def _ask_torch() -> str | dict[str, str | None]:
    """Return the answer of `training.gpu_probe`."""
    output, fault = run_module("stainshift.training.gpu_probe")
    if fault:
        return f"Trying it failed: {fault}. Install torch again ('Builds of torch' in docs/installing.md)."
    return json.loads(output.splitlines()[-1])


def survey_gpus(*, ask_torch: bool = True) -> Gpus:
    """Return the cards that this process may use and torch can, and what is wrong with the others."""
    keep_to_granted_gpus()
    cards = visible_cards()
    if not (cards and ask_torch and os.environ.get(OVERRIDE) != "cpu" and (listed := listed_cards())):
        return Gpus(cards, [])
    answer = _ask_torch()
    if isinstance(answer, str):
        return Gpus([], [f"This machine has an NVIDIA GPU that torch cannot use. {answer}"])
    # CUDA may read the user's numbers otherwise than nvidia-smi does, so its UUIDs decide.
    seen = cards_named(answer, listed)
    if not set(seen) <= set(listed):  # The parts of a MIG card.
        seen = cards
    faults = {card: fault for card, fault in zip(seen, answer.values(), strict=False) if fault}
    return Gpus(
        [card for card in seen if card not in faults],
        [f"GPU {card.name} is one that torch cannot use. {fault}" for card, fault in faults.items()],
    )


def keep_to_usable_gpus(*, required: bool = False, in_container: bool = False) -> list[str]:
    """Hide the cards that torch cannot use from this process and its jobs, and return warnings.

    If none is left, the jobs compute on the CPU, unless a GPU is required or has been named. Jobs
    in a container have another torch than this process, and find out for themselves.
    """
    usable, faults = survey_gpus(ask_torch=not in_container)
    if faults and not usable:
        if required or gpu_is_asked_for():
            raise Problem(*(f"{fault} {WITHOUT_GPUS}" for fault in faults))
        faults[-1] += " Until then, all jobs here compute on the CPU."
    if len(usable) > 1 and VISIBLE not in os.environ and os.environ.keys() & JOB_VARIABLES:
        faults.append(
            f"The scheduler has not said which of this node's {len(usable)} GPUs belong to this job, so all "
            f"are used. If other jobs run here, name yours in {VISIBLE}."
        )
    if usable or faults:
        show_only(sorted(usable, key=lambda card: -(card.memory_mb or 0)))  # `check` times the first.
    return faults
