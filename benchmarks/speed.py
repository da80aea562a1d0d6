"""Our speed against plain baselines, at the papers' sizes, on the GPU if there is one and else on one core.

    python benchmarks/speed.py [cyclegan unet pixelcnn waiting mds1 patches normalising memory]

The first four run without Snakemake or a slide reader.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import network_races
import racing
import torch

from stainshift.networks.precision import precision
from stainshift.training.devices import device_name

ROUNDS = 3 if racing.DEVICE.type == "cpu" else 20
NETWORKS, SLIDES = ("cyclegan", "unet", "pixelcnn"), ("mds1", "patches", "normalising")


def main(names: list[str], folder: Path) -> None:
    torch.set_num_threads(1)
    device = racing.DEVICE
    print(f"{device_name(device)}, {precision(device)}, matrix peak {racing.peak() / 1e9:.0f} GFLOP/s\n")
    print("| Work | Ours | Baseline | Ratio (range) | Goal | Of the peak |\n|---|---|---|---|---|---|")
    for name in (name for name in (*NETWORKS, *SLIDES) if name in names):
        if name in SLIDES:
            import slide_races
        for race in getattr(slide_races, name)(folder) if name in SLIDES else getattr(network_races, name)():
            print(racing.run(race, ROUNDS), flush=True)
    if "waiting" in names:
        print(*network_races.waiting(), sep="\n", flush=True)


if __name__ == "__main__":
    asked = sys.argv[1:] or [*NETWORKS, *SLIDES, "waiting", "memory"]
    if "memory" in asked:  # First, since a child starts with its parent's memory on its account.
        subprocess.run([sys.executable, Path(__file__).with_name("memory.py")], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        main(asked, Path(scratch))
