"""Each feature by command and from Python, on a small input and on ten times as much.

A command's time includes its start. From Python, imports and a first call come before the timed calls, as in
a notebook. The models are untrained and of preset `cpu`, and the study is of preset `smoke`.
"""

import argparse
import json
import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any, NamedTuple

from measuring import cost

SIZES = {"small": 1, "large": 10}
PATCH_PX, SMALL_PATCHES = 256, 4


class Feature(NamedTuple):
    command: str | None
    python: str | None
    """An expression in the names of `notebook`."""
    after: tuple[str, ...] = ()
    """The features whose commands must have run."""


FEATURES = {
    "segment": Feature("segment ../segmenter slide.tif -o found", "segmenter.outline(slide)"),
    "segment-patches": Feature(
        "segment ../segmenter patches --mpp {mpp} -o found-patches", "list(map(segmenter.outline, patches))"
    ),
    "translate": Feature(
        "translate ../translator slide.tif --to A -o translated",
        "translator.write_translation(slide, 'A', 'translated.tif')",
    ),
    "translate-patches": Feature(
        "translate ../translator patches --mpp {mpp} --to A -o translated-patches",
        "[translator.translate(patch, 'A') for patch in patches]",
    ),
    "normalise": Feature(
        "normalise slide.tif --like patches/0.png -o normalised", "normaliser.write(slide, 'normalised.tif')"
    ),
    "normalise-patches": Feature(
        "normalise patches --like patches/0.png -o normalised-patches",
        "list(map(normaliser.transform, patches))",
    ),
    "read": Feature(None, "stainshift.open_slide(slide, translator.mpp).read()"),
    "init": Feature("init patches --mpp {mpp}", None),
    "check": Feature("check study.yaml", None),
    "run": Feature("run study.yaml", None, after=("check",)),
    "status": Feature("status study.yaml", None, after=("check", "run")),
    "report": Feature("report study.yaml", None, after=("check", "run")),
    "results": Feature(None, "stainshift.read_results('.')", after=("check", "run")),
}


def notebook() -> dict[str, Any]:
    """Return what a user has at hand, in the current folder."""
    import stainshift

    patches = sorted(Path("patches").glob("*.png"))
    return {
        "stainshift": stainshift,
        "segmenter": stainshift.load_model("../segmenter"),
        "translator": stainshift.load_model("../translator"),
        "normaliser": stainshift.Normaliser().fit(patches[0]),
        "slide": "slide.tif",
        "patches": [stainshift.open_slide(path, image_mpp=1).read() for path in patches],
    }


def time_in_python(names: list[str]) -> None:
    """Write the CPU seconds of these features, for each size, into `python.json`."""

    def seconds(name: str, size: str) -> float:
        with chdir(size):
            started = time.process_time()
            eval(str(FEATURES[name].python), at_hand[size])
            return time.process_time() - started

    at_hand = {}
    for size in SIZES:
        with chdir(size):
            at_hand[size] = notebook()
    timed = {name: [seconds(name, size) for size in ("small", *SIZES)][1:] for name in names}
    Path("python.json").write_text(json.dumps(timed))


def write_inputs(folder: Path, options: argparse.Namespace, *parts: str) -> None:
    """Write the slides, and any further parts that `inputs.py` knows, in a process of their own."""
    tissue = ["--tissue", str(options.tissue), str(options.tissue_mpp)] if options.tissue else []
    if options.segmenter and not (folder / "segmenter").exists():
        (folder / "segmenter").symlink_to(options.segmenter)
    cost(folder, "inputs", str(options.mm2), *parts, *tissue)


def lines(names: list[str], folder: Path, options: argparse.Namespace) -> Iterator[str]:
    if not names:
        return
    write_inputs(folder, options, "patches", "models", "study")
    mpp = json.loads((folder / "segmenter/model.json").read_text())["model"]["mpp"]
    needed = {earlier for name in names for earlier in FEATURES[name].after}
    by_command = {}
    for name, (command, _, _) in FEATURES.items():
        if command and name in (needed if options.python_only else {*names, *needed}):
            words = shlex.split(command.format(mpp=mpp))
            small, large = (cost(folder / size, "stainshift", *words) for size in SIZES)
            by_command[name] = large.cpu_s - small.cpu_s
            yield (
                f"{name}, command: {small.cpu_s:.1f} and {large.cpu_s:.1f} CPU s "
                f"({large.cpu_s / small.cpu_s:.1f}×), {small.peak_mb:.0f} and {large.peak_mb:.0f} MB"
            )
    if in_python := [name for name in names if FEATURES[name].python]:
        cost(folder, "features", *in_python)
        for name, (small_s, large_s) in json.loads((folder / "python.json").read_text()).items():
            line = f"{name}, Python: {small_s:.2f} and {large_s:.2f} CPU s ({large_s / small_s:.1f}×)"
            if by_command.get(name, 0) > 0:
                line += (
                    f"; the added work takes {(large_s - small_s) / by_command[name]:.1f}× the command's time"
                )
            yield line


if __name__ == "__main__":
    time_in_python(sys.argv[1:])
