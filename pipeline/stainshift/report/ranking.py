"""Ranking translators by a label-free score, and how well each score ranks where there are labels."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from stainshift.report.estimates import estimate_text
from stainshift.report.results import Direction, Results
from stainshift.scoring.f1 import FINAL, pooled
from stainshift.scoring.ranking import (
    LABEL_FREE_SCORES,
    RankingAccuracy,
    merit,
    ranking_accuracy,
    ranking_score,
)
from stainshift.scoring.uncertainty import Estimate

CANDIDATE = ["method", "method_seed", "epoch"]


def _accuracies(candidates: pd.DataFrame) -> dict[str, RankingAccuracy]:
    """By label-free score, for those that enough candidates have together with an F1."""
    accuracies = {}
    for score in LABEL_FREE_SCORES:
        if accuracy := ranking_accuracy(candidates, score):
            accuracies[score] = accuracy
    return accuracies


@dataclass(frozen=True)
class Ranking:
    """The translators of one target into the source, in the order of a label-free score."""

    results: Results
    direction: Direction

    @property
    def score(self) -> str:
        return ranking_score(self.results.study.unet.seeds)

    @property
    def score_name(self) -> str:
        return LABEL_FREE_SCORES[self.score].title.lower()

    @property
    def split(self) -> str | None:
        """The split whose F1 tests the label-free scores. None if the target has no held-out labels."""
        return next(iter(self.results.splits(self.direction.image_stain)), None)

    def _ranked_with_f1(self, split: str | None) -> pd.DataFrame:
        own = self.direction.rows(self.results.label_free)
        own = own.loc[merit(own, self.score).sort_values(ascending=False, kind="stable").index]
        runs = self.direction.rows(pooled(self.results.scores), split=split)
        f1 = runs.astype({"method_seed": float}).groupby(CANDIDATE, dropna=False)["f1"].mean().reset_index()
        ranked = own.astype({"method_seed": float}).merge(f1, how="left", on=CANDIDATE)
        return ranked.astype({"method_seed": "Int64"}).assign(rank=range(1, len(own) + 1))

    @cached_property
    def ranked(self) -> pd.DataFrame:
        """The candidates, best first. Their F1, where there is one, plays no part in the order."""
        return self._ranked_with_f1(self.split)

    @cached_property
    def accuracies(self) -> dict[str, RankingAccuracy]:
        return _accuracies(self.ranked)

    @cached_property
    def on_other_images(self) -> dict[str, Estimate]:
        """Each score's correlation with the F1 of the validation images, which it has not read."""
        ranked = self._ranked_with_f1(None if self.split == "val" else "val")
        return {score: accuracy.correlation for score, accuracy in _accuracies(ranked).items()}

    @property
    def advice(self) -> str:
        first = self.ranked.iloc[0]
        if pd.isna(first["model"]):
            return f"By {self.score_name}, leaving the images untranslated ranks first."
        epoch = "" if first["epoch"] == FINAL else f" at epoch {first['epoch']}"
        failed = f" It {first['flags']}." if first["flags"] else ""
        return f"By {self.score_name}, {first['method']} ranks first: models/{first['model']}{epoch}.{failed}"


def rankings(results: Results) -> list[Ranking]:
    ways = results.directions(to_source=True)
    return [Ranking(results, way) for way in ways if not way.rows(results.label_free).empty]


def _record(ranking: Ranking, accuracy: RankingAccuracy) -> str:
    record = (
        f"on {ranking.direction.image_stain}, its rank correlation with F1 is "
        f"{estimate_text(accuracy.correlation, signed=False)} on the images that it reads"
    )
    if elsewhere := ranking.on_other_images.get(ranking.score):
        record += f" and {estimate_text(elsewhere, signed=False)} on the validation images"
    return (
        f"{record}, over {accuracy.candidates} candidates, and its first choice loses {accuracy.lost:.3f} F1 "
        f"where a random one loses {accuracy.lost_at_random:.3f}"
    )


def track_record(every: list[Ranking]) -> str:
    """How well the score that ranks did on the study's labelled stains."""
    records = []
    for ranking in every:
        if accuracy := ranking.accuracies.get(ranking.score):
            records.append(_record(ranking, accuracy))
    if not records:
        return "The score is unproven in this study: no labelled stain has enough translators to test it."
    return f"How the score did on this study's labelled stains: {'; '.join(records)}."
