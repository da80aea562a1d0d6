"""The files under `results/` from which everything in the report is drawn."""

import math
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from stainshift.cohort.folds import in_fold, validation_patients
from stainshift.cohort.samples import Sample
from stainshift.config.adaptation import AdaptationRecipe, possible_recipes
from stainshift.config.method import MethodSettings
from stainshift.config.segmenters import PretrainedSettings
from stainshift.config.study import UNTRANSLATED, Method, ReportSettings, Study
from stainshift.config.tasks import Task
from stainshift.core.columns import ON_FIELDS, SCORED_TRANSLATION
from stainshift.core.csv_files import read_csv
from stainshift.core.hashing import slug
from stainshift.core.result_files import ResultFiles
from stainshift.core.wording import in_words
from stainshift.report.marks import failure_mark
from stainshift.report.names import NO_TRANSLATION, recipe_title
from stainshift.report.provenance import Provenance
from stainshift.scoring.f1 import FINAL, POOLED_SPLIT, chance_levels, with_pooled_split

OUTSIDE = "outside"
OPTIONAL_CHECKS = "structure_kept", "patches_erased", "glass_darkened", "glass_as_tissue", "mean_change"
"""Columns of `checks.csv` that results of the same format may lack, as they may lack `notes`."""
SPLIT_NAMES = {
    "train": "training",
    "val": "validation",
    "test": "test",
    "adapt": "adapt",
    "test+adapt": "pooled test and adapt",
}


class Direction(NamedTuple):
    """Images of one stain, before the models of another."""

    image_stain: str
    model_stain: str

    def __str__(self) -> str:
        return f"{self.image_stain} → {self.model_stain}"

    @property
    def reverse(self) -> "Direction":
        return Direction(self.model_stain, self.image_stain)

    @property
    def baseline(self) -> "Direction":
        """The same images before their own stain's models."""
        return Direction(self.image_stain, self.image_stain)

    def rows(self, table: pd.DataFrame, **equal: Any) -> pd.DataFrame:
        """The rows of this direction whose columns have these values."""
        chosen = (table["image_stain"] == self.image_stain) & (table["model_stain"] == self.model_stain)
        table = table[chosen]
        for column, value in equal.items():
            table = table[table[column] == value]
        return table


def directions_of(table: pd.DataFrame) -> list[Direction]:
    """The direction of each row."""
    return list(map(Direction, table["image_stain"], table["model_stain"]))


def recipe_row(label: str) -> str:
    """What stands in the place of a method's name for the U-Nets of an adaptation recipe."""
    return f"U-Net {label}"


def _recipes_as_methods(rows: pd.DataFrame) -> pd.DataFrame:
    """Name the rows of adapted U-Nets by their recipe, so that they can stand beside the methods."""
    adapted = rows["model_recipe"] != "plain"
    return rows.assign(method=rows["method"].mask(adapted, rows["model_recipe"].map(recipe_row)))


