"""Fitting a figure's panels and text to a given width.

Matplotlib's layout engines squeeze panels into a given size. Here the width and the text are fixed: columns
that do not fit go on below, labels wrap, and the height follows. Lengths are in inches.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

PAGE_WIDTH_IN, PAGE_HEIGHT_IN = 7.2, 9.0
"""The printed area of a journal's page."""
LINE_EM = 1.3
GAP_EM = 0.5
LONGEST_WORD_EM = 8
"""Panels widen for the longest word of their labels, up to this. A longer word is broken."""
LEAST_SHRUNK = 0.6
"""The share of their width that panels keep when they shrink to fit the height of a page."""
MEASURING_DPI = 300


def em_in() -> float:
    """Return the size of the main text."""
    return FontProperties().get_size_in_points() / 72


@cache
def _width_in(line: str, font: FontProperties) -> float:
    return text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] / 72


def _words(text: str) -> list[str]:
    """Return the pieces between which a line may break: after a space or a hyphen, but not in α-SMA."""
    return re.findall(r"\S+?(?:(?<=\w\w\w)-(?=[^\W\d])|\s+|$)", text)


def wrapped(text: str, width_in: float, font: FontProperties | None = None) -> str:
    """Return the text in lines of at most this width. Only a word that is wider by itself is broken."""
    measured = font.copy() if font else FontProperties()
    lines = []
    for paragraph in text.split("\n"):
        lines.append("")
        for word in _words(paragraph):
            for piece in [word] if _width_in(word.strip(), measured) <= width_in else word:
                if lines[-1] and _width_in((lines[-1] + piece).strip(), measured) > width_in:
                    lines.append("")
                lines[-1] += piece
    return "\n".join(line.strip() for line in lines)


@dataclass(frozen=True)
class PanelSize:
    """What a figure asks of the size of its panels."""

    least_em: float
    """The narrowest that is still readable, in font sizes."""
    most: float = 1
    """The widest, as a share of a page's width, or of the figure's if that is wider."""
    aspect: float = 0
    """The height as a share of the width."""
    lines: float | Sequence[float] = 0
    """Lines of text that are added to the height: one number, or one for each row."""


def _labels(axes: Axes) -> tuple[Text, Text, Text]:
    return axes.title, axes.xaxis.label, axes.yaxis.label


def _thin_ticks(axes: Axes, width_in: float) -> None:
    """Take fewer ticks on the x axis until their labels are apart. If two are too many, turn the labels."""
    locator, (left, right) = axes.xaxis.get_major_locator(), axes.get_xlim()
    if not isinstance(locator, MaxNLocator):
        return
    for intervals in ("auto", 4, 3, 2, 1):
        locator.set_params(nbins=intervals)
        ticks = list(locator())
        labels = axes.xaxis.get_major_formatter().format_ticks(ticks)
        widest_in = max(_width_in(label, FontProperties()) for label in labels)
        if are_apart := widest_in + GAP_EM * em_in() < width_in * (ticks[1] - ticks[0]) / (right - left):
            break
    axes.tick_params(axis="x", labelrotation=0 if are_apart else 90)


