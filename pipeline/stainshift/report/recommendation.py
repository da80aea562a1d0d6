"""Which model to use on a target: a named segmenter, the U-Nets after a translation, or an adapted one.

No test score enters the choice.
"""

import shlex
from dataclasses import dataclass, replace
from statistics import mean
from typing import Any, NamedTuple

from stainshift.config.model_recipes import CONTROL_RECIPE, PLAIN, Role
from stainshift.config.outside import ImagesSettings
from stainshift.config.segmenter import POOLED
from stainshift.config.study import UNTRANSLATED
from stainshift.core.wording import counted, in_words
from stainshift.report.cohort import SPLIT_NAMES
from stainshift.report.comparison import comparisons
from stainshift.report.design import recipe_row
from stainshift.report.directions import Direction
from stainshift.report.estimates import Scored, scored_methods, scored_segmenters
from stainshift.report.ranking import rankings
from stainshift.report.results import Results
from stainshift.scoring.f1 import FINAL


@dataclass(frozen=True)
class Recommendation:
    direction: Direction
    headline: str
    reasons: str
    command: str = ""
    """Empty if nothing is recommended, or if its models are not there."""


class Option(NamedTuple):
    role: Role
    name: str
    """The name of the segmenter, of the method before the U-Nets, or of the adaptation recipe."""


def _described(results: Results, option: Option, stain: str) -> str:
    """Return the words for an option that has learnt the labels of this stain."""
    if option.role == Role.NAMED:
        return f"the {results.design.segmenters[option.name].noun} {option.name}"
    if option.role == Role.ADAPTED:
        return f"the {results.titles[recipe_row(option.name)]}"
    segmenter = results.design.stand_ins.get(stain, "the U-Net")
    if option.name == UNTRANSLATED:
        return f"{segmenter} without translation"
    return f"{segmenter} after {results.titles[option.name]}"


def _options(
    results: Results, segmenters: dict[str, Scored], methods: dict[str, Scored]
) -> dict[Option, Scored]:
    """Return the scores of the options, in the order in which those win a tie."""
    options = {Option(Role.NAMED, name): scores for name, scores in segmenters.items()}
    for name, scores in methods.items():
        if name not in results.design.recipes:
            options[Option(Role.UNET, name)] = scores
        elif results.design.recipes[name] != CONTROL_RECIPE:
            options[Option(Role.ADAPTED, results.design.recipes[name].label)] = scores
    return options


class Validation:
    """The mean F1 of all that one stain's labels offer for a stain, on its validation images."""

    def __init__(self, results: Results, direction: Direction) -> None:
        self.results, self.direction, design = results, direction, results.design
        segmenters = scored_segmenters(results, direction, "val")
        methods = scored_methods(results, direction, "val")
        scored = _options(results, segmenters, methods)
        self.means = {option: scores.runs.mean for option, scores in scored.items() if scores.runs.mean >= 0}
        self.ranked = sorted(self.means, key=lambda option: -self.means[option])
        self.patients = next((scores.runs.known_patients for scores in scored.values()), 0)
        done = len(segmenters) + sum(len(scores.runs.counts) for scores in methods.values())
        planned = sum(len(direction.rows(rows)) for rows in (design.planned_segmenters, design.planned))
        self.pending = "val" in results.cohort.splits(direction.image_stain) and done < planned

    @property
    def finding(self) -> str:
        """The best of each kind of option, and the best of all first."""
        best_of_kind = {option.role: option for option in reversed(self.ranked)}
        parts = [
            f"{self.means[option]:.3f} for {_described(self.results, option, self.direction.model_stain)}"
            for option in self.ranked
            if option in best_of_kind.values()
        ]
        best, *others = parts
        return f"F1 is {best}, against {in_words(others)}" if others else f"F1 is {best}"


def _model(results: Results, option: Option, stain: str) -> str | None:
    """Return the folder of the option's segmenter with the first seed, if it is trained."""
    recipe = results.design.stand_ins.get(stain, PLAIN) if option.role == Role.UNET else option.name
    models = results.models.of_recipe(recipe)
    first = models[(models["seed"] == 1) & ((models["stains"] == stain) | (stain == POOLED))]
    return next(iter(first["model"]), None)


def _command(segmenter: str | None, *options: str) -> str:
    if segmenter is None:
        return ""
    return shlex.join(
        ["stainshift", "segment", f"models/{segmenter}", "IMAGE", *options, "-o", "OUT.geojson"]
    )


