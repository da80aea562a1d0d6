"""Sharing out a number of patches among images, stains and classes."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, pairwise
from statistics import geometric_mean

from stainshift.cohort.samples import Sample
from stainshift.config.patches import (
    AnnotatedPatches,
    ClassPatches,
    ObjectPatches,
    PatchRequest,
    PlacedPatches,
    UniformPatches,
)
from stainshift.plan.object_sizes import mean_object_um2

MOST_PER_CLASS = 2000
MOST_FAVOUR = 3


def shares(total: int, weights: Sequence[float]) -> list[int]:
    """Whole numbers in proportion to the weights, with this sum."""
    whole = sum(weights)
    marks = [0, *(round(total * reached / whole) if whole else 0 for reached in accumulate(weights))]
    return [after - before for before, after in pairwise(marks)]


def levelled(amounts: Sequence[float], samples: Sequence[Sample]) -> Sequence[float]:
    """Return each image's weight, given its amount of objects or of tissue.

    A stain weighs as the square root of its amount, so that a few corrected regions count beside many
    annotated slides, and one object does not take half of a training.
    """
    totals: dict[str, float] = defaultdict(float)
    for sample, amount in zip(samples, amounts, strict=True):
        totals[sample.stain] += amount
    if len(totals) == 1:
        return amounts
    return [
        amount and amount / math.sqrt(totals[s.stain]) for s, amount in zip(samples, amounts, strict=True)
    ]


def _with_small_favoured(
    counts: Sequence[tuple[int, float]], samples: Sequence[Sample], usual_um2: float
) -> list[float]:
    """Return each image's number of objects, times how much smaller than usual they are."""
    areas_um2 = [px * sample.mpp**2 for (_, px), sample in zip(counts, samples, strict=True)]
    return [
        area and objects * min(MOST_FAVOUR, usual_um2 * objects / area)
        for (objects, _), area in zip(counts, areas_um2, strict=True)
    ]


def class_shares(
    each: int, samples: Sequence[Sample], *, favour_small: bool = False
) -> list[tuple[int, ...]]:
    """Each image's share of so many patches on `each` class."""
    by_class = zip(*(sample.class_counts for sample in samples), strict=True)
    amounts = (
        _with_small_favoured(counts, samples, mean_um2)
        if favour_small
        else [objects for objects, _ in counts]
        for counts, mean_um2 in zip(by_class, mean_object_um2(samples), strict=True)
    )
    weights = (levelled(of_class, samples) for of_class in amounts)
    return list(zip(*(shares(each, of_class) for of_class in weights), strict=True))


def patches_per_class(samples: Sequence[Sample]) -> int:
    """With several classes, all get as many patches: the geometric mean of their numbers of objects."""
    by_class = zip(*(sample.class_counts for sample in samples), strict=True)
    totals = [sum(objects for objects, _ in own) for own in by_class]
    return min(MOST_PER_CLASS, round(geometric_mean([total for total in totals if total] or [0.1])))


def patch_counts(samples: Sequence[Sample], request: PatchRequest) -> tuple[str, list[int]]:
    """A word for the kind of patch, and each image's share of them."""
    objects, tissue = [sample.objects or 0 for sample in samples], [sample.tissue_um2 for sample in samples]
    labelled = [sample.labelled_um2 for sample in samples]
    match request:
        case ObjectPatches() if any(sample.by_class for sample in samples):
            return "labelled", shares(request.tissue_per_object * patches_per_class(samples), labelled)
        case ObjectPatches():
            return "labelled", shares(request.tissue_per_object * sum(objects), labelled)
        case AnnotatedPatches():
            areas = [s.area_um2 if s.checked_px is None else s.labelled_um2 for s in samples]
            return "annotated", shares(request.annotated, areas)
        case ClassPatches():
            return "classes", [1] * len(samples)
        case PlacedPatches(on="objects"):
            return request.on, shares(min(request.count, sum(objects)), objects)
        case PlacedPatches(on="glass"):
            return request.on, shares(request.count, [sample.glass_um2 for sample in samples])
        case PlacedPatches():
            return request.on, shares(request.count, tissue)
    assert isinstance(request, UniformPatches)
    return "uniform", shares(request.count, tissue)
