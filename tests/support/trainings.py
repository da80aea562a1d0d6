"""Tiny trainings on random patches."""

import logging
import multiprocessing
import os
import signal
import sys
from pathlib import Path

import numpy as np
import torch

from stainshift.config.methods.colouring import RestainNetSettings, STSTSettings
from stainshift.config.methods.cut import CUTSettings
from stainshift.config.methods.cyclegan import CycleGANSettings, StainGANSettings
from stainshift.config.methods.residual import ResidualSettings
from stainshift.config.methods.stainnet import StainNetSettings
from stainshift.config.model_spec import ModelSpec
from stainshift.config.models import PixelCNNSettings, UNetSettings
from stainshift.config.patches import UniformPatches
from stainshift.config.presets import preset_values
from stainshift.config.tasks import ClassifierSettings, SegmentationSettings
from stainshift.core.errors import Paused
from stainshift.store.models import StoredModel
from stainshift.training.loop import Trainer
from stainshift.training.session import Session, train

SETTINGS = {
    "unet": (UNetSettings, {"patch_px": 16, "steps_per_epoch": 4}),
    "cyclegan": (CycleGANSettings, {"patch_px": 16, "norm": "batch"}),
    "restainnet": (RestainNetSettings, {"patch_px": 16, "patches": 8}),
    "pixelcnn": (PixelCNNSettings, {"patch_px": 16, "patches": 3, "batch_size": 3}),
    "staingan": (StainGANSettings, {"patch_px": 16}),
    "cyclegan-residual": (ResidualSettings, {"patch_px": 16}),
    "cut": (CUTSettings, {"patch_px": 16}),
    "stainnet": (StainNetSettings, {"patch_px": 16, "patches": 8}),
    "stst": (STSTSettings, {"patch_px": 16, "patches": 8}),
    "segmentation": (SegmentationSettings, {"patch_px": 16, "steps_per_epoch": 4}),
    "classification": (
        ClassifierSettings,
        {"patch_px": 16, "labels": ("a", "b"), "width": 1, "steps_per_epoch": 4, "batch_size": 5},
    ),
}
STEPS = 12
FAULT_STEP = 6


def session_for(kind, folder, *, processes=1, seed=1, **changes):
    """Three epochs of four steps, with a checkpoint after each step."""
    settings_class, own = SETTINGS[kind]
    settings = settings_class(**preset_values("smoke")[kind] | own | {"epochs": 3} | changes)
    stains = (
        ("A", "B") if kind in ("cyclegan", "cyclegan-residual", "cut", "staingan", "stainnet") else ("A",)
    )
    rng = np.random.default_rng(0)
    folder.mkdir(parents=True, exist_ok=True)

    def patches(name, request):
        labelled = not isinstance(request, UniformPatches)
        shape = 5 if labelled else request.count, request.patch_px, request.patch_px
        pixels = rng.integers(0, 256, (*shape, 3), np.uint8)
        np.save(
            folder / name, np.concatenate([pixels, pixels[..., :1] // 128], axis=3) if labelled else pixels
        )
        return [folder / name]

    requests = settings.patch_requests()
    return Session(
        model=ModelSpec(name=kind, key="0" * 12, settings=settings, seed=seed, stains=stains, mpp=1),
        train=[patches(f"{stain}.npy", requests["train"]) for stain in stains],
        val=patches("val.npy", requests["val"]) if "val" in requests else [],
        stored=StoredModel(folder / "model"),
        device=torch.device("cpu"),
        processes=processes,
        checkpoint_seconds=0,
    )


def arrange(fault):
    """Make this process send itself a signal at a known step: `term`, `kill` or `kill-in-write`."""
    take_step, write = Trainer._step, Path.write_bytes

    def step_and_signal(trainer):
        take_step(trainer)
        if trainer.record.step == FAULT_STEP:
            os.kill(os.getpid(), signal.SIGTERM if fault == "term" else signal.SIGKILL)

    def write_half(path, content):
        if path.name.endswith(f"step-{FAULT_STEP}.pt"):
            write(path, content[: len(content) // 2])
            os.kill(os.getpid(), signal.SIGKILL)
        return write(path, content)

    if fault == "kill-in-write":
        Path.write_bytes = write_half
    else:
        Trainer._step = step_and_signal


def _train_with(faults, kind, folder, processes):
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)
    logging.getLogger("stainshift").setLevel(logging.INFO)
    for fault in faults:
        arrange(fault)
    try:
        train(session_for(kind, folder, processes=processes))
    except Paused:
        sys.exit(os.EX_TEMPFAIL)


def in_a_process(kind, folder, *faults, processes=1):
    """Return a training's exit status. Its process is forked from one that has only imported torch."""
    server = multiprocessing.get_context("forkserver")
    server.set_forkserver_preload(["stainshift.training.session", "torch._dynamo"])
    process = server.Process(target=_train_with, args=(faults, kind, folder, processes))
    process.start()
    process.join()
    return process.exitcode
