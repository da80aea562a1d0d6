"""The tables of F1 (Vasiljević et al., Tables 2 to 5)."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import pandas as pd

from stainshift.config.methods.cyclegan import CycleGANSettings
from stainshift.config.study import UNTRANSLATED
from stainshift.core.hashing import slug
from stainshift.report.cells import Cell, Cells, average, number
from stainshift.report.cohort import SPLIT_NAMES
from stainshift.report.directions import Direction
from stainshift.report.results import Results
from stainshift.report.tables.formats import OBJECT_F1_MEANS, OWN_LABELS_KEY, PIXEL_F1, Row, Table, table_of
from stainshift.report.tables.published import CITATION, MEASURES, PUBLISHED
from stainshift.report.titles import OWN_LABELS

CHANCE = "chance"
AVERAGE = "Average"
MEASURE_NAMES = dict(zip(MEASURES, ("F1", "Precision", "Recall"), strict=True))
SPREADS = (
    " In round brackets, the standard deviation over all pairs of a trained translator and U-Net.",
    " After a semicolon, that over the translators' means.",
)
ALL_CYCLEGANS, WITHOUT_BATCH = "average of CycleGANs", "without batch norm"
ROW_TITLES = {
    OWN_LABELS_KEY: OWN_LABELS,
    ALL_CYCLEGANS: "Average of the CycleGANs",
    WITHOUT_BATCH: "The same without batch norm",
}
Grid = dict[str, dict[str, Cell]]
"""By row and column."""
Measured = tuple[dict[str, str], dict[str, Cell], float]
"""A row's labels, its cell for each measure, and its chance level."""


def _title(results: Results, row: str) -> str:
    return ROW_TITLES.get(row) or results.titles[row]


def _name(stem: str, split: str, *, to_source: bool) -> str:
    return f"{stem}_{'to' if to_source else 'from'}_source" + ("" if split == "test" else f"_{slug(split)}")


def _scored(results: Results, directions: list[Direction], split: str) -> list[Direction]:
    """Return those of the directions that the study scores on this split."""
    annotated = (way for way in directions if split in results.cohort.splits(way.image_stain))
    return list(filter(results.design.planned_methods, annotated))


def _grid(cells: Cells, directions: list[Direction], split: str, methods: list[str]) -> Grid:
    """The methods' cells with the averages over methods and over stains that Vasiljević et al. give."""
    grid = {method: {str(way): cells(way, method, split) for way in directions} for method in methods}
    used = cells.results.design.method_settings.items()
    norms = {name: gan.norm for name, gan in used if name in methods and isinstance(gan, CycleGANSettings)}
    groups = {ALL_CYCLEGANS: list(norms)}
    if "batch" in norms.values():
        groups[WITHOUT_BATCH] = [method for method, norm in norms.items() if norm != "batch"]
    for name, group in groups.items():
        if len(group) > 1:
            grid[name] = {
                str(way): average([grid[method][str(way)] for method in group]) for way in directions
            }
    grid[OWN_LABELS_KEY] = {str(way): cells(way.baseline, UNTRANSLATED, split) for way in directions}
    if len(directions) > 1:
        for row in grid.values():
            row[AVERAGE] = average(list(row.values()))
    return grid


def _mds1(cells: Cells, directions: list[Direction], split: str, *, to_source: bool) -> Table:
    results, source = cells.results, cells.results.source
    methods = results.design.planned_methods(*directions)
    grid = _grid(cells, directions, split, methods)
    reverse = _grid(cells, [way.reverse for way in directions], split, methods)
    chances = {str(way): results.scores.chance(way.image_stain, split) for way in directions}
    if len(directions) > 1:
        chances[AVERAGE] = sum(chances.values()) / len(directions)
    shown, values = [], []
    for name, row in grid.items():
        shown.append({"Method": _title(results, name)})
        for (column, cell), other in zip(row.items(), reverse[name].values(), strict=True):
            arrow = "" if to_source or name == OWN_LABELS_KEY else cell.arrow_from(other)
            shown[-1][column] = cell.text(arrow=arrow)
            record = cell.record(method=name, direction=column, split=split, arrow=arrow)
            values.append(record | {CHANCE: chances[column]})
    shown.append({"Method": "Chance"} | {column: number(level) for column, level in chances.items()})
    if to_source:
        what = f"images of each other stain, translated to {source} and segmented by the {source} U-Nets."
        if results.design.recipes:
            what += " The rows of adapted and control U-Nets are of untranslated images."
    else:
        what = f"{source} images, translated to each other stain and segmented by that stain's U-Nets."
        if any(record["arrow"] for record in values):
            what += " An arrow shows a rise or fall from the reverse direction."
    caption = f"{PIXEL_F1} on {SPLIT_NAMES[split]} {what}"
    spreads = max(len(grid[method][str(way)].spreads) for method in methods for way in directions)
    caption += "".join(SPREADS[:spreads])
    if any(cell.spreads and cell.sd_cells >= 0 for row in grid.values() for cell in row.values()):
        caption += " In round brackets after an average, the standard deviation of what it averages."
    name, section = _name("mds1", split, to_source=to_source), "validation" if split == "val" else "mds1"
    return Table(name, section, caption, pd.DataFrame(shown), pd.DataFrame(values))


