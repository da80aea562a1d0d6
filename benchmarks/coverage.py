"""Count how often the report's 95% intervals hold the truth, and how wide they are.

    python benchmarks/coverage.py [RESULTS_FOLDER ...]

Each kind of interval is tried on 20 synthetic designs, drawn at random, with 500 studies of each. The real
counts of any results folders are resampled too: their test patients are the population, and cohorts are drawn
from it with replacement. That takes a few minutes.
"""

import sys
from collections.abc import Iterator
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd
from simulated_studies import KINDS, PATIENTS, Design, Side, outcome, rank_coverage, simulate

from stainshift.core.csv_files import read_csv
from stainshift.scoring.uncertainty import Runs

SEED = 2027
DESIGNS_PER_SIZE, STUDIES = 2, 500
LEAST_REAL_PATIENTS = 10
REAL_COHORTS = 3, 4, 6, 10, 20, 50
MODEL = ["model_stain", "model_recipe", "method"]


def synthetic(rng: np.random.Generator) -> Iterator[tuple]:
    for kind, patients in product(KINDS, PATIENTS * DESIGNS_PER_SIZE):
        design = Design.drawn(rng, patients)
        yield kind, patients, design.segmenters, *simulate(kind, design, STUDIES, rng)


def real_runs(folders: list[Path]) -> list[tuple[str, Runs]]:
    """Return the test counts of each model that has enough patients, with the stain of its images."""
    found = []
    for folder in folders:
        scores = read_csv(folder / "scores.csv").query("split == 'test' and epoch == 'final'")
        found += [(stain, Runs.of(rows)) for (stain, *_), rows in scores.groupby(["image_stain", *MODEL])]
    return [(stain, runs) for stain, runs in found if runs.known_patients >= LEAST_REAL_PATIENTS]


def resampled(runs: Runs, patients: np.ndarray, seeds: int, rng: np.random.Generator) -> Side:
    """Return cohorts of these patients, scored by the first translator and by resampled segmenter seeds."""
    by_seed = runs.f1()[0]
    drawn = rng.integers(len(by_seed), size=(len(patients), seeds))
    truth = by_seed[drawn[:, 0]] if seeds == 1 else np.full(len(patients), by_seed.mean())
    return Side(runs.counts[0][drawn[:, :, None], patients[:, None]][:, None], truth, {})


def real(folders: list[Path], rng: np.random.Generator) -> Iterator[tuple]:
    found = real_runs(folders)
    cases = [("Real counts: F1", [runs]) for _, runs in found]
    for (stain, runs), (other_stain, other) in combinations(found, 2):
        if (stain, runs.patients) == (other_stain, other.patients):
            cases.append(("Real counts: difference", [runs, other]))
    for (kind, every), size, seeds in product(cases, REAL_COHORTS, (1, 3)):
        patients = rng.integers(len(every[0].patients), size=(STUDIES, size))
        sides = [resampled(runs, patients, seeds, rng) for runs in every]
        yield kind, size, seeds, *outcome(sides, shared_seeds=False)


def summary(designs: pd.DataFrame) -> pd.Series:
    coverage = 100 * designs["coverage"]
    return pd.Series(
        {
            "Designs": len(designs),
            "Mean coverage": f"{coverage.mean():.1f}%",
            "Least": f"{coverage.min():.1f}%",
            "Most": f"{coverage.max():.1f}%",
            "Under 93%": (coverage < 93).sum(),
            "Over 98%": (coverage > 98).sum(),
            "Median width": f"{designs['width'].median():.3f}",
        }
    )


if __name__ == "__main__":
    generator = np.random.default_rng(SEED)
    rows = [*synthetic(generator), *real(list(map(Path, sys.argv[1:])), generator)]
    table = pd.DataFrame(rows, columns=["kind", "patients", "segmenter seeds", "coverage", "width"])
    table["data"] = np.where(table["kind"].isin(KINDS), "synthetic", "real")
    for columns in (["kind"], ["data"], ["data", "patients"], ["data", "segmenter seeds"]):
        print(table.groupby(columns, sort=columns != ["kind"]).apply(summary).to_string(), end="\n\n")
    ranks = [
        rank_coverage(methods, score_sd, STUDIES // 5, generator)
        for methods, score_sd in product((5, 9, 20), (0.02, 0.1, 1))
    ]
    print(f"Rank correlation: {min(ranks):.0%} to {max(ranks):.0%}")
