"""How long stainshift takes, against its baselines. Without a name, all cases run that have their options.

    python benchmarks/speed.py [NAME ...] [--segmenter MODEL_DIR] [--release CHECKOUT] [OPTION ...]

Features, by command and from Python, on a small input and on ten times as much (`features.py`):
    segment segment-patches translate translate-patches normalise normalise-patches
    read init check run status report results
Whole slides and whole studies:
    whole-slide   `segment` against a plain script and a release; needs --segmenter (`whole_slide.py`)
    normalising   `normalise` and `translate` against plain scripts (`normalising.py`)
    waiting       the demo, reruns and the controller against a release; needs --release (`waiting.py`)
    extraction    cutting patches from a slide of 8 gigapixels (`extraction.py`)
Networks at the papers' sizes against plain PyTorch, on the GPU if there is one (`timing.py`):
    cyclegan pixelcnn unet likelihoods mds1 patches macenko

Each side gets OMP_NUM_THREADS threads: by default one, and four for networks beside a GPU.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import features
import whole_slide
from measuring import HERE

NETWORKS = ("cyclegan", "pixelcnn", "unet", "likelihoods", "mds1", "patches", "macenko")
SCRIPTS = ("normalising", "waiting", "extraction")
CASES = (*features.FEATURES, "whole-slide", *SCRIPTS, *NETWORKS)
NEEDS = {"whole-slide": "segmenter", "waiting": "release"}
CORES_BESIDE_A_GPU = 4
"""What a job of preset `paper` asks for."""


def network_lines(names: list[str], folder: Path, threads: int | None) -> Iterator[str]:
    """They run last and import torch only now, since a child's peak memory includes this process's."""
    import network_timings
    import slide_timings
    import timing
    import torch

    from stainshift.networks.precision import precision
    from stainshift.training.devices import device_name

    trainers = {"cyclegan": network_timings.CYCLEGANS, "pixelcnn": [network_timings.PIXELCNN]}
    comparisons = {
        "unet": lambda _: network_timings.unet(),
        "likelihoods": lambda _: network_timings.likelihoods(),
        "mds1": slide_timings.mds1,
        "patches": slide_timings.patches,
        "macenko": slide_timings.macenko,
    }
    threads = threads or (CORES_BESIDE_A_GPU if timing.DEVICE.type == "cuda" else 1)
    os.environ["OMP_NUM_THREADS"] = str(threads)  # For the processes of the training steps.
    torch.set_num_threads(threads)
    yield f"{device_name(timing.DEVICE)}, {precision(timing.DEVICE)}, torch {torch.__version__}"
    yield from network_timings.steps([each for name in names for each in trainers.get(name, ())], folder)
    for name in (name for name in names if name not in trainers):
        yield from map(timing.compare, comparisons[name](folder))


def lines(options: argparse.Namespace, folder: Path) -> Iterator[str]:
    threads = int(os.environ.get("OMP_NUM_THREADS", 0))
    os.environ["OMP_NUM_THREADS"] = str(threads or 1)
    yield from features.lines([name for name in features.FEATURES if name in options.names], folder, options)
    if "whole-slide" in options.names:
        yield from whole_slide.lines(folder, options)
    for name in (name for name in SCRIPTS if name in options.names):
        release = [options.release] if NEEDS.get(name) == "release" else []
        subprocess.run([sys.executable, HERE / f"{name}.py", *release], check=True)
    if networks := [name for name in options.names if name in NETWORKS]:
        yield from network_lines(networks, folder, threads)


def chosen() -> argparse.Namespace:
    def path(name: str) -> Path:
        return Path(name).resolve()

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--segmenter", type=path, help="A tuned one. Features default to a small U-Net.")
    parser.add_argument("--release", type=path, help="A checkout of an earlier release.")
    parser.add_argument("--release-segmenter", type=path, help="The model that the release applies.")
    parser.add_argument("--tissue", type=path, help="An image that the slides repeat. Default: a phantom.")
    parser.add_argument("--tissue-mpp", type=float, default=3, help="Its µm per pixel.")
    parser.add_argument("--mm2", type=float, default=20, help="The area of the small slide.")
    parser.add_argument("--rounds", type=int, default=3, help="Of `whole-slide`.")
    parser.add_argument("--python-only", action="store_true", help="Leave out the features' commands.")
    options = parser.parse_args()
    lacking = {name for name, option in NEEDS.items() if not getattr(options, option)}
    for name in options.names:
        if name not in CASES:
            parser.error(f"There is no case {name}. Choose from {', '.join(CASES)}.")
        if name in lacking:
            parser.error(f"{name} needs --{NEEDS[name]}.")
    options.names = options.names or [name for name in CASES if name not in lacking]
    return options


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for line in lines(chosen(), Path(scratch)):
            print(line, flush=True)
