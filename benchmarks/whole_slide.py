"""`stainshift segment` against `plain_segmenting.py` and an earlier release, on a small and a large slide."""

import argparse
import shutil
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from features import SIZES, write_inputs
from measuring import HERE, Cost, cost, times


def lines(folder: Path, options: argparse.Namespace) -> Iterator[str]:
    """Yield our CPU time, and how many times as long each baseline takes.

    The difference between the two slides is free of the start, so it says what a still larger one costs.
    """
    ours = ("stainshift", "segment", str(options.segmenter))
    sides = {"ours": (HERE.parent, ours), "plain script": (HERE.parent, ("plain_segmenting", ours[-1]))}
    if options.release and options.release_segmenter:
        sides["release"] = options.release, (*ours[:2], str(options.release_segmenter))
    write_inputs(folder, options)

    def one(side: str, size: str) -> Cost:
        checkout, command = sides[side]
        shutil.rmtree(folder / size / "found", ignore_errors=True)
        return cost(folder / size, *command, "slide.tif", "-o", "found", checkout=checkout)

    rounds = [
        {(side, size): one(side, size) for size in SIZES for side in sides} for _ in range(options.rounds)
    ]
    weights = {f"{options.mm2 * factor:g} mm²": {size: 1} for size, factor in SIZES.items()}
    for title, of_size in (weights | {"their difference": {"large": 1, "small": -1}}).items():
        seconds = {
            side: [sum(costs[side, size].cpu_s * sign for size, sign in of_size.items()) for costs in rounds]
            for side in sides
        }
        cells = [f"{median(ours_s := seconds.pop('ours')):.1f} CPU s"]
        for side, theirs_s in seconds.items():
            cells.append(f"{side} {times([a / b for a, b in zip(theirs_s, ours_s, strict=True)])}")
        yield f"Segmenting {title}: {', '.join(cells)}"
    peaks = (f"{max(costs['ours', size].peak_mb for costs in rounds):.0f}" for size in SIZES)
    yield f"Our peak memory: {' and '.join(peaks)} MB"
