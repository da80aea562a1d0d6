"""Hold the outlines that `stainshift segment` wrote against a study's annotations.

    python benchmarks/outlines.py STUDY.yaml FOUND_SEED_1/ FOUND_SEED_2/ ...

Each folder must come from the study's sheet, and its test images count. Unlike the study's own scores, these
say which kinds of annotated objects are found, and whether confidence ranks the images as their F1 does.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely

from stainshift.core.class_scores import f1_score
from stainshift.launch.check import check
from stainshift.plan.plan import Plan
from stainshift.slides.annotations.annotation import read_outlines
from stainshift.slides.slide import Slide


def matched(found: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Which of the wanted shapes have a found one with an intersection over union above one half."""
    first, second = shapely.STRtree(found).query(wanted, predicate="intersects")
    common = shapely.area(shapely.intersection(wanted[first], found[second]))
    union = shapely.area(wanted[first]) + shapely.area(found[second]) - common
    return np.isin(np.arange(len(wanted)), first[2 * common > union])


def images(plan: Plan, folder: Path) -> Iterator[dict[str, Any]]:
    for row in pd.read_csv(folder / "slides.csv", dtype={"sample": str}).to_dict("records"):
        sample = plan.samples.get(row["sample"])
        if not sample or sample.split != "test" or not sample.annotation:
            continue
        slide = Slide(Path(sample.image.path), sample.mpp)
        outlines = read_outlines(Path(sample.annotation.path), slide, plan.study.annotation_classes)
        wanted = np.array([outline.shape for outline in outlines], dtype=object)
        found = shapely.get_parts(shapely.from_geojson((folder / f"{sample.sample}.geojson").read_text()))
        marked, true, is_found = shapely.union_all(found), shapely.union_all(wanted), matched(found, wanted)
        areas = [shape.area * sample.mpp**2 for shape in (marked & true, marked - true, true - marked)]
        yield {
            "patient": sample.patient,
            "confidence": row.get("confidence"),
            "areas": np.array(areas),
            "objects": np.array([is_found.sum(), len(found) - is_found.sum(), (~is_found).sum()]),
            "kinds": [(str(outline.label), hit) for outline, hit in zip(outlines, is_found, strict=True)],
        }


def scores(plan: Plan, folder: Path) -> dict[str, float]:
    table = pd.DataFrame(images(plan, folder))
    by_patient = {name: f1_score(*rows["areas"].sum()) for name, rows in table.groupby("patient")}
    kinds = pd.DataFrame(table["kinds"].sum(), columns=["kind", "found"]).groupby("kind")["found"]
    each_f1 = table["areas"].map(lambda areas: f1_score(*areas)).astype(float)
    return {
        "F1": f1_score(*table["areas"].sum()),
        "Object F1": f1_score(*table["objects"].sum()),
        "F1 of the worst patient": min(by_patient.values()),
        "Rank correlation of confidence and F1": each_f1.corr(table["confidence"].astype(float), "spearman"),
        **{f"Found of {len(hits)} of class {kind}": hits.mean() for kind, hits in kinds},
        **{f"F1 of {name}": f1 for name, f1 in by_patient.items() if len(by_patient) <= 10},
    }


if __name__ == "__main__":
    study_file, *folders = (Path(name).absolute() for name in sys.argv[1:])
    study_plan = check(study_file).require_plan()
    os.chdir(study_file.parent)
    by_seed = pd.DataFrame([scores(study_plan, folder) for folder in folders], dtype=float)
    print(by_seed.agg(["mean", "std", "min", "max"]).T.round(3).to_string())
