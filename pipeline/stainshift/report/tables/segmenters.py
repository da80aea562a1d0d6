"""The pretrained segmenters: on every stain from every stain's labels, and beside the best translation."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from stainshift.config.study import UNTRANSLATED
from stainshift.report.cells import MISSING, PENDING, number
from stainshift.report.comparison import Comparison, comparisons
from stainshift.report.estimates import (
    OneSeedEstimate,
    Scored,
    estimate_columns,
    estimate_text,
    scored_segmenters,
)
from stainshift.report.results import SPLIT_NAMES, Direction, Results, directions_of
from stainshift.report.tables.formats import OBJECT_F1_MEANS, PIXEL_F1, Table
from stainshift.scoring.f1 import pooled
from stainshift.scoring.uncertainty import Estimate

UNKNOWN = Estimate(math.nan)
Row = tuple[dict[str, str], dict[str, Any]]
"""A row as it is shown, and the values behind it."""


def _table(name: str, caption: str, rows: list[Row]) -> Iterator[Table]:
    if rows:
        shown, values = (pd.DataFrame(part) for part in zip(*rows, strict=True))
        yield Table(name, name, caption, shown.fillna(MISSING), values)


def _f1_by_seed(counts: pd.DataFrame, name: str, direction: Direction, split: str) -> "pd.Series[float]":
    return pooled(direction.rows(counts, method=name, split=split))["f1"]


def _scores(results: Results, name: str, direction: Direction, split: str) -> Row:
    scored = scored_segmenters(results, direction, split).get(name)
    f1, chance = scored.f1() if scored else UNKNOWN, results.chance(direction.image_stain, split)
    by_seed = _f1_by_seed(results.segmenter_scores, name, direction, split)
    object_f1 = _f1_by_seed(results.segmenter_objects, name, direction, split).mean()
    shown = {
        "Segmenter": name,
        "Labels": direction.model_stain,
        "Images": direction.image_stain,
        "Split": SPLIT_NAMES[split],
        "Pixel F1": estimate_text(f1, signed=False) if scored else PENDING,
        "Seeds' deviation": number(by_seed.std()),
        "Object F1": number(object_f1),
        "Chance": number(chance),
    }
    values = {
        "segmenter": name,
        "labels": direction.model_stain,
        "images": direction.image_stain,
        "split": split,
    }
    return shown, {
        **values,
        **estimate_columns("f1", f1),
        "f1_sd": by_seed.std(),
        "seeds": len(by_seed),
        "object_f1": object_f1,
        "chance": chance,
        "one_seed": isinstance(f1, OneSeedEstimate),
    }


def _best_translation(comparison: Comparison, segmenter: Scored | None) -> Row:
    """In a study without translators, that is leaving the images untranslated."""
    if not comparison.complete:
        return {"Best translation": PENDING}, {}
    results, method = comparison.results, comparison.best or UNTRANSLATED
    translated = comparison.scored[method]
    f1 = translated.f1()
    gain = segmenter.minus(translated, shared_seeds=False) if segmenter else UNKNOWN
    after_the_fact = (
        " (chosen after the fact)"
        if translated.runs.chosen_on_these_patients and not comparison.has_validation
        else ""
    )
    shown = {
        "Best translation": results.marked_title(comparison.direction, method) + after_the_fact,
        "U-Nets' F1 with it": estimate_text(f1, signed=False),
        "Segmenter minus U-Nets": estimate_text(gain, signed=True),
    }
    return shown, {
        "method": method,
        "flags": results.flags(comparison.direction, method),
        **estimate_columns("translation_f1", f1),
        **estimate_columns("gain", gain),
        "gain_one_seed": isinstance(gain, OneSeedEstimate),
    }


def _answers(results: Results) -> Iterator[Row]:
    for direction in results.directions(to_source=True):
        split = next((split for split in results.splits(direction.image_stain) if split != "val"), None)
        if split is None:
            continue
        scored = scored_segmenters(results, direction, split)
        comparison = next(comparisons(results, [direction]), None)
        for name in direction.rows(results.planned_segmenters)["method"]:
            own_shown, own_values = _scores(results, name, direction, split)
            shown = {heading: own_shown[heading] for heading in ("Images", "Split", "Segmenter")}
            shown["Its F1"] = own_shown["Pixel F1"]
            beside = _best_translation(comparison, scored.get(name)) if comparison else ({}, {})
            yield shown | beside[0] | {"Chance": own_shown["Chance"]}, own_values | beside[1]


def segmenter_tables(results: Results) -> Iterator[Table]:
    caption = f"{PIXEL_F1} from {results.source} labels alone: the pretrained segmenter on real images"
    if not results.planned.empty:
        caption += (
            f", beside the {results.source} U-Nets after the translation that was best on validation, which "
            "may be none. The difference is paired by patient. Where its interval holds zero, these images "
            "do not show which is better"
        )
    yield from _table("segmenter_answer", f"{caption}.", list(_answers(results)))

    planned = results.planned_segmenters
    caption = (
        f"{PIXEL_F1} of each pretrained segmenter, trained on one stain's labels and applied to real images "
        "of each stain: the mean of its seeds, which are repetitions of its training, and their standard "
        f"deviation. {OBJECT_F1_MEANS}"
    )
    for table, validating in (("segmenters", False), ("segmenters_val", True)):
        rows = [
            _scores(results, name, direction, split)
            for name, direction in zip(planned["method"], directions_of(planned), strict=True)
            for split in results.splits(direction.image_stain)
            if (split == "val") == validating
        ]
        yield from _table(table, caption, rows)
