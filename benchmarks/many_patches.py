"""Time and peak memory of planning a classification set of 300,000 patches, with the shipped study file.

    python benchmarks/many_patches.py [PATCHES]

The patches are hard links to 1,000 synthetic ones. Each link is hashed and planned, but only the first of
each is opened, so opening is timed on those 1,000 alone.
"""

import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from measuring import cost
from PIL import Image

from stainshift import BUNDLED
from stainshift.launch.freezing import launch_study
from stainshift.plan.jobs import TissueJob

DISTINCT, CLASSES, PATCH_PX = 1000, 9, 224
SPLITS = ["train"] * 18 + ["val", "test"]


def write_patches(folder: Path) -> Path:
    """Write the distinct patches and the study file, and return the latter's path."""
    (folder / "0").mkdir()
    for number in range(DISTINCT):
        grain = np.random.default_rng(number).integers(90, 220, (14, 14, 3), np.uint8)
        Image.fromarray(grain).resize((PATCH_PX, PATCH_PX), Image.Resampling.NEAREST).save(
            folder / f"0/{number}.png"
        )
    return shutil.copy(BUNDLED / "workflow/studies/class-folders.yaml", folder / "study.yaml")


def write_sheet(folder: Path, patches: int) -> None:
    lines = ["sample,image,stain,patient,split,label,mpp"]
    for number in range(patches):
        copy, original = divmod(number, DISTINCT)
        if copy and SPLITS[original % len(SPLITS)] != "train":  # A held-out image may not repeat.
            original -= 2
        path = folder / str(copy) / f"{original}.png"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            path.hardlink_to(folder / "0" / path.name)
        split = SPLITS[original % len(SPLITS)]
        lines.append(
            f"{number},{copy}/{path.name},H&E,{split}{original},{split},class {original % CLASSES},0.5"
        )
    (folder / "samples.csv").write_text("\n".join(lines))


def main(folder: Path, patches: int) -> None:
    def report(name: str, *command: str) -> None:
        _, seconds, peak_mb = cost(folder, *command)
        print(f"{name:50} {seconds:6.1f} s {peak_mb:6.0f} MB", flush=True)

    study = write_patches(folder)
    write_sheet(folder, DISTINCT)
    report(f"first check of {DISTINCT:,} patches", "stainshift", "check", "study.yaml")
    write_sheet(folder, patches)
    report(f"check of {patches:,}, hashing each", "stainshift", "check", "study.yaml")
    report("dry run", "stainshift", "run", "study.yaml", "-n", "--quiet", "all")
    plan = launch_study(study).plan
    smallest = min(plan.all_of(TissueJob), key=lambda job: len(job.samples))
    report(f"one job, on {len(smallest.samples):,} patches", "stainshift.launch.job", smallest.name)
    print(f"{len(plan.jobs)} jobs: {dict(Counter(job.step for job in plan.jobs.values()))}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 300_000)