def _task(direction: Direction) -> str:
    return f"To segment {direction.image_stain} from {direction.model_stain} labels alone"


def _use(results: Results, way: Direction, option: Option, reasons: str, seed: Any = None) -> Recommendation:
    """Return the recommendation of an option. `seed` is that of its translator."""
    method, segmenter = option.name, _model(results, option, results.source)
    as_it_is = "" if option.role == Role.UNET else ", which needs no translation"
    headline = f"{_task(way)}, use {_described(results, option, results.source)}{as_it_is}."
    if results.study.folds:
        reasons += " The command names the first fold's model."
    if option.role != Role.UNET or method == UNTRANSLATED:
        return Recommendation(way, headline, reasons, _command(segmenter))
    if flags := results.checks.flags(way, method):
        reasons += f" A translator of this method {flags}{results.marks.of(way, method)}."
    finished = way.rows(results.label_free, epoch=FINAL)
    translators = finished.loc[(finished["method"] == method) & (finished["method_seed"] == seed), "model"]
    if translators.empty or isinstance(results.design.method_settings[method], ImagesSettings):
        return Recommendation(way, headline, reasons)
    through = ["--through", f"models/{translators.iloc[0]}"]
    if strength := dict(results.design.method_settings[method]).get("strength"):
        through += ["--strength", f"{strength:g}"]
    elif (finished["model"] == translators.iloc[0]).sum() > 1:
        reasons += (
            " Methods that differ only at test time share this translator. The command applies the settings "
            f"in its model.json, which may not be those of {results.titles[method]}."
        )
    return Recommendation(way, headline, reasons, _command(segmenter, *through))


def _on_test(results: Results, direction: Direction, option: Option) -> str:
    split = results.cohort.splits(direction.image_stain)[0]
    segmenters = scored_segmenters(results, direction, split)
    scored = _options(results, segmenters, scored_methods(results, direction, split)).get(option)
    if split == "val" or scored is None:
        return ""
    if option.role == Role.UNET:  # The best of several has a wider interval.
        scored = next(comparisons(results, [direction])).scored[option.name]
    return f" On the {SPLIT_NAMES[split]} images, the chosen model reaches {scored.f1().in_words()}."


def _with_own_labels(results: Results, stain: str, f1_to_beat: float) -> str:
    validation = Validation(results, Direction(stain, stain))
    if not validation.ranked or validation.means[best := validation.ranked[0]] <= f1_to_beat:
        return ""
    model = _model(results, best, stain)
    better = f" A model that learnt {stain}'s own labels does better on validation"
    return f"{better}, with {validation.means[best]:.3f}: models/{model}." if model else ""


def _by_validation(results: Results, validation: Validation) -> Recommendation:
    direction, best = validation.direction, validation.ranked[0]
    whose = f" of {counted(validation.patients, 'patient')}" if validation.patients else ""
    if results.study.folds:
        whose += ", whom other folds test"
    reasons = f"On the validation images{whose}, {validation.finding}."
    own_labels = _with_own_labels(results, direction.image_stain, validation.means[best])
    if validation.means[best] <= (chance := results.scores.chance(direction.image_stain, "val")):
        headline = f"{_task(direction)}, no model of this study is of use."
        reasons += f" Marking all tissue would give {chance:.3f}.{own_labels}"
        return Recommendation(direction, headline, reasons)
    reasons += _on_test(results, direction, best) + own_labels
    seed = None
    if best.role == Role.UNET and best.name != UNTRANSLATED:
        runs = direction.rows(results.first_fold.scores.runs, method=best.name, split="val", epoch=FINAL)
        seed = next(iter(runs.groupby("method_seed")["f1"].mean().nlargest(1).index), 1)
    return _use(results, direction, best, reasons, seed)


def _without_translation(results: Results) -> list[Option]:
    """Return the source's named segmenters, then its adapted U-Nets. They may never have been scored."""
    planned = results.design.planned_segmenters
    scored = set(planned.loc[planned["model_stain"] == results.source, "method"])
    segmenters = [Option(Role.NAMED, name) for name in results.design.segmenters]
    segmenters = [each for each in segmenters if each.name in scored or _model(results, each, results.source)]
    adapted = results.models.of_kind("adapted")["method"].unique()
    return segmenters + [Option(Role.ADAPTED, label) for label in adapted if label != CONTROL_RECIPE.label]


