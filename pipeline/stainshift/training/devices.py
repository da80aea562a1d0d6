"""The device on which a job computes."""

import os

import torch

from stainshift.core.errors import Problem
from stainshift.core.gpu_cards import OVERRIDE, gpu_is_asked_for
from stainshift.core.gpu_grants import keep_to_granted_gpus

NO_KERNELS = "no kernel image"
"""CUDA's words for a GPU whose architecture the build of torch lacks."""


def wanted_device(*, gpu_required: bool) -> torch.device:
    """The GPU if there is one, or should be. It is not opened yet, since some admit one process only."""
    override = os.environ.get(OVERRIDE, "")
    if override not in ("", "cpu", "cuda"):
        raise Problem(f"{OVERRIDE} is '{override}'. Set it to cpu or cuda, or unset it.")
    if override == "cpu":
        return torch.device("cpu")
    keep_to_granted_gpus()
    return torch.device("cuda" if gpu_required or gpu_is_asked_for() or torch.cuda.is_available() else "cpu")


def compute_once(device: torch.device) -> None:
    """Raise torch's error if it cannot compute here. A build without kernels for a GPU still sees it."""
    torch.ones(1, device=device).add(1).item()


def explained(error: Exception) -> str:
    """Return torch's reason for not using a GPU, and the remedy."""
    reason = str(error).strip().partition("\n")[0].rstrip(".")
    if torch.version.cuda is None:
        remedy = "Install a build of torch with CUDA"
    elif NO_KERNELS in reason:
        remedy = "Install a build of torch for this GPU: an older CUDA for an old one, a newer for a new one"
    elif "driver" in reason:
        remedy = f"Update the NVIDIA driver for CUDA {torch.version.cuda}, or install torch for an older CUDA"
    else:
        return f"torch {torch.__version__} says: {reason}. See whether nvidia-smi shows it, and as free."
    return f"torch {torch.__version__} says: {reason}. {remedy} ('Builds of torch' in docs/installing.md)."


def open_device(device: torch.device) -> torch.device:
    """The device, once it has proved to compute. A job that was given a GPU never falls back to the CPU."""
    if device.type == "cuda":
        try:
            compute_once(device)
        except (AssertionError, RuntimeError) as error:
            raise Problem(
                f"This job was given a GPU and cannot use it. {explained(error)} "
                f"To do without, set {OVERRIDE}=cpu."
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