class Layout:
    """Places the panels of a figure, each of which comes with all its labels.

    Columns that do not fit the width go on in a further band below. Within a band, a panel leaves out the
    labels that its neighbour repeats.
    """

    def __init__(self, figure: Figure, panels: np.ndarray, size: PanelSize, *, may_turn: bool) -> None:
        """With `may_turn`, rows and columns swap where that gives fewer bands and no more rows."""
        self.figure, self.panels, self.size = figure, panels, size
        figure.set_dpi(MEASURING_DPI)
        self.renderer = RendererAgg(1, 1, MEASURING_DPI)
        self.gap_in = GAP_EM * em_in()
        self.room_in = figure.get_figwidth() - 2 * self.gap_in
        self.texts = {label: label.get_text() for axes in panels.flat for label in _labels(axes)}
        """As they were before wrapping."""
        words = {word.strip() for text in self.texts.values() for word in _words(text)}
        longest_in = max((_width_in(word, FontProperties()) for word in words), default=0)
        self.least_in = max(size.least_em * em_in(), min(longest_in, LONGEST_WORD_EM * em_in()))
        self.bands: list[np.ndarray] = []
        if may_turn:
            self._turn_if_shorter()

    def _least_bands(self, columns: int, labels_in: float = 0) -> int:
        """Return how many bands so many columns need, beside labels of this width."""
        fitting = (self.room_in - labels_in + self.gap_in) // (self.least_in + self.gap_in)
        return math.ceil(columns / max(1, fitting))

    def _turn_if_shorter(self) -> None:
        rows, columns = self.panels.shape
        bands, turned_bands = (self._least_bands(count, 3 * LINE_EM * em_in()) for count in (columns, rows))
        if turned_bands < bands and turned_bands * columns <= bands * rows:
            self.panels = self.panels.T
            for title, _, side in map(_labels, self.panels.flat):
                self.texts[title], self.texts[side] = self.texts[side], self.texts[title]

    def _cells(self) -> Iterator[tuple[int, int, Axes]]:
        """Yield each panel with the row and column in which it is shown."""
        for row, panels in enumerate(panels for band in self.bands for panels in band):
            for column, axes in enumerate(panels):
                yield row, column, axes

    def _heights_in(self, width_in: float) -> np.ndarray:
        lines = np.broadcast_to(self.size.lines, len(self.panels))
        return np.tile(self.size.aspect * width_in + lines * LINE_EM * em_in(), len(self.bands))

    def _with_twin(self, axes: Axes) -> list[Axes]:
        """Return the panel, and any that lies over it with a y axis at the right."""
        return [other for other in self.figure.axes if other.get_subplotspec() == axes.get_subplotspec()]

    def _leave_out_repeats(self, band: np.ndarray) -> None:
        def hide_if_repeated(label: Text, neighbour: Text) -> None:
            if self.texts[label] == self.texts[neighbour]:
                label.set_text("")

        for left, right in (pair for row in band for pair in pairwise(row)):
            if self._with_twin(left) == [left]:
                hide_if_repeated(right.yaxis.label, left.yaxis.label)
            right.tick_params(labelleft=not right.get_shared_y_axes().joined(left, right))
        for upper, lower in (pair for column in band.T for pair in pairwise(column)):
            hide_if_repeated(lower.title, upper.title)
            if upper.get_shared_x_axes().joined(upper, lower):
                hide_if_repeated(upper.xaxis.label, lower.xaxis.label)
                upper.tick_params(labelbottom=False)

    def _put(self, axes: Axes, *bounds_in: float) -> None:
        box = Bbox.from_bounds(*bounds_in).transformed(self.figure.dpi_scale_trans - self.figure.transFigure)
        axes.set_position(box)

    def _extent_in(self, *artists: Artist) -> Bbox:
        boxes = [box for artist in artists if (box := artist.get_tightbbox(self.renderer))]
        return Bbox.union(boxes).transformed(self.figure.dpi_scale_trans.inverted())

    def _margins_in(self, width_in: float) -> tuple[np.ndarray, np.ndarray]:
        """Label panels of this width, and return the room that this takes around each column and each row.

        A column has its left and right margin, and a row its upper and lower one.
        """
        heights_in = self._heights_in(width_in)
        for row, _, axes in self._cells():
            self._put(axes, 0, 0, width_in, heights_in[row])
            for label, room_in in zip(_labels(axes), (width_in, width_in, heights_in[row]), strict=True):
                label.set_text(wrapped(self.texts[label], room_in + 1e-6))
            axes.tick_params(labelleft=True, labelbottom=True)
            _thin_ticks(axes, width_in)
        for band in self.bands:
            self._leave_out_repeats(band)
        beside, between = np.zeros((self.bands[0].shape[1], 2)), np.zeros((len(heights_in), 2))
        for row, column, axes in self._cells():
            box = self._extent_in(*self._with_twin(axes))
            beside[column] = np.maximum(beside[column], (-box.x0, box.x1 - width_in))
            between[row] = np.maximum(between[row], (box.y1 - heights_in[row], -box.y0))
        gap_in = self.gap_in * (2 if self.panels[0, 0].get_frame_on() else 1)  # Pictures may lie closer.
        beside[1:, 0] += gap_in
        between[1:, 0] += gap_in
        between[len(self.panels) :: len(self.panels), 0] += 2 * self.gap_in
        return beside, between

    def _widest(self, columns: int, height_in: float) -> tuple[float, np.ndarray, np.ndarray]:
        """Return the widest panels that fit in so many columns, and their margins.

        Those of a fixed shape shrink to fit this height too, as far as they stay readable.
        """
        self.bands = [self.panels[:, at : at + columns] for at in range(0, self.panels.shape[1], columns)]
        most_in = max(self.least_in, self.size.most * max(PAGE_WIDTH_IN, self.figure.get_figwidth()))
        width_in = min(most_in, (self.room_in + self.gap_in) / columns - self.gap_in)
        smallest_in = max(self.least_in, LEAST_SHRUNK * width_in)
        while True:  # Narrower panels wrap their labels further, which may take more room.
            beside, between = self._margins_in(width_in)
            fitting_in = (self.room_in - beside.sum()) / columns
            if not np.any(self.size.lines):
                row_in = (height_in - between.sum()) / len(between)
                fitting_in = min(fitting_in, max(smallest_in, row_in / self.size.aspect))
            fitting_in = max(fitting_in, em_in())
            is_futile = columns > 1 and fitting_in < self.least_in
            if is_futile or columns * (width_in - fitting_in) < self.gap_in:
                return fitting_in if is_futile else width_in, beside, between
            width_in = fitting_in

    def _legend(self, entries: dict[str, Line2D]) -> float:
        """Add the legend at the foot, in as many columns as fit, and return its height."""
        handle_in, spacing_in = 2.6 * em_in(), 1.5 * em_in()
        labels = [wrapped(label, self.room_in - handle_in) for label in entries]
        widths_in = [max(_width_in(line, FontProperties()) for line in text.split("\n")) for text in labels]
        for rows in range(1, len(labels) + 1):
            columns = np.array_split(widths_in, math.ceil(len(labels) / rows))
            if sum(column.max() + handle_in + spacing_in for column in columns) <= self.room_in + spacing_in:
                break
        spacing = {"handletextpad": 0.6, "columnspacing": 1.5, "borderpad": 0, "labelspacing": 0.3}
        legend = self.figure.legend(
            entries.values(), labels, loc="lower center", ncols=len(columns), borderaxespad=GAP_EM, **spacing
        )
        return legend.get_window_extent(self.renderer).height / MEASURING_DPI

    def _colour_bar(self, axes: Axes, width_in: float) -> Bbox:
        """Return where a colour bar goes at the foot, above its labels."""
        self._put(axes, 0, 0, width_in, em_in())
        bottom_in = self.gap_in - self._extent_in(axes).y0
        return Bbox.from_bounds((self.figure.get_figwidth() - width_in) / 2, bottom_in, width_in, em_in())

    def arrange(self, note: Text | None, legend: dict[str, Line2D], colour_bar: Axes | None) -> float:
        """Place the panels between a note above and a legend or a colour bar, and set the figure's height.

        Return the width that they take, in the middle of the figure.
        """
        figure, head_in, foot_in = self.figure, self.gap_in, self.gap_in
        places: dict[Axes, Bbox] = {}
        if note:
            note.set_text(wrapped(note.get_text(), self.room_in, note.get_fontproperties()))
            head_in += self._extent_in(note).height + 2 * self.gap_in
        if legend:
            foot_in += self._legend(legend) + 1.5 * self.gap_in
        if colour_bar:
            places[colour_bar] = self._colour_bar(colour_bar, min(0.8 * self.room_in, 20 * em_in()))
            foot_in = places[colour_bar].y1 + 2 * self.gap_in

        count, page_in = self.panels.shape[1], PAGE_HEIGHT_IN * max(1, figure.get_figwidth() / PAGE_WIDTH_IN)
        evenly = {math.ceil(count / bands) for bands in range(self._least_bands(count), count + 1)}
        for columns in sorted(evenly, reverse=True):
            width_in, beside, between = self._widest(columns, page_in - head_in - foot_in)
            if width_in >= self.least_in:
                break

        heights_in = self._heights_in(width_in)
        rights = np.cumsum(beside.sum(axis=1) + width_in)
        lefts = rights - beside[:, 1] - width_in + (figure.get_figwidth() - rights[-1]) / 2
        depths = np.cumsum(between.sum(axis=1) + heights_in)
        bottoms = foot_in + depths[-1] - depths + between[:, 1]
        for row, column, axes in self._cells():
            places[axes] = Bbox.from_bounds(lefts[column], bottoms[row], width_in, heights_in[row])
        figure.set_figheight(head_in + depths[-1] + foot_in)
        for axes, place in places.items():
            self._put(axes, *place.bounds)
        if note:
            note.set_position((0.5, 1 - self.gap_in / figure.get_figheight()))
        others = [*figure.texts, *figure.legends, *filter(None, [colour_bar])]
        used_in = max([rights[-1], *(self._extent_in(other).width for other in others)])
        return min(used_in + 2 * self.gap_in, figure.get_figwidth())
