"""Our speed against plain baselines, at the papers' sizes, on the GPU if there is one and else on one core.

python benchmarks/speed.py [cyclegan pixelcnn unet likelihoods mds1 patches normalising]
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import network_timings
import slide_timings
import timing
import torch

from stainshift.networks.precision import precision
from stainshift.training.devices import device_name

TRAINERS = {"cyclegan": network_timings.CYCLEGANS, "pixelcnn": [network_timings.PIXELCNN]}
COMPARISONS = {
    "unet": lambda _: network_timings.unet(),
    "likelihoods": lambda _: network_timings.likelihoods(),
    "mds1": slide_timings.mds1,
    "patches": slide_timings.patches,
    "normalising": slide_timings.normalising,
}
CORES_BESIDE_A_GPU = 4
"""What a job of preset `paper` asks for."""


def lines(names: list[str], folder: Path) -> Iterator[str]:
    device = timing.DEVICE
    yield f"{device_name(device)}, {precision(device)}, torch {torch.__version__}"
    yield from network_timings.steps([each for name in names for each in TRAINERS.get(name, ())], folder)
    for name in (name for name in names if name not in TRAINERS):
        yield from map(timing.compare, COMPARISONS[name](folder))


if __name__ == "__main__":
    threads = CORES_BESIDE_A_GPU if timing.DEVICE.type == "cuda" else 1
    os.environ["OMP_NUM_THREADS"] = str(threads)  # For the processes of the training steps.
    torch.set_num_threads(threads)
    with tempfile.TemporaryDirectory() as scratch:
        for line in lines(sys.argv[1:] or [*TRAINERS, *COMPARISONS], Path(scratch)):
            print(line, flush=True)
