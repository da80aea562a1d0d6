"""A sample keeps the key that version 0.1 gave it if its labels are the same, and only then."""

import unicodedata

import pytest
import shapely

from annotation_files import (
    CORTEX,
    FIRST,
    IN_FIRST,
    PLANES,
    SECOND,
    WKT_LINES,
    asap,
    checked,
    geojson,
    mask,
    painted,
    text,
    tiff,
    unnamed_layers,
)
from stainshift.core.hashing import digest

OBJECTS, REST, TUFT = {"mask_values": "objects"}, {"other_classes": "background"}, {"classes": ["Tuft"]}
UNCLASSIFIED = {"unclassified": "foreground"}
AS_TEXT = '{"name": "Tuft"}'
DECOMPOSED = unicodedata.normalize("NFD", "Tüft")
MANY_CLASSES = mask((CORTEX, 255), *(((10 + 15 * n, 120, 20 + 15 * n, 130), n + 1) for n in range(12)))
EXCLUSION = asap((FIRST, "_0", ""), (IN_FIRST, "_2", ""))
TWO_LAYERS = unnamed_layers(("Left", FIRST), ("Right", SECOND))

# The file, the study's keys in 0.1, the roles that 0.1 found, and the keys added since.
SAME_LABELS = {
    "a plain mask": (mask((FIRST, 255)), {}, {}, {}),
    "a plain mask beside keys for other files": (
        mask((FIRST, 255)),
        {},
        {},
        OBJECTS | REST | {"mask_plane": 2, "wkt_origin": "top"},
    ),
    "a JPEG": (mask((FIRST, 255), ending="jpg"), {}, {}, {}),
    "a named JPEG": (mask((FIRST, 255), ending="jpg"), {"classes": [255]}, {"255": "foreground"}, {}),
    "a JPEG of two bright values": (mask((FIRST, 255), (SECOND, 200), ending="jpg"), {}, {}, OBJECTS),
    "numbered objects": (mask((FIRST, 1), (SECOND, 2)), {}, {}, OBJECTS),
    "an object along the edge": (mask(((0, 0, 200, 100), 1)), {}, {}, OBJECTS),
    "named values": (mask((FIRST, 1), (SECOND, 2)), {"classes": [2]}, {"1": "other", "2": "foreground"}, {}),
    "an ignored value": (
        mask((FIRST, 1), (SECOND, 9)),
        {"ignore_classes": [9]},
        {"1": "foreground", "9": "ignore"},
        {},
    ),
    "a negative value": (
        tiff(painted((FIRST, 1), (SECOND, -1), dtype="int16")),
        {"classes": [1]},
        {"1": "foreground", "65535": "other"},
        {},
    ),
    "255 among many classes": (MANY_CLASSES, {"classes": [255]}, {"255": "foreground"}, {}),
    "the first plane": (tiff(PLANES), {}, {}, {"mask_plane": 1}),
    "shown white on black": (tiff(painted((FIRST, 1)) == 0, metadata=None, software="scanner"), {}, {}, {}),
    "the rest as background": (
        geojson((FIRST, "Tuft"), (CORTEX, "Cortex")),
        TUFT,
        {"Tuft": "foreground", "Cortex": "other"},
        REST,
    ),
    "an inner outline as background": (
        EXCLUSION,
        {"classes": ["_0"]},
        {"_0": "foreground", "_2": "other"},
        {"background_classes": ["_2"]},
    ),
    "a hole beside the objects": (
        geojson((FIRST, "Tuft"), (SECOND, "Gap")),
        TUFT,
        {"Tuft": "foreground", "Gap": "other"},
        {"hole_classes": ["Gap"]},
    ),
    "one class in the names": (geojson((FIRST, {"name": "Tuft"})), {}, UNCLASSIFIED, {}),
    "one class as text": (geojson((FIRST, {"classification": AS_TEXT})), {}, {AS_TEXT: "foreground"}, TUFT),
    "a decomposed accent": (geojson((FIRST, DECOMPOSED)), {}, {DECOMPOSED: "foreground"}, {}),
    "layers that are all objects": (TWO_LAYERS, {}, UNCLASSIFIED, {"classes": ["Left", "Right"]}),
    "layers chosen as unclassified": (TWO_LAYERS, {"classes": ["unclassified"]}, UNCLASSIFIED, {}),
    "WKT from the bottom": (WKT_LINES, {}, UNCLASSIFIED, {"wkt_origin": "bottom"}),
    "Cytomine's table": (
        text(".csv", f'Term;WKT\nTuft;"{shapely.box(*FIRST).wkt}"\n'),
        {},
        {"Tuft": "foreground"},
        {},
    ),
}
OTHER_LABELS = {
    "a boolean TIFF": (tiff(painted(((0, 0, 40, 30), 1)) > 0), {}, {}, {}),
    "an empty boolean TIFF": (tiff(painted() > 0), {}, {}, {}),
    "the second plane": (tiff(PLANES), {}, {}, {"mask_plane": 2}),
    "one of two values": (mask((FIRST, 1), (SECOND, 255)), {}, {}, {"background_classes": [255]}),
    "zero as the objects": (mask(((0, 0, 40, 30), 0), background=255), {}, {}, {"classes": [0]}),
    "zero ignored": (mask((FIRST, 1)), {"classes": [1]}, {"1": "foreground"}, {"ignore_classes": [0]}),
    "255 and many classes": (MANY_CLASSES, {}, {}, OBJECTS),
    "objects in a region": (
        mask((CORTEX, 1), (FIRST, 2)),
        {"classes": [2], "region_classes": [1]},
        {"1": "region", "2": "foreground"},
        {},
    ),
    "an exclusion": (
        EXCLUSION,
        {"classes": ["_0"]},
        {"_0": "foreground", "_2": "other"},
        {"hole_classes": ["_2"]},
    ),
    "one of two layers": (TWO_LAYERS, {}, UNCLASSIFIED, {"classes": ["Left"]} | REST),
    "a class in the name": (
        geojson((FIRST, "Tuft"), (SECOND, {"name": "Tuft"})),
        TUFT,
        {"Tuft": "foreground", "unclassified": "other"},
        {},
    ),
    "a decomposed accent": (
        geojson((FIRST, "Tüft"), (SECOND, DECOMPOSED)),
        {"classes": ["Tüft"]},
        {"Tüft": "foreground", DECOMPOSED: "other"},
        {},
    ),
    "WKT from the top": (WKT_LINES, {}, UNCLASSIFIED, {"wkt_origin": "top"}),
}


def keeps_its_key(folder, file, earlier_keys, earlier_roles, added_keys):
    found = checked(folder, file, **earlier_keys | added_keys)
    assert found.problems == []
    sample = found.samples[0]
    return sample.content(labelled=True)[2] == digest(sample.annotation.fingerprint, earlier_roles)


@pytest.mark.parametrize("kind", SAME_LABELS)
def test_the_same_labels_keep_their_key(kind, tmp_path):
    assert keeps_its_key(tmp_path, *SAME_LABELS[kind])


@pytest.mark.parametrize("kind", OTHER_LABELS)
def test_other_labels_get_another_key(kind, tmp_path):
    assert not keeps_its_key(tmp_path, *OTHER_LABELS[kind])


def test_the_readings_of_one_file_have_different_keys(tmp_path):
    answers = [{"classes": names} | REST for names in (["Left"], ["Right"], ["Left", "Right"])]
    keys = {checked(tmp_path, TWO_LAYERS, **answer).samples[0].content(labelled=True) for answer in answers}
    assert len(keys) == 3
