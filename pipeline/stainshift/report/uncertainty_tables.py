"""The study's answer, and the tables of intervals and variances behind it."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from stainshift.report.cells import INCOMPLETE, MISSING, PENDING, number
from stainshift.report.comparison import PATIENTS_FOR_A_VERDICT, Comparison, comparisons
from stainshift.report.results import SPLIT_NAMES, Results
from stainshift.report.table_formats import Table
from stainshift.scoring.uncertainty import LEAST_PATIENTS, Estimate, difference, interval, variance_components
from stainshift.study.config import UNTRANSLATED

INTERVALS = (
    "In square brackets, 95% intervals from resampling patients. There is none with unknown patients or "
    f"fewer than {LEAST_PATIENTS}, and with fewer than {PATIENTS_FOR_A_VERDICT} they are too narrow."
)
Row = dict[str, Any]


def estimate_text(value: Any, *, signed: bool) -> str:
    if not isinstance(value, Estimate):
        return MISSING if value is None else str(value)
    shown = [f"{part:+.3f}" if signed else number(part) for part in value if not math.isnan(part)]
    return f"{shown[0]} [{shown[1]}, {shown[2]}]" if len(shown) == 3 else "".join(shown) or MISSING


def _table(
    name: str, section: str, caption: str, columns: dict[str, str], rows: list[Row]
) -> Iterator[Table]:
    """`columns` gives the heading of each key that is shown. An estimate takes three CSV columns."""
    shown, values = [], []
    for row in rows:
        texts = {
            heading: estimate_text(row.get(key), signed=key.startswith("gain"))
            for key, heading in columns.items()
        }
        shown.append(texts | {columns["method"]: texts[columns["method"]] + row.pop("marks", "")})
        values.append({key: value for key, value in row.items() if not isinstance(value, Estimate)})
        for key, value in row.items():
            if isinstance(value, Estimate):
                values[-1] |= dict(zip((key, f"{key}_low", f"{key}_high"), value, strict=True))
    if rows:
        yield Table(name, section, caption, pd.DataFrame(shown), pd.DataFrame(values))


def _labels(comparison: Comparison, method: str) -> Row:
    results, direction = comparison.results, comparison.direction
    planned = len(direction.rows(results.planned, method=method))
    incomplete = f" {INCOMPLETE}" if len(comparison.runs[method].counts) < planned else ""
    marks = results.mark(direction, method) + incomplete
    return {
        "direction": str(direction),
        "method": method,
        "marks": marks,
        "flags": results.flags(direction, method),
    }


def _answer(comparison: Comparison) -> Row:
    runs, best, results = comparison.runs, comparison.best, comparison.results
    row: Row = {"direction": str(comparison.direction), "split": SPLIT_NAMES[comparison.split]}
    if comparison.baseline:
        row["baseline"] = interval(comparison.baseline)
    elif results.planned_methods(comparison.direction.baseline):
        row["baseline"] = PENDING
    row["untranslated"] = interval(runs[UNTRANSLATED]) if UNTRANSLATED in runs else PENDING
    if best:
        row |= _labels(comparison, best) | {"f1": interval(runs[best]), "patients": runs[best].known_patients}
        row["chosen_on"] = "validation" if comparison.has_validation else row["split"]
        row["marks"] += "" if comparison.has_validation else " (chosen after the fact)"
    elif not comparison.complete:
        row |= {"method": PENDING, "f1": PENDING}
    return row | {"verdict": comparison.verdict}


def _differences(comparison: Comparison) -> Iterator[Row]:
    runs = comparison.runs
    for method, own in runs.items():
        row: Row = _labels(comparison, method) | {"split": comparison.split, "f1": interval(own)}
        for key, other in (("gain_over_untranslated", UNTRANSLATED), ("gain_over_best", comparison.best)):
            if other != method and other in runs:
                row[key] = difference(own, runs[other])
        yield row | ({"marks": row["marks"] + " (best)"} if method == comparison.best else {})


def _variances(comparison: Comparison) -> Iterator[Row]:
    for method, runs in comparison.runs.items():
        if min(runs.counts.shape[:2]) > 1:
            parts = dict(
                zip(("translator", "unet", "interaction"), variance_components(runs.f1()), strict=True)
            )
            total = sum(parts.values())
            shares = {key: f"{part / total:.0%}" if total > 0 else MISSING for key, part in parts.items()}
            variances = {f"{key}_variance": part for key, part in parts.items()}
            yield _labels(comparison, method) | {"sd": number(math.sqrt(total))} | shares | variances


def uncertainty_tables(results: Results) -> Iterator[Table]:
    every = list(comparisons(results, results.all_directions))
    named = {"direction": "Direction", "method": "Method"}
    yield from _table(
        "answer",
        "answer",
        f"Pixel F1 of the {results.source} U-Nets on each stain, without translation and with the method "
        f"that was best on validation. The baseline is the stain's own U-Nets. {INTERVALS}",
        {"direction": "Direction", "split": "Split", "baseline": "Baseline", "untranslated": "Untranslated"}
        | {"f1": "Translated", "method": "Best on validation"},
        [_answer(comparison) for comparison in every if comparison.direction.model_stain == results.source],
    )
    yield from _table(
        "differences",
        "differences",
        "Pixel F1 on the test split (on adapt, for a stain that has none), and paired differences. "
        f"{INTERVALS} The differences also resample the seeds, so with a single seed they leave its luck "
        "out.",
        named
        | {"f1": "F1", "gain_over_untranslated": "Minus untranslated", "gain_over_best": "Minus the best"},
        [row for comparison in every for row in _differences(comparison)],
    )
    yield from _table(
        "variance",
        "variance",
        "The standard deviation of F1 over seeds, and the shares of its variance that come from the "
        "translator's seed, the U-Net's seed and their interaction. With few seeds these shares are rough.",
        named
        | {"sd": "Deviation", "translator": "Translator", "unet": "U-Net", "interaction": "Interaction"},
        [row for comparison in every for row in _variances(comparison)],
    )
