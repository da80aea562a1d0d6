"""The table of erased and invented objects."""

from collections.abc import Iterator

import pandas as pd

from stainshift.report.directions import directions_of
from stainshift.report.hallucination import OPINION, changed_objects
from stainshift.report.results import Results
from stainshift.report.tables.formats import Table


def hallucination_tables(results: Results) -> Iterator[Table]:
    values = changed_objects(results)
    if values.empty:
        return
    directions = directions_of(values)
    values["flags"] = list(map(results.checks.flags, directions, values["method"], values["method_seed"]))
    shown = {
        "Direction": list(map(str, directions)),
        "Method": results.marks.titles(values),
        "Seed": values["method_seed"].astype(str),
        "Objects": values["objects"].astype(str),
        "Erased": [
            f"{erased} ({erased / objects:.0%})" if objects else str(erased)
            for erased, objects in zip(values["erased"], values["objects"], strict=True)
        ],
        "Invented": values["invented"].astype(str),
    }
    caption = (
        "The objects that the pretrained segmenter finds on a sample of real fields, how many of them it no "
        "longer finds after each finished translator (erased), and how many it finds only there (invented). "
        f"Small regions are not counted. {OPINION}"
    )
    yield Table("hallucination", "hallucination", caption, pd.DataFrame(shown), values)
