"""What the U-Nets that learnt from the source's labels alone gain on the targets, and lose on the source."""

from collections.abc import Iterator

import pandas as pd

from stainshift.config.model_recipes import CONTROL_RECIPE
from stainshift.config.study import UNTRANSLATED
from stainshift.report.cells import Cells, number
from stainshift.report.cohort import SPLIT_NAMES
from stainshift.report.design import recipe_row
from stainshift.report.directions import Direction
from stainshift.report.estimates import Reported, scored_methods
from stainshift.report.results import Results
from stainshift.report.tables.formats import OWN_LABELS_KEY, PIXEL_F1, Row, Table, table_of
from stainshift.report.titles import OWN_LABELS

CONTROL_ROW = recipe_row(CONTROL_RECIPE.label)


def _rows(cells: Cells, way: Direction, split: str) -> Iterator[Row]:
    """Yield a row for each recipe."""
    results, stain = cells.results, way.image_stain
    scored, chance = scored_methods(results, way, split), results.scores.chance(stain, split)
    plain, control = (cells(way, method, split) for method in (UNTRANSLATED, CONTROL_ROW))
    baseline = cells(way.baseline, UNTRANSLATED, split)
    for name, recipe in results.design.recipes.items():
        if recipe == CONTROL_RECIPE:
            continue
        cell = cells(way, name, split)
        compared = name in scored and CONTROL_ROW in scored
        gain = scored[name].minus(scored[CONTROL_ROW]) if compared else Reported()
        shown = {
            "Images": stain,
            "Split": SPLIT_NAMES[split],
            "Method": results.titles[name],
            "Before": plain.text(),
            "Control": control.text(),
            "After": cell.text(),
            OWN_LABELS: baseline.text(),
            "Gain over the control": gain,
            "Chance": number(chance),
        }
        values = cell.record(images=stain, split=split, recipe=name)
        values |= {"untranslated": plain.mean, OWN_LABELS_KEY: baseline.mean, "gain": cell.mean - plain.mean}
        values |= {"control": control.mean, **gain.columns("gain_over_control")}
        yield shown, values | {"chance": chance, "one_seed": gain.one_seed}


def adaptation_tables(results: Results) -> Iterator[Table]:
    cells, source = Cells(results, results.scores), results.source
    control = (
        f"The control is that U-Net trained for as long again on {source} alone, and gains are over it."
        if CONTROL_ROW in results.design.recipes
        else "These results have no control that trained as long, so no gain is given. Run the study again."
    )
    caption = (
        f"{PIXEL_F1} of a {source} U-Net on real images of each stain, before and after it was adapted: "
        f"trained further on recoloured {source} patches, with {source} labels alone. {control}"
    )
    for name, validating in (("adaptation", False), ("adaptation_val", True)):
        rows = []
        for stain in results.design.stains:
            splits = [split for split in results.cohort.splits(stain) if (split == "val") == validating]
            if splits:
                rows += list(_rows(cells, Direction(stain, source), splits[0]))
        has_spreads = any(pd.notna(values["sd_runs"]) for _, values in rows)
        yield from table_of(
            name, caption + " In round brackets, the deviation over trainings." * has_spreads, rows
        )
