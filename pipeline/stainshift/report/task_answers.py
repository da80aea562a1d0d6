"""Which normalisation to use for paired scans, for segmentation and for classification.

Each is chosen by its mean on the validation images.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pandas as pd

from stainshift.config.study import UNTRANSLATED
from stainshift.config.tasks import Task
from stainshift.core.class_scores import macro_scores
from stainshift.core.wording import counted
from stainshift.report.answer import Answer, Example, Finding
from stainshift.report.cohort import SPLIT_NAMES
from stainshift.report.directions import Direction
from stainshift.report.estimates import taught
from stainshift.report.results import Results
from stainshift.report.slide_scores import SlideScore, segmented_slides, worst_first
from stainshift.report.tables.tasks import confusion_of, task_title
from stainshift.report.usage import segment_command, translate_command, translator
from stainshift.scoring.f1 import pooled


@dataclass(frozen=True)
class Choice:
    """The methods of one task, from a result file with the columns `method`, `split` and `image_stain`."""

    results: Results
    task: Task
    rows: pd.DataFrame
    measure: str
    mean: Callable[[pd.DataFrame], float]
    form: str = "{:.3f}"

    def means(self, split: str) -> dict[str, float]:
        groups = dict(iter(self.rows[self.rows["split"] == split].groupby("method")))
        methods = self.results.design.task_methods(self.task)
        return {method: self.mean(groups[method]) for method in methods if method in groups}

    @property
    def split(self) -> str | None:
        return next(
            (split for split in ("test", "adapt", "val") if (self.rows["split"] == split).any()), None
        )

    @property
    def method(self) -> str:
        """The best on validation, where no translation wins a tie. Failing that, the study's first method."""
        if means := self.means("val"):
            return max(means, key=means.__getitem__)
        return next(
            (method for method in self.means(self.split or "") if method != UNTRANSLATED), UNTRANSLATED
        )

    @property
    def title(self) -> str:
        return task_title(self.results, self.method, self.rows)

    @property
    def chosen_rows(self) -> pd.DataFrame:
        return self.rows[self.rows["method"] == self.method]

    @property
    def seed(self) -> int | None:
        return None if self.method == UNTRANSLATED else 1

    @property
    def model(self) -> str | None:
        """The folder of the first model that learnt from the chosen method's images."""
        models = self.results.models.of_kind(self.task)
        return next(
            iter(models.loc[(models["method"] == self.method) & (models["seed"] == 1), "model"]), None
        )

    def score(self, in_words: str = "") -> str:
        split = self.split or ""
        means = self.means(split)
        value = in_words or self.form.format(means[self.method])
        said = f"{SPLIT_NAMES[split].capitalize()} {self.measure} {value}"
        if self.method != UNTRANSLATED and UNTRANSLATED in means:
            said += f", against {self.form.format(means[UNTRANSLATED])} without normalisation"
        return said + (
            ". It was chosen on those images, and there are no test images." if split == "val" else "."
        )

    @property
    def cautions(self) -> list[Finding]:
        cause = "There are no validation images, so this is only the study's first method."
        return [] if self.means("val") else [Finding("The choice is unproven.", cause)]

    @property
    def reasons(self) -> list[str]:
        ranked = sorted(self.means("val").items(), key=lambda item: -item[1])
        parts = [f"{self.form.format(mean)} for {self.results.titles[method]}" for method, mean in ranked]
        return [f"Validation {self.measure}: {'; '.join(parts)}."] if parts else []

    @property
    def is_pending(self) -> bool:
        waiting = {*self.results.design.task_methods(self.task)} - {*self.means(self.split or "")}
        return self.split is None or (self.results.provenance.unfinished and bool(waiting))


def _no_answer(results: Results, subject: str) -> Answer:
    return Answer(
        subject, "the answer is pending" if results.provenance.unfinished else "nothing held out was scored"
    )


