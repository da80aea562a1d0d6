"""The methods text on the 95% intervals: the steps of `scoring.uncertainty` that this study's took."""

from collections.abc import Iterator

from stainshift.config.study import UNTRANSLATED
from stainshift.report.comparison import comparisons
from stainshift.report.directions import directions_of
from stainshift.report.estimates import Scored, scored_methods, scored_segmenters, taught
from stainshift.report.results import Results
from stainshift.scoring.uncertainty import (
    HARDER_FOR_ONE_SIDE,
    HARDER_PATIENT,
    LEAST_PATIENTS,
    TAIL,
    Runs,
    tail_of_best,
)


def _behind_f1(results: Results) -> Iterator[Scored]:
    """Yield the scores whose F1 the report gives with an interval, if they have enough patients."""
    for view in (results, *results.judged_views.values()):
        for comparison in comparisons(view, view.design.all_directions):
            yield from filter(None, [*comparison.scored.values(), comparison.after])
        for way in results.design.baselines:
            if split := results.cohort.first_split(way.image_stain):
                yield from scored_methods(view, way, split).values()
    for direction in dict.fromkeys(directions_of(results.design.planned_segmenters)):
        for split in results.cohort.splits(direction.image_stain):
            yield from scored_segmenters(results, direction, split).values()


def _behind_task_gains(results: Results) -> Iterator[Scored]:
    """Yield the scores of the segmentation task, of which only the gains have intervals."""
    counts = results.scores.of_task
    for (method, _), scores in counts.groupby(["method", "split"]):
        if method != UNTRANSLATED:
            yield taught(results, str(method), scores)


def _summary(with_f1: list[Scored], models: list[str]) -> str:
    name = "Korn and Graubard's" if with_f1 else "Student's"
    return (
        f"The 95% intervals are {name}, from the jackknife over patients{' and seeds' if models else ''}, "
        "and allow for one more, harder patient. They are for new patients, given our training patients."
    )


def _patients(results: Results, *, has_seeds: bool) -> Iterator[str]:
    yield (
        "We recomputed F1 with each of the N patients left out in turn, and took N − 1 times the mean "
        "squared deviation of those values as the patients' variance. It had min(n − 1, m) degrees of "
        "freedom, where m is Kish's effective number of patients, (Σw)² / Σw², w is a patient's "
        f"2TP + FP + FN{', summed over the seeds' if has_seeds else ''}, and n patients have w > 0."
    )
    if results.class_views:
        yield "For the mean of the classes, we took the least n and m of any class."


def _seeds(every: list[Runs], models: list[str]) -> Iterator[str]:
    yield (
        f"The seeds of {' and those of '.join(models)} gave a variance in the same way, from the mean F1 "
        "with each seed left out in turn, and with one degree of freedom fewer than there were seeds."
    )
    if any(1 < len(set(runs.teachers)) < len(runs.teachers) for runs in every):
        yield (
            "Where U-Nets had learnt from several seeds of a translator, those that shared one were left out "
            "together, and counted as one seed."
        )


def _best(every: list[Runs]) -> Iterator[str]:
    """Say which variances Bonferroni's correction has raised. Among few candidates it changes none."""
    corrected = [runs for runs in every if tail_of_best(runs.chosen_among) < TAIL]
    sources = []
    if any(len(runs.counts) > 1 for runs in corrected):
        sources.append("its translator's seeds")
    if any(runs.chosen_on_these_patients for runs in corrected):
        sources.append("the patients on whom it was chosen")
    if sources:
        yield (
            "For a method that is reported as the best of c candidates, of which no translation is one, the "
            f"variance due to {' and to '.join(sources)} was multiplied by the squared ratio of Student's t "
            f"at 1 − {2 * TAIL:g} / c to that at {1 - TAIL:g}."
        )


def _margin(*, has_seeds: bool) -> str:
    if not has_seeds:
        return f"The margin h was the root of that variance times Student's t at {1 - TAIL:g}."
    return (
        f"The margin h was the root of the summed variances times Student's t at {1 - TAIL:g}. Its degrees "
        "of freedom were the least of those of each variance divided by its share of the sum."
    )


HARDER = (
    "One more patient with k times the errors lowers an F1 of p by "
    "d(k) = (p − p / (p + k (1 − p))) / (m + 1)."
)
ENDS = (
    "An F1 has the Clopper–Pearson interval of a proportion p in p (1 − p) (1.96 / h)² trials, with "
    f"d({HARDER_PATIENT:g}) added in squares to the distance to its lower end. An F1 of exactly 0 or 1 has "
    "none."
)


def _differences(results: Results, models: list[str]) -> Iterator[str]:
    yield (
        "A difference in F1 has the interval ± h, from the jackknife of the difference itself over the same "
        f"patients, with the fewer degrees of freedom of its two sides. We added d({HARDER_FOR_ONE_SIDE:g}) "
        "in squares: the first side's to the lower distance, and the second's to the upper."
    )
    if "a segmenter" in models:
        apart = f"a {results.design.segmenter_noun} or " * bool(results.design.segmenters)
        yield (
            "Segmenter seeds were left out of both sides together. Where one side was "
            f"{apart}a U-Net of another stain, each side's gave a variance of their own."
        )
    if "a translator" in models:
        yield "Each side's translator seeds gave a variance of their own."


def interval_sentences(results: Results) -> Iterator[str]:
    with_f1, with_gain = list(_behind_f1(results)), list(_behind_task_gains(results))
    shown = [scored for scored in with_f1 + with_gain if scored.runs.counted_patients >= LEAST_PATIENTS]
    needed = f"at least {LEAST_PATIENTS} patients with objects, all of them known"
    if not shown:
        if with_f1 or with_gain:
            yield f"We give no intervals of F1, since those need {needed}."
        return
    every = [scored.runs for scored in shown]
    axes = {"a segmenter": 1, "a translator": 0}
    models = [model for model, axis in axes.items() if any(runs.counts.shape[axis] > 1 for runs in every)]
    yield _summary(with_f1, models)
    yield from _patients(results, has_seeds=bool(models))
    if models:
        yield from _seeds(every, models)
    yield from _best(every)
    yield _margin(has_seeds=bool(models))
    yield HARDER
    if with_f1:
        yield ENDS
    if with_gain or (results.design.targets and not results.design.planned.empty) or results.design.pooled:
        yield from _differences(results, models)
    if any(scored.one_seed for scored in shown):
        yield "Where a model has one seed, an interval holds for that trained model, and not for its method."
    if len(shown) < len(with_f1 + with_gain):
        yield f"An interval is given only where there are {needed}."
