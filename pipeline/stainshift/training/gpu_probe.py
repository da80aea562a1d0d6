"""`python -m stainshift.training.gpu_probe` prints, as JSON, which GPUs this build of torch can use."""

import json

import torch

from stainshift.training.devices import NO_KERNELS, compute_once, explained


def _lasting_fault(index: int) -> str | None:
    try:
        compute_once(torch.device("cuda", index))
    except RuntimeError as error:
        if NO_KERNELS in str(error):  # A card that is only full or busy is no reason to turn to the CPU.
            return explained(error)
    return None


def probe() -> str | dict[str, str | None]:
    """Return why CUDA does not start, or else each GPU's fault by its UUID, with None for a usable one."""
    try:
        torch.cuda.init()
    except (AssertionError, RuntimeError) as error:
        return explained(error)
    return {
        f"GPU-{torch.cuda.get_device_properties(index).uuid}": _lasting_fault(index)
        for index in range(torch.cuda.device_count())
    }


if __name__ == "__main__":
    print(json.dumps(probe()))
