"""The recommendation for each stain, in words."""

from stainshift.config.model_recipes import Role
from stainshift.config.segmenter import POOLED
from stainshift.config.study import UNTRANSLATED
from stainshift.core.wording import counted, in_words
from stainshift.report.answer import Answer, Finding
from stainshift.report.cohort import SPLIT_NAMES
from stainshift.report.design import recipe_row
from stainshift.report.directions import Direction
from stainshift.report.recommendation import (
    Basis,
    Option,
    Recommendation,
    Validation,
    recommendations,
    scored_options,
)
from stainshift.report.results import Results
from stainshift.report.slide_scores import SlideScore, segmented_slides
from stainshift.report.translation_finding import translation_finding
from stainshift.report.usage import Translating, segment_command, translator

UNPROVEN = {
    Basis.OTHER_STAINS: "This kind of model was best on the other stains",
    Basis.RANKING: "This choice ranks first without labels",
    Basis.DEFAULT: "This is only the default",
}
IN_FOLDS = "The command names the first fold's model. One fold's validation patients are tested in another."


def _named(results: Results, option: Option, stain: str) -> str:
    """Return the words for an option as it is applied to a stain."""
    if option.role == Role.NAMED:
        return f"the {results.design.segmenters[option.name].noun} {option.name}"
    if option.role == Role.ADAPTED:
        return f"the {results.titles[recipe_row(option.name)]}"
    stand_in = results.design.stand_ins.get(option.labels)
    segmenter = f"the segmenter {stand_in}" if stand_in else f"the {option.labels} U-Net"
    if option.name == UNTRANSLATED:
        return segmenter if stain == option.labels else f"{segmenter} without translation"
    return f"{segmenter} after {results.marks.title(option.name, Direction(stain, option.labels))}"


def _described(results: Results, option: Option, stain: str) -> str:
    """Return the same with the labels that it learnt, unless its name says that."""
    labels = in_words(results.design.pooled[option.name]) if option.labels == POOLED else option.labels
    return _named(results, option, stain) + f", which learnt the labels of {labels}" * (
        option.role != Role.UNET
    )


def _translator(results: Results, choice: Recommendation, option: Option) -> Translating | None:
    return translator(results, Direction(choice.stain, option.labels), option.method, choice.translator_seed)


def _command(results: Results, choice: Recommendation, option: Option) -> str:
    if choice.basis == Basis.AT_CHANCE:
        return ""
    return segment_command(option.segmenter(results), option.method, _translator(results, choice, option))


def _score(results: Results, choice: Recommendation, option: Option) -> str:
    stain, split = choice.stain, results.cohort.testing_split(choice.stain)
    if split and (scored := choice.test_scores(results)):
        trainings = scored.runs.counts.shape[0] * scored.runs.counts.shape[1]
        said = f"{SPLIT_NAMES[split].capitalize()} F1 {scored.f1().in_words()}"
        said += f", on {counted(patients, 'patient')}" if (patients := scored.runs.known_patients) else ""
        said += f", as the mean of {trainings} runs." if trainings > 1 else "."
        if scored.runs.mean <= (chance := results.scores.chance(stain, split)):
            said += f" That is no better than marking all tissue, {chance:.3f}."
        return said
    if split:
        return f"Its {SPLIT_NAMES[split]} score is pending."
    if choice.basis in UNPROVEN:
        return f"No score, since {stain} has no held-out annotations. Check the outlines by eye."
    f1 = choice.evidence[0].means[option]
    return f"Validation F1 {f1:.3f}. It was chosen on those images, and {stain} has no test annotations."


def _on_validation(results: Results, validation: Validation) -> str:
    """Return a sentence with the best of each kind of option, and the best of all first."""
    best_of_kind: dict[tuple[Role, str], str] = {}
    for option, f1 in validation.means.items():
        said = f"{f1:.3f} for {_described(results, option, validation.stain)}"
        best_of_kind.setdefault((option.role, option.labels), said)
    patients = f", {counted(validation.patients, 'patient')}" if validation.patients else ""
    return (
        f"Validation F1 on {validation.stain}{patients}: {'; '.join(best_of_kind.values())}; "
        f"{validation.chance:.3f} for marking all tissue."
    )


