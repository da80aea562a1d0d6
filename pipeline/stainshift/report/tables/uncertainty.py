"""The study's answer, and the tables of intervals and variances behind it."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from stainshift.config.study import UNTRANSLATED
from stainshift.report.cells import INCOMPLETE, MISSING, PENDING, number
from stainshift.report.comparison import Comparison, comparisons
from stainshift.report.estimates import INTERVALS, OneSeedEstimate, estimate_columns, estimate_text
from stainshift.report.results import SPLIT_NAMES, Results
from stainshift.report.tables.formats import Table, with_last
from stainshift.scoring.uncertainty import Estimate, variance_components

CHOSEN = "The intervals of the best are wider, since the best of several tends to have had lucky seeds."
Row = dict[str, Any]


def _table(
    name: str, section: str, caption: str, columns: dict[str, str], rows: list[Row]
) -> Iterator[Table]:
    """`columns` gives the heading of each key that is shown.

    An estimate takes three CSV columns, and is listed under `one_seed` if it rests on a single seed.
    """
    shown, values = [], []
    for row in rows:
        texts = {}
        for key, heading in columns.items():
            if key == "chance":
                texts[heading] = number(row[key])
            else:
                texts[heading] = estimate_text(row.get(key), signed="gain" in key)
        texts[columns["method"]] += row.pop("marks", "")
        shown.append(texts)
        estimates = {key: value for key, value in row.items() if isinstance(value, Estimate)}
        values.append({key: value for key, value in row.items() if key not in estimates})
        for key, estimate in estimates.items():
            values[-1] |= estimate_columns(key, estimate)
        if estimates:
            values[-1]["one_seed"] = " ".join(
                k for k, e in estimates.items() if isinstance(e, OneSeedEstimate)
            )
    if rows:
        table = with_last(pd.DataFrame(values), "chance", "one_seed")
        yield Table(name, section, caption, pd.DataFrame(shown), table)


def _labels(comparison: Comparison, method: str) -> Row:
    results, direction = comparison.results, comparison.direction
    planned = len(direction.rows(results.planned, method=method))
    incomplete = f" {INCOMPLETE}" if len(comparison.scored[method].runs.counts) < planned else ""
    marks = results.mark(direction, method) + incomplete
    return {
        "direction": str(direction),
        "method": method,
        "marks": marks,
        "flags": results.flags(direction, method),
    }


def _answer(comparison: Comparison) -> Row:
    scored, best, results = comparison.scored, comparison.best, comparison.results
    row: Row = {"direction": str(comparison.direction), "split": SPLIT_NAMES[comparison.split]}
    if comparison.baseline:
        row["baseline"] = comparison.baseline.f1()
    elif results.planned_methods(comparison.direction.baseline):
        row["baseline"] = PENDING
    row["untranslated"] = scored[UNTRANSLATED].f1() if UNTRANSLATED in scored else PENDING
    if best:
        row |= _labels(comparison, best) | {
            "f1": scored[best].f1(),
            "patients": scored[best].runs.known_patients,
        }
        row["chosen_on"] = "validation" if comparison.has_validation else row["split"]
        row["marks"] += "" if comparison.has_validation else " (chosen after the fact)"
    elif not comparison.complete:
        row |= {"method": PENDING, "f1": PENDING}
    return row | {"verdict": comparison.verdict, "chance": comparison.chance}


def _differences(comparison: Comparison) -> Iterator[Row]:
    scored = comparison.scored
    for method, own in scored.items():
        row: Row = _labels(comparison, method) | {"split": comparison.split, "f1": own.f1()}
        for key, other in (("gain_over_untranslated", UNTRANSLATED), ("gain_over_best", comparison.best)):
            if other != method and other in scored:
                row[key] = own.minus(scored[other])
        if method == comparison.best:
            row["marks"] += " (best)"
        yield row


def _variances(comparison: Comparison) -> Iterator[Row]:
    for method, scored in comparison.scored.items():
        runs = scored.runs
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
        f"Pixel F1 of the {results.source} U-Nets on each stain, without translation and with whatever was "
        "best on validation, which may be no translation. Chance is the F1 of predicting all foreground, and "
        f"the baseline is the stain's own U-Nets. {INTERVALS} {CHOSEN}",
        {"direction": "Direction", "split": "Split", "chance": "Chance", "baseline": "Baseline"}
        | {"untranslated": "Untranslated", "f1": "With the best", "method": "Best on validation"},
        [_answer(comparison) for comparison in every if comparison.direction.model_stain == results.source],
    )
    yield from _table(
        "differences",
        "differences",
        "Pixel F1 on the test split (on adapt, for a stain that has none), and paired differences. "
        f"{INTERVALS} {CHOSEN}",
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
