"""Ranking translators by a label-free score, and how well each score ranks where there are labels."""

from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from stainshift.cohort.sheet import UNKNOWN_PATIENT
from stainshift.config.outside import ImagesSettings
from stainshift.core.columns import ON_FIELDS
from stainshift.report.cells import number
from stainshift.report.cohort import SPLIT_NAMES
from stainshift.report.directions import Direction
from stainshift.report.estimates import Reported
from stainshift.report.results import Results
from stainshift.scoring.f1 import FINAL
from stainshift.scoring.ranking import (
    CEILING,
    FIELD_SCORES,
    OUTLINE_F1,
    PATCH_SCORES,
    REALISM_SCORES,
    SCORES,
    RankingAccuracy,
    merit,
    ranking_accuracy,
    ranking_score,
)

CANDIDATE = ["method", "method_seed", "epoch"]
PUBLISHED_SCORES = "likelihood_distance", "cycle_ssim"
"""Those that Vasiljević et al. use."""


def _accuracies(candidates: pd.DataFrame) -> dict[str, RankingAccuracy]:
    """By label-free score, for those that enough candidates have together with an F1."""
    accuracies = {}
    for score in SCORES:
        if score in candidates and (accuracy := ranking_accuracy(candidates, score)):
            accuracies[score] = accuracy
    return accuracies


@dataclass(frozen=True)
class Ranking:
    """The translators of one direction, in the order of a label-free score."""

    results: Results
    direction: Direction

    @cached_property
    def _candidates(self) -> pd.DataFrame:
        return self.direction.rows(self.results.label_free)

    @cached_property
    def score(self) -> str:
        stands_in = self.direction.model_stain in self.results.design.stand_ins
        return ranking_score(self._candidates, 1 if stands_in else self.results.study.unet.seeds)

    @property
    def score_name(self) -> str:
        """For the middle of a sentence."""
        title = SCORES[self.score].title
        return title[0].lower() + title[1:]

    @cached_property
    def field_splits(self) -> list[str]:
        """The splits of the images on which its fields lie. Empty if it has no fields."""
        recorded = self._candidates["field_splits"].dropna()
        return recorded.iloc[0].split("+") if len(recorded) else []

    @property
    def shown_scores(self) -> list[str]:
        """The label-free scores that the page shows. The CSV files have all."""
        measured = self.results.label_free.notna().any()
        if not self.results.study.pretrained_segmenters:
            return [score for score in PATCH_SCORES if measured[score]]
        published = (score for score in PUBLISHED_SCORES if measured[score])
        return [self.score, *(REALISM_SCORES if self.field_splits else ()), *published]

    @property
    def split(self) -> str | None:
        """The split whose F1 tests the label-free scores. None if the target has no held-out labels."""
        return self.results.cohort.first_split(self.direction.image_stain)

    def _patients(self, splits: Container[str | None]) -> set[str]:
        samples = self.results.cohort.samples.values()
        return {s.patient for s in samples if s.stain == self.direction.image_stain and s.split in splits}

    def tested_on(self, score: str) -> str:
        """What gives the F1 that tests this score, as against the images that the score reads."""
        patch_split = next((split for split in ("test", "adapt", "val") if self._patients([split])), "train")
        read = self.field_splits if score in FIELD_SCORES else [patch_split]
        if self.split in read:
            return "the same images"
        of_score, of_f1 = self._patients(read), self._patients([self.split])
        if UNKNOWN_PATIENT in of_score | of_f1:
            return "other images, perhaps of the same patients"
        return "other images, with patients in common" if of_score & of_f1 else "other patients"

    def _ranked_with_f1(self, split: str | None) -> pd.DataFrame:
        rows = self._candidates if self.field_splits else self._candidates.drop(columns=ON_FIELDS)
        rows = rows.loc[merit(rows, self.score).sort_values(ascending=False, kind="stable").index]
        runs = self.direction.rows(self.results.scores.runs, split=split)
        f1 = runs.astype({"method_seed": float}).groupby(CANDIDATE, dropna=False)["f1"].mean().reset_index()
        ranked = rows.astype({"method_seed": float}).merge(f1, how="left", on=CANDIDATE)
        return ranked.astype({"method_seed": "Int64"}).assign(rank=range(1, len(rows) + 1))

    @cached_property
    def ranked(self) -> pd.DataFrame:
        """The candidates, best first. Their F1, where there is one, plays no part in the order."""
        return self._ranked_with_f1(self.split)

    @cached_property
    def accuracies(self) -> dict[str, RankingAccuracy]:
        return _accuracies(self.ranked)

    @cached_property
    def on_other_images(self) -> dict[str, Reported]:
        """Each score's correlation with the F1 of the validation images, if it has not read them."""
        ranked = self._ranked_with_f1(None if self.split == "val" else "val")
        if "val" in self.field_splits:
            ranked = ranked.drop(columns=list(FIELD_SCORES))
        return {score: Reported(*accuracy.correlation) for score, accuracy in _accuracies(ranked).items()}

    @property
    def advice(self) -> str:
        first = self.ranked.iloc[0]
        if self.score == OUTLINE_F1 and not first[OUTLINE_F1] > 0:
            return "No candidate has an outline F1 above zero, so none ranks first."
        if pd.isna(first["model"]):
            return (
                f"By {self.score_name}, which needs no labels, leaving the images untranslated ranks first."
            )
        epoch = "" if first["epoch"] == FINAL else f" at epoch {first['epoch']}"
        mark = self.results.marks.of_failure(self.direction, first["method"])
        failed = f" It {first['flags']}{mark}." if first["flags"] else ""
        said = (
            f"By {self.score_name}, which needs no labels, {self.results.titles[first['method']]} ranks first"
        )
        if isinstance(self.results.design.method_settings.get(first["method"]), ImagesSettings):
            return f"{said}.{failed}"
        return f"{said}: models/{first['model']}{epoch}.{failed}"


def rankings(results: Results) -> list[Ranking]:
    results = results.first_fold
    every = (
        Ranking(results, way)
        for way in results.design.all_directions
        if not way.rows(results.label_free).empty
    )
    return [
        ranking
        for ranking in every
        if ranking.score != "likelihood_distance" or ranking.ranked[ranking.score].notna().any()
    ]


def _record_on_fields(ranking: Ranking, accuracy: RankingAccuracy) -> str:
    record = (
        f"on {ranking.direction}, its rank correlation with {SPLIT_NAMES[ranking.split or '']} F1 is "
        f"{Reported(*accuracy.correlation)} over {accuracy.candidates} candidates, with "
        f"that F1 from {ranking.tested_on(OUTLINE_F1)}, and its first choice loses {accuracy.lost:.3f} F1 "
        f"where a random one loses {accuracy.lost_at_random:.3f}"
    )
    if ceiling := ranking.accuracies.get(CEILING):
        record += (
            f" (true labels on the fields reach {number(ceiling.correlation.value)} and lose "
            f"{ceiling.lost:.3f})"
        )
    return record


def _record(ranking: Ranking, accuracy: RankingAccuracy) -> str:
    if ranking.score == OUTLINE_F1:
        return _record_on_fields(ranking, accuracy)
    subject = f"on {ranking.direction.image_stain}, its rank correlation"
    if ranking.results.study.pretrained_segmenters:
        subject = f"on {ranking.direction}, the rank correlation of {ranking.score_name}"
    record = f"{subject} with F1 is {Reported(*accuracy.correlation)} on the images that it reads"
    if elsewhere := ranking.on_other_images.get(ranking.score):
        record += f" and {elsewhere} on the validation images"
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
