"""The tables of `segment`: measures of each object, what the sheet says, patients, and confidence."""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
from shapely import affinity

from archives import SIDE_PX, correct, small_study, stored_segmenter, write_slide
from lab import command
from pictures import write_geojson
from stainshift.segmentation.found import Found
from stainshift.segmentation.whole_slide import Segmenting
from stainshift.slides.annotations.tracing import joined, traced

SHEET = """sample,image,patient,stain,Institution,block,Confidence,=note,block
a,archive/a.tif,007,PAS,Lyon,01,high,=1+1,x
b,archive/b.tif,007,PAS,Lyon,02,,,y
c,archive/c.tif,007,HE,Lyon,03,low,,z
d,archive/d.tif,,PAS,Graz,04,,,
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return stored_segmenter(small_study(tmp_path_factory.mktemp("study")))


@pytest.fixture
def segment(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, count, mpp in (("a", 1, 2), ("b", 3, 2.6), ("c", 2, 2), ("d", 4, 2)):
        write_slide(Path(f"archive/{name}.tif"), count, mpp)
    Path("sheet.csv").write_text(SHEET)
    return lambda *words, to="found": command("segment", model, *words, "-o", to).output


@pytest.fixture
def confident(monkeypatch):
    """Gives objects the confidences 0.1, 0.2 and so on from the left, and a slide one over their number."""
    find = Segmenting.find

    def with_confidence(*args, **options):
        found = find(*args, **options)
        shapes = sorted(found.shapes[0], key=lambda shape: shape.bounds)
        confidences = [number / 10 for number in range(1, len(shapes) + 1)]
        return found._replace(
            shapes=[shapes], confidences=[confidences], confidence=[1 / len(shapes)], specks=[2]
        )

    monkeypatch.setattr(Segmenting, "find", with_confidence)


def table(name, **options):
    return pd.read_csv(f"found/{name}.csv", **options)


def text_of(name):
    return table(name, dtype=str, keep_default_na=False)


def staircase(shape, pixel):
    y, x = np.mgrid[: int(250 / pixel), : int(250 / pixel)] + 0.5
    pieces = traced(shapely.contains_xy(shape, x * pixel, y * pixel).astype(np.int64), 0, 0)
    (outline,) = joined([piece for _, piece in pieces])
    return affinity.scale(outline, pixel, pixel, origin=(0, 0))


def measures(shape):
    return Found(["Object"], [[shape]], 0.5, 1e6, [0]).tables()["objects"][0]


DISC, SQUARE = shapely.Point(120.3, 121).buffer(80, 64), shapely.box(50, 50, 200, 200)


@pytest.mark.parametrize("pixel", [None, 1, 3.337, 8])
@pytest.mark.parametrize(
    ("shape", "circularity"),
    [
        (DISC, 1),
        *((affinity.rotate(SQUARE, degrees), math.pi / 4) for degrees in (0, 10, 30, 45)),
        (DISC - DISC.centroid.buffer(40, 64), 1 / 3),
    ],
)
def test_a_shape_has_its_measures_whether_drawn_or_traced_at_any_resolution(shape, circularity, pixel):
    row, error = measures(staircase(shape, pixel) if pixel else shape), 0.04 if pixel else 0.001
    assert row["perimeter_um"] == pytest.approx(shape.length / 2, rel=error)
    assert row["diameter_um"] == pytest.approx(math.sqrt(shape.area / math.pi), rel=error)
    assert row["circularity"] == pytest.approx(circularity, rel=2.5 * error)


def test_real_corners_are_no_steps_and_an_outline_may_be_traced_in_part():
    cross = shapely.box(0, 40, 120, 80) | shapely.box(40, 0, 80, 120)
    for shape in (cross, SQUARE - shapely.box(180, 180, 200, 200)):
        assert measures(shape)["perimeter_um"] == shape.length / 2
    cut = shapely.Polygon([(0, 0), (250, 20), (0, 240)])
    halved = measures(staircase(DISC, 4) - cut)
    assert halved["perimeter_um"] == pytest.approx((DISC - cut).length / 2, rel=0.02)


def test_a_patients_slides_are_pooled_by_their_sums(segment, confident):
    segment("sheet.csv")
    slides, patients = table("slides"), table("patients")
    assert slides["objects_per_mm2"].tolist() == pytest.approx([1, 3, 2, 4] / slides["tissue_mm2"], rel=1e-4)
    assert text_of("patients")[["patient", "stain", "slides", "objects", "specks"]].values.tolist() == [
        ["007", "PAS", "2", "4", "4"],
        ["007", "HE", "1", "2", "2"],
    ]
    assert patients["objects_per_mm2"][0] == pytest.approx(4 / slides["tissue_mm2"][:2].sum(), rel=1e-4)
    assert patients["confidence"].tolist() == [0.333, 0.5]
    first = table("objects").iloc[0]
    assert (first["perimeter_um"], first["circularity"]) == (8 * SIDE_PX, 0.785)


def test_the_sheets_other_columns_stay_as_text_and_change_without_segmenting(segment):
    segment("sheet.csv")
    others = ["Institution", "block", "sheet_Confidence", "'=note", "block_2"]
    for name in ("slides", "objects"):
        assert text_of(name)[others].values[0].tolist() == ["Lyon", "01", "high", "'=1+1", "x"]
    assert text_of("patients")[others[:3]].values.tolist() == [["Lyon", "", "high"], ["Lyon", "03", "low"]]

    Path("sheet.csv").write_text(SHEET.replace("Lyon", "Metz").replace(",,PAS", ",7,PAS"))
    text = segment("sheet.csv")
    assert text.count("done already") == 4 and "'007' and '7' as different patients" in text
    assert text_of("patients")["Institution"].tolist() == ["Metz", "Metz", "Graz"]


def test_a_folder_names_no_patient(segment):
    segment("archive")
    assert set(text_of("slides")["patient"]) == {""} and table("patients").empty


def test_only_an_untouched_outline_keeps_its_confidence(segment, confident):
    listed = "from 0 to 1:\n  0.25  found/d.geojson\n  0.33  found/b.geojson\n  0.50  found/c.geojson\n"
    text = segment("archive")
    assert listed in text and "found/a.geojson" not in text
    path = Path("found/b.geojson")
    features = json.loads(path.read_text())["features"]
    assert [feature["properties"]["measurements"]["Confidence"] for feature in features] == [0.1, 0.2, 0.3]
    ring = features[0]["geometry"]["coordinates"][0]
    features[0]["geometry"]["coordinates"] = [np.round([*ring[1:], ring[1]][::-1], 2).tolist()]
    features[1]["geometry"]["coordinates"][0][1][0] += 1
    features[2]["properties"]["classification"]["name"] = "Cast"
    path.write_text(json.dumps(features))
    write_geojson(
        Path("found/d.geojson"),
        (shapely.box(5, 5, 15, 15), features[0]["properties"]["classification"]["name"]),
    )

    assert "found/d.geojson" not in segment("archive")
    by_sample = text_of("objects").groupby("sample")["confidence"].agg(list)
    assert (by_sample["b"], by_sample["d"]) == (["0.1", "", ""], [""])
    edited = text_of("slides").query("sample == 'b'")
    assert edited[["confidence", "specks"]].values.tolist() == [["0.333", "2"], ["", ""]]


def test_one_file_of_a_folder_is_measured_again_in_its_tables(segment):
    Path("sheet.csv").write_text(SHEET.replace("\nb,", "\n2019/b,"))
    segment("sheet.csv")
    correct(Path("found/2019/b.geojson"))
    segment("archive/b.tif", to="found/2019/b.geojson")
    assert table("patients")["objects"].tolist() == [2, 2]

    segment("archive/d.tif", to="found/c.geojson")
    assert text_of("slides")[["objects", "patient"]].values.tolist() == [
        *(["1", "007"], ["1", "007"], ["4", ""], ["4", ""])
    ]


@pytest.mark.parametrize("first_label", ["Predicted", "Glomerulus"])
def test_a_correction_without_a_class_name_counts_for_the_only_class(first_label, segment):
    segment("archive/b.tif", "--label", first_label)
    write_geojson(Path("found/b.geojson"), (shapely.box(5, 5, 15, 15), "Predicted"))
    segment("archive/b.tif", "--label", "Glomerulus")
    assert table("slides")[["class", "objects"]].values.tolist() == [["Glomerulus", 1]]
