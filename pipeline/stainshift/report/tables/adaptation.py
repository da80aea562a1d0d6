"""What the U-Nets that learnt from the source's labels alone gain on the targets, and lose on the source."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from stainshift.config.adaptation import CONTROL_RECIPE
from stainshift.config.study import UNTRANSLATED
from stainshift.report.cells import Cells, number
from stainshift.report.estimates import (
    OneSeedEstimate,
    estimate_columns,
    estimate_text,
    scored_methods,
)
from stainshift.report.names import OWN_LABELS
from stainshift.report.results import SPLIT_NAMES, Direction, Results, recipe_row
from stainshift.report.tables.formats import PIXEL_F1, Table, if_bracketed
from stainshift.scoring.uncertainty import Estimate

CONTROL_ROW = recipe_row(CONTROL_RECIPE.label)


def _rows(cells: Cells, way: Direction, split: str) -> Iterator[tuple[dict[str, str], dict[str, Any]]]:
    """Each recipe as it is shown, and its values."""
    results, stain = cells.results, way.image_stain
    scored, chance = scored_methods(results, way, split), results.chance(stain, split)
    plain, control = (cells(way, method, split) for method in (UNTRANSLATED, CONTROL_ROW))
    baseline = cells(way.baseline, UNTRANSLATED, split)
    for name, recipe in results.recipes.items():
        if recipe == CONTROL_RECIPE:
            continue
        cell = cells(way, name, split)
        compared = name in scored and CONTROL_ROW in scored
        gain = scored[name].minus(scored[CONTROL_ROW]) if compared else Estimate(float("nan"))
        shown = {
            "Images": stain,
            "Split": SPLIT_NAMES[split],
            "Method": results.title(name),
            "Before": plain.text(),
            "Control": control.text(),
            "After": cell.text(),
            OWN_LABELS: baseline.text(),
            "Gain over the control": estimate_text(gain, signed=True),
            "Chance": number(chance),
        }
        values = cell.record(images=stain, split=split, recipe=name)
        values |= {"plain": plain.mean, "baseline": baseline.mean, "gain": cell.mean - plain.mean}
        values |= {"control": control.mean, **estimate_columns("gain_over_control", gain)}
        yield shown, values | {"chance": chance, "one_seed": isinstance(gain, OneSeedEstimate)}


def adaptation_tables(results: Results) -> Iterator[Table]:
    cells, source = Cells(results, results.scores), results.source
    control = (
        f"The control is that U-Net trained for as long again on {source} alone, and gains are over it."
        if CONTROL_ROW in results.recipes
        else "These results have no control that trained as long, so no gain is given. Run the study again."
    )
    caption = (
        f"{PIXEL_F1} of a {source} U-Net on real images of each stain, before and after it was adapted: "
        f"trained further on recoloured {source} patches, with {source} labels alone. {control}"
    )
    for name, validating in (("adaptation", False), ("adaptation_val", True)):
        rows = []
        for stain in results.stains:
            splits = [split for split in results.splits(stain) if (split == "val") == validating]
            if splits:
                rows += list(_rows(cells, Direction(stain, source), splits[0]))
        if rows:
            shown, values = (pd.DataFrame(part) for part in zip(*rows, strict=True))
            spread = if_bracketed(shown["After"].tolist(), "In round brackets, the deviation over trainings.")
            yield Table(name, name, caption + spread, shown, values)
