"""Which to use on a target: a pretrained segmenter, or the U-Nets after a translation.

No test score enters the choice.
"""

import shlex
from dataclasses import dataclass
from statistics import mean
from typing import Any

import pandas as pd

from stainshift.config.outside import ImagesSettings
from stainshift.config.study import UNTRANSLATED
from stainshift.core.wording import counted
from stainshift.report.estimates import Scored, scored_methods, scored_segmenters
from stainshift.report.ranking import Ranking
from stainshift.report.results import OUTSIDE, Direction, Results
from stainshift.scoring.f1 import FINAL, pooled


@dataclass(frozen=True)
class Recommendation:
    direction: Direction
    headline: str
    reasons: str
    command: str = ""
    """Empty if nothing is recommended, or if its models are not there."""


def _means(scored: dict[str, Scored]) -> dict[str, float]:
    return {name: own.runs.mean for name, own in scored.items() if own.runs.mean >= 0}


def _best(means: dict[str, float]) -> str | None:
    """The first wins a tie."""
    return max(means, key=means.__getitem__, default=None)


def _unets(method: str) -> str:
    return "the U-Nets without translation" if method == UNTRANSLATED else f"the U-Nets after {method}"


class Validation:
    """The mean F1 of all that the source's labels offer for one stain, on its validation images."""

    def __init__(self, results: Results, direction: Direction) -> None:
        self.direction = direction
        segmenters, unets = (
            scored_segmenters(results, direction, "val"),
            scored_methods(results, direction, "val"),
        )
        self.segmenters = _means(segmenters)
        self.methods = {name: f1 for name, f1 in _means(unets).items() if name in results.methods}
        self.adapted = {name: f1 for name, f1 in _means(unets).items() if name in results.recipes}
        self.segmenter, self.method = _best(self.segmenters), _best(self.methods)
        self.patients = next((own.runs.known_patients for own in segmenters.values()), 0)
        scored = len(segmenters) + sum(len(own.runs.counts) for own in unets.values())
        planned = len(direction.rows(results.planned_segmenters)) + len(direction.rows(results.planned))
        self.pending = "val" in results.splits(direction.image_stain) and scored < planned

    @property
    def unets_win(self) -> bool:
        """The segmenter wins a tie."""
        if self.segmenter is None or self.method is None:
            return False
        return self.methods[self.method] > self.segmenters[self.segmenter]

    def finding(self, segmenter: str) -> str:
        found = f"{segmenter} has an F1 of {self.segmenters[segmenter]:.3f}"
        if self.method:
            best = ", which did best of the translations," if len(self.methods) > 1 else ""
            found += f", and {_unets(self.method)}{best} {self.methods[self.method]:.3f}"
        return found


def _of_source(results: Results) -> list[str]:
    """The segmenters that learn the source. Without held-out labels they are trained, but never scored."""
    planned = results.planned_segmenters
    scored = set(planned.loc[planned["model_stain"] == results.source, "method"])
    return [name for name in results.segmenters if name in scored or _model(results, "pretrained", name)]


def _model(results: Results, kind: str, method: str) -> str | None:
    """The first seed that learnt the source's labels, if it is trained."""
    models = results.models
    own = models[(models["kind"] == kind) & (models["method"] == method) & (models["seed"] == 1)]
    return next(iter(own.loc[own["stains"] == results.source, "model"]), None)


def _command(segmenter: str | None, translator: str | None = None, strength: float | None = None) -> str:
    if segmenter is None:
        return ""
    through = ["--through", f"models/{translator}"] if translator else []
    through += ["--strength", f"{strength:g}"] if strength else []
    return shlex.join(
        ["stainshift", "segment", f"models/{segmenter}", "IMAGE", *through, "-o", "OUT.geojson"]
    )


def _task(direction: Direction) -> str:
    return f"To segment {direction.image_stain} from {direction.model_stain} labels alone"


def _use_segmenter(results: Results, direction: Direction, name: str, reasons: str) -> Recommendation:
    headline = f"{_task(direction)}, use the pretrained segmenter {name}, without translation."
    return Recommendation(direction, headline, reasons, _command(_model(results, "pretrained", name)))


