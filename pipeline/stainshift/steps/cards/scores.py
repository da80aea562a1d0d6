"""Each model's own scores on the test images. The plan says which rows of the results belong to it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from stainshift.config.model_recipes import OF_TASK, PLAIN
from stainshift.config.models import ModelSettings
from stainshift.config.tasks import ClassifierSettings
from stainshift.core.class_scores import confusion, macro_scores
from stainshift.core.columns import TRANSLATOR
from stainshift.plan.jobs import ClassifyJob, CompareJob, LikelihoodJob, ScoreJob, Translation
from stainshift.plan.plan import Plan
from stainshift.plan.trainings import untranslated
from stainshift.report.estimates import Reported, Scored
from stainshift.report.results import Results
from stainshift.scoring.f1 import FINAL, chance_levels
from stainshift.scoring.uncertainty import Runs

ALL_CLASSES = "mean of all"


class Task(NamedTuple):
    """One way of testing a model, which has a table of its own on the card."""

    hub_type: str
    """Its name on Hugging Face."""
    title: str
    explanation: str


class Metric(NamedTuple):
    hub_type: str | None
    """Its name in the card's metadata. A value that is only there for comparison has none."""
    title: str


SEGMENTING = Task(
    "image-segmentation",
    "Segmentation",
    "Pixel F1 is the Dice overlap with the annotations, from 0 to 1, pooled over the images. Object F1 "
    "counts whole objects. Chance is the pixel F1 of marking everything that is scored.",
)
SEGMENTING_TRANSLATIONS = Task(
    "image-to-image",
    "Segmentation after translation",
    "Pixel F1 is the Dice overlap with the annotations, from 0 to 1, of a segmenter that is given this "
    "model's translations. It is pooled over the images, and averaged over the segmenter's seeds.",
)
COMPARING = Task(
    "image-to-image",
    "Likeness to the same tissue in the destination's colours",
    "These are means over patches. Higher is better.",
)
CLASSIFYING = Task("image-classification", "Classification", "Macro F1 is the mean of the classes' F1.")
CLASSIFYING_TRANSLATIONS = Task(
    "image-to-image",
    "Classification after translation",
    "These are means over the classifiers that learnt from this model's translations.",
)
MODELLING = Task(
    "unconditional-image-generation",
    "Likelihood",
    "The fewer bits per dimension, the more the images look like those that the model learnt from.",
)
PIXEL_F1, OBJECT_F1 = Metric("f1", "Pixel F1"), Metric("object_f1", "Object F1")
CHANCE, WITHOUT_TRANSLATION = Metric(None, "Chance"), Metric(None, "Without translation")
OF_CLASSES = {"f1": Metric("f1", "Macro F1"), "accuracy": Metric("accuracy", "Accuracy")}
OF_PAIRS = Metric("ssim", "SSIM"), Metric("fsim", "FSIM"), Metric("psnr", "PSNR (dB)")
BITS = Metric("bits_per_dim", "Bits per dimension")


@dataclass(frozen=True)
class Score:
    """A model's scores on one stain's test images."""

    task: Task
    stain: str
    conditions: dict[str, str]
    """What else sets it apart from the model's other scores, by the heading of its column."""
    patients: frozenset[str]
    """They are there to be counted, and never shown."""
    images: int
    values: dict[Metric, Reported]

    def is_of_same_test(self, other: "Score") -> bool:
        return (self.task, self.stain, self.conditions) == (other.task, other.stain, other.conditions)


def _score(
    task: Task, rows: pd.DataFrame, conditions: dict[str, str], values: dict[Metric, Reported]
) -> Score:
    stain, patients = rows["image_stain"].iloc[0], frozenset(rows["patient"])
    return Score(task, stain, conditions, patients, rows["sample"].nunique(), values)


def _f1(counts: pd.DataFrame) -> Reported:
    """Return the F1 of these counts, with its interval over the patients."""
    return Scored(Runs.of(counts), one_seed=False).f1()


class RowsOfTests:
    """The rows of a result file that are about test images and finished translators."""

    def __init__(self, rows: pd.DataFrame) -> None:
        rows = rows[rows["split"] == "test"]
        rows = rows[rows["epoch"] == FINAL] if "epoch" in rows else rows
        self._none = rows.iloc[:0]
        self._groups = dict(iter(rows.fillna({"method_seed": 0}).groupby(TRANSLATOR)))

    def of(self, t: Translation, **equal: Any) -> pd.DataFrame:
        """Return the translation's rows whose columns have these values. None stands for any value."""
        rows = self._groups.get((t.image_stain, t.model_stain, t.method, t.method_seed or 0), self._none)
        for column, value in equal.items():
            rows = rows if value is None else rows[rows[column] == value]
        return rows


Found = Iterator[tuple[str, Score]]
"""Scores, each after the name of its model's training."""


