"""Gathering, tile by tile, the sums from which confidence follows."""

from typing import IO

import numpy as np
from numpy.typing import NDArray

from stainshift.segmentation.confidence import ObjectSums, SlideSums
from stainshift.segmentation.runs import Runs
from stainshift.segmentation.tiling import Prediction
from stainshift.slides.slide import Window

LEVELS = 2**16 - 1


class Evidence:
    """What one segmenter's probabilities and familiarity add up to on a slide.

    Which object a pixel belongs to is known only after the last tile. Until then, the marked pixels' values
    wait in a file, so that memory does not grow with their area.
    """

    def __init__(self, classes: int, file: IO[bytes]) -> None:
        self._file = file
        self._tiles: list[Window] = []
        self._tissue_px, self._familiarity = 0, 0.0
        self._probability, self._marked_px, self._marked_probability = np.zeros((3, classes + 1))

    def add(
        self, tile: Window, tissue: NDArray[np.bool_], labels: NDArray[np.uint8], seen: Prediction
    ) -> None:
        """`labels` are those of the prediction, with 0 outside the tissue."""
        assert seen.probabilities is not None
        (probabilities,) = seen.probabilities
        familiarity = np.ones(labels.shape) if seen.familiarity is None else seen.familiarity[0]
        self._tissue_px += int(tissue.sum())
        self._familiarity += familiarity.sum(where=tissue, dtype=np.float64)
        self._probability += probabilities.sum(axis=(1, 2), where=tissue, dtype=np.float64)
        rows, columns = np.nonzero(labels)
        if len(rows):
            classes = labels[rows, columns]
            values = np.stack([probabilities[classes, rows, columns], familiarity[rows, columns]])
            self._marked_px += np.bincount(classes, minlength=len(probabilities))
            self._marked_probability += np.bincount(classes, values[0], minlength=len(probabilities))
            self._file.write(np.rint(values * LEVELS).astype(np.uint16).tobytes())
            self._tiles.append(tile)

    def of_slide(self, number: int) -> SlideSums:
        """Return the sums of the class with this number."""
        return SlideSums(
            tissue_px=self._tissue_px,
            familiarity=self._familiarity,
            probability=self._probability[number],
            marked_px=self._marked_px[number],
            marked_probability=self._marked_probability[number],
        )

    def of_objects(self, objects: Runs) -> ObjectSums:
        """Return the sums of the objects from number 1 on, which together must be the marked pixels."""
        pixels = objects.areas()
        sums = np.zeros((2, len(pixels)))
        self._file.seek(0)
        for tile in self._tiles:
            numbers = objects.image(tile)
            numbers = numbers[numbers > 0]
            values = np.frombuffer(self._file.read(4 * len(numbers)), np.uint16).reshape(2, -1)
            for total, of_pixels in zip(sums, values.astype(np.float64), strict=True):
                np.add.at(total, numbers, of_pixels)
        return ObjectSums(pixels[1:], *sums[:, 1:] / LEVELS)
