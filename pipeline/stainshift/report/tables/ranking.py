"""The rankings by a label-free score, and each score's accuracy against F1."""

from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from stainshift.report.cells import MISSING, number
from stainshift.report.cohort import SPLIT_NAMES
from stainshift.report.estimates import Reported
from stainshift.report.ranking import Ranking, rankings
from stainshift.report.results import Results
from stainshift.report.tables.formats import Table
from stainshift.scoring.ranking import CEILING, LEAST_METHODS, SCORES

SHOWN_RANKS = 10


def score_meanings(columns: Iterable[str]) -> str:
    """Return a sentence on each of these label-free scores, for the end of a caption."""
    scores = (SCORES[column] for column in dict.fromkeys(columns))
    told = ((score.title, score.meaning or f"{score.definition}.") for score in scores)
    return "".join(f" {title}: {meaning[0].lower()}{meaning[1:]}" for title, meaning in told)


def _ranking_table(ranking: Ranking) -> Table:
    ranked, first = ranking.ranked, ranking.ranked.head(SHOWN_RANKS)
    shown = {
        "Rank": first["rank"].astype(str),
        "Method": ranking.results.marks.titles(first),
        "Seed": [MISSING if pd.isna(seed) else str(seed) for seed in first["method_seed"]],
        "Epoch": first["epoch"],
    }
    for column in ranking.shown_scores:
        score = SCORES[column]
        arrow = "↑" if score.higher_is_better else "↓"
        shown[f"{score.title} {arrow}"] = first[column].map(number)
    if ranking.split:
        shown[f"{SPLIT_NAMES[ranking.split].capitalize()} F1"] = first["f1"].map(number)
    caption = (
        f"{ranking.direction}: the first {len(first)} of {len(ranked)} candidates, ranked by "
        f"{ranking.score_name} without any label. A candidate is one training (seed) of a "
        "method at one point of that training (epoch). An arrow points to better values."
        f"{score_meanings(ranking.shown_scores)}"
    )
    name = ranking.results.design.file_name("ranking", ranking.direction)
    section = "ranking_tested" if ranking.split else "ranking_blind"
    return Table(name, section, caption, pd.DataFrame(shown), ranked)


def _accuracy_caption(every: list[Ranking]) -> str:
    images = (
        "Score and F1 come from the same images, which can flatter the score; against the F1 of the "
        "validation images they do not."
    )
    if any(ranking.field_splits for ranking in every):
        images = (
            "“F1 from” says whether that F1 comes from images that the score reads, which can flatter it. "
            "The correlation with the F1 of the validation images is given for scores that do not read them. "
            "The CSV file also has the scores that are not shown."
        )
    if any(CEILING in ranking.accuracies for ranking in every):
        images += (
            " The ceiling is outline F1 with true labels in the place of the segmenter's outlines, on the "
            "same fields. A score without labels can be expected to beat it only by luck."
        )
    return (
        "Each label-free score against held-out F1: Spearman's correlation, signed so that 1 is a perfect "
        f"ranking, and the F1 lost by trusting its first choice or a random one. {images} The "
        f"95% intervals are for other methods like these. They need {LEAST_METHODS} methods, since the seeds "
        "and snapshots of one count once."
    )


def _accuracy_table(every: list[Ranking]) -> Iterator[Table]:
    has_fields = any(ranking.field_splits for ranking in every)
    shown: list[dict[str, Any]] = []
    values: list[dict[str, Any]] = []
    for ranking in every:
        for score, accuracy in ranking.accuracies.items():
            correlation = Reported(*accuracy.correlation)
            elsewhere = ranking.on_other_images.get(score, Reported())
            if score in (*ranking.shown_scores, CEILING):
                shown.append(
                    {
                        "Direction": str(ranking.direction),
                        "Score": SCORES[score].title,
                        **({"F1 from": ranking.tested_on(score)} if has_fields else {}),
                        "Candidates": str(accuracy.candidates),
                        "Rank correlation": correlation,
                        "On validation images": elsewhere,
                        "F1 lost": number(accuracy.lost),
                        "Lost at random": number(accuracy.lost_at_random),
                    }
                )
            names = {"direction": str(ranking.direction), "split": ranking.split, "score": score}
            values.append(
                names
                | vars(accuracy)
                | correlation.columns("correlation")
                | elsewhere.columns("validation_correlation")
                | ({"f1_from": ranking.tested_on(score)} if has_fields else {})
            )
    if shown:
        yield Table(
            "label_free", "trials", _accuracy_caption(every), pd.DataFrame(shown), pd.DataFrame(values)
        )


def ranking_tables(results: Results) -> Iterator[Table]:
    every = rankings(results)
    yield from map(_ranking_table, every)
    yield from _accuracy_table(every)
