"""The objects that the report shows on each slide."""

import numpy as np
import pandas as pd
import pytest

from spotted import SLIDES, centre, spotted_study
from stainshift.core.object_marks import FALSE, FOUND, MISSED, UNCHECKED


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return spotted_study(tmp_path_factory.mktemp("spotted"))


def test_each_object_is_stored_as_found_missed_or_false_and_without_annotations_as_unchecked(report):
    index = pd.read_csv(report.parent / "found/index.csv").set_index("sample")
    for name, (stain, _, found, missed, false) in SLIDES.items():
        with np.load(report.parent / "found" / index.at[name, "file"]) as pictures:
            marks = pictures[str(index.at[name, "image"])]
        wanted = [UNCHECKED if stain == "Silver" else FOUND] * found + [MISSED] * missed + [FALSE] * false
        assert [marks[centre(number)[::-1]] for number in range(6)] == [*wanted, *[0] * 6][:6]
    assert index.loc[["sure", "doubtful"], "objects"].tolist() == [3, 2]
    assert index.at["sure", "confidence"] > index.at["doubtful", "confidence"] + 0.1
