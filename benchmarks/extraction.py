"""Time and peak memory of the jobs that cut patches from a 100,000 × 80,000 slide with 5,000 outlines.

    python benchmarks/extraction.py

It needs 3 GB in the temporary folder, and fails if a job passes 2 GB or patches get dearer as they get more.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from measuring import Cost, cost
from stand_ins import write_outlines, write_slide

from stainshift.launch.freezing import launch_study
from stainshift.plan.jobs import PatchesJob, TrainJob

WIDTH, HEIGHT, OUTLINES = 100_000, 80_000, 5000
MOST_MB = 2000
NOISE = 1.2
SERIES = {
    "512 px at 0.5 µm": [
        {"mpp": 0.5, "preset": "paper", "unet": {"stains": []}, "pixelcnn": {"patches": count}}
        for count in (250, 1000, 2000)
    ],
    "labelled, 174 px at 3 µm": [
        {"mpp": 3, "preset": "cpu", "unet": {"tissue_per_object": ratio}, "pixelcnn": {"stains": []}}
        for ratio in (1, 3)
    ],
}


def main(folder: Path) -> bool:
    write_slide(folder / "slide.tif", WIDTH, HEIGHT, mpp=0.25, seed=0)
    write_outlines(folder / "slide.geojson", WIDTH, HEIGHT, count=OUTLINES, radius_px=350)
    (folder / "samples.csv").write_text(
        "image,annotation,stain,patient,split\nslide.tif,slide.geojson,PAS,1,train\n"
    )
    study = folder / "study.yaml"
    peaks = []
    linear = True

    def report(name: str, taken: Cost) -> None:
        peaks.append(taken.peak_mb)
        print(f"{name:60} {taken.wall_s:6.1f} s {taken.peak_mb:6.0f} MB", flush=True)

    for series, studies in SERIES.items():
        costs = []
        for keys in studies:
            study.write_text(json.dumps({"samples": "samples.csv", "source": "PAS"} | keys))
            if not costs:
                report(f"check at {keys['mpp']} µm", cost(folder, "stainshift", "check", study.name))
            plan = launch_study(study).plan
            (job,) = plan.all_of(PatchesJob, plan.all_of(TrainJob)[0].inputs)
            for parent in (plan.jobs[name] for name in job.inputs):
                if not (folder / parent.output).exists():
                    report(parent.step, cost(folder, "stainshift.launch.job", parent.name))
            cutting = cost(folder, "stainshift.launch.job", job.name)
            count = len(np.load(folder / job.output, mmap_mode="r"))
            (folder / job.output).unlink()
            costs.append(cutting.wall_s / count)
            report(f"{count} patches, {series}: {1e3 * costs[-1]:.1f} ms each", cutting)
        linear &= costs[-1] <= NOISE * costs[0]
    return linear and max(peaks) < MOST_MB


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if main(Path(scratch)) else "Over 2 GB, or slower than linear.")
