"""The rankings by a label-free score, and each score's accuracy against F1."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from stainshift.report.cells import MISSING, number
from stainshift.report.estimates import estimate_columns, estimate_text
from stainshift.report.ranking import Ranking, rankings
from stainshift.report.results import SPLIT_NAMES, Results, flag_mark
from stainshift.report.tables.formats import Table
from stainshift.scoring.ranking import LABEL_FREE_SCORES, LEAST_METHODS
from stainshift.scoring.uncertainty import Estimate

SHOWN_RANKS = 10


def _ranking_table(ranking: Ranking) -> Table:
    ranked, first = ranking.ranked, ranking.ranked.head(SHOWN_RANKS)
    shown = {
        "Rank": first["rank"].astype(str),
        "Method": first["method"] + first["flags"].map(flag_mark),
        "Seed": [MISSING if pd.isna(seed) else str(seed) for seed in first["method_seed"]],
        "Epoch": first["epoch"],
    }
    for column, score in LABEL_FREE_SCORES.items():
        arrow = "↑" if score.higher_is_better else "↓"
        shown[f"{score.title} {arrow}"] = first[column].map(number)
    if ranking.split:
        shown[f"{SPLIT_NAMES[ranking.split].capitalize()} F1"] = first["f1"].map(number)
    caption = (
        f"{ranking.direction}: the first {len(first)} of {len(ranked)} candidates, ranked by "
        f"{ranking.score_name} without any label. An arrow points to better values."
    )
    name = ranking.results.file_name("ranking", ranking.direction)
    section = "ranking_tested" if ranking.split else "ranking_blind"
    return Table(name, section, caption, pd.DataFrame(shown), ranked)


def _accuracy_table(every: list[Ranking]) -> Iterator[Table]:
    shown: list[dict[str, str]] = []
    values: list[dict[str, Any]] = []
    for ranking in every:
        for score, accuracy in ranking.accuracies.items():
            elsewhere = ranking.on_other_images.get(score, Estimate(float("nan")))
            shown.append(
                {
                    "Direction": str(ranking.direction),
                    "Score": LABEL_FREE_SCORES[score].title,
                    "Candidates": str(accuracy.candidates),
                    "Rank correlation": estimate_text(accuracy.correlation, signed=False),
                    "On validation images": estimate_text(elsewhere, signed=False),
                    "F1 lost": number(accuracy.lost),
                    "Lost at random": number(accuracy.lost_at_random),
                }
            )
            names = {"direction": str(ranking.direction), "split": ranking.split, "score": score}
            values.append(
                names
                | vars(accuracy)
                | estimate_columns("correlation", accuracy.correlation)
                | estimate_columns("validation_correlation", elsewhere)
            )
    caption = (
        "Each label-free score against held-out F1: Spearman's correlation, signed so that 1 is a perfect "
        "ranking, and the F1 lost by trusting its first choice or a random one. Score and F1 come from the "
        "same images, which can flatter the score; against the F1 of the validation images they do not. The "
        f"95% intervals are for other methods like these. They need {LEAST_METHODS} methods, since the seeds "
        "and snapshots of one count once."
    )
    if shown:
        yield Table("label_free", "trials", caption, pd.DataFrame(shown), pd.DataFrame(values))


def ranking_tables(results: Results) -> Iterator[Table]:
    every = rankings(results)
    yield from map(_ranking_table, every)
    yield from _accuracy_table(every)
