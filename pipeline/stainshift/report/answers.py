"""The study's answer for each target, in words: did translation help, how sure is that, and what to use."""

import textwrap
from dataclasses import dataclass

from stainshift.config.study import UNTRANSLATED
from stainshift.core.wording import counted
from stainshift.report.cohort import SPLIT_NAMES
from stainshift.report.comparison import Comparison, comparisons
from stainshift.report.directions import Direction
from stainshift.report.estimates import Reported
from stainshift.report.ranking import Ranking, rankings
from stainshift.report.recommendation import Recommendation, recommendations
from stainshift.report.results import Results
from stainshift.scoring.uncertainty import LEAST_PATIENTS

NOTICEABLE_F1 = 0.02
"""A smaller change is called no difference, unless its interval excludes zero."""
TEXT_WIDTH = 100


@dataclass(frozen=True)
class Answer:
    stain: str
    headline: str
    how_much: str
    how_sure: str
    recommendation: Recommendation | None


def _headline(comparison: Comparison, gain: Reported) -> str:
    if gain.low > 0 or gain.high < 0:
        found = "translation helped" if gain.value > 0 else "translation did harm"
        return f"{found} here, but the evidence is limited" if comparison.obstacles else found
    if abs(gain.value) < NOTICEABLE_F1:
        return "translation made no difference that this study can see"
    return f"translation seems to {'help' if gain.value > 0 else 'do harm'}, but that is not proven"


def _own_labels(comparison: Comparison) -> str:
    if comparison.baseline is None:
        return ""
    return f" U-Nets that learnt this stain's own labels reach {comparison.baseline.runs.mean:.3f}."


def _how_much(comparison: Comparison, translator: str, gain: Reported) -> str:
    results, scored = comparison.results, comparison.scored
    tried = len(comparison.candidates) - 1
    chosen_on = SPLIT_NAMES["val" if comparison.has_validation else comparison.split]
    chosen = f", the best of {tried} methods on the {chosen_on} images" if tried > 1 else ""
    return (
        f"F1 goes from {scored[UNTRANSLATED].runs.mean:.3f} before translation to "
        f"{scored[translator].runs.mean:.3f} after {results.marks.title(translator, comparison.direction)}"
        f"{chosen}. That is a {'gain' if gain.value >= 0 else 'loss'} of {abs(gain.value):.3f}."
        f"{_own_labels(comparison)}"
    )


def _how_sure(comparison: Comparison, gain: Reported) -> str:
    if not gain.has_interval:
        return f"There is no interval, since that needs {LEAST_PATIENTS} known patients. {comparison.verdict}"
    patients = counted(comparison.scored[UNTRANSLATED].runs.known_patients, "patient")
    said = (
        f"From {patients}, the true change lies between {gain.low:+.3f} and {gain.high:+.3f} (95% interval)"
    )
    if gain.low <= 0 <= gain.high:
        said += ", which includes no change"
    if gain.one_seed:
        said += ". Training again may give another result"
    return f"{said}. {comparison.verdict}"


def _measured(comparison: Comparison) -> tuple[str, str, str]:
    if not comparison.complete:
        return "the answer is pending", comparison.verdict, ""
    if comparison.translator is None or (gain := comparison.gain) is None:
        f1 = comparison.scored[UNTRANSLATED].runs.mean
        return "no translation was tried", f"Without one, F1 is {f1:.3f}.{_own_labels(comparison)}", ""
    how_much = _how_much(comparison, comparison.translator, gain)
    return _headline(comparison, gain), how_much, _how_sure(comparison, gain)


def _unmeasured(results: Results, direction: Direction, ranked: list[Ranking]) -> tuple[str, str, str]:
    stain, source = direction
    if not results.study.methods_for(stain):
        return "no translation was tried", "", ""
    if results.cohort.testing_split(stain):
        reason = f"The study has no segmenter of {source} to judge it."
    else:
        reason = f"{stain} has no test annotations."
    advice = next((f" {ranking.advice}" for ranking in ranked if ranking.direction == direction), "")
    return "whether translation helps cannot be measured", reason + advice, ""


def answers(results: Results) -> list[Answer]:
    if "mds1" not in results.study.tasks:
        return []
    directions, ranked = results.design.directions(to_source=True), rankings(results)
    compared = {comparison.direction: comparison for comparison in comparisons(results, directions)}
    advised = {advice.direction: advice for advice in recommendations(results)}
    return [
        Answer(
            way.image_stain,
            *(_measured(compared[way]) if way in compared else _unmeasured(results, way, ranked)),
            advised.get(way),
        )
        for way in directions
    ]


def answers_as_text(results: Results) -> str:
    """For the end of a run."""
    lines = []
    for answer in answers(results):
        advice = answer.recommendation
        words = f"{answer.how_much} {advice.headline if advice else ''}".strip()
        lines += ["", f"{answer.stain}: {answer.headline}."]
        lines += textwrap.wrap(words, TEXT_WIDTH, initial_indent="  ", subsequent_indent="  ")
        if advice and advice.command:
            lines.append(f"    {advice.command}")
    if lines:
        note = "F1 is the overlap with the annotations, from 0 to 1. Commands run in the study's folder."
        lines += ["", *textwrap.wrap(f"{note} {results.caveat}", TEXT_WIDTH)]
    return "".join(f"{line}\n" for line in lines)
