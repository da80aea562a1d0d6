"""Which of a study's models to use on each stain. No test score enters the choice."""

from dataclasses import dataclass
from enum import Enum, auto
from statistics import mean
from typing import NamedTuple

from stainshift.config.model_recipes import CONTROL_RECIPE, PLAIN, Role
from stainshift.config.segmenter import POOLED
from stainshift.config.study import UNTRANSLATED
from stainshift.report.comparison import comparisons
from stainshift.report.directions import Direction
from stainshift.report.estimates import Scored, scored_methods, scored_segmenters
from stainshift.report.ranking import rankings
from stainshift.report.results import Results
from stainshift.scoring.f1 import FINAL


class Option(NamedTuple):
    """A named segmenter, the U-Nets after a method, or an adapted U-Net."""

    role: Role
    name: str
    """The name of the segmenter, of the method before the U-Nets, or of the adaptation recipe."""
    labels: str
    """The stain whose labels it learnt, or `POOLED`."""

    @property
    def method(self) -> str:
        return self.name if self.role == Role.UNET else UNTRANSLATED

    def recipe(self, results: Results) -> str:
        """Return its `model_recipe` in the results."""
        return results.design.stand_ins.get(self.labels, PLAIN) if self.role == Role.UNET else self.name

    def segmenter(self, results: Results) -> str | None:
        """Return the folder of its segmenter with the first seed, if that is trained."""
        models = results.models.of_recipe(self.recipe(results))
        first = models[(models["seed"] == 1) & ((models["stains"] == self.labels) | (self.labels == POOLED))]
        return next(iter(first["model"]), None)


class Basis(Enum):
    """What a recommendation rests on."""

    VALIDATION = auto()
    """The highest mean F1 on the stain's validation images."""
    AT_CHANCE = auto()
    """The same, but that F1 is no higher than that of marking all tissue."""
    OTHER_STAINS = auto()
    """This kind of model won on the targets that have validation labels."""
    RANKING = auto()
    """Its translator ranks first without labels."""
    DEFAULT = auto()
    PENDING = auto()


def scored_options(results: Results, direction: Direction, split: str) -> dict[Option, Scored]:
    """Return the scores of one direction's options, in the order in which those win a tie."""
    labels, recipes = direction.model_stain, results.design.recipes
    segmenters = scored_segmenters(results, direction, split)
    options = {Option(Role.NAMED, name, labels): scores for name, scores in segmenters.items()}
    for name, scores in scored_methods(results, direction, split).items():
        if name not in recipes:
            options[Option(Role.UNET, name, labels)] = scores
        elif recipes[name] != CONTROL_RECIPE:
            options[Option(Role.ADAPTED, recipes[name].label, labels)] = scores
    return options


class Validation:
    """The mean F1, on a stain's validation images, of the options that learnt any of some labels."""

    def __init__(self, results: Results, stain: str, labels: list[str]) -> None:
        self.stain, self.chance = stain, results.scores.chance(stain, "val")
        scored: dict[Option, Scored] = {}
        waiting = 0
        for way in (Direction(stain, each) for each in dict.fromkeys(labels)):
            scored |= scored_options(results, way, "val")
            waiting += len(way.rows(results.design.planned_segmenters)) + len(
                way.rows(results.design.planned)
            )
            waiting -= len(scored_segmenters(results, way, "val"))
            waiting -= sum(len(scores.runs.counts) for scores in scored_methods(results, way, "val").values())
        means = {option: scores.runs.mean for option, scores in scored.items() if scores.runs.mean >= 0}
        self.means = dict(sorted(means.items(), key=lambda item: -item[1]))
        """The best comes first."""
        self.best = next(iter(self.means), None)
        self.patients = next((scores.runs.known_patients for scores in scored.values()), 0)
        self.pending = waiting > 0 if self.means else results.provenance.unfinished


@dataclass(frozen=True)
class Recommendation:
    stain: str
    basis: Basis
    option: Option | None = None
    evidence: tuple[Validation, ...] = ()
    """The stain's validation scores or, without any, those of the other stains."""
    translator_seed: int | None = None

    def test_scores(self, results: Results) -> Scored | None:
        """Return the scores on the test images or, without any, on the adapt images."""
        if not (self.option and (split := results.cohort.testing_split(self.stain))):
            return None
        way = Direction(self.stain, self.option.labels)
        scored = scored_options(results, way, split).get(self.option)
        if scored and self.option.role == Role.UNET and way != way.baseline:
            return next(comparisons(results, [way])).scored[self.option.name]  # It knows of the choice.
        return scored


