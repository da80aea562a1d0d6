"""Numbered areas of a slide as horizontal runs of pixels, which take no more memory than their outlines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from stainshift.slides.slide import Window

Numbers = NDArray[np.int32]


def _places(rows: Numbers, columns: Numbers | int) -> NDArray[np.int64]:
    """Return one number for each pixel, which rises in reading order."""
    return (rows.astype(np.int64) << 32) + columns


def _ranges(starts: NDArray[Any], ends: NDArray[Any]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return, for all the values of these ranges in turn, the index of the range and the value."""
    lengths = ends - starts
    index = np.repeat(np.arange(len(lengths)), lengths)
    return index, np.arange(len(index)) + (ends - lengths.cumsum())[index]


@dataclass(frozen=True)
class Runs:
    """Runs that do not overlap, in reading order. Each covers the columns `start:end` of its row."""

    rows: Numbers
    starts: Numbers
    ends: Numbers
    numbers: Numbers
    """The area that each belongs to, from 1."""

    @classmethod
    def of(cls, numbers: NDArray[Any], x: int = 0, y: int = 0) -> "Runs":
        """Return the runs of every value but zero in an image whose corner lies at `x`, `y`."""
        framed = np.zeros((numbers.shape[0], numbers.shape[1] + 2), numbers.dtype)
        framed[:, 1:-1] = numbers
        rows, edges = np.nonzero(framed[:, 1:] != framed[:, :-1])
        values = framed[rows, edges + 1]
        run = np.flatnonzero(values)
        return cls(*np.array([rows[run] + y, edges[run] + x, edges[run + 1] + x, values[run]], np.int32))

    @classmethod
    def joined(cls, pieces: Sequence["Runs"]) -> "Runs":
        """Return the runs of pieces that do not overlap, as if they had been taken from one image."""
        columns = [np.stack([piece.rows, piece.starts, piece.ends, piece.numbers]) for piece in pieces]
        runs = cls(*np.concatenate([np.zeros((4, 0), np.int32), *columns], axis=1))
        runs = runs[np.argsort(_places(runs.rows, runs.starts))]
        begins = np.ones(len(runs), bool)
        begins[1:] = (runs.starts[1:] != runs.ends[:-1]) | (np.diff(runs.rows) | np.diff(runs.numbers) != 0)
        return cls(
            runs.rows[begins], runs.starts[begins], runs.ends[np.roll(begins, -1)], runs.numbers[begins]
        )

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: NDArray[Any] | slice) -> "Runs":
        return Runs(self.rows[chosen], self.starts[chosen], self.ends[chosen], self.numbers[chosen])

    def numbered(self, numbers: NDArray[Any]) -> "Runs":
        return Runs(self.rows, self.starts, self.ends, numbers.astype(np.int32))

    def sums(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """Return the sum of a value per run for each number, from 0."""
        return np.bincount(self.numbers, values, minlength=1).astype(np.float64)

    def areas(self) -> NDArray[np.float64]:
        """Return the pixels of each number, from 0."""
        return self.sums(self.ends - self.starts)

    @cached_property
    def box(self) -> Window:
        x, y = int(self.starts.min()), int(self.rows[0])
        return Window(x, y, int(self.ends.max()) - x, int(self.rows[-1]) + 1 - y)

    def blocks(self, size_px: int) -> Iterator[Window]:
        """Yield rectangles of at most this side that cover the runs' `box`."""
        right, bottom = self.box.x + self.box.width, self.box.y + self.box.height
        for y in range(self.box.y, bottom, size_px):
            for x in range(self.box.x, right, size_px):
                yield Window(x, y, min(size_px, right - x), min(size_px, bottom - y))

    def each(self) -> Iterator[tuple[int, "Runs"]]:
        """Yield each number with its runs, in rising order."""
        order = np.argsort(self.numbers, kind="stable")
        numbers, firsts, counts = np.unique(self.numbers[order], return_index=True, return_counts=True)
        for number, first, count in zip(numbers.tolist(), firsts, counts, strict=True):
            yield number, self[order[first : first + count]]

    @cached_property
    def _limits(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        return _places(self.rows, self.starts), _places(self.rows, self.ends)

    def _crossing(
        self, rows: Numbers, starts: Numbers | int, ends: Numbers | int
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return the pairs of indices of a given run and one of ours that have a pixel in common."""
        first = np.searchsorted(self._limits[1], _places(rows, starts), side="right")
        return _ranges(first, np.searchsorted(self._limits[0], _places(rows, ends)))

    def regions(self) -> "Runs":
        """Return the same runs, numbered by region: pixels of one number that touch, if only at a corner."""
        upper, lower = self._crossing(self.rows + 1, self.starts - 1, self.ends + 1)
        alike = self.numbers[upper] == self.numbers[lower]
        links = coo_array((np.ones(alike.sum(), bool), (upper[alike], lower[alike])), shape=(len(self),) * 2)
        return self.numbered(connected_components(links, directed=False)[1] + 1)

    def overlaps(self, other: "Runs") -> coo_array:
        """Return the pixels that each of our numbers (the rows) has in common with each of the other's."""
        ours, theirs = other._crossing(self.rows, self.starts, self.ends)
        ends = np.minimum(self.ends[ours], other.ends[theirs]).astype(np.int64)
        common = coo_array(
            (
                ends - np.maximum(self.starts[ours], other.starts[theirs]),
                (self.numbers[ours], other.numbers[theirs]),
            ),
            shape=(self.numbers.max(initial=0) + 1, other.numbers.max(initial=0) + 1),
        )
        common.sum_duplicates()
        return common

    def numbers_under(self, inner: "Runs") -> Numbers:
        """Return our number at the start of each of these runs, which must lie within ours."""
        return self.numbers[np.searchsorted(self._limits[1], inner._limits[0], side="right")]

    def image(self, window: Window, step: int = 1) -> Numbers:
        """Return the number at every `step`-th row and column of the window, and 0 outside the runs."""
        rows = np.arange(window.y, window.y + window.height, step, dtype=np.int32)
        row, run = self._crossing(rows, window.x, window.x + window.width)
        width = -(-window.width // step)
        changes = np.zeros((len(rows), width + 1), np.int32)
        for edges, sign in ((self.starts, 1), (self.ends, -1)):
            columns = np.clip(-((window.x - edges[run]) // step), 0, width)
            np.add.at(changes, (row, columns), sign * self.numbers[run])
        return changes.cumsum(axis=1, dtype=np.int32)[:, :width]
