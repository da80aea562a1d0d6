"""The scores that a report leads with, and which of them a rerun has moved."""

from collections.abc import Hashable
from typing import NamedTuple

from stainshift.config.segmenter import POOLED
from stainshift.core.wording import counted
from stainshift.report.cells import number
from stainshift.report.changes.scores import OBJECT_F1, ScoreName, scores_of
from stainshift.report.cohort import SPLIT_NAMES
from stainshift.report.results import Results

MOST_LISTED = 8


class Headline(NamedTuple):
    title: str
    value: float
    images: frozenset[Hashable]
    """The images with their labels, by content."""


Headlines = dict[ScoreName, Headline]


def headlines(results: Results) -> Headlines:
    """Return the F1 on each stain's first split, of the models that learnt the source's labels or all."""
    found = {}
    for name, score in scores_of(results).items():
        leads = name.split == (results.cohort.first_split(name.image_stain) or "test")
        of_source = name.model_stain in (results.source, POOLED)
        if leads and of_source and name.measure != OBJECT_F1 and not name.one_class:
            title = f"{score.title} ({SPLIT_NAMES[name.split]})"
            found[name] = Headline(title, score.value, frozenset(score.rows["content"]))
    return found


def moved(before: Headlines, after: Headlines) -> list[str]:
    """Return lines that say which scores have moved as far as three digits show, the farthest first."""
    both = [(before[name], now) for name, now in after.items() if name in before]
    changed = [(then, now) for then, now in both if number(then.value) != number(now.value)]
    changed.sort(key=lambda pair: -abs(pair[1].value - pair[0].value))
    lines = (
        ["Since the last run, F1 has moved:"]
        if changed
        else ["No F1 of the last run has moved."] * bool(both)
    )
    for then, now in changed[:MOST_LISTED]:
        other_images = ", on other images or labels" * (then.images != now.images)
        lines.append(f"  {now.title}: {number(then.value)} → {number(now.value)}{other_images}")
    if len(changed) > MOST_LISTED:
        lines.append(f"  and {len(changed) - MOST_LISTED} more, by less")
    for count, how in ((len(after) - len(both), "new"), (len(before) - len(both), "gone")):
        if count and before:
            lines.append(f"{counted(count, 'score')} {'is' if count == 1 else 'are'} {how}.")
    return lines
