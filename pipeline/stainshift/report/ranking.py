"""Choosing a translator without labels: the rankings, and how well each score does where labels exist."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from stainshift.report.cells import MISSING, number
from stainshift.report.estimates import estimate_columns, estimate_text
from stainshift.report.results import FLAGGED, SPLIT_NAMES, Direction, Results
from stainshift.report.tables.formats import Table
from stainshift.scoring.f1 import FINAL, pooled
from stainshift.scoring.ranking import HIGHER_IS_BETTER, LEAST_METHODS, Trial, choosing_score, merit, trial
from stainshift.scoring.uncertainty import Estimate

SCORE_NAMES = {
    "domain_shift": "Domain shift",
    "agreement": "Agreement",
    "likelihood_distance": "Likelihood distance",
    "cycle_ssim": "Cycle SSIM",
}
CANDIDATE = ["method", "method_seed", "epoch"]
SHOWN_RANKS = 10


@dataclass(frozen=True)
class Choice:
    """The translators of one target into the source."""

    results: Results
    direction: Direction

    @property
    def score(self) -> str:
        return choosing_score(self.results.study["unet"]["seeds"])

    @property
    def score_name(self) -> str:
        return SCORE_NAMES[self.score].lower()

    @property
    def split(self) -> str | None:
        """The one whose F1 tests the scores."""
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
        """Best first. F1 is joined on afterwards, where there is one."""
        return self._ranked_with_f1(self.split)

    @cached_property
    def trials(self) -> dict[str, Trial]:
        return {score: found for score in SCORE_NAMES if (found := trial(self.ranked, score))}

    @cached_property
    def on_other_images(self) -> dict[str, Estimate]:
        """Each score's correlation with the F1 of the validation images, which it has not read."""
        ranked = self._ranked_with_f1(None if self.split == "val" else "val")
        return {score: found.correlation for score in SCORE_NAMES if (found := trial(ranked, score))}

    @property
    def advice(self) -> str:
        first = self.ranked.iloc[0]
        if pd.isna(first["model"]):
            return f"By {self.score_name}, leaving the images untranslated ranks first."
        epoch = "" if first["epoch"] == FINAL else f" at epoch {first['epoch']}"
        failed = f" It {first['flags']}." if first["flags"] else ""
        return f"By {self.score_name}, {first['method']} ranks first: models/{first['model']}{epoch}.{failed}"


def choices(results: Results) -> list[Choice]:
    ways = results.directions(to_source=True)
    return [Choice(results, way) for way in ways if not way.rows(results.label_free).empty]


def _record(choice: Choice, found: Trial) -> str:
    record = (
        f"on {choice.direction.image_stain}, its rank correlation with F1 is "
        f"{estimate_text(found.correlation, signed=False)} on the images that it reads"
    )
    if elsewhere := choice.on_other_images.get(choice.score):
        record += f" and {estimate_text(elsewhere, signed=False)} on the validation images"
    return (
        f"{record}, over {found.candidates} candidates, and its first choice loses {found.lost:.3f} F1 "
        f"where a random one loses {found.lost_at_random:.3f}"
    )


def track_record(every: list[Choice]) -> str:
    """How well the choosing score did on the study's labelled stains."""
    records = [_record(choice, found) for choice in every if (found := choice.trials.get(choice.score))]
    if not records:
        return "The score is unproven in this study: no labelled stain has enough translators to test it."
    return f"How the score did on this study's labelled stains: {'; '.join(records)}."


def _ranking(choice: Choice) -> Table:
    ranked, first = choice.ranked, choice.ranked.head(SHOWN_RANKS)
    shown = {
        "Rank": first["rank"].astype(str),
        "Method": first["method"] + first["flags"].map(lambda flags: f" {FLAGGED}" if flags else ""),
        "Seed": [MISSING if pd.isna(seed) else str(seed) for seed in first["method_seed"]],
        "Epoch": first["epoch"],
        **{
            f"{name} {'↑' if HIGHER_IS_BETTER[score] else '↓'}": first[score].map(number)
            for score, name in SCORE_NAMES.items()
        },
    }
    if choice.split:
        shown[f"{SPLIT_NAMES[choice.split].capitalize()} F1"] = first["f1"].map(number)
    caption = (
        f"{choice.direction}: the first {len(first)} of {len(ranked)} candidates, ranked by "
        f"{choice.score_name} without any label. An arrow points to better values."
    )
    name, section = (
        choice.results.file_name("ranking", choice.direction),
        "ranking_" + ("tested" if choice.split else "blind"),
    )
    return Table(name, section, caption, pd.DataFrame(shown), ranked)


def _trials(every: list[Choice]) -> Iterator[Table]:
    shown: list[dict[str, str]] = []
    values: list[dict[str, Any]] = []
    for choice in every:
        for score, found in choice.trials.items():
            elsewhere = choice.on_other_images.get(score, Estimate(float("nan")))
            shown.append(
                {
                    "Direction": str(choice.direction),
                    "Score": SCORE_NAMES[score],
                    "Candidates": str(found.candidates),
                    "Rank correlation": estimate_text(found.correlation, signed=False),
                    "On validation images": estimate_text(elsewhere, signed=False),
                    "F1 lost": number(found.lost),
                    "Lost at random": number(found.lost_at_random),
                }
            )
            names = {"direction": str(choice.direction), "split": choice.split, "score": score}
            values.append(
                names
                | vars(found)
                | estimate_columns("correlation", found.correlation)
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


def choice_tables(results: Results) -> Iterator[Table]:
    every = choices(results)
    yield from map(_ranking, every)
    yield from _trials(every)