class ModelScores:
    def __init__(self, plan: Plan, results: Results, stored: Mapping[str, ModelSettings]) -> None:
        """`stored` has the settings in each `model.json`, with which a command applies that model."""
        self._plan, self._results, self._stored = plan, results, stored
        self._pixels, self._objects = RowsOfTests(results.scores.rows), RowsOfTests(results.objects.rows)

    @cached_property
    def by_model(self) -> dict[str, list[Score]]:
        """The scores by the name of a model's training. One that several jobs lead to is there once."""
        scores: dict[str, list[Score]] = defaultdict(list)
        for found in (self._segmentation(), self._pairs(), self._classes(), self._likelihoods()):
            for model, score in found:
                if not any(map(score.is_of_same_test, scores[model])):
                    scores[model].append(score)
        return scores

    def _given(self, t: Translation) -> dict[str, str]:
        """Return the conditions of a model that is given these images."""
        return {"Normalised by": self._results.titles[t.method]} if t.model else {}

    def _made(self, t: Translation) -> dict[str, str]:
        """Return the conditions of the translator that made these images."""
        stored = dict(self._stored.get(t.model or "", {}))
        options = [f"{name} {value}" for name, value in t.options.items() if value != stored.get(name)]
        return {"Translated into": ", with ".join([t.model_stain, *options])}

    def _segmentation(self) -> Found:
        jobs = (job for job in self._plan.all_of(ScoreJob) if job.translation.epoch is None)
        classes = self._plan.study.class_names
        for job in _each_once(jobs):
            for name in (None, *classes):
                chosen = {"model_recipe": job.recipe, "fold": job.fold, "class": name}
                of_class = {"Class": name or ALL_CLASSES} if classes else {}
                if job.translation.model and not name:
                    yield from self._of_translator(job, chosen)
                if job.recipe == OF_TASK or not job.translation.model:
                    yield from self._of_segmenters(job, chosen, of_class)

    def _of_segmenters(self, job: ScoreJob, chosen: dict[str, Any], of_class: dict[str, str]) -> Found:
        t = job.translation
        pixels, objects = self._pixels.of(t, **chosen), self._objects.of(t, **chosen)
        if pixels.empty:
            return
        chance = Reported(chance_levels(pixels)["chance"].iloc[0])
        for segmenter in job.segmenters:
            seed = self._plan.model(segmenter).seed
            rows, of_objects = (counts[counts["model_seed"] == seed] for counts in (pixels, objects))
            values = {PIXEL_F1: _f1(rows), OBJECT_F1: Reported(Runs.of(of_objects).mean), CHANCE: chance}
            yield segmenter, _score(SEGMENTING, rows, self._given(t) | _fold(job) | of_class, values)

    def _of_translator(self, job: ScoreJob, chosen: dict[str, Any]) -> Found:
        t = job.translation
        if t.model is None or (rows := self._pixels.of(t, **chosen)).empty:
            return
        before = self._pixels.of(untranslated(t.image_stain, t.model_stain), **chosen)
        judges = {PLAIN: f"U-Nets of {t.model_stain}", OF_TASK: "U-Nets that learnt from such images"}
        conditions = self._made(t) | {"Segmenter": judges.get(job.recipe, job.recipe)}
        values = {PIXEL_F1: _f1(rows), WITHOUT_TRANSLATION: Reported() if before.empty else _f1(before)}
        yield t.model, _score(SEGMENTING_TRANSLATIONS, rows, conditions | _fold(job), values)

    def _pairs(self) -> Found:
        pairs = RowsOfTests(self._results.pairs)
        for t in (job.translation for job in self._plan.all_of(CompareJob)):
            if t.model and not (rows := pairs.of(t)).empty:
                values = {metric: Reported(rows[metric.hub_type].mean()) for metric in OF_PAIRS}
                yield t.model, _score(COMPARING, rows, self._made(t), values)

    def _classes(self) -> Found:
        predictions = RowsOfTests(self._results.classes)
        for job in self._plan.all_of(ClassifyJob):
            t = job.patches.translation
            if (rows := predictions.of(t)).empty:
                continue
            by_seed = []
            for name in job.classifiers:
                model = self._plan.model(name)
                assert isinstance(model.settings, ClassifierSettings) and model.settings.labels
                by_seed.append(_classified(rows[rows["model_seed"] == model.seed], model.settings.labels))
                yield name, _score(CLASSIFYING, rows, self._given(t), _means(by_seed[-1:]))
            if t.model:
                yield t.model, _score(CLASSIFYING_TRANSLATIONS, rows, self._made(t), _means(by_seed))

    def _likelihoods(self) -> Found:
        tiles = RowsOfTests(self._results.likelihoods)
        for job in self._plan.all_of(LikelihoodJob):
            for t in (patches.translation for patches in job.sets):
                if not t.model and not (rows := tiles.of(t)).empty:
                    yield (
                        job.pixelcnn,
                        _score(MODELLING, rows, {}, {BITS: Reported(rows["bits_per_dim"].mean())}),
                    )


def _each_once(jobs: Iterable[ScoreJob]) -> Iterable[ScoreJob]:
    """Return one of each set of jobs that only share out the images."""
    return {(*job.translation.columns().values(), job.recipe, job.fold): job for job in jobs}.values()


def _fold(job: ScoreJob) -> dict[str, str]:
    """Return the column for the job's fold. A model from elsewhere is tested in every fold."""
    return {"Fold": str(job.fold)} if job.fold else {}


def _classified(predictions: pd.DataFrame, labels: tuple[str, ...]) -> dict[str, float]:
    true, predicted = (predictions[column].map(labels.index) for column in ("label", "predicted"))
    return macro_scores(confusion(true, predicted, len(labels)))


def _means(by_seed: list[dict[str, float]]) -> dict[Metric, Reported]:
    means = pd.DataFrame(by_seed).mean()
    return {metric: Reported(means[name]) for name, metric in OF_CLASSES.items()}