def _use_unets(
    results: Results, direction: Direction, method: str, seed: Any, reasons: str
) -> Recommendation:
    headline, unet = f"{_task(direction)}, use {_unets(method)}.", _model(results, "unet", "unet")
    if name := results.stand_ins.get(results.source):
        headline, unet = headline.replace("the U-Nets", name, 1), _model(results, OUTSIDE, name)
    if method == UNTRANSLATED:
        return Recommendation(direction, headline, reasons, _command(unet))
    if flags := results.flags(direction, method):
        reasons += f" A translator of {method} {flags}."
    finished = direction.rows(results.label_free, epoch=FINAL)
    translators = finished.loc[(finished["method"] == method) & (finished["method_seed"] == seed), "model"]
    if translators.empty or isinstance(results.method_settings[method], ImagesSettings):
        return Recommendation(direction, headline, reasons)
    strength = dict(results.method_settings[method]).get("strength")
    if (finished["model"] == translators.iloc[0]).sum() > 1 and not strength:
        reasons += (
            " Methods that differ only at test time share this translator. The command applies the settings "
            f"in its model.json, which may not be those of {method}."
        )
    return Recommendation(direction, headline, reasons, _command(unet, translators.iloc[0], strength))


def _by_validation(results: Results, validation: Validation, segmenter: str) -> Recommendation:
    direction, method = validation.direction, validation.method
    whose = f" of {counted(validation.patients, 'patient')}" if validation.patients else ""
    reasons = f"On the validation images{whose}, {validation.finding(segmenter)}."
    if results.study.folds:
        reasons += " These are the folds' validation patients, whom other folds test."
    elif method or len(validation.segmenters) > 1:
        reasons += " The choice rests on these means alone, and not on the test split."
    else:
        reasons += " The study has no U-Net to compare it with."
    best_f1 = max([*validation.segmenters.values(), *validation.methods.values()])
    if (recipe := _best(validation.adapted)) and validation.adapted[recipe] > best_f1:
        reasons += f" The adapted {recipe} does better still, with {validation.adapted[recipe]:.3f}."
    if best_f1 <= (chance := results.chance(direction.image_stain, "val")):
        headline = f"{_task(direction)}, neither a pretrained segmenter nor a translation is of use."
        return Recommendation(direction, headline, f"{reasons} Marking all tissue would give {chance:.3f}.")
    if not (method and validation.unets_win):
        return _use_segmenter(results, direction, segmenter, reasons)
    runs = direction.rows(pooled(results.scores), method=method, split="val", epoch=FINAL)
    best_seed = runs.groupby("method_seed", dropna=False)["f1"].mean().idxmax()
    return _use_unets(results, direction, method, best_seed, reasons)


def _first_finished(results: Results, direction: Direction) -> "pd.Series[Any] | None":
    """Of the label-free ranking. `stainshift segment` takes no snapshot."""
    if direction.rows(results.label_free, epoch=FINAL).empty:
        return None
    ranked = Ranking(results.first_fold, direction).ranked
    return ranked[ranked["epoch"] == FINAL].iloc[0]


def _unproven(results: Results, direction: Direction, labelled: list[Validation]) -> Recommendation:
    """For a target without validation labels: the segmenter, unless it lost on every labelled target."""
    stain, source = direction
    names = _of_source(results)
    means = {name: mean(own.segmenters[name] for own in labelled) for name in names} if labelled else {}
    segmenter = _best(means) or names[0]
    if results.splits(stain):
        reasons = (
            f"This is unproven on validation images of {stain}, and its test images do not make the choice."
        )
    else:
        reasons = f"This is unproven on {stain}, which has no held-out labels: check the outlines by eye."
    for own in labelled:
        which = ", the stain that it learnt" if own.direction.image_stain == source else ""
        reasons += (
            f" On the validation images of {own.direction.image_stain}{which}, {own.finding(segmenter)}."
        )
    targets = [own for own in labelled if own.direction.image_stain != source]
    if not targets:
        reasons += " No other target has validation scores, so the segmenter is only the default."
    elif all(own.unets_win for own in targets) and (first := _first_finished(results, direction)) is not None:
        reasons += f" Of the finished candidates for {stain}, {first['method']} ranks first without labels."
        return _use_unets(results, direction, first["method"], first["method_seed"], reasons)
    return _use_segmenter(results, direction, segmenter, reasons)


def recommendations(results: Results) -> list[Recommendation]:
    """One for each target, if a pretrained segmenter learns the source's labels."""
    if not _of_source(results):
        return []
    validations = {way: Validation(results, way) for way in results.normalising}
    labelled = [own for own in validations.values() if own.segmenter]
    found = []
    for way in results.directions(to_source=True):
        own = validations[way]
        evidence = [own] if own.segmenter else validations.values()
        if any(each.pending for each in evidence):
            reasons = "Not all validation scores are there."
            found.append(Recommendation(way, f"{_task(way)}, nothing can be recommended yet.", reasons))
        elif own.segmenter:
            found.append(_by_validation(results, own, own.segmenter))
        else:
            found.append(_unproven(results, way, labelled))
    return found
