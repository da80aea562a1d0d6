"""The device on which a job computes."""

import os

import torch

from stainshift.core.errors import Problem

OVERRIDE = "STAINSHIFT_DEVICE"
# Schedulers set one of these for a job to which they have given a GPU.
SCHEDULER_VARIABLES = ("CUDA_VISIBLE_DEVICES", "SLURM_JOB_GPUS", "SLURM_STEP_GPUS")


def wanted_device(*, gpu_required: bool) -> torch.device:
    """The GPU if there is one, or should be. It is not opened yet, since some admit one process only."""
    override = os.environ.get(OVERRIDE, "")
    if override not in ("", "cpu", "cuda"):
        raise Problem(f"{OVERRIDE} is '{override}'. Set it to cpu or cuda, or unset it.")
    if override == "cpu":
        return torch.device("cpu")
    given = any(os.environ.get(name, "") not in ("", "-1", "NoDevFiles") for name in SCHEDULER_VARIABLES)
    return torch.device("cuda" if gpu_required or given or override or torch.cuda.is_available() else "cpu")


def open_device(device: torch.device) -> torch.device:
    """The device, once it has proved to compute. A job that was given a GPU never falls back to the CPU."""
    if device.type == "cuda":
        try:
            # A build of torch without kernels for this GPU sees it, and fails only once it computes.
            torch.ones(1, device=device).add(1).item()
        except (AssertionError, RuntimeError) as error:
            raise Problem(
                f"This job was given a GPU and cannot use it. torch {torch.__version__} says: {error}. "
                f"Install a build of torch for this GPU and driver, or set {OVERRIDE}=cpu to do without."
            ) from None
        # By default, cuDNN would round the inputs of float32 convolutions to TF32's ten bits.
        torch.backends.cudnn.allow_tf32 = False
    return device


def choose_device(*, gpu_required: bool) -> torch.device:
    return open_device(wanted_device(gpu_required=gpu_required))


def prepare_for_training(device: torch.device) -> None:
    """Open the device, and let cuDNN time its algorithms, which pays only where a shape comes often."""
    open_device(device)
    torch.backends.cudnn.benchmark = True


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"