def _first_ranked(results: Results, direction: Direction) -> tuple[str, Any] | None:
    """Return the finished method and seed that rank first without labels. `segment` takes no snapshot."""
    for ranking in rankings(results):
        if ranking.direction == direction:
            first = ranking.ranked[ranking.ranked["epoch"] == FINAL].iloc[0]
            return first["method"], first["method_seed"]
    return None


def _unproven(results: Results, direction: Direction, labelled: list[Validation]) -> Recommendation | None:
    """Recommend, for a target without validation labels, the kind that won on all targets with them.

    Failing that, take the first that the study has of a named segmenter, an adapted U-Net and a translator.
    """
    stain, source = direction
    if results.cohort.splits(stain):
        reasons = f"This is unproven on validation images of {stain}. Its test images do not make the choice."
    else:
        reasons = (
            f"This is unproven on {stain}, which has no annotations to test it: check the outlines by eye."
        )
    targets = [validation for validation in labelled if validation.direction.image_stain != source]
    for validation in targets or labelled:
        which = "" if targets else ", the stain that it learnt"
        reasons += (
            f" On the validation images of {validation.direction.image_stain}{which}, {validation.finding}."
        )
    options, first = _without_translation(results), _first_ranked(results, direction)
    winners = {validation.ranked[0].role for validation in targets}
    if first and (winners == {Role.UNET} or not options):
        reasons += f" Of the finished translators for {stain}, this choice ranks first without labels."
        return _use(results, direction, Option(Role.UNET, first[0]), reasons, first[1])
    if not options:
        return None
    role = Role.ADAPTED if winners == {Role.ADAPTED} else options[0].role
    best = max(
        (option for option in options if option.role == role),
        key=lambda option: mean([validation.means.get(option, 0) for validation in labelled] or [0]),
    )
    if not targets:
        reasons += " No other target has validation scores, so this kind of model is only the default."
    return _use(results, direction, best, reasons)


def _with_pooled(
    results: Results, of_source: Validation, alone: Recommendation | None
) -> Recommendation | None:
    """Return a pooled segmenter's recommendation if it beats that from the source's labels `alone`.

    Without validation labels, it does so on a stain whose labels it has learnt.
    """
    stain, learnt = of_source.direction.image_stain, results.design.pooled
    validation = Validation(results, Direction(stain, POOLED))
    trained = [
        Option(Role.NAMED, name) for name in learnt if _model(results, Option(Role.NAMED, name), POOLED)
    ]
    if not trained or validation.pending:
        return alone
    best = next(iter(validation.ranked), None) or max(trained, key=lambda each: stain in learnt[each.name])
    chosen = f"{_described(results, best, POOLED)}, which learnt the labels of {in_words(learnt[best.name])}"
    if validation.ranked:
        f1, chance = validation.means[best], results.scores.chance(stain, "val")
        if f1 <= max([chance, *of_source.means.values()]):
            no_better = f"On validation, {chosen}, does no better: {f1:.3f}."
            if alone:
                return replace(alone, reasons=f"{alone.reasons} {no_better}")
            reasons = f"Marking all tissue would give {chance:.3f}. {no_better}"
            return Recommendation(
                of_source.direction, f"To segment {stain}, no model here is of use.", reasons
            )
        reasons = f"On the validation images, its F1 is {f1:.3f}."
        if of_source.ranked:
            reasons += f" From {results.source} labels alone, {of_source.finding}."
        reasons += _on_test(results, validation.direction, best) + _with_own_labels(results, stain, f1)
    elif stain in learnt[best.name] or alone is None:
        reasons = f"This is unproven, since {stain} has no validation labels: check the outlines by eye."
    else:
        return alone
    if results.study.folds:
        reasons += " The command names the first fold's model."
    command = _command(_model(results, best, POOLED))
    return Recommendation(of_source.direction, f"To segment {stain}, use {chosen}.", reasons, command)


def recommendations(results: Results) -> list[Recommendation]:
    """Return one for each target that a model of the source, or a pooled one, can segment."""
    validations = {way: Validation(results, way) for way in results.design.normalising}
    labelled = [validation for validation in validations.values() if validation.ranked]
    found: list[Recommendation | None] = []
    for way in results.design.directions(to_source=True):
        validation = validations[way]
        if validation.pending if validation.ranked else results.provenance.unfinished:
            reasons = "Not all of the scores that decide it are there."
            found.append(Recommendation(way, f"{_task(way)}, nothing can be recommended yet.", reasons))
            continue
        alone = (
            _by_validation(results, validation) if validation.ranked else _unproven(results, way, labelled)
        )
        found.append(_with_pooled(results, validation, alone))
    return list(filter(None, found))
