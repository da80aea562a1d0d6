"""The methods text on the 95% intervals: the steps of `scoring.uncertainty` that this study's took."""

from collections.abc import Iterator

from stainshift.config.study import UNTRANSLATED
from stainshift.report.comparison import comparisons
from stainshift.report.directions import directions_of
from stainshift.report.estimates import Scored, scored_methods, scored_segmenters, taught
from stainshift.report.results import Results
from stainshift.scoring.uncertainty import LEAST_PATIENTS, PATIENTS_TAIL, TAIL, Runs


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


def _percentile(tail: float) -> str:
    return f"{100 * (1 - tail):g}th percentile"


def _patients(results: Results, every: list[Runs], *, has_seeds: bool) -> Iterator[str]:
    yield (
        "For 95% intervals, we recomputed F1 with each of the n patients left out in turn. The patients' "
        "margin was the jackknife standard error, √((n − 1) v) where v is the mean squared deviation of "
        f"those n values, times the {_percentile(PATIENTS_TAIL)} of Student's t with max(m − 1, 1) degrees "
        "of freedom. Here m is Kish's effective number of patients, (Σw)² / Σw², where w is a "
        f"patient's 2TP + FP + FN{', summed over the seeds' if has_seeds else ''}."
    )
    if results.class_views:
        yield "For the mean of the classes, we took the least m of any class."
    if any(runs.folds > 1 for runs in every):
        yield (
            "Since the folds share training patients, that margin was multiplied by √(1 + k / (k − 1)) "
            "wherever the counts came from k > 1 folds."
        )


def _seeds(every: list[Runs], models: list[str]) -> Iterator[str]:
    yield (
        f"The seeds of {' and those of '.join(models)} gave a margin in the same way, from the mean F1 with "
        f"each seed left out in turn, and with the {_percentile(TAIL)} and one degree of freedom fewer than "
        "there were seeds."
    )
    if any(1 < len(set(runs.teachers)) < len(runs.teachers) for runs in every):
        yield (
            "Where U-Nets had learnt from several seeds of a translator, those that shared one were left out "
            "together, and counted as one seed."
        )


def _best(every: list[Runs]) -> Iterator[str]:
    """Say which margins Bonferroni's correction has widened. Among few candidates it changes none."""
    shared_out = [(runs, 2 * TAIL / runs.chosen_among) for runs in every]
    margins = []
    if any(tail < TAIL and len(runs.counts) > 1 for runs, tail in shared_out):
        margins.append("its translator's seeds")
    if any(tail < PATIENTS_TAIL and runs.chosen_on_these_patients for runs, tail in shared_out):
        margins.append("the patients on whom it was chosen")
    if margins:
        yield (
            "For a method that is reported as the best of c candidates, of which no translation is one, the "
            f"percentile for {' and for '.join(margins)} was raised to 100 − {200 * TAIL:g} / c, if that is "
            "higher."
        )


ENDS = (
    "For an F1 of p, the distance to each end of its interval was the larger of h and the distance to that "
    "end of logit(p) ± h / (p (1 − p)), transformed back. To allow for one more patient with an F1 of 0 or "
    "1, we added in squares p / (m + 1) to the lower distance and (1 − p) / (m + 1) to the upper, and cut "
    "the interval at 0 and 1. An F1 of exactly 0 or 1 has none."
)


def _differences(results: Results, models: list[str]) -> Iterator[str]:
    yield (
        "A difference in F1 has the interval ± h, cut at ±1, from the jackknife of the difference itself "
        "over the same patients, with the smaller m of its two sides."
    )
    if "a segmenter" in models:
        apart = f"a {results.design.segmenter_noun} or " * bool(results.design.segmenters)
        yield (
            "Segmenter seeds were left out of both sides together. Where one side was "
            f"{apart}a U-Net of another stain, each side's gave a margin of their own."
        )
    if "a translator" in models:
        yield "Each side's translator seeds gave a margin of their own."


def interval_sentences(results: Results) -> Iterator[str]:
    with_f1, with_gain = list(_behind_f1(results)), list(_behind_task_gains(results))
    shown = [scored for scored in with_f1 + with_gain if scored.runs.known_patients >= LEAST_PATIENTS]
    needed = f"at least {LEAST_PATIENTS} patients, all of them known"
    if not shown:
        if with_f1 or with_gain:
            yield f"We give no intervals of F1, since those need {needed}."
        return
    every = [scored.runs for scored in shown]
    axes = {"a segmenter": 1, "a translator": 0}
    models = [model for model, axis in axes.items() if any(runs.counts.shape[axis] > 1 for runs in every)]
    yield from _patients(results, every, has_seeds=bool(models))
    if models:
        yield from _seeds(every, models)
    yield from _best(every)
    yield "The margins were added in squares, to a half-width h." if models else "This is the half-width h."
    if with_f1:
        yield ENDS
    if with_gain or (results.design.targets and not results.design.planned.empty):
        yield from _differences(results, models)
    if any(scored.one_seed for scored in shown):
        yield "Where a model has one seed, an interval holds for that trained model, and not for its method."
    if len(shown) < len(with_f1 + with_gain):
        yield f"An interval is given only where there are {needed}."
