"""Finding an image again in another split after it was compressed with loss, resized, turned or flipped.

Each image has a sketch: its mean brightness on a small grid, which those changes leave nearly as it is.
"""

import base64
from collections.abc import Iterator
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from stainshift.cohort.samples import Sample

SKETCH_CELLS = 8
TOLERANCE = 2
"""In grey levels, for each cell."""
DETAIL, LEAST_DETAILS = 4, 16
"""Glass, an edge or an even texture look alike in any sketch, so one needs this many details of this size."""


def _telling_sketches(samples: list[Sample]) -> tuple[list[Sample], NDArray[np.int16]]:
    """The samples whose sketches are detailed enough to tell apart, and the sketches (N, cells, cells)."""
    content = b"".join(base64.b64decode(sample.sketch) for sample in samples)
    sketches = np.frombuffer(content, np.uint8).reshape(-1, SKETCH_CELLS, SKETCH_CELLS).astype(np.int16)
    details = abs(np.diff(np.diff(sketches, axis=1), axis=2)) > DETAIL
    (telling,) = np.nonzero(details.sum(axis=(1, 2)) >= LEAST_DETAILS)
    return [samples[index] for index in telling], sketches[telling]


def _matches(few: NDArray[np.int16], many: NDArray[np.int16]) -> Iterator[tuple[int, int]]:
    """The indices in `few` and in `many` of sketches that agree in any of the eight orientations."""
    from scipy.spatial import KDTree  # Slow to import, and of all commands only a check needs it.

    tree = KDTree(many.reshape(len(many), -1))
    for flipped in (few, few[:, ::-1]):
        for turns in range(4):
            turned = np.rot90(flipped, turns, axes=(1, 2)).reshape(len(few), -1)
            distances, nearest = tree.query(turned, p=np.inf, distance_upper_bound=TOLERANCE + 0.5)
            found = np.flatnonzero(np.isfinite(distances))
            yield from zip(found.tolist(), np.take(nearest, found).tolist(), strict=True)


def near_copies(samples: list[Sample]) -> list[str]:
    """A problem for each image that has an altered copy in another split. Exact copies are left out."""
    splits = []
    for group in sorted(
        {sample.group for sample in samples}, key=lambda name: (name != "train", name != "val", name)
    ):
        telling, sketches = _telling_sketches([sample for sample in samples if sample.group == group])
        if telling:
            splits.append((telling, sketches))
    splits.sort(key=lambda found: len(found[0]))
    problems = []
    for (few, few_sketches), (many, many_sketches) in combinations(splits, 2):
        for in_few, in_many in _matches(few_sketches, many_sketches):
            one, other = few[in_few], many[in_many]
            if one.pixels != other.pixels:
                problems.append(
                    f"'{one.sample}' ({one.group}) and '{other.sample}' ({other.group}) are the same image "
                    "but for compression, size or orientation, which leaks between the splits. Keep one."
                )
    return problems