def _by_validation(results: Results, validation: Validation, best: Option) -> Recommendation:
    seed = None
    if best.method != UNTRANSLATED:
        way = Direction(validation.stain, best.labels)
        runs = way.rows(results.first_fold.scores.runs, method=best.name, split="val", epoch=FINAL)
        seed = int(next(iter(runs.groupby("method_seed")["f1"].mean().nlargest(1).index), 1))
    basis = Basis.AT_CHANCE if validation.means[best] <= validation.chance else Basis.VALIDATION
    return Recommendation(validation.stain, basis, best, (validation,), seed)


def _trained(results: Results, role: Role, labels: str) -> list[Option]:
    """Return the named segmenters or the adapted U-Nets of these labels, whether or not they are scored."""
    if role == Role.NAMED:
        names = [
            name
            for name in results.design.segmenters
            if (name in results.design.pooled) == (labels == POOLED)
        ]
    else:
        names = [
            label for label in results.models.of_kind("adapted")["method"] if label != CONTROL_RECIPE.label
        ]
    options = (Option(role, name, labels) for name in dict.fromkeys(names))
    return [option for option in options if option.segmenter(results)]


def _first_ranked(results: Results, way: Direction) -> tuple[Option, int | None] | None:
    """Return the finished method and seed that rank first without labels. `segment` takes no snapshot."""
    for ranking in rankings(results):
        if ranking.direction == way:
            first = ranking.ranked[ranking.ranked["epoch"] == FINAL].iloc[0]
            seed = None if first["method"] == UNTRANSLATED else int(first["method_seed"])
            return Option(Role.UNET, first["method"], way.model_stain), seed
    return None


def _unproven(
    results: Results, stain: str, labels: list[str], others: list[Validation]
) -> Recommendation | None:
    """Recommend for a stain without validation labels. `others` are the scores from the source's labels.

    A named segmenter that learnt the stain comes first. Then comes the kind of model that won on all targets
    with validation labels, and then the first of a named segmenter, an adapted U-Net and a translator.
    """
    source, learnt = results.source, results.design.pooled
    targets = [validation for validation in others if validation.stain != source]
    evidence, winners = tuple(targets or others), {each.best.role for each in targets if each.best}
    pooled = _trained(results, Role.NAMED, POOLED) if POOLED in labels else []
    taught = [option for option in pooled if stain in learnt[option.name]]
    if taught := taught + (_trained(results, Role.NAMED, stain) if stain in labels else []):
        return Recommendation(stain, Basis.DEFAULT, taught[0])
    adapted = [] if stain == source else _trained(results, Role.ADAPTED, source)
    options = (
        adapted if adapted and winners == {Role.ADAPTED} else _trained(results, Role.NAMED, source) or adapted
    )
    first = _first_ranked(results, Direction(stain, source))
    if first and (winners == {Role.UNET} or not options):
        return Recommendation(stain, Basis.RANKING, first[0], evidence, first[1])
    if options:
        best = max(options, key=lambda option: mean([each.means.get(option, 0) for each in others] or [0]))
        return Recommendation(
            stain, Basis.OTHER_STAINS if winners == {best.role} else Basis.DEFAULT, best, evidence
        )
    last = [
        option for option in (Option(Role.UNET, UNTRANSLATED, source), *pooled) if option.segmenter(results)
    ]
    return Recommendation(stain, Basis.DEFAULT, last[0]) if last else None


def recommendations(results: Results, *, from_source_alone: bool = False) -> list[Recommendation]:
    """Return one for each target, and then for the source, if any model can segment it.

    A model may have learnt the source's labels, those of several stains, or the stain's own.
    """
    source, stains = results.source, [*results.design.targets, results.source]
    others = [each for stain in stains if (each := Validation(results, stain, [source])).best]
    found: list[Recommendation | None] = []
    for stain in stains:
        labels = [source] if from_source_alone else [source, POOLED, stain]
        validation = Validation(results, stain, labels)
        if validation.pending:
            found.append(Recommendation(stain, Basis.PENDING))
        elif validation.best:
            found.append(_by_validation(results, validation, validation.best))
        else:
            found.append(_unproven(results, stain, labels, others))
    return list(filter(None, found))
