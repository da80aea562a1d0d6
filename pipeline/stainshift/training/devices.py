"""Choosing where a job computes."""

import os

import torch
from torch import Tensor

from stainshift.study.base import Problem

OVERRIDE = "STAINSHIFT_DEVICE"
# Schedulers set one of these for a job to which they have given a GPU.
SCHEDULER_VARIABLES = ("CUDA_VISIBLE_DEVICES", "SLURM_JOB_GPUS", "SLURM_STEP_GPUS")


def choose_device(*, gpu_required: bool) -> torch.device:
    """CUDA if there is one. A job that was given a GPU never falls back to the CPU."""
    override = os.environ.get(OVERRIDE, "")
    if override not in ("", "cpu", "cuda"):
        raise Problem(f"{OVERRIDE} is '{override}'. Set it to cpu or cuda, or unset it.")
    if override == "cpu":
        return torch.device("cpu")
    given = any(os.environ.get(name, "") not in ("", "-1", "NoDevFiles") for name in SCHEDULER_VARIABLES)
    if not (gpu_required or given or override or torch.cuda.is_available()):
        return torch.device("cpu")
    try:
        # A build of torch without kernels for this card sees it, and fails only once it computes.
        torch.ones(1, device="cuda").add(1).item()
    except (AssertionError, RuntimeError) as error:
        raise Problem(
            f"This job was given a GPU and cannot use it. torch {torch.__version__} says: {error}. "
            f"Install a build of torch for this card and driver, or set {OVERRIDE}=cpu to do without."
        ) from None
    torch.backends.cudnn.benchmark = True
    return torch.device("cuda")


def send(values: Tensor, device: torch.device) -> Tensor:
    """From pinned memory the copy waits for nothing, so the CPU reads ahead while the GPU computes."""
    return values.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else values.to(device)


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"
