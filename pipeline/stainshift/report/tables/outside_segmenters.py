"""The user's own segmenters: first on their own stain, and then as the judges of every translation."""

from collections.abc import Iterator

from stainshift.config.study import UNTRANSLATED, OutsideSegmenter
from stainshift.report.cells import MISSING, PENDING, number
from stainshift.report.cohort import SPLIT_NAMES
from stainshift.report.comparison import comparisons
from stainshift.report.directions import Direction
from stainshift.report.estimates import Reported, scored_methods
from stainshift.report.results import Results
from stainshift.report.tables.formats import PIXEL_F1, Row, Table, table_of

LEAST_SHARE_OF_ROOM = 0.25
"""A segmenter that gets less of the way from chance to a perfect F1 on its own stain does not work."""


def _on_own_stain(results: Results, segmenter: OutsideSegmenter) -> Row:
    stain, split = segmenter.stain, results.cohort.first_split(segmenter.stain) or ""
    scored = scored_methods(results, Direction(stain, stain), split).get(UNTRANSLATED)
    f1, chance = scored.f1() if scored else Reported(), results.scores.chance(stain, split)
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
        "F1": f1,
        "Chance": number(chance),
        "Finding": finding,
    }
    named = {"segmenter": segmenter.name, "stain": stain, "split": split}
    return shown, named | f1.columns("f1") | {"chance": chance, "finding": finding}


def _translations(results: Results, segmenter: OutsideSegmenter) -> Iterator[Row]:
    directions = [way for way in results.design.all_directions if way.model_stain == segmenter.stain]
    for comparison in comparisons(results, directions):
        way, untranslated = comparison.direction, comparison.scored.get(UNTRANSLATED)
        for method in comparison.candidates:
            scored, is_best = comparison.scored[method], method == comparison.best
            gain = scored.minus(untranslated) if untranslated and method != UNTRANSLATED else Reported()
            shown = {
                "Segmenter": segmenter.name,
                "Direction": str(way),
                "Split": SPLIT_NAMES[comparison.split],
                "Method": results.marks.title(method, way) + " (best)" * is_best,
                "F1": scored.f1(),
                "Gain over no translation": gain,
            }
            named = {"segmenter": segmenter.name, "direction": str(way), "split": comparison.split}
            about = {"method": method, "flags": results.checks.flags(way, method), "best": is_best}
            yield shown, named | about | scored.f1().columns("f1") | gain.columns("gain")


def outside_segmenter_tables(results: Results) -> Iterator[Table]:
    judged = [(results.judged_views[given.name], given) for given in results.study.outside_segmenters]
    yield from table_of(
        "own_stain",
        f"{PIXEL_F1} of each of your segmenters on real images of the stain that it knows. If it is lower "
        "than you have measured elsewhere, the study's other scores cannot be trusted.",
        [_on_own_stain(*pair) for pair in judged],
    )
    yield from table_of(
        "own_segmenters",
        f"{PIXEL_F1} of your segmenters on other stains, as they are and after each translation. The "
        "differences are paired by patient. The best is chosen on validation, or after the fact if the stain "
        f"has no validation annotations.",
        [row for pair in judged for row in _translations(*pair)],
    )
