"""Finding what a journal would refuse in a figure: text that is small, overlaps or is cut off."""

import itertools

from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.transforms import Bbox

LEAST_PT = 7


def shown_texts(figure):
    texts = [*figure.texts, *(text for legend in figure.legends for text in legend.get_texts())]
    for axes in figure.axes:
        texts += [axes.title, *axes.texts]
        for axis in (axis for axis in (axes.xaxis, axes.yaxis) if axis.get_visible()):
            low, high = sorted(axis.get_view_interval())
            ticks = (tick for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high)
            texts += [
                axis.label,
                axis.offsetText,
                *(label for tick in ticks for label in (tick.label1, tick.label2)),
            ]
    return [text for text in texts if text.get_visible() and text.get_text()]


def faults(figure):
    """A sentence for each text that is small or not text, and for whatever overlaps or is cut off."""
    figure.draw_without_rendering()
    renderer, point = RendererAgg(1, 1, figure.dpi), figure.dpi / 72
    places = {axes.get_position(original=True).bounds: axes for axes in figure.axes}
    parts = [(part, part.get_tightbbox(renderer)) for part in (*figure.axes, *figure.legends, *figure.texts)]
    parts = [(part, box) for part, box in parts if part not in figure.axes or part in places.values()]
    texts = [(text, text.get_window_extent(renderer)) for text in shown_texts(figure)]
    found = [f"{text} is small" for text, _ in texts if text.get_size() < LEAST_PT]
    found += [f"{text} would be saved as outlines" for text, _ in texts if text.get_path_effects()]
    for boxes in (parts, texts):
        inner = [(part, box.padded(-0.25 * point)) for part, box in boxes]
        found += [
            f"{a} overlaps {b}"
            for (a, first), (b, second) in itertools.combinations(inner, 2)
            if first.overlaps(second)
        ]
        found += [
            f"{part} is cut off"
            for part, box in boxes
            if Bbox.union([box, figure.bbox]).bounds != figure.bbox.bounds
        ]
    return found
