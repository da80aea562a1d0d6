"""What the U-Nets that learnt from the source's labels alone gain on the targets, and lose on the source."""

import math
from collections.abc import Iterator

import pandas as pd

from stainshift.report.cells import MISSING, Cells
from stainshift.report.results import SPLIT_NAMES, Direction, Results
from stainshift.report.table_formats import Table
from stainshift.study.config import UNTRANSLATED


def adaptation_tables(results: Results) -> Iterator[Table]:
    cells = Cells(results, results.scores)
    for name, validating in (("adaptation", False), ("adaptation_val", True)):
        shown, values = [], []
        for way in (Direction(stain, results.source) for stain in results.stains):
            splits = [split for split in results.splits(way.image_stain) if (split == "val") == validating]
            for split in splits[:1]:
                plain, own = (cells(before, UNTRANSLATED, split) for before in (way, way.baseline))
                for recipe in results.recipes:
                    cell, gap = cells(way, recipe, split), own.mean - plain.mean
                    gain = cell.mean - plain.mean
                    closed = gain / gap if gap > 0 else math.nan
                    labels = {"Images": way.image_stain, "Split": SPLIT_NAMES[split], "Recipe": recipe}
                    texts = {"F1": cell.text(), "Plain": plain.text(), "Baseline": own.text()}
                    shown.append(
                        labels | texts | {"Gain": _text(gain, "+.3f"), "Gap closed": _text(closed, ".0%")}
                    )
                    numbers = {"plain": plain.mean, "baseline": own.mean, "gain": gain, "gap_closed": closed}
                    values.append(cell.record(images=way.image_stain, split=split, recipe=recipe) | numbers)
        caption = (
            f"Pixel F1 of U-Nets that learnt from {results.source} labels alone, on untranslated images. "
            f"Plain is the {results.source} U-Net, and the gap is from that to the images' own U-Nets, the "
            "baseline. In brackets, the standard deviation over seeds."
        )
        if shown:
            yield Table(name, name, caption, pd.DataFrame(shown), pd.DataFrame(values))


def _text(value: float, form: str) -> str:
    return MISSING if math.isnan(value) else format(value, form)
