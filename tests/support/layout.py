"""Finding what overlaps in a figure."""

import itertools

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.transforms import Bbox


def overlaps(figure):
    """Pairs among the panels with their labels, the legend and the note; and whatever leaves the figure."""
    renderer = FigureCanvasAgg(figure).get_renderer()
    figure.draw_without_rendering()
    parts = [
        *{axes.get_position().bounds: axes for axes in figure.axes}.values(),
        *figure.legends,
        *figure.texts,
    ]
    boxes = [(part, part.get_tightbbox(renderer).padded(-1)) for part in parts]
    found = [(a, b) for (a, first), (b, second) in itertools.combinations(boxes, 2) if first.overlaps(second)]
    return found + [
        part for part, box in boxes if Bbox.union([box, figure.bbox]).bounds != figure.bbox.bounds
    ]