def _reasons(results: Results, choice: Recommendation, option: Option) -> list[str]:
    reasons = [_on_validation(results, validation) for validation in choice.evidence]
    if (through := _translator(results, choice, option)) and not through.is_exact:
        reasons.append(
            "Methods that differ only at test time share this translator. The command applies the "
            f"settings in its model.json, which may not be those of {results.titles[option.method]}."
        )
    return reasons + [IN_FOLDS] * bool(results.study.folds)


def _has_rivals(results: Results, stain: str) -> bool:
    """Return whether there was a choice to make: false if just one model is tested on the stain."""
    split = results.cohort.testing_split(stain) or ""
    ways = {Direction(stain, labels) for labels in (results.source, POOLED, stain)}
    return sum(len(scored_options(results, way, split)) for way in ways) != 1


def _cautions(results: Results, choice: Recommendation, option: Option) -> list[Finding]:
    cautions, way = [], Direction(choice.stain, option.labels)
    if choice.basis in UNPROVEN and _has_rivals(results, choice.stain):
        cause = f"{choice.stain} has no validation annotations. {UNPROVEN[choice.basis]}."
        cautions.append(Finding("The choice is unproven.", cause))
    if flags := results.checks.flags(way, option.method):
        failure = f"One of its translators {flags}{results.marks.of(way, option.method)}."
        cautions.append(Finding(f"{results.titles[option.method]} failed a check.", failure))
    return cautions


def _alternative(results: Results, choice: Recommendation) -> list[Finding]:
    """Return what to use with the source's labels alone, which is the case that translation is for."""
    if (option := choice.option) is None:
        return []
    gist = f"With {results.source} labels alone,"
    if choice.basis == Basis.AT_CHANCE:
        return [Finding(gist, "no model is better than chance on the validation images.")]
    text = f"use {_named(results, option, choice.stain)}. {_score(results, choice, option)}"
    return [Finding(gist, text, _command(results, choice, option))]


def _slides(results: Results, choice: Recommendation, option: Option) -> list[SlideScore]:
    way = Direction(choice.stain, option.labels)
    model = {"method": option.method, "model_recipe": option.recipe(results)}
    return segmented_slides(results, choice.translator_seed, **way._asdict(), **model)


def _answer(results: Results, choice: Recommendation, alone: Recommendation | None) -> Answer:
    finding, backing = translation_finding(results, choice.stain)
    findings = [finding] if finding else []
    if (option := choice.option) is None:
        return Answer(choice.stain, "the answer is pending", findings=findings)
    reasons = _reasons(results, choice, option)
    if alone and option.labels != results.source != choice.stain:
        findings += _alternative(results, alone)
    headline = f"use {_described(results, option, choice.stain)}"
    score = _score(results, choice, option)
    if choice.basis == Basis.AT_CHANCE:
        headline = "no model of this study is of use"
        best = _named(results, option, choice.stain)
        score = f"On the validation images, none beats marking all tissue. The best is {best}. {score}"
    return Answer(
        choice.stain,
        headline,
        score,
        _command(results, choice, option),
        _slides(results, choice, option),
        _cautions(results, choice, option) + findings,
        reasons + backing,
    )


def stain_answers(results: Results) -> list[Answer]:
    """Return one for each target and then for the source, if the study has a model for it."""
    if "mds1" not in results.study.tasks and not results.design.segmenters:
        return []
    alone = {choice.stain: choice for choice in recommendations(results, from_source_alone=True)}
    found = {
        choice.stain: _answer(results, choice, alone.get(choice.stain)) for choice in recommendations(results)
    }
    for stain in results.design.targets:
        finding, backing = (None, []) if stain in found else translation_finding(results, stain)
        if finding:
            found[stain] = Answer(
                stain, "no model of this study segments it", findings=[finding], reasons=backing
            )
    return [found[stain] for stain in (*results.design.targets, results.source) if stain in found]
