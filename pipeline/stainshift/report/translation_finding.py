"""Whether translating a stain helps the source's U-Nets, in words."""

from stainshift.config.study import UNTRANSLATED
from stainshift.report.answer import Finding
from stainshift.report.cohort import SPLIT_NAMES
from stainshift.report.comparison import Comparison, comparisons
from stainshift.report.directions import Direction
from stainshift.report.estimates import Reported
from stainshift.report.ranking import rankings
from stainshift.report.results import Results

NOTICEABLE_F1 = 0.02
"""A smaller change is called no difference, unless its interval excludes zero."""


def _gist(comparison: Comparison, gain: Reported) -> str:
    if gain.low > 0 or gain.high < 0:
        found = "Translation helped" if gain.value > 0 else "Translation did harm"
        return f"{found} here, but the evidence is limited." if comparison.obstacles else f"{found}."
    if abs(gain.value) < NOTICEABLE_F1:
        return "Translation made no difference that this study can see."
    return f"Translation seems to {'help' if gain.value > 0 else 'do harm'}, but that is not proven."


def _measured(comparison: Comparison) -> Finding | None:
    results, scored, translator = comparison.results, comparison.scored, comparison.translator
    if not comparison.complete:
        return Finding("Whether translation helps is pending.", "")
    if translator is None or (gain := comparison.gain) is None:
        return None
    judge = results.design.stand_ins.get(results.source, f"the {results.source} U-Net")
    title, split = results.marks.title(translator, comparison.direction), SPLIT_NAMES[comparison.split]
    before, after = (scored[method].runs.mean for method in (UNTRANSLATED, translator))
    change = f"from {before:.3f} to {after:.3f}, a change of {gain.in_words()}"
    chosen = " It was picked on those images." * (
        len(comparison.candidates) > 2 and not comparison.has_validation
    )
    return Finding(_gist(comparison, gain), f"{title} takes the {split} F1 of {judge} {change}.{chosen}")


def translation_finding(results: Results, stain: str) -> tuple[Finding | None, list[str]]:
    """Return the finding, if the stain is translated, and the sentences that back it."""
    way = Direction(stain, results.source)
    if stain == results.source or not results.study.methods_for(stain):
        return None, []
    for comparison in comparisons(results, [way]):
        finding = _measured(comparison)
        return finding, [comparison.verdict] if finding else []
    if results.cohort.testing_split(stain):
        cause = f"The study has no U-Net of {results.source} to judge it."
    else:
        cause = f"{stain} has no test annotations."
    advice = [ranking.advice for ranking in rankings(results) if ranking.direction == way]
    return Finding("Whether translation helps cannot be measured.", cause), advice
