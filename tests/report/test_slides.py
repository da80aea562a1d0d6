"""The objects that the report shows on each slide."""

import numpy as np
import pandas as pd
import pytest

from pictures import tissue
from spotted import SLIDES, centre, spotted_study
from stainshift.core.object_marks import FALSE, FOUND, MISSED, UNCHECKED
from stainshift.scoring.object_likeness import object_likeness
from stainshift.scoring.probe import NOTES, Glass, Probe
from stainshift.scoring.quality_checks import notes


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


@pytest.mark.parametrize("note", NOTES)
def test_a_note_has_a_picture_of_the_patch_that_shows_it_best(note):
    real = np.stack([tissue(48, 48, seed=seed) for seed in range(3)])
    glass, changed = np.full_like(real, 235), np.full_like(real, 235)
    changed[1] = tissue(48, 48, colour=(200, 200, 200), contrast=0.3)
    translated = real + np.array([0, 2, 1], np.uint8)[:, None, None, None] * (real < 250)
    probe = Probe(real, translated, Glass(glass, changed, np.ones((3, 48, 48), bool)), 0)
    wanted = (real[1], translated[1]) if note == "changes almost nothing" else (glass[1], changed[1])
    assert (probe.example_of(note) == np.hstack(wanted)).all()
    passing, check = {"glass_as_tissue": 0, "glass_painted": 0, "mean_change": 99}, NOTES[note]
    assert notes(passing | {check.measure: check.limit}) == []
    assert notes(passing | {check.measure: check.limit + (-0.01 if check.fails_below else 0.01)}) == [note]


def test_a_whole_object_of_the_typical_size_is_pictured_before_a_sheet_or_a_piece():
    whole, sheet, at_edge = np.zeros((3, 100, 100), bool)
    whole[40:60, 40:60] = sheet[5:95, 5:95] = at_edge[:20, 40:60] = True
    assert object_likeness(whole, 400) == 1 > 2 * max(object_likeness(mask, 400) for mask in (sheet, at_edge))
