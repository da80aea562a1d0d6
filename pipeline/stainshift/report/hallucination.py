"""The objects that each finished translator erases or invents, as the pretrained segmenter sees it."""

import pandas as pd

from stainshift.config.study import UNTRANSLATED
from stainshift.core.columns import CHANGES, TRANSLATOR
from stainshift.report.results import Results
from stainshift.scoring.f1 import FINAL

OPINION = (
    "This is the segmenter's opinion, and is not checked against annotations: an “invented” object may be "
    "one that it missed on the real image, and an “erased” one may never have been an object, or may still "
    "be plain to the eye. It may also take a translator's artefacts for objects."
)


def changed_objects(results: Results) -> pd.DataFrame:
    """A row for each finished translator and direction."""
    counted = results.label_free.dropna(subset="objects")
    finished = counted[(counted["epoch"] == FINAL) & (counted["method"] != UNTRANSLATED)]
    whole_numbers = dict.fromkeys(["method_seed", "objects", *CHANGES], int)
    return finished[[*TRANSLATOR, "objects", *CHANGES, "field_splits"]].astype(whole_numbers)
