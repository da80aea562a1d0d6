"""The sizes of the annotated objects, from which specks and resolutions follow."""

from collections.abc import Sequence

from stainshift.cohort.samples import Sample
from stainshift.core.labels import SPECK_SHARE


def mean_object_um2(learnt: Sequence[Sample]) -> list[float]:
    """For each class."""
    means = []
    for counts in zip(*(sample.class_counts for sample in learnt), strict=True):
        area_um2 = sum(px * sample.mpp**2 for (_, px), sample in zip(counts, learnt, strict=True))
        means.append(area_um2 / max(1, sum(objects for objects, _ in counts)))
    return means


def least_object_um2(learnt: Sequence[Sample], share: float = SPECK_SHARE) -> tuple[int, ...]:
    return tuple(round(share * mean) for mean in mean_object_um2(learnt))
