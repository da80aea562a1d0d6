"""The files under `results/` from which everything in the report is drawn."""

from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from stainshift.config.study import ReportSettings, Study
from stainshift.core.columns import FOUND_PICTURES, ON_FIELDS
from stainshift.core.csv_files import read_csv
from stainshift.core.result_files import ResultFiles
from stainshift.core.wording import in_words
from stainshift.report.cohort import Cohort
from stainshift.report.design import Design
from stainshift.report.provenance import Provenance
from stainshift.report.result_types import Checks, Counts, Models, Pictures, read_by_epoch
from stainshift.report.titles import FailureMarks, titles_of


def _plain_table(name: str) -> "cached_property[pd.DataFrame]":
    return cached_property(lambda results: read_csv(getattr(results.files, name)))


@dataclass(eq=False)
class Results:
    """A study's results. Each file is read when it is first asked for."""

    files: ResultFiles
    settings: ReportSettings
    judge: str | None = None
    """A segmenter from outside whose scores take the place of the U-Nets'."""
    one_class: str | None = None
    """The only class whose scores count. By default, they are the mean of all."""
    fold: int | None = None
    """The only fold whose scores count. By default, all are pooled."""

    likelihoods = _plain_table("likelihoods")
    reconstructions = _plain_table("reconstructions")
    pairs = _plain_table("pairs")
    registrations = _plain_table("registrations")
    histograms = _plain_table("histograms")
    dyes = _plain_table("dyes")
    classes = _plain_table("classes")
    fits = _plain_table("fits")
    history = _plain_table("history")
    compute = _plain_table("compute")

    @cached_property
    def provenance(self) -> Provenance:
        return Provenance.read(self.files.provenance)

    @cached_property
    def design(self) -> Design:
        return Design(self.provenance, self.judge)

    @cached_property
    def cohort(self) -> Cohort:
        return Cohort(self.provenance, self.fold)

    @cached_property
    def scores(self) -> Counts:
        return Counts(self.files.scores, self.design, self.one_class, self.fold)

    @cached_property
    def objects(self) -> Counts:
        return Counts(self.files.objects, self.design, self.one_class, self.fold)

    @cached_property
    def checks(self) -> Checks:
        return Checks(self.files.checks)

    @cached_property
    def models(self) -> Models:
        return Models(self.files.models, self.study)

    @cached_property
    def pictures(self) -> Pictures:
        return Pictures(self.files.pictures)

    @cached_property
    def found(self) -> pd.DataFrame:
        """A row for each model's objects on each image. Results of format 1 may have none."""
        index = self.files.found / "index.csv"
        return read_by_epoch(index) if index.exists() else pd.DataFrame(columns=FOUND_PICTURES)

    @cached_property
    def label_free(self) -> pd.DataFrame:
        rows = read_by_epoch(self.files.label_free, *ON_FIELDS, "class").fillna({"flags": ""})
        return rows[rows["class"] == self.one_class if self.one_class else rows["class"].isna()]

    @cached_property
    def titles(self) -> dict[str, str]:
        return titles_of(self.study)

    @cached_property
    def marks(self) -> FailureMarks:
        return FailureMarks(self.checks, self.titles)

    @property
    def study(self) -> Study:
        return self.provenance.study

    @property
    def source(self) -> str:
        return self.study.source

    @cached_property
    def judged_views(self) -> dict[str, "Results"]:
        """By the name of each segmenter from outside, the same results with it as their judge."""
        return {given.name: replace(self, judge=given.name) for given in self.study.outside_segmenters}

    @cached_property
    def class_views(self) -> list["Results"]:
        """With several classes, the same results for each alone."""
        return [replace(self, one_class=name) for name in self.study.unet.class_names if not self.one_class]

    @cached_property
    def first_fold(self) -> "Results":
        """The results of the only fold that has pictures and label-free scores."""
        return replace(self, fold=1) if self.study.folds and not self.fold else self

    @cached_property
    def structure(self) -> str:
        """What is segmented, for the middle of a sentence."""
        roles = (role for sample in self.provenance.samples for role in sample.classes.items())
        found = dict.fromkeys(name for name, role in roles if role == "foreground")
        names = self.study.class_names or self.study.object_names or found
        named = [name for name in names if name[:1] not in "#0123456789"]  # Not a mask's values.
        if self.settings.structure or not named:
            return self.settings.structure or "the annotated structures"
        return f"the structures annotated as {in_words(named)}"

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
        for stain, name in self.design.stand_ins.items():
            sentences.append(f"For {stain}, the segmenter {name} stands in the place of U-Nets.")
        return " ".join(sentences)
