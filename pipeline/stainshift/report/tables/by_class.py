"""With several classes: all of them side by side, for each method and segmenter."""

from collections.abc import Iterator

from stainshift.config.study import UNTRANSLATED
from stainshift.report.cells import MISSING, number
from stainshift.report.cohort import SPLIT_NAMES
from stainshift.report.directions import Direction
from stainshift.report.estimates import scored_methods, scored_segmenters
from stainshift.report.results import Results
from stainshift.report.tables.formats import OBJECT_F1_MEANS, PIXEL_F1, Row, Table, table_of
from stainshift.scoring.f1 import FINAL, pooled

MEAN = "mean of the classes"


def _rows(view: Results, way: Direction, split: str) -> Iterator[Row]:
    methods, chance = scored_methods(view, way, split), view.scores.chance(way.image_stain, split)
    for every, objects in (
        (methods, view.objects.of_unets),
        (scored_segmenters(view, way, split), view.objects.of_segmenters),
    ):
        runs = pooled(way.rows(objects, split=split, epoch=FINAL))
        for name, scored in every.items():
            f1, object_f1 = scored.f1(), runs.loc[runs["method"] == name, "f1"].mean()
            translated = every is methods and name in view.design.method_settings and UNTRANSLATED in methods
            gain = scored.minus(methods[UNTRANSLATED]) if translated else None
            named = {"direction": str(way), "split": split, "method": name, "class": view.one_class or MEAN}
            title = view.marks.title(name, way) if every is methods else view.design.segmenter_title(name)
            shown = {
                "Direction": str(way),
                "Split": SPLIT_NAMES[split],
                "Method": title,
                "Class": named["class"],
                "Pixel F1": f1,
                "Gain over no translation": gain or MISSING,
                "Object F1": number(object_f1),
                "Chance": number(chance),
            }
            values = named | f1.columns("f1") | {"object_f1": object_f1, "chance": chance}
            yield shown, values | (gain.columns("gain") if gain else {})


def class_tables(results: Results) -> Iterator[Table]:
    rows, design = [], results.design
    directions = *design.all_directions, *design.baselines, *design.pooled_directions
    for way in directions if results.class_views else ():
        if split := results.cohort.first_split(way.image_stain):
            by_class = [row for view in (*results.class_views, results) for row in _rows(view, way, split)]
            order = [values["method"] for _, values in by_class]
            rows += sorted(by_class, key=lambda row: order.index(row[1]["method"]))
    caption = (
        f"{PIXEL_F1} of each class by itself. A translator that destroys one class shows here as a loss in "
        f"that class alone. {OBJECT_F1_MEANS}"
    )
    return table_of("by_class", caption, rows)
