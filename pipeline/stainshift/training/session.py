"""Starting a training safely: under the model's lock, on one or several GPUs, and ready for SIGTERM."""

import logging
import math
import multiprocessing
import os
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import distributed

from stainshift.config.model_spec import ModelSpec
from stainshift.core.errors import NeedsNewProcess, Paused, Problem
from stainshift.store.models import StoredModel
from stainshift.training.devices import open_device, prepare_for_training
from stainshift.training.loop import Trainer
from stainshift.training.patches import Patches
from stainshift.training.recipe import TrainingData, recipe_class
from stainshift.training.sole_writer import sole_writer
from stainshift.training.stand_ins import META, stand_in_recipe
from stainshift.training.trial import Tuner
from stainshift.training.tuning import Tuning
from stainshift.training.updates import EagerUpdate

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Session:
    model: ModelSpec
    train: list[list[Path]]
    val: list[Path]
    stored: StoredModel
    device: torch.device
    processes: int
    checkpoint_seconds: float
    start: Path | None = None
    tuning: Tuning | None = None
    """Decides whether steps are tuned. With None, they are eager."""
    on_snapshot: Callable[[int], None] | None = None
    """Called with the epoch of each snapshot, once that is stored."""


def train(session: Session) -> None:
    """Reuse the model if it is finished, and otherwise take it on from its last checkpoint.

    After `NeedsNewProcess`, the caller must end this process and call again in another.
    """
    stored = session.stored
    if stored.in_training:
        log.info("Another job is training %s. Waiting for it.", stored.folder)
    with stored.lock(wait=True):
        if stored.finished:
            log.info("%s is finished already.", stored.folder)
            return
        with _own_log(stored), sole_writer(stored), _stopping_on_sigterm() as stop_requested:
            stored.record(stored.progress().model_copy(update={"error": None}))
            make_update = _select_update(session, stop_requested)
            if session.processes == 1:
                _run(session, session.device, make_update, stop_requested)
            else:
                _lead_processes(session, make_update, stop_requested)


@contextmanager
def _own_log(stored: StoredModel) -> Iterator[None]:
    """Keep the log beside the model, since Snakemake deletes a job's log when it retries."""
    handler = logging.FileHandler(stored.log, encoding="utf-8")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.getLogger("stainshift").addHandler(handler)
    try:
        yield
    except Exception as error:
        with suppress(OSError):  # On a full disk, the error itself is the one to show.
            print(f"{'Paused' if isinstance(error, Paused) else 'Failed'}: {error}", file=handler.stream)
        raise
    finally:
        logging.getLogger("stainshift").removeHandler(handler)
        with suppress(OSError):
            handler.close()


@contextmanager
def _stopping_on_sigterm() -> Iterator[Callable[[], bool]]:
    """Yield a function that tells whether the signal has come."""
    stop = threading.Event()
    before = signal.signal(signal.SIGTERM, lambda *_: stop.set())
    try:
        yield stop.is_set
    except NeedsNewProcess:
        if stop.is_set():  # A new process would not know of the signal.
            raise Paused("Stopped before the next step. Run again to go on.") from None
        raise
    finally:
        signal.signal(signal.SIGTERM, before)


def _select_update(session: Session, stop_requested: Callable[[], bool]) -> Tuner:
    """What sets up this training's steps, tuned or eager.

    Call it before this process opens the GPU, which the trial needs for itself.
    """
    tuning, settings = session.tuning, session.model.settings
    if session.device.type == "cuda" and not torch.cuda.is_available():
        open_device(session.device)  # Says why not.
    if tuning is None:
        return EagerUpdate
    steps = stand_in_recipe(settings, META, len(Patches(session.train[0]))).steps
    if session.processes > 1:
        share = math.ceil(dict(settings)["batch_size"] / session.processes)
        settings = settings.model_copy(update={"batch_size": share})
    failure_note = session.stored.resume_folder / "tuned-step-failed.txt"
    return tuning.select_update(settings, steps, session.device, stop_requested, failure_note)


def _run(
    session: Session, device: torch.device, make_update: Tuner, stop_requested: Callable[[], bool]
) -> None:
    prepare_for_training(device)
    model = session.model
    data = TrainingData(
        [Patches(files) for files in session.train],
        Patches(session.val) if session.val else None,
        session.start,
        session.stored.encoder_folder,
    )
    torch.manual_seed(model.seed)
    recipe = recipe_class(model.settings)(model.settings, data, model.seed, device)
    trainer = Trainer(recipe, model, session.stored, make_update, session.on_snapshot)
    trainer.run(checkpoint_seconds=session.checkpoint_seconds, stop_requested=stop_requested)


def _lead_processes(session: Session, make_update: Tuner, stop_requested: Callable[[], bool]) -> None:
    if session.device.type == "cuda" and (seen := torch.cuda.device_count()) < session.processes:
        raise Problem(f"This job was given {session.processes} GPUs and sees only {seen}.")
    # The processes share one node, so they listen on no outside interface.
    for backend in ("GLOO", "NCCL"):
        os.environ.setdefault(f"{backend}_SOCKET_IFNAME", "lo")
    with tempfile.TemporaryDirectory() as folder:
        meeting = Path(folder, "meeting")
        spawn = multiprocessing.get_context("spawn")
        followers = [
            spawn.Process(target=_follow, args=(session, make_update, rank, meeting), daemon=True)
            for rank in range(1, session.processes)
        ]
        for follower in followers:
            follower.start()
        try:
            _run_distributed(session, make_update, 0, meeting, stop_requested)
        except NeedsNewProcess:
            for follower in followers:  # Their successors need the GPUs.
                follower.kill()
                follower.join()
            raise


def _follow(session: Session, make_update: Tuner, rank: int, meeting: Path) -> None:
    # The leader meets the same errors, and reports them.
    with suppress(Paused, Problem), _stopping_on_sigterm() as stop_requested:
        _run_distributed(session, make_update, rank, meeting, stop_requested)


def _run_distributed(
    session: Session, make_update: Tuner, rank: int, meeting: Path, stop_requested: Callable[[], bool]
) -> None:
    on_gpu = session.device.type == "cuda"
    device = torch.device("cuda", rank) if on_gpu else session.device
    if on_gpu:
        torch.cuda.set_device(device)
    backends = "cpu:gloo,cuda:nccl" if on_gpu else "gloo"
    distributed.init_process_group(backends, meeting.as_uri(), rank=rank, world_size=session.processes)
    with ExitStack() as leaving:
        leaving.callback(distributed.destroy_process_group)
        try:
            _run(session, device, make_update, stop_requested)
        except NeedsNewProcess:
            leaving.pop_all()  # Leaving the group in order would wait for a GPU that may never answer.
            raise