def _objects(levels: dict[str, Cells], directions: list[Direction], split: str, *, to_source: bool) -> Table:
    results = levels["pixel"].results
    shown, values = [], []
    for name in [*results.design.planned_methods(*directions), OWN_LABELS_KEY]:
        shown.append({"Method": _title(results, name)})
        for way in directions:
            key = (way.baseline, UNTRANSLATED) if name == OWN_LABELS_KEY else (way, name)
            pair = {level: cells(*key, split) for level, cells in levels.items()}
            shown[-1][str(way)] = " / ".join(cell.text(spreads=False) for cell in pair.values())
            for level, cell in pair.items():
                values.append(cell.record(method=name, direction=str(way), split=split, level=level))
    caption = (
        f"{PIXEL_F1}, and after the stroke object F1, on the {SPLIT_NAMES[split]} images. They are "
        "translated as a column's arrow says, and segmented by the U-Nets of the stain that it points to. "
        f"{OBJECT_F1_MEANS}"
    )
    name = _name("object_f1", split, to_source=to_source)
    return Table(name, "objects", caption, pd.DataFrame(shown), pd.DataFrame(values))


def _measures(results: Results, name: str, caption: str, rows: list[Measured]) -> Iterator[Table]:
    shown = [
        {key: results.titles[label] if key == "Method" else label for key, label in labels.items()}
        | {measure: cell.text() for measure, cell in cells.items()}
        | {"Chance": number(chance)}
        for labels, cells, chance in rows
    ]
    values = [
        cell.record(**{key.lower(): label for key, label in labels.items()}, measure=measure)
        | {CHANCE: chance if measure == "F1" else math.nan}
        for labels, cells, chance in rows
        for measure, cell in cells.items()
    ]
    if rows:
        caption += (
            " Precision is the share of the predicted area that is right, and recall the share of the "
            f"annotated area that is found. {OBJECT_F1_MEANS}"
        )
        if any(cells["F1"].spreads for _, cells, _ in rows):
            caption += " In round brackets, the standard deviation over repeated trainings"
            over_stains = any(cells["F1"].spreads and cells["F1"].sd_cells >= 0 for _, cells, _ in rows)
            caption += " or, in the row overall, over the stains." if over_stains else "."
        yield Table(name, name, caption, pd.DataFrame(shown), pd.DataFrame(values))


def _baselines(results: Results, measures: dict[str, Cells]) -> Iterator[Table]:
    rows: list[Measured] = []
    for split in ("test", "adapt", "val"):
        found = {
            way.image_stain: {name: cells(way, UNTRANSLATED, split) for name, cells in measures.items()}
            for way in _scored(results, results.design.baselines, split)
        }
        chances = {stain: results.scores.chance(stain, split) for stain in found}
        rows += [({"Stain": s, "Split": SPLIT_NAMES[split]}, cells, chances[s]) for s, cells in found.items()]
        if len(found) > 1:
            overall = {name: average([cells[name] for cells in found.values()]) for name in measures}
            chance = sum(chances.values()) / len(chances)
            rows.append(({"Stain": "overall", "Split": SPLIT_NAMES[split]}, overall, chance))
    caption = f"With own labels: {PIXEL_F1} of each stain's U-Nets on real images of that stain."
    return _measures(results, "baselines", caption, rows)


