"""The study's answer, and the tables of intervals and variances behind it."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from stainshift.config.study import UNTRANSLATED
from stainshift.report.cells import MISSING, PENDING, number
from stainshift.report.comparison import Comparison, comparisons
from stainshift.report.estimates import OneSeedEstimate, estimate_columns, estimate_text
from stainshift.report.marks import INCOMPLETE
from stainshift.report.names import OWN_LABELS
from stainshift.report.results import SPLIT_NAMES, Results
from stainshift.report.tables.formats import PIXEL_F1, Table, with_last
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
        shown.append(texts)
        estimates = {key: value for key, value in row.items() if isinstance(value, Estimate)}
        values.append({key: value for key, value in row.items() if key not in (*estimates, "title")})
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
    return {
        "direction": str(direction),
        "method": method,
        "title": results.marked_title(direction, method) + incomplete,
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
    elif not comparison.complete:
        row |= dict.fromkeys(("method", "f1", "title", "after"), PENDING)
    row |= {"verdict": comparison.verdict, "chance": comparison.chance}
    if comparison.translator and comparison.after:
        title = results.marked_title(comparison.direction, comparison.translator)
        row["title"] = title if comparison.has_validation else f"{title} (chosen after the fact)"
        row |= {"translator": comparison.translator, "after": comparison.after.f1(), "gain": comparison.gain}
    return row


def _differences(comparison: Comparison) -> Iterator[Row]:
    scored = comparison.scored
    for method, own in scored.items():
        row: Row = _labels(comparison, method) | {"split": comparison.split, "f1": own.f1()}
        for key, other in (("gain_over_untranslated", UNTRANSLATED), ("gain_over_best", comparison.best)):
            if other != method and other in scored:
                row[key] = own.minus(scored[other])
        if method == comparison.best:
            row["title"] += " (best)"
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
    named = {"direction": "Direction", "title": "Method"}
    yield from _table(
        "answer",
        "answer",
        f"{PIXEL_F1} of the {results.source} U-Nets on each stain, before and after the translation that was "
        "best on the validation images.",
        {"direction": "Direction", "split": "Split", "untranslated": "Before", "after": "After"}
        | {"baseline": OWN_LABELS, "gain": "Gain", "chance": "Chance", "title": "Translation"},
        [_answer(comparison) for comparison in every if comparison.direction.model_stain == results.source],
    )
    yield from _table(
        "differences",
        "differences",
        f"{PIXEL_F1} of each method on the test images (the adapt images of a stain that has none), and its "
        f"differences from others on the same patients. {CHOSEN}",
        named
        | {
            "f1": "F1",
            "gain_over_untranslated": "Gain over no translation",
            "gain_over_best": "Minus the best",
        },
        [row for comparison in every for row in _differences(comparison)],
    )
    yield from _table(
        "variance",
        "variance",
        "The standard deviation of F1 over seeds, which are repetitions of a training, and the shares of "
        "its variance that come from the "
        "translator's seed, the U-Net's seed and their interaction. "
        "With few seeds these shares are rough.",
        named
        | {"sd": "Deviation", "translator": "Translator", "unet": "U-Net", "interaction": "Interaction"},
        [row for comparison in every for row in _variances(comparison)],
    )
