"""Sharing one machine's GPUs among the jobs that run on it. Imports no torch.

A GPU is divided into shares, each of which is a lock file. A job holds as many as its memory needs.
"""

import logging
import math
import os
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from stainshift.core.errors import Problem
from stainshift.core.gpu_cards import VISIBLE, Card, busy_uuids, show_only, visible_cards
from stainshift.core.gpu_grants import keep_to_granted_gpus
from stainshift.core.hashing import slug
from stainshift.core.locks import lock

JOB_VARIABLES = ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "JOB_ID")
SHARES = 8
"""The shares of a large card."""
LARGE = 0.9
"""A card is large if it has this much of the largest one's memory. Cards of one class differ a little."""
NODE_FOLDER = Path("/tmp")
"""Where a node's jobs meet. Schedulers give each of them a TMPDIR of its own."""
log = logging.getLogger(__name__)


class Shares:
    """How some cards are divided. A share is the same memory on each, so a smaller card has fewer.

    A need of None stands for a job that takes whole cards, and of the large ones.
    """

    def __init__(self, cards: list[Card]) -> None:
        sizes = [card.memory_mb for card in cards if card.memory_mb]
        self._large_mb = min((size for size in sizes if size >= LARGE * max(sizes)), default=0)
        self.cards = sorted(filter(self._size, cards), key=self._size)
        """The cards that have a share at all, the smallest first."""
        self.large = [card for card in self.cards if self._size(card) == SHARES]
        self._divisible = all(card.is_shareable for card in self.cards)

    def _size(self, card: Card) -> int:
        return min(SHARES, SHARES * card.memory_mb // self._large_mb) if card.memory_mb else SHARES

    def _needed(self, needed_mb: float | None) -> int:
        if needed_mb is None or not self._large_mb:
            return SHARES
        return min(SHARES, math.ceil(SHARES * needed_mb / self._large_mb))

    def of_card(self, card: Card) -> int:
        return self._size(card) if self._divisible else SHARES

    def of_job(self, needed_mb: float | None) -> int:
        """Return the shares that a job takes of each of its cards."""
        return self._needed(needed_mb) if self._divisible else SHARES

    def fitting(self, count: int, needed_mb: float | None) -> list[Card]:
        """Return the cards that a job may go to. One that takes several gets large ones, which are alike."""
        least = SHARES if count > 1 else self._needed(needed_mb)
        return [card for card in self.cards if self._size(card) >= least]

    def limits(self) -> dict[str, int]:
        """Return Snakemake's resources. The second keeps large jobs from counting on the small cards."""
        limits = {"gpu_shares": sum(map(self.of_card, self.cards))} if self.cards else {}
        if self.large != self.cards:
            limits["large_gpu_shares"] = SHARES * len(self.large)
        return limits

    def asked(self, resource: str, count: int, needed_mb: float | None) -> int:
        """Return how much of one of the `limits` a job takes that uses `count` cards."""
        if resource == "large_gpu_shares" and self.fitting(count, needed_mb) != self.large:
            return 0
        return count * self.of_job(needed_mb)


def _take_shares(folder: Path, card: Card, wanted: int, shares: int) -> ExitStack | None:
    """Return the locks of `wanted` of this card's shares, if so many are free."""
    with ExitStack() as locks:
        taken = 0
        for share in range(shares):
            try:
                locks.enter_context(lock(folder / f"{card.name.replace('/', '-')}.{share}", wait=False))
            except BlockingIOError:
                continue
            taken += 1
            if taken == wanted:
                return locks.pop_all()
    return None


def _take_cards(folder: Path, offered: dict[Card, int], count: int, wanted: int) -> ExitStack | None:
    """Lock `wanted` shares on each of `count` cards and hide the others, if there is room.

    `offered` has the number of each card's shares.
    """
    with ExitStack() as held:
        taken = []
        for card, shares in offered.items():
            if locks := _take_shares(folder, card, wanted, shares):
                held.enter_context(locks)
                taken.append(card)
            if len(taken) == count:
                show_only(taken)
                return held.pop_all()
    return None


def _lock_folder(parent: Path, *scope: str) -> Path:
    folder = parent / slug("stainshift-gpus", str(os.getuid()), *scope)
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


@contextmanager
def own_gpus(count: int, needed_mb: float | None = None) -> Iterator[None]:
    """Wait for so many GPUs with room, and hide the others from this process.

    Jobs fill the smallest GPU that they fit before the next, which keeps whole GPUs free for the large ones.
    """
    if count:
        keep_to_granted_gpus()
    shares = Shares(visible_cards() if count else [])
    offered = {card: shares.of_card(card) for card in shares.fitting(count, needed_mb)}
    if not offered:
        yield
        return
    # Inside a scheduler's job, GPU 0 is that job's own first GPU, not the node's.
    scope = [os.environ[name] for name in JOB_VARIABLES if name in os.environ]
    folder = _lock_folder(Path(tempfile.gettempdir()), *scope)
    while not (held := _take_cards(folder, offered, min(count, len(offered)), shares.of_job(needed_mb))):
        time.sleep(0.2)
    with held:
        yield


@contextmanager
def cluster_gpus(count: int) -> Iterator[None]:
    """Keep a cluster's job to the GPUs that it was given or, if it was told of none, to idle ones."""
    if count:
        keep_to_granted_gpus(least=count)
    cards = visible_cards() if count else []
    if len(cards) <= count:
        yield
        return
    untold = (
        f"The scheduler has not said which {count} of the {len(cards)} GPUs on {socket.gethostname()} "
        "this job may use"
    )
    busy = busy_uuids()
    idle = {card: SHARES for card in Shares(cards).large if card.uuid not in busy}
    held = _take_cards(_lock_folder(NODE_FOLDER), idle, count, SHARES)
    if held is None:
        raise Problem(
            f"{untold}, and too few are idle. Ask the site how a job learns its GPUs, and export {VISIBLE} "
            "in a `setup` line of cluster.yaml."
        )
    log.warning("%s. Taking GPU %s, which is idle now.", untold, os.environ[VISIBLE])
    with held:
        yield
