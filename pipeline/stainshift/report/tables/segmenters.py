"""The named segmenters: on every stain from every stain's labels, and beside the best translation."""

from collections.abc import Iterator

import pandas as pd

from stainshift.config.study import UNTRANSLATED
from stainshift.report.cells import PENDING, number
from stainshift.report.cohort import SPLIT_NAMES
from stainshift.report.comparison import Comparison, comparisons
from stainshift.report.directions import Direction, directions_of
from stainshift.report.estimates import Reported, Scored, scored_segmenters
from stainshift.report.results import Results
from stainshift.report.tables.formats import OBJECT_F1_MEANS, PIXEL_F1, Row, Table, table_of
from stainshift.scoring.f1 import pooled


def _f1_by_seed(counts: pd.DataFrame, name: str, direction: Direction, split: str) -> "pd.Series[float]":
    return pooled(direction.rows(counts, method=name, split=split))["f1"]


def _is_repeated(results: Results) -> bool:
    """Return whether any named segmenter has scores of several seeds."""
    return results.scores.of_segmenters["model_seed"].nunique() > 1


def _scores(results: Results, name: str, direction: Direction, split: str) -> Row:
    scored = scored_segmenters(results, direction, split).get(name)
    f1, chance = scored.f1() if scored else Reported(), results.scores.chance(direction.image_stain, split)
    by_seed = _f1_by_seed(results.scores.of_segmenters, name, direction, split)
    object_f1 = _f1_by_seed(results.objects.of_segmenters, name, direction, split).mean()
    shown = {
        "Segmenter": name,
        "Labels": " + ".join(results.design.pooled.get(name, [direction.model_stain])),
        "Images": direction.image_stain,
        "Split": SPLIT_NAMES[split],
        "Pixel F1": f1 if scored else PENDING,
        **({"Seeds' deviation": number(by_seed.std())} if _is_repeated(results) else {}),
        "Object F1": number(object_f1),
        "Chance": number(chance),
    }
    return shown, {
        "segmenter": name,
        "labels": direction.model_stain,
        "images": direction.image_stain,
        "split": split,
        **f1.columns("f1"),
        "f1_sd": by_seed.std(),
        "seeds": len(by_seed),
        "object_f1": object_f1,
        "chance": chance,
        "one_seed": f1.one_seed,
    }


def _best_translation(comparison: Comparison, segmenter: Scored | None) -> Row:
    """Return the cells of the best translation. Without translators, that is to leave the images alone."""
    if not comparison.complete:
        return {"Best translation": PENDING}, {}
    results, method = comparison.results, comparison.best or UNTRANSLATED
    translated = comparison.scored[method]
    f1, title = translated.f1(), results.marks.title(method, comparison.direction)
    gain = segmenter.minus(translated, shared_seeds=False) if segmenter else Reported()
    on_these = translated.runs.chosen_on_these_patients and not comparison.has_validation
    shown = {
        "Best translation": title + " (chosen after the fact)" if on_these else title,
        "U-Nets' F1 with it": f1,
        "Segmenter minus U-Nets": gain,
    }
    return shown, {
        "method": method,
        "flags": results.checks.flags(comparison.direction, method),
        **f1.columns("translation_f1"),
        **gain.columns("gain"),
        "gain_one_seed": gain.one_seed,
    }


def _answers(results: Results) -> Iterator[Row]:
    for direction in results.design.directions(to_source=True):
        if not (split := results.cohort.testing_split(direction.image_stain)):
            continue
        scored = scored_segmenters(results, direction, split)
        comparison = next(comparisons(results, [direction]), None)
        for name in direction.rows(results.design.planned_segmenters)["method"]:
            cells, values = _scores(results, name, direction, split)
            shown = {heading: cells[heading] for heading in ("Images", "Split", "Segmenter")}
            shown["Its F1"] = cells["Pixel F1"]
            beside = _best_translation(comparison, scored.get(name)) if comparison else ({}, {})
            yield shown | beside[0] | {"Chance": cells["Chance"]}, values | beside[1]


def _pooled_answers(results: Results) -> Iterator[Row]:
    for direction in results.design.pooled_directions:
        if not (split := results.cohort.testing_split(direction.image_stain)):
            continue
        scored = scored_segmenters(results, direction, split)
        of_source = scored_segmenters(results, Direction(direction.image_stain, results.source), split)
        for name in direction.rows(results.design.planned_segmenters)["method"]:
            cells, values = _scores(results, name, direction, split)
            shown = {heading: cells[heading] for heading in ("Images", "Split", "Segmenter", "Labels")}
            shown["Its F1"] = cells["Pixel F1"]
            if of_source and name in scored:
                other, alone = next(iter(of_source.items()))
                gain = scored[name].minus(alone, shared_seeds=False)
                shown |= {f"{other}, from {results.source} alone": alone.f1(), "Difference": gain}
                values |= {
                    "source_segmenter": other,
                    **alone.f1().columns("source_f1"),
                    **gain.columns("gain"),
                }
            yield shown | {"Chance": cells["Chance"]}, values


def segmenter_tables(results: Results) -> Iterator[Table]:
    noun = results.design.segmenter_noun
    caption = (
        f"{PIXEL_F1} of each pooled {noun}, which learnt from the training images of all stains under "
        "Labels. Any difference is paired by patient."
    )
    yield from table_of("pooled_answer", caption, _pooled_answers(results))

    caption = f"{PIXEL_F1} from {results.source} labels alone: the {noun} on real images"
    if not results.design.planned.empty:
        caption += (
            f", beside the {results.source} U-Nets after the translation that was best on validation, which "
            "may be none. The difference is paired by patient. Where its interval holds zero, these images "
            "do not show which is better"
        )
    yield from table_of("segmenter_answer", f"{caption}.", _answers(results))

    planned = results.design.planned_segmenters
    labels = "the labels that its row names" if results.design.pooled else "one stain's labels"
    seeds = ": the mean of its seeds, which are repetitions of its training, and their standard deviation"
    caption = (
        f"{PIXEL_F1} of each {noun}, trained on {labels} and applied to real images of each stain"
        f"{seeds * _is_repeated(results)}. {OBJECT_F1_MEANS}"
    )
    for table, validating in (("segmenters", False), ("segmenters_val", True)):
        rows = [
            _scores(results, name, direction, split)
            for name, direction in zip(planned["method"], directions_of(planned), strict=True)
            for split in results.cohort.splits(direction.image_stain)
            if (split == "val") == validating
        ]
        yield from table_of(table, caption, rows)