class Results:
    """Reads each file when it is first asked for."""

    def __init__(
        self,
        files: ResultFiles,
        settings: ReportSettings,
        judge: str | None = None,
        one_class: str | None = None,
        fold: int | None = None,
    ) -> None:
        self.files = files
        self.settings = settings
        self._judge, self.one_class, self._fold = judge, one_class, fold

    def judged_by(self, name: str) -> "Results":
        """The same results, with this segmenter from outside in the place of the U-Nets."""
        return Results(self.files, self.settings, name, self.one_class, self._fold)

    @cached_property
    def class_views(self) -> list["Results"]:
        """With several classes, the same results for each alone. These have their mean."""
        names = () if self.one_class else self.study.unet.class_names
        return [Results(self.files, self.settings, self._judge, name, self._fold) for name in names]

    @cached_property
    def first_fold(self) -> "Results":
        """The results of the only fold that has pictures and label-free scores."""
        if not self.study.folds or self._fold:
            return self
        return Results(self.files, self.settings, self._judge, self.one_class, 1)

    def _counts(self, path: Path) -> pd.DataFrame:
        counts = read_csv(path).astype({"epoch": str})
        counts = counts[counts["class"] == self.one_class] if self.one_class else counts
        return counts[counts["fold"] == self._fold] if self._fold else counts

    @cached_property
    def stand_ins(self) -> dict[str, str]:
        """By stain, the segmenter from outside whose scores count as those of its U-Nets."""
        outside = self.study.outside_segmenters
        if self._judge:
            return {own.stain: own.name for own in outside if own.name == self._judge}
        with_unets = {
            scored.model_stain for scored in self.provenance.scored if scored.model_recipe == "plain"
        }
        return {own.stain: own.name for own in reversed(outside) if own.stain not in with_unets}

    @cached_property
    def provenance(self) -> Provenance:
        return Provenance.read(self.files.provenance)

    @cached_property
    def segmenters(self) -> dict[str, PretrainedSettings]:
        """The settings of the pretrained segmenters, by name."""
        return {segmenter.name: segmenter.settings for segmenter in self.study.pretrained_segmenters}

    def _of_mds1(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Those of the plain and the adapted U-Nets, and of the `stand_ins`."""
        stands_in = rows["model_recipe"].isin(list(self.stand_ins.values()))
        of_unets = ~rows["model_recipe"].isin(["segmentation", *(own.name for own in self.study.segmenters)])
        rows = rows.assign(model_recipe=rows["model_recipe"].mask(stands_in, "plain"))
        return _recipes_as_methods(rows[stands_in if self._judge else stands_in | of_unets])

    def _of_segmenters(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Those of the pretrained segmenters, each with its name in the place of a method's."""
        own = rows[rows["model_recipe"].isin(list(self.segmenters))]
        return own.assign(method=own["model_recipe"])

    @cached_property
    def all_scores(self) -> pd.DataFrame:
        return self._counts(self.files.scores)

    @cached_property
    def scores(self) -> pd.DataFrame:
        return with_pooled_split(self._of_mds1(self.all_scores))

    @cached_property
    def segmenter_scores(self) -> pd.DataFrame:
        return with_pooled_split(self._of_segmenters(self.all_scores))

    @cached_property
    def chance_levels(self) -> pd.DataFrame:
        return chance_levels(pd.concat([self.scores, self.segmenter_scores]))

    def chance(self, stain: str, split: str) -> float:
        """The pixel F1 of predicting that all that is scored is an object."""
        return float(self.chance_levels["chance"].get((stain, split), math.nan))

    @cached_property
    def _all_objects(self) -> pd.DataFrame:
        return self._counts(self.files.objects)

    @cached_property
    def objects(self) -> pd.DataFrame:
        return with_pooled_split(self._of_mds1(self._all_objects))

    @cached_property
    def segmenter_objects(self) -> pd.DataFrame:
        return with_pooled_split(self._of_segmenters(self._all_objects))

    @cached_property
    def label_free(self) -> pd.DataFrame:
        scores = read_csv(self.files.label_free)
        scores = scores.reindex(columns=list(dict.fromkeys([*scores, *ON_FIELDS, "class"])))
        scores = scores[scores["class"] == self.one_class if self.one_class else scores["class"].isna()]
        return scores.astype({"epoch": str}).fillna({"flags": ""})

    @cached_property
    def likelihoods(self) -> pd.DataFrame:
        return read_csv(self.files.likelihoods)

    @cached_property
    def checks(self) -> pd.DataFrame:
        checks = read_csv(self.files.checks)
        checks = checks.reindex(columns=list(dict.fromkeys([*checks, *OPTIONAL_CHECKS, "notes"])))
        return checks.astype({"epoch": str, "notes": "string"}).fillna({"flags": "", "notes": ""})

    @cached_property
    def reconstructions(self) -> pd.DataFrame:
        return read_csv(self.files.reconstructions)

    @cached_property
    def pairs(self) -> pd.DataFrame:
        return read_csv(self.files.pairs)

    @cached_property
    def registrations(self) -> pd.DataFrame:
        return read_csv(self.files.registrations)

    @cached_property
    def histograms(self) -> pd.DataFrame:
        return read_csv(self.files.histograms)

    @cached_property
    def dyes(self) -> pd.DataFrame:
        return read_csv(self.files.dyes)

    @cached_property
    def classes(self) -> pd.DataFrame:
        return read_csv(self.files.classes)

    @cached_property
    def fits(self) -> pd.DataFrame:
        return read_csv(self.files.fits)

    @cached_property
    def history(self) -> pd.DataFrame:
        return read_csv(self.files.history)

    @cached_property
    def models(self) -> pd.DataFrame:
        """A segmenter from outside has the kind `outside` here, whatever it is."""
        models = read_csv(self.files.models)
        for own in self.study.outside_segmenters:
            its_row = (models["method"] == own.name) & (models["kind"] == own.settings.kind)
            models.loc[its_row, "kind"] = OUTSIDE
        return models

    @cached_property
    def compute(self) -> pd.DataFrame:
        return read_csv(self.files.compute)

    @cached_property
    def pictures(self) -> pd.DataFrame:
        return read_csv(self.files.pictures / "index.csv").astype({"epoch": str})

    @cached_property
    def samples(self) -> dict[str, Sample]:
        samples = self.provenance.samples
        if self._fold:
            validation = validation_patients(samples, self._fold)
            samples = tuple(in_fold(sample, self._fold, validation) for sample in samples)
        return {sample.sample: sample for sample in samples}

    @cached_property
    def _all_planned(self) -> pd.DataFrame:
        rows = [scored.model_dump() for scored in self.provenance.scored]
        return pd.DataFrame(rows, columns=SCORED_TRANSLATION).query("epoch == @FINAL")

    @cached_property
    def planned(self) -> pd.DataFrame:
        """The translations that the study scores with U-Nets, whether or not it has done so yet."""
        return self._of_mds1(self._all_planned)

    @cached_property
    def planned_segmenters(self) -> pd.DataFrame:
        """The same of the pretrained segmenters: a row for each, in each of its directions."""
        return self._of_segmenters(self._all_planned)

    @cached_property
    def recipes(self) -> dict[str, AdaptationRecipe]:
        """The adaptation recipes that the study scores, by the names of their rows."""
        by_label = possible_recipes(self.study)
        labels = self.planned["model_recipe"].unique()
        return {recipe_row(label): by_label[label] for label in labels if label != "plain"}

    @property
    def study(self) -> Study:
        return self.provenance.study

    @property
    def source(self) -> str:
        return self.study.source

    @property
    def targets(self) -> tuple[str, ...]:
        return self.provenance.targets

    @property
    def stains(self) -> list[str]:
        return [self.source, *self.targets]

    def directions(self, *, to_source: bool, intra_stain: bool | None = None) -> list[Direction]:
        """One for each target. `intra_stain` keeps only the targets that are, or are not, intra-stain.

        Nothing is translated from the source to an intra-stain target.
        """
        directions = []
        for target in self.targets:
            is_intra_stain = self.study.is_intra_stain(target)
            if intra_stain is not None and is_intra_stain != intra_stain:
                continue
            if to_source:
                directions.append(Direction(target, self.source))
            elif not is_intra_stain:
                directions.append(Direction(self.source, target))
        return directions

    @property
    def all_directions(self) -> list[Direction]:
        return [*self.directions(to_source=True), *self.directions(to_source=False)]

    @cached_property
    def used_methods(self) -> list[Method]:
        """The methods that take part in any task, in the study's order."""
        used = {name for task in self.study.tasks for name in self.task_methods(task)}
        return [method for method in self.study.all_methods if method.name in used]

    @cached_property
    def method_settings(self) -> dict[str, MethodSettings]:
        """The settings of the methods that are used, by name."""
        return {method.name: method.settings for method in self.used_methods}

    @property
    def methods(self) -> list[str]:
        """The names of the methods that are used, after `untranslated`."""
        return [UNTRANSLATED, *self.method_settings]

    @cached_property
    def labels(self) -> list[str]:
        """The classes of the classification task."""
        found = (s.label for s in self.samples.values() if s.label and s.stain in self.stains)
        return sorted(set(self.study.classification.labels or found))

    def task_methods(self, task: Task) -> tuple[str, ...]:
        return self.provenance.task_methods.get(task, ())

    @property
    def normalising(self) -> list[Direction]:
        """The directions from every stain to the source, which may be normalised too."""
        return [*self.directions(to_source=True), Direction(self.source, self.source)]

    def file_name(self, stem: str, direction: Direction) -> str:
        number = [*self.all_directions, *self.normalising].index(direction) + 1
        return f"{stem}_{number}_{slug(direction.image_stain, 'to', direction.model_stain)}"

    def planned_methods(self, *directions: Direction) -> list[str]:
        """The methods and recipes that the study scores in any of these directions."""
        scored = {method for direction in directions for method in direction.rows(self.planned)["method"]}
        return [method for method in (*self.methods, *self.recipes) if method in scored]

    @cached_property
    def _validated_in_folds(self) -> set[str]:
        samples = self.provenance.samples
        folds = range(1, (self.study.folds or 0) + 1) if self._fold is None else ()
        patients = {patient for fold in folds for patient in validation_patients(samples, fold)}
        return {sample.stain for sample in samples if sample.annotation and sample.patient in patients}

    def splits(self, stain: str) -> list[str]:
        """The splits on which a stain's F1 is reported: the held-out ones with annotations, test first."""
        annotated: set[str] = {s.split for s in self.samples.values() if s.stain == stain and s.annotation}
        if stain in self._validated_in_folds:
            annotated.add("val")
        if {"test", "adapt"} <= annotated:
            annotated.add(POOLED_SPLIT)
        return [split for split in ("test", "adapt", POOLED_SPLIT, "val") if split in annotated]

    @cached_property
    def _flagged(self) -> list[dict[Any, Any]]:
        return self.checks[self.checks["flags"] != ""].to_dict("records")

    def flags(self, direction: Direction, method: str, seed: float | None = None, epoch: str = FINAL) -> str:
        """The quality checks that a translator failed or, without a seed, that any of the method's failed."""
        failed: list[str] = []
        for row in self._flagged:
            if Direction(row["image_stain"], row["model_stain"]) != direction:
                continue
            if row["method"] == method and row["epoch"] == epoch and seed in (None, row["method_seed"]):
                failed += row["flags"].split(", ")
        return ", ".join(dict.fromkeys(failed))

    def mark(self, direction: Direction, method: str, seed: float | None = None, epoch: str = FINAL) -> str:
        """What follows the name of a translator that failed a check. Empty if it failed none."""
        return self.failure_mark(direction, method) if self.flags(direction, method, seed, epoch) else ""

    @cached_property
    def failure_numbers(self) -> dict[tuple[Direction, str], int]:
        """Of the methods that failed a check, with those whose finished translators did first."""
        rows = sorted(self._flagged, key=lambda row: row["epoch"] != FINAL)
        failed = dict.fromkeys((Direction(r["image_stain"], r["model_stain"]), r["method"]) for r in rows)
        return {each: number for number, each in enumerate(failed, 1)}

    def failure_mark(self, direction: Direction, method: str) -> str:
        return failure_mark(self.failure_numbers.get((direction, method)))

    @cached_property
    def _titles(self) -> dict[str, str]:
        recipes = {
            recipe_row(label): recipe_title(own) for label, own in possible_recipes(self.study).items()
        }
        methods = {name: settings.title_for(name) for name, settings in self.method_settings.items()}
        return recipes | methods | {UNTRANSLATED: NO_TRANSLATION}

    def title(self, method: str) -> str:
        """What the report calls a method, or the row of an adaptation recipe."""
        return self._titles.get(method, method)

    def marked_title(self, direction: Direction, method: str) -> str:
        return self.title(method) + self.mark(direction, method)

    @cached_property
    def structure(self) -> str:
        """What is segmented, for the middle of a sentence."""
        roles = (role for sample in self.samples.values() for role in sample.classes.items())
        found = dict.fromkeys(name for name, role in roles if role == "foreground")
        names = self.study.class_names or self.study.object_names or found
        named = [name for name in names if name[:1] not in "#0123456789"]  # Not a mask's values.
        if self.settings.structure or not named:
            return self.settings.structure or "the annotated structures"
        return f"the structures annotated as {in_words(named)}"

    def marked(self, method: str, images: pd.DataFrame) -> str:
        """The method's title, with a mark if it failed a quality check on any stain among these rows."""
        for stain in images["image_stain"].unique():
            if mark := self.mark(Direction(stain, self.source), method):
                return self.title(method) + mark
        return self.title(method)

    @property
    def caveat(self) -> str:
        """What must be said wherever a figure or table of this study is shown."""
        sentences = []
        if self.study.phantom:
            sentences.append("Synthetic tissue.")
        if self.study.preset == "smoke":
            sentences.append("Smoke preset: these numbers mean nothing.")
        if self.provenance.unfinished:
            sentences.append("Unfinished study.")
        if self.class_views:
            sentences.append("F1 is the mean of the classes, unless one is named.")
        for stain, name in self.stand_ins.items():
            sentences.append(f"For {stain}, the segmenter {name} stands in the place of U-Nets.")
        return " ".join(sentences)
