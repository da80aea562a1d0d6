"""Every F1 of a study under a name that another study shares, and the paired difference of two."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from stainshift.cohort.samples import Sample
from stainshift.config.model_recipes import OF_TASK, Role
from stainshift.config.segmenter import POOLED
from stainshift.config.study import UNTRANSLATED
from stainshift.core.columns import DIRECTION
from stainshift.report.design import recipe_row
from stainshift.report.estimates import Reported, Scored, scored_method, taught
from stainshift.report.results import Results
from stainshift.scoring.f1 import COUNTS, FINAL, with_classes

PIXEL_F1, OBJECT_F1, CLASSIFIER_F1 = "Pixel F1", "Object F1", "Classification F1"
CLASSIFIERS = "classifiers"
AREA_TOLERANCE = 0.02
"""By this share, a scored area may differ for no other reason than its grid of pixels."""


class ScoreName(NamedTuple):
    measure: str
    split: str
    image_stain: str
    model_stain: str
    model_recipe: str
    method: str
    one_class: str = ""
    """Empty for the only class, or the mean of all."""


def _content(sample: Sample) -> Hashable:
    """Return what two studies must share of a sample for their scores on it to be paired."""
    _, mpp, labels = sample.content(labelled=True)
    return sample.image.scene_hash(sample.scene), mpp, labels, sample.label


@dataclass(frozen=True, eq=False)
class Score:
    """One model's F1 on one stain and split."""

    results: Results
    name: ScoreName
    role: Role
    rows: pd.DataFrame
    """Its counts. The column `content` identifies each image with its labels, whatever it is called."""

    def on(self, rows: pd.DataFrame) -> Scored:
        """Return the score on some of its rows."""
        if self.role == Role.TASK:
            return taught(self.results, self.name.method, rows)
        method = recipe_row(self.name.model_recipe) if self.role == Role.ADAPTED else self.name.method
        return scored_method(self.results, method, rows)

    @cached_property
    def value(self) -> float:
        return self.on(self.rows).runs.mean

    @property
    def title(self) -> str:
        """The images and the model, in the names that the study file has for them."""
        name = self.name
        model = {
            Role.UNET: "U-Nets",
            Role.ADAPTED: f"adapted U-Nets ({name.model_recipe})",
            Role.TASK: "the task's U-Nets" if name.model_recipe == OF_TASK else CLASSIFIERS,
        }.get(self.role, name.model_recipe)
        labels = "" if name.model_stain == POOLED else f" of {name.model_stain}"
        after = "" if name.method == UNTRANSLATED else f" after {name.method}"
        return f"{name.image_stain}{after}, by {model}{labels}" + f": {name.one_class}" * bool(name.one_class)

    @property
    def segmenters(self) -> set[str]:
        """The folders of the U-Nets or outside segmenters that judge it, as far as the results name them."""
        if self.role not in (Role.UNET, Role.OUTSIDE) or not self.results.files.models.is_file():
            return set()
        models = self.results.models.of_recipe(self.name.model_recipe)
        return set(models.loc[models["stains"] == self.name.model_stain, "model"])


def _classified(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return a classifier's answers as counts by class, whose mean F1 is the macro F1."""
    right = predictions["label"] == predictions["predicted"]
    of_label = predictions.assign(**{"class": predictions["label"]}, tp=right, fp=False, fn=~right)
    of_answer = predictions.assign(**{"class": predictions["predicted"]}, tp=False, fp=~right, fn=False)
    counts = pd.concat([of_label, of_answer]).astype(dict.fromkeys(COUNTS, int))
    return counts.assign(epoch=FINAL, model_recipe=CLASSIFIERS)


def _counts(results: Results) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the counts of each measure. The results of earlier releases may lack some of the files."""
    yield PIXEL_F1, results.scores.rows
    if results.files.objects.is_file():
        yield OBJECT_F1, results.objects.rows
    if results.files.classes.is_file():
        yield CLASSIFIER_F1, _classified(results.classes)


def scores_of(results: Results) -> dict[ScoreName, Score]:
    """Return the F1 of each finished model. With several classes, each has its own as well."""
    contents = {sample.sample: _content(sample) for sample in results.provenance.samples}
    scores = {}
    for measure, counts in _counts(results):
        finished = with_classes(counts[counts["epoch"] == FINAL])
        finished = finished.assign(content=finished["sample"].map(contents.__getitem__))
        for key, rows in finished.groupby(["split", *DIRECTION, "model_recipe", "method"]):
            parts, role = {"": rows}, Role.TASK if measure == CLASSIFIER_F1 else rows["role"].iloc[0]
            if measure != CLASSIFIER_F1 and rows["class"].nunique() > 1:
                parts |= {str(name): part for name, part in rows.groupby("class")}
            for one_class, part in parts.items():
                name = ScoreName._make((measure, *map(str, key), one_class))
                scores[name] = Score(results, name, role, part)
    return scores


class Change(NamedTuple):
    """One study's score minus another's, on the images that both have scored against the same labels."""

    is_paired: bool = False
    """Whether there are any such images."""
    difference: Reported = Reported()
    patients: int = 0
    is_partial: bool = False
    """Whether either score also has other images, so that the difference is not that of the two scores."""
    is_nil: bool = False
    """Whether every count is the same."""
    has_other_area: bool = False
    """Whether those images were scored within different tissue masks."""


def _scored_um2(score: Score, rows: pd.DataFrame) -> float:
    pixels = rows.drop_duplicates("content")[[*COUNTS, "tn"]].to_numpy().sum()
    return float(pixels * score.results.study.mpp**2)


def change(before: Score, after: Score) -> Change:
    """Return the paired difference. Images are matched by content, and belong to the patients of `after`."""
    shared = set(before.rows["content"]) & set(after.rows["content"])
    first, second = (score.rows[score.rows["content"].isin(shared)] for score in (before, after))
    if not shared:
        return Change()
    patients = dict(zip(second["content"], second["patient"], strict=True))
    first = first.assign(patient=first["content"].map(patients.__getitem__))
    earlier, later = before.on(first), after.on(second)
    shared_seeds = bool(before.segmenters) and before.segmenters == after.segmenters
    has_other_area = before.name.measure == PIXEL_F1 and (
        abs(_scored_um2(before, first) - _scored_um2(after, second))
        > AREA_TOLERANCE * _scored_um2(after, second)
    )
    return Change(
        is_paired=True,
        difference=later.minus(earlier, shared_seeds=shared_seeds),
        patients=later.runs.known_patients,
        is_partial=len(first) < len(before.rows) or len(second) < len(after.rows),
        is_nil=earlier.runs.counts.tolist() == later.runs.counts.tolist(),
        has_other_area=has_other_area,
    )
