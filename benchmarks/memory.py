"""Peak memory of scoring and of translating a synthetic slide, and one of ten times its area.

python benchmarks/memory.py
"""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measuring import measure
from stand_ins import write_outlines, write_slide

from stainshift.launch.freezing import launch_study
from stainshift.plan.jobs import ScoreJob


def memory(folder: Path) -> Iterator[str]:
    """Yield a line each for scoring and translating. The networks are tiny, so the slide's share shows."""
    rows = ["image,annotation,stain,patient,split"]
    slides = {"train": ("A", 2048), "other": ("B", 2048), "small": ("B", 5200), "large": ("B", 16_444)}
    for seed, (name, (stain, side_px)) in enumerate(slides.items()):
        write_slide(folder / f"{name}.tif", side_px, side_px, mpp=0.75, seed=seed)
        write_outlines(folder / f"{name}.geojson", side_px, side_px, count=side_px**2 // 10**6, radius_px=100)
        rows.append(f"{name}.tif,{name}.geojson,{stain},{name},{'train' if side_px == 2048 else 'test'}")
    (folder / "samples.csv").write_text("\n".join(rows))
    study = {"samples": "samples.csv", "source": "A", "mpp": 3, "preset": "smoke"}
    (folder / "study.yaml").write_text(json.dumps(study | {"methods": ["cyclegan-instance"]}))
    measure(folder, "stainshift", "check", "study.yaml")  # In a process of its own, to keep this one small.
    plan = launch_study(folder / "study.yaml").plan
    peaks = {"Scoring": [], "Translating": []}

    def make(name: str) -> float:
        for parent in plan.jobs[name].inputs:
            if not (folder / plan.jobs[parent].output).exists():
                make(parent)
        return measure(folder, "stainshift.launch.job", name)[1]

    for name in ("small", "large"):
        job = next(j for j in plan.all_of(ScoreJob) if j.translation.model and j.samples == (name,))
        peaks["Scoring"].append(make(job.name))
        model = f"models/{job.translation.model}"
        peaks["Translating"].append(
            measure(folder, "stainshift", "translate", model, f"{name}.tif", "--to=A", "-o=out.tif")[1]
        )
    for work, (small, large) in peaks.items():
        yield f"{work}: {small:.0f} MB, and {large:.0f} MB at ten times the area ({large / small:.2f}×)"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(*memory(Path(scratch)), sep="\n")
