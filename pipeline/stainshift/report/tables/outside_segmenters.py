"""The user's own segmenters: first on their own stain, and then as the judges of every translation."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from stainshift.config.study import UNTRANSLATED, OutsideSegmenter
from stainshift.report.cells import MISSING, PENDING, number
from stainshift.report.comparison import comparisons
from stainshift.report.estimates import estimate_columns, estimate_text, scored_methods
from stainshift.report.results import SPLIT_NAMES, Direction, Results
from stainshift.report.tables.formats import PIXEL_F1, Table
from stainshift.scoring.uncertainty import Estimate

LEAST_SHARE_OF_ROOM = 0.25
"""A segmenter that gets less of the way from chance to a perfect F1 on its own stain does not work."""
Row = tuple[dict[str, str], dict[str, Any]]


def _table(name: str, caption: str, rows: list[Row]) -> Iterator[Table]:
    if rows:
        shown, values = (pd.DataFrame(part) for part in zip(*rows, strict=True))
        yield Table(name, name, caption, shown, values)


def _on_own_stain(results: Results, segmenter: OutsideSegmenter) -> Row:
    stain, split = segmenter.stain, next(iter(results.splits(segmenter.stain)), "")
    scored = scored_methods(results, Direction(stain, stain), split).get(UNTRANSLATED)
    f1, chance = scored.f1() if scored else Estimate(math.nan), results.chance(stain, split)
    if not split:
        finding = f"Unchecked: {stain} has no held-out annotations."
    elif scored is None:
        finding = PENDING
    elif f1.value > chance + LEAST_SHARE_OF_ROOM * (1 - chance):
        finding = "Above chance."
    else:
        finding = "Near or below chance. Check its input range, channel order and resolution."
    shown = {
        "Segmenter": segmenter.name,
        "Its own stain": stain,
        "Split": SPLIT_NAMES.get(split, MISSING),
        "F1": estimate_text(f1, signed=False),
        "Chance": number(chance),
        "Finding": finding,
    }
    named = {"segmenter": segmenter.name, "stain": stain, "split": split}
    return shown, named | estimate_columns("f1", f1) | {"chance": chance, "finding": finding}


def _translations(results: Results, segmenter: OutsideSegmenter) -> Iterator[Row]:
    directions = [way for way in results.all_directions if way.model_stain == segmenter.stain]
    for comparison in comparisons(results, directions):
        way, untranslated = comparison.direction, comparison.scored.get(UNTRANSLATED)
        for method in comparison.candidates:
            scored, is_best = comparison.scored[method], method == comparison.best
            gain = (
                scored.minus(untranslated) if untranslated and method != UNTRANSLATED else Estimate(math.nan)
            )
            shown = {
                "Segmenter": segmenter.name,
                "Direction": str(way),
                "Split": SPLIT_NAMES[comparison.split],
                "Method": results.marked_title(way, method) + " (best)" * is_best,
                "F1": estimate_text(scored.f1(), signed=False),
                "Gain over no translation": estimate_text(gain, signed=True),
            }
            named = {"segmenter": segmenter.name, "direction": str(way), "split": comparison.split}
            estimates = estimate_columns("f1", scored.f1()) | estimate_columns("gain", gain)
            yield (
                shown,
                named | {"method": method, "flags": results.flags(way, method), "best": is_best} | estimates,
            )


def outside_segmenter_tables(results: Results) -> Iterator[Table]:
    judged = [(results.judged_by(own.name), own) for own in results.study.outside_segmenters]
    yield from _table(
        "own_stain",
        f"{PIXEL_F1} of each of your segmenters on real images of the stain that it knows. If it is lower "
        "than you have measured elsewhere, the study's other scores cannot be trusted.",
        [_on_own_stain(*pair) for pair in judged],
    )
    yield from _table(
        "own_segmenters",
        f"{PIXEL_F1} of your segmenters on other stains, as they are and after each translation. The "
        "differences are paired by patient. The best is chosen on validation, or after the fact if the stain "
        f"has no validation annotations.",
        [row for pair in judged for row in _translations(*pair)],
    )
