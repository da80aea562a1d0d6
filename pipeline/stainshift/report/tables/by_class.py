"""With several classes: all of them side by side, for each method and segmenter."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from stainshift.config.study import UNTRANSLATED
from stainshift.report.cells import MISSING, number
from stainshift.report.estimates import (
    estimate_columns,
    estimate_text,
    scored_methods,
    scored_segmenters,
)
from stainshift.report.results import SPLIT_NAMES, Direction, Results
from stainshift.report.tables.formats import OBJECT_F1_MEANS, PIXEL_F1, Table
from stainshift.scoring.f1 import FINAL, pooled

MEAN = "mean of the classes"


def _rows(view: Results, way: Direction, split: str) -> Iterator[tuple[dict[str, str], dict[str, Any]]]:
    methods = scored_methods(view, way, split)
    for every, objects in (
        (methods, view.objects),
        (scored_segmenters(view, way, split), view.segmenter_objects),
    ):
        runs = pooled(way.rows(objects, split=split, epoch=FINAL))
        for name, scored in every.items():
            object_f1, chance = (
                runs.loc[runs["method"] == name, "f1"].mean(),
                view.chance(way.image_stain, split),
            )
            translated = every is methods and name in view.method_settings and UNTRANSLATED in methods
            gain = scored.minus(methods[UNTRANSLATED]) if translated else None
            named = {"direction": str(way), "split": split, "method": name, "class": view.one_class or MEAN}
            shown = {
                "Direction": str(way),
                "Split": SPLIT_NAMES[split],
                "Method": view.marked_title(way, name)
                if every is methods
                else f"Pretrained segmenter {name}",
                "Class": named["class"],
                "Pixel F1": estimate_text(scored.f1(), signed=False),
                "Gain over no translation": estimate_text(gain, signed=True) if gain else MISSING,
                "Object F1": number(object_f1),
                "Chance": number(chance),
            }
            values = named | estimate_columns("f1", scored.f1()) | {"object_f1": object_f1, "chance": chance}
            yield shown, values | (estimate_columns("gain", gain) if gain else {})


def class_tables(results: Results) -> Iterator[Table]:
    rows = []
    own_stains = [Direction(stain, stain) for stain in results.stains]
    for way in (*results.all_directions, *own_stains) if results.class_views else ():
        if split := next(iter(results.splits(way.image_stain)), None):
            own = [row for view in (*results.class_views, results) for row in _rows(view, way, split)]
            order = [values["method"] for _, values in own]
            rows += sorted(own, key=lambda row: order.index(row[1]["method"]))
    if rows:
        caption = (
            f"{PIXEL_F1} of each class by itself. A translator that destroys one class shows here as a loss "
            f"in that class alone. {OBJECT_F1_MEANS}"
        )
        yield Table(
            "by_class", "by_class", caption, *(pd.DataFrame(part) for part in zip(*rows, strict=True))
        )