def _intra_stain(results: Results, measures: dict[str, Cells]) -> Iterator[Table]:
    rows = [
        (
            {"Stain": way.image_stain, "Split": SPLIT_NAMES[split], "Method": method},
            {name: cells(way, method, split) for name, cells in measures.items()},
            results.scores.chance(way.image_stain, split),
        )
        for way in results.design.directions(to_source=True, intra_stain=True)
        for split in results.cohort.splits(way.image_stain)
        for method in results.design.planned_methods(way)
    ]
    caption = (
        f"{PIXEL_F1} on {results.source} from another lab or scanner, translated to this study's "
        f"{results.source} and segmented by its U-Nets."
    )
    if any(labels["Split"] == "adapt" for labels, *_ in rows):
        caption += " The pixels of the adapt split, but not its labels, trained the translators."
    return _measures(results, "intra_stain", caption, rows)


def _scored_area(results: Results) -> Iterator[Table]:
    levels, splits = results.scores.chance_levels, results.cohort.splits
    order = [(s, split) for s in results.design.stains for split in splits(s) if (s, split) in levels.index]
    if not order:
        return
    values = levels.loc[order].reset_index()
    shown = {
        "Stain": values["image_stain"],
        "Split": values["split"].map(SPLIT_NAMES),
        "Dropped": [
            "not recorded" if pd.isna(share) else f"{share:.1%}" for share in values["dropped_share"]
        ],
        "Chance": values["chance"].map(number),
        "Chance without the mask": values["chance_without_mask"].map(number),
    }
    caption = (
        "What the tissue mask drops: the share of the annotated area that is background outside the mask, "
        "and so is not scored. False positives there are not counted, so a smaller mask can raise every F1. "
        "The last column counts the dropped pixels too."
    )
    yield Table("scored_area", "scored_area", caption, pd.DataFrame(shown), values)


def _published_cells(results: Results) -> Iterator[tuple[Direction, str, str]]:
    """Each direction, method and measure that this study scores and that has a published number."""
    for way in (*results.design.baselines, *results.design.all_directions):
        for method, measure in product(results.design.planned_methods(way), MEASURES):
            if (way, method, measure) in PUBLISHED:
                yield way, method, measure


def _published(results: Results, measures: dict[str, Cells]) -> Iterator[Table]:
    rows: list[Row] = []
    for way, method, measure in _published_cells(results):
        if splits := [split for split in results.cohort.splits(way.image_stain) if split != "val"]:
            mean, deviation = PUBLISHED[way, method, measure]
            split = splits[-1] if results.study.is_intra_stain(way.image_stain) else splits[0]
            cell = measures[MEASURE_NAMES[measure]](way, method, split)
            name = OWN_LABELS_KEY if way == way.baseline else method
            shown = {
                "Direction": str(way),
                "Method": _title(results, name),
                "Measure": MEASURE_NAMES[measure],
                "This study": (cell if method == UNTRANSLATED else replace(cell, sd_runs=math.nan)).text(),
                "Published": f"{mean:.3f} ({deviation:.3f})",
            }
            values = cell.record(direction=str(way), method=name, measure=measure, split=split)
            rows.append((shown, values | {"published_mean": mean, "published_sd": deviation}))
    caption = (
        f"This study beside the numbers published by {CITATION}, which were measured on other slides. In "
        "brackets, the standard deviation of the translators' means or, without a translator, of the U-Nets."
    )
    return table_of("published", caption, rows)


def score_tables(results: Results) -> Iterator[Table]:
    measures = {name: Cells(results, results.scores, measure) for measure, name in MEASURE_NAMES.items()}
    pixels, objects = measures["F1"], Cells(results, results.objects)
    for split, to_source in product(("test", "adapt", "test+adapt", "val"), (True, False)):
        if ways := _scored(results, results.design.directions(to_source=to_source, intra_stain=False), split):
            yield _mds1(pixels, ways, split, to_source=to_source)
            if split != "val":
                yield _objects({"pixel": pixels, "object": objects}, ways, split, to_source=to_source)
    yield from _baselines(results, measures | {"Object F1": objects})
    yield from _intra_stain(results, measures | {"Object F1": objects})
    yield from _scored_area(results)
    if results.settings.published:
        yield from _published(results, measures)
