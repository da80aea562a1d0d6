"""The patches that are chosen to show a note, or an erased object."""

import numpy as np
import pytest

from pictures import tissue
from stainshift.scoring.object_likeness import object_likeness
from stainshift.scoring.probe import Glass, Probe
from stainshift.scoring.quality_checks import NOTES, notes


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