def _paired(results: Results) -> Iterator[Answer]:
    for way in results.design.directions(to_source=True):
        if not (results.registrations["stain"] == way.image_stain).any():
            continue
        rows, subject = way.rows(results.pairs), f"{way.image_stain} in the colours of {way.model_stain}"
        choice = Choice(results, "paired", rows, "PSNR", lambda rows: rows["psnr"].mean(), "{:.1f} dB")
        if choice.is_pending:
            yield _no_answer(results, subject)
            continue
        first = choice.chosen_rows[choice.chosen_rows["method_seed"].fillna(1) == 1]
        first = first[first["split"] == "test"] if results.study.folds else first
        images = first.groupby(["sample", "split"])[["psnr", "ssim"]].mean().reset_index().to_dict("records")
        slides = [
            SlideScore(row["sample"], row["split"], "PSNR", row["psnr"], f"SSIM {row['ssim']:.2f}")
            for row in images
        ]
        strips = way.rows(results.pictures.rows, kind="pair", method=choice.method).to_dict("records")
        caption = (
            f"From the left: real {way.image_stain}, the result, and the same tissue from {way.model_stain}."
        )
        yield Answer(
            subject,
            "leave the images as they are" if choice.method == UNTRANSLATED else f"use {choice.title}",
            f"{choice.score()} Higher is closer to the other scan.",
            translate_command(translator(results, way, choice.method, choice.seed), results.source),
            worst_first(slides),
            choice.cautions,
            choice.reasons,
            Example(strips[0]["file"], strips[0]["mpp"], caption) if strips else None,
        )


def _learnt_from(choice: Choice, model: str) -> str:
    if choice.method == UNTRANSLATED:
        return f"use the {model} that learnt from the images as they are"
    return f"use the {model} that learnt from images normalised by {choice.title}"


def _by_stain(choice: Choice, command: Callable[[Direction], str]) -> tuple[str, list[Finding]]:
    """Return one command if it serves all stains, and else one finding for each."""
    ways = (Direction(stain, choice.results.source) for stain in choice.rows["image_stain"].unique())
    commands = {way.image_stain: command(way) for way in ways}
    if len({*commands.values()}) == 1:
        return next(iter(commands.values())), []
    return "", [Finding(f"For {stain}:", "", command) for stain, command in commands.items() if command]


def _segmentation(results: Results) -> Iterator[Answer]:
    def mean(rows: pd.DataFrame) -> float:
        return float(pooled(rows.assign(image_stain="", method_seed=1))["f1"].mean())

    choice = Choice(results, "segmentation", results.scores.of_task, "F1", mean)
    if choice.is_pending:
        yield _no_answer(results, "Segmentation")
        return

    def command(way: Direction) -> str:
        through = translator(results, way, choice.method, choice.seed)
        return segment_command(choice.model, UNTRANSLATED if way == way.baseline else choice.method, through)

    scored = taught(results, choice.method, choice.chosen_rows[choice.chosen_rows["split"] == choice.split])
    for_all, for_each = _by_stain(choice, command)
    yield Answer(
        "Segmentation",
        _learnt_from(choice, "U-Net"),
        choice.score(scored.f1().in_words()),
        for_all,
        segmented_slides(results, choice.seed, method=choice.method, model_recipe="segmentation"),
        for_each + choice.cautions,
        choice.reasons,
    )


def _classification(results: Results) -> Iterator[Answer]:
    def mean(rows: pd.DataFrame) -> float:
        seeds = (confusion_of(of_seed, results.cohort.labels) for _, of_seed in rows.groupby("model_seed"))
        return float(pd.Series([macro_scores(counts)["f1"] for counts in seeds]).mean())

    def command(way: Direction) -> str:
        return translate_command(translator(results, way, choice.method, choice.seed), results.source)

    choice = Choice(results, "classification", results.classes, "F1", mean)
    if choice.is_pending:
        yield _no_answer(results, "Classification")
        return
    first = choice.chosen_rows.query("model_seed == 1 and split == @choice.split")
    wrong = [
        SlideScore(row["sample"], row["split"], "", 0, f"{row['label']} is taken for {row['predicted']}")
        for row in first[first["label"] != first["predicted"]].to_dict("records")
    ]
    pictures = {row["sample"]: row for row in results.pictures.of_kind("thumbnail").to_dict("records")}
    examples = (
        Example(row["file"], row["mpp"], f"{patch.sample}: {patch.finding}.")
        for patch in wrong
        if (row := pictures.get(patch.sample))
    )
    for_all, for_each = _by_stain(choice, command)
    errors = f"It is wrong on {len(wrong):,} of {counted(len(first), 'image')}."
    stored = Finding(
        "No command classifies.",
        f"The network is in models/{choice.model}."
        + " The command only normalises." * bool(for_all or for_each),
    )
    yield Answer(
        "Classification",
        _learnt_from(choice, "classifier"),
        f"{choice.score()} {errors}",
        for_all,
        worst_first(wrong),
        [*for_each, stored, *choice.cautions],
        choice.reasons,
        next(examples, None),
    )


TASKS = {"paired": _paired, "segmentation": _segmentation, "classification": _classification}


def task_answers(results: Results) -> list[Answer]:
    return [
        answer for task in results.provenance.task_methods if task in TASKS for answer in TASKS[task](results)
    ]
