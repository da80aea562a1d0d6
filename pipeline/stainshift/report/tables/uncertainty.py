"""The study's answer, and the tables of intervals and variances behind it."""

import math
from collections.abc import Iterator
from typing import Any

from stainshift.config.study import UNTRANSLATED
from stainshift.report.cells import MISSING, PENDING, number
from stainshift.report.cohort import SPLIT_NAMES
from stainshift.report.comparison import Comparison, comparisons
from stainshift.report.estimates import Reported
from stainshift.report.marks import INCOMPLETE
from stainshift.report.results import Results
from stainshift.report.tables.formats import OWN_LABELS_KEY, PIXEL_F1, Row, Table, table_of
from stainshift.report.titles import OWN_LABELS
from stainshift.scoring.uncertainty import variance_components

CHOSEN = "The intervals of the best are wider, since the best of several tends to have had lucky seeds."
ANSWER_HEADINGS = {
    "direction": "Direction",
    "split": "Split",
    "untranslated": "Before",
    "after": "After",
    OWN_LABELS_KEY: OWN_LABELS,
    "gain": "Gain",
}
VARIANCE_HEADINGS = {"translator": "Translator", "unet": "U-Net", "interaction": "Interaction"}


def _columns(values: dict[str, Any]) -> dict[str, Any]:
    """Give each reported value its three columns, and list those that rest on one seed under `one_seed`."""
    reported = {key: value for key, value in values.items() if isinstance(value, Reported)}
    columns = {key: value for key, value in values.items() if key not in reported}
    for key, value in reported.items():
        columns |= value.columns(key)
    one_seed = {"one_seed": " ".join(key for key, value in reported.items() if value.one_seed)}
    return columns | one_seed if reported else columns


def _named(comparison: Comparison, method: str) -> Row:
    results, direction = comparison.results, comparison.direction
    planned = len(direction.rows(results.design.planned, method=method))
    incomplete = f" {INCOMPLETE}" * (len(comparison.scored[method].runs.counts) < planned)
    shown = {"Direction": str(direction), "Method": results.marks.title(method, direction) + incomplete}
    flags = results.checks.flags(direction, method)
    return shown, {"direction": str(direction), "method": method, "flags": flags}


def _answer(comparison: Comparison) -> Row:
    scored, best, results, title = comparison.scored, comparison.best, comparison.results, MISSING
    values: dict[str, Any] = {"direction": str(comparison.direction), "split": SPLIT_NAMES[comparison.split]}
    if comparison.baseline:
        values[OWN_LABELS_KEY] = comparison.baseline.f1()
    elif results.design.planned_methods(comparison.direction.baseline):
        values[OWN_LABELS_KEY] = PENDING
    values["untranslated"] = scored[UNTRANSLATED].f1() if UNTRANSLATED in scored else PENDING
    if best:
        named, about = _named(comparison, best)
        title = named["Method"]
        values |= about | {"f1": scored[best].f1(), "patients": scored[best].runs.known_patients}
        values["chosen_on"] = "validation" if comparison.has_validation else values["split"]
    elif not comparison.complete:
        title = PENDING
        values |= dict.fromkeys(("method", "f1", "after"), PENDING)
    values |= {"verdict": comparison.verdict, "chance": comparison.chance}
    if (translator := comparison.translator) and comparison.after:
        title = results.marks.title(translator, comparison.direction)
        title += "" if comparison.has_validation else " (chosen after the fact)"
        values |= {"translator": translator, "after": comparison.after.f1(), "gain": comparison.gain}
    shown = {heading: values.get(key) for key, heading in ANSWER_HEADINGS.items()}
    return shown | {"Chance": number(comparison.chance), "Translation": title}, _columns(values)


def _differences(comparison: Comparison) -> Iterator[Row]:
    every, best = comparison.scored, comparison.best
    for method, scored in every.items():
        shown, values = _named(comparison, method)
        values |= {"split": comparison.split, "f1": scored.f1()}
        shown |= {"Method": shown["Method"] + " (best)" * (method == best), "F1": values["f1"]}
        for key, heading, other in (
            ("gain_over_untranslated", "Gain over no translation", UNTRANSLATED),
            ("gain_over_best", "Minus the best", best),
        ):
            if other != method and other in every:
                values[key] = scored.minus(every[other])
            shown[heading] = values.get(key)
        yield shown, _columns(values)


def _variances(comparison: Comparison) -> Iterator[Row]:
    for method, scored in comparison.scored.items():
        if min(scored.runs.counts.shape[:2]) > 1:
            parts = dict(zip(VARIANCE_HEADINGS, variance_components(scored.runs.f1()), strict=True))
            total, (shown, values) = sum(parts.values()), _named(comparison, method)
            shown["Deviation"] = values["sd"] = number(math.sqrt(total))
            for key, heading in VARIANCE_HEADINGS.items():
                shown[heading] = values[key] = f"{parts[key] / total:.0%}" if total > 0 else MISSING
            yield shown, values | {f"{key}_variance": part for key, part in parts.items()}


def uncertainty_tables(results: Results) -> Iterator[Table]:
    every = list(comparisons(results, results.design.all_directions))
    yield from table_of(
        "answer",
        f"{PIXEL_F1} of the {results.source} U-Nets on each stain, before and after the translation that was "
        "best on the validation images. The gain is after minus before.",
        [_answer(comparison) for comparison in every if comparison.direction.model_stain == results.source],
    )
    yield from table_of(
        "differences",
        f"{PIXEL_F1} of each method on the test images (the adapt images of a stain that has none), and its "
        f"differences from others on the same patients. {CHOSEN}",
        [row for comparison in every for row in _differences(comparison)],
    )
    yield from table_of(
        "variance",
        "The standard deviation of F1 over seeds, which are repetitions of a training, and the shares of its "
        "variance that come from the translator's seed, the U-Net's seed and their interaction. With few "
        "seeds these shares are rough.",
        [row for comparison in every for row in _variances(comparison)],
    )
