import gzip
import json
import math
import zipfile

import numpy as np
import pytest
import shapely

from pictures import (
    annotation_of,
    facts_of,
    measured,
    outlines_of,
    save,
    slide_of,
    tissue,
    write_geojson,
    write_sparse,
    write_tiff,
)
from stainshift.core.errors import Problem
from stainshift.formats.tiff import TiledPyramid
from stainshift.slides.annotations import outline_formats
from stainshift.slides.annotations.annotation import Annotation
from stainshift.slides.slide import Slide, Window

WHOLE = Window(0, 0, 200, 150)
SQUARE = [(10, 10), (60, 10), (60, 60), (10, 60)]
HOLE = [(20, 20), (40, 20), (40, 40), (20, 40)]
BOW_TIE = [(0, 0), (40, 40), (40, 0), (0, 40)]
DOUGHNUT = shapely.Polygon(SQUARE, [HOLE])


@pytest.fixture
def slide(tmp_path):
    return slide_of(tmp_path, tissue(150, 200))


def written(folder, name, text):
    (folder / name).write_text(text, "utf-8")
    return folder / name


@pytest.mark.parametrize(
    ("shapes", "wanted"),
    [
        ([DOUGHNUT], (1, 2100)),
        ([shapely.MultiPolygon([DOUGHNUT, shapely.box(100, 100, 130, 130)])], (2, 3000)),
        ([shapely.Polygon(BOW_TIE)], (2, 800)),
        ([shapely.Polygon(SQUARE + SQUARE[:1] + HOLE + HOLE[:1])], (1, 2500)),
        ([shapely.box(0, 0, 20, 20), shapely.box(10, 0, 30, 20)], (2, 600)),
        ([DOUGHNUT, shapely.Point(5, 5), shapely.LineString(SQUARE), shapely.MultiPoint(HOLE)], (1, 2100)),
        ([shapely.GeometryCollection([DOUGHNUT, shapely.Point(99, 99)])], (1, 2100)),
        ([shapely.box(180, 0, 210, 10)], (1, 200)),
        ([], (0, 0)),
    ],
)
def test_geojson_gives_the_right_objects_and_area(shapes, wanted, slide, tmp_path):
    assert measured(write_geojson(tmp_path / "a.geojson", *shapes), slide) == pytest.approx(wanted)


def test_geojson_may_be_a_list_or_one_feature_and_have_a_byte_order_mark(slide, tmp_path):
    (feature,) = json.loads(write_geojson(tmp_path / "a.json", DOUGHNUT).read_text())["features"]
    for content in ([feature], feature, feature["geometry"]):
        assert measured(written(tmp_path, "A.GeoJSON", "\ufeff" + json.dumps(content)), slide) == (1, 2100)


def test_packed_geojson_is_read(slide, tmp_path):
    content = write_geojson(tmp_path / "a.geojson", DOUGHNUT).read_bytes()
    (tmp_path / "a.geojson.gz").write_bytes(gzip.compress(content))
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/a.geojson", content)
        archive.writestr("__MACOSX/export/._a.geojson", b"\0")
    assert measured(tmp_path / "a.geojson.gz", slide) == measured(tmp_path / "a.zip", slide) == (1, 2100)

    with zipfile.ZipFile(tmp_path / "a.zip", "a") as archive:
        archive.writestr("b.geojson", content)
    with pytest.raises(Problem, match="a.zip holds 2 files"):
        outlines_of(tmp_path / "a.zip", slide)


def test_the_size_limit_holds_for_what_is_unpacked(slide, tmp_path, monkeypatch):
    monkeypatch.setattr(outline_formats, "MAX_BYTES", 1000)
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(b"[]" + b" " * 1000))
    with pytest.raises(Problem, match="over 1 GB"):
        outlines_of(tmp_path / "a.json.gz", slide)


def test_a_bare_list_of_polygons_is_read(slide, tmp_path):
    polygons = [SQUARE, [(100, 100), (120.0, 100), (120, 120)], [(5, 5), (6, 6)]]
    assert measured(written(tmp_path, "a.json", json.dumps(polygons)), slide) == (2, 2700)


@pytest.mark.parametrize("click", [[(30, 30)], [(30, 30), (31, 31)], [(30, 30), (31, 31), (30, 30)]])
def test_a_stray_click_is_left_out(click, slide, tmp_path):
    square = {"type": "Polygon", "coordinates": [SQUARE]}
    for content in (
        [square, {"type": "Polygon", "coordinates": [click]}],
        {"type": "Polygon", "coordinates": [SQUARE, click]},
        {"type": "MultiPolygon", "coordinates": [[click], [SQUARE]]},
    ):
        assert measured(written(tmp_path, "a.geojson", json.dumps(content)), slide) == (1, 2500)
    points = ", ".join(f"{x} {y}" for x, y in click)
    path = written(tmp_path, "a.wkt", f"POLYGON (({points}))\n{shapely.Polygon(SQUARE).wkt}\n")
    assert measured(path, slide, wkt_origin="top") == (1, 2500)


@pytest.mark.parametrize(
    ("properties", "label"),
    [
        ({"classification": {"name": "Tuft"}, "name": "the third"}, "Tuft"),
        ({"classification": "Tuft"}, "Tuft"),
        ({"classification": '{ "name": "Tuft", "color": [1, 2, 3] }'}, "Tuft"),
        ({"classification": "{'names': ['Tuft', 'Sclerotic']}"}, "Tuft: Sclerotic"),
        ({"name": "Tuft"}, "Tuft"),
        ({"Class": 0}, "0"),
        ({"group": "Tuft", "label": {"value": "the third"}}, "Tuft: the third"),
        ({"objectType": "annotation", "name": None}, "unclassified"),
    ],
)
def test_geojsons_class_is_found_wherever_it_is_kept(properties, label, slide, tmp_path):
    feature = {"type": "Feature", "geometry": shapely.geometry.mapping(DOUGHNUT), "properties": properties}
    (outline,) = outlines_of(written(tmp_path, "a.geojson", json.dumps(feature)), slide)
    assert outline.label == label


def asap(*annotations):
    def one(kind, points):
        marks = "".join(f'<Coordinate Order="{n}" X="{x}" Y="{y}"/>' for n, (x, y) in enumerate(points))
        return f'<Annotation Type="{kind}" PartOfGroup="g"><Coordinates>{marks}</Coordinates></Annotation>'

    return f"<ASAP_Annotations><Annotations>{''.join(one(*a) for a in annotations)}</Annotations></ASAP_Annotations>"


def layer(vertex, *regions):
    def one(kind, points, negative=0):
        marks = "".join(f'<{vertex} X="{x}" Y="{y}"/>' for x, y in points)
        return f'<Region Type="{kind}" NegativeROA="{negative}"><Vertices>{marks}</Vertices></Region>'

    body = "".join(one(*region) for region in regions)
    return f'<Annotations><Annotation Name="g"><Regions>{body}</Regions></Annotation></Annotations>'


OCTAGON = [(70 + 50 * math.cos(n * math.pi / 4), 70 + 50 * math.sin(n * math.pi / 4)) for n in range(8)]
ISLAND = [(25, 25), (30, 25), (30, 30), (25, 30)]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (
            asap(
                ("Rectangle", SQUARE), ("Dot", [(99, 99)]), ("Measurement", HOLE[:2]), ("PointSet", OCTAGON)
            ),
            (1, 2500),
        ),
        (asap(("Polygon", [("10,5", 10), ("60,5", 10), ("60,5", 60)])), (1, 1250)),
        (asap(("Polygon", OCTAGON)), (1, 2 * math.sqrt(2) * 2500)),
        (asap(("Spline", OCTAGON)), (1, math.pi * 2500)),
        (layer("Vertex", ("0", SQUARE), ("0", HOLE, 1), ("4", HOLE[:2]), ("3", HOLE[:2])), (1, 2100)),
        (layer("Vertex", ("1", SQUARE), ("0", HOLE, 1), ("0", ISLAND)), (2, 2125)),
        (layer("Vertex", ("2", [(10, 10), (110, 50)])), (1, math.pi * 50 * 20)),
        (layer("V", ("Rectangle", [(60, 10), (10, 60)]), ("Polygon", HOLE, 1), ("Pin", [(5, 5)])), (1, 2100)),
        (layer("V", ("Ellipse", [(10, 10), (110, 50)]), ("Ruler", HOLE[:2])), (1, math.pi * 50 * 20)),
        (layer("V", ("Polygon", BOW_TIE)), (2, 800)),
    ],
)
def test_xml_gives_the_right_objects_and_area(text, wanted, slide, tmp_path):
    assert measured(written(tmp_path, "a.xml", text), slide) == pytest.approx(wanted, rel=0.012)


def test_cytomines_y_axis_points_up(slide, tmp_path):
    lines = f"{DOUGHNUT.wkt}\r\nPOINT (3 3)\r\n"
    table = f'Id;WKT;Term\n1;"{DOUGHNUT.wkt}";Glomerulus\n2;"{shapely.box(99, 99, 120, 120).wkt}";Artery\n'
    for path, keys in (
        (written(tmp_path, "a.wkt", lines), {"wkt_origin": "bottom"}),
        (written(tmp_path, "a.csv", table), {"foreground": ["glomerulus"]}),
    ):
        (shape,) = annotation_of(path, slide, **keys).foreground.shapes
        assert (shape.bounds, shape.area) == ((10, 90, 60, 140), 2100)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.geojson", "", "is empty"),
        ("a.geojson", '{"type": "FeatureCollection", "features": [{"type": "Fea', "cannot be read"),
        ("a.geojson", '{"images": [], "annotations": []}', "not GeoJSON. Convert it to one of these"),
        ("a.json", "[[[[0, 0], [9, 0], [9, 9]], [[5, 2], [7, 2], [7, 4]]]]", "not GeoJSON"),
        ("a.geojson", '{"type": "Feature"}', "'geometry' is missing"),
        ("a.geojson.gz", "not packed", "cannot be read"),
        ("a.zip", "not packed", "cannot be read"),
        ("a.geojson", '{"type": "Polygon", "coordinates": [[[0, 0], [NaN, 1], [5, 5], [0, 0]]]}', "finite"),
        ("a.geojson", '{"type": "Point", "coordinates": [5, 5]}', "only points and lines"),
        ("a.xml", "<annotation><object/></annotation>", "root is <annotation>"),
        ("a.xml", layer("V", ("Blob", SQUARE)), "unknown shape 'Blob'"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY e "g">]><Annotations>&e;</Annotations>', "entities"),
        ("a.csv", "x,y\n1,2\n", "no column named WKT or location. Convert it to one of these"),
        ("a.ndpa", "<annotations/>", "format that is not read: its ending is '.ndpa'. Convert it to one of"),
        ("a.png", "not an image", "cannot be read as a mask"),
    ],
)
def test_a_file_that_is_not_outlines_is_refused_with_its_cause(name, text, cause, slide, tmp_path):
    with pytest.raises(Problem, match=f"{name} .*{cause}"):
        outlines_of(written(tmp_path, name, text), slide)


@pytest.mark.parametrize("seed", range(20))
def test_rasterising_keeps_the_area_and_does_not_depend_on_the_window(seed, slide):
    rng = np.random.default_rng(seed)
    angles, radii = np.linspace(0, 2 * np.pi, 12, endpoint=False), rng.uniform(30, 70, 12)
    outer = np.stack([100 + radii * np.cos(angles), 75 + radii * np.sin(angles)], axis=1)
    x, y = outer.T
    area = abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 - 20 * 20
    annotation = Annotation.from_wkb(
        Annotation([shapely.Polygon(outer) - shapely.box(90, 65, 110, 85)]).to_wkb()
    )
    view = slide.at(rng.uniform(0.4, 2))
    whole = annotation.labels(view, Window(0, 0, view.width, view.height))
    assert whole.sum() * view.scale**2 == pytest.approx(area, rel=0.015)

    left, top, side = rng.integers(-30, 60), rng.integers(-30, 40), rng.integers(1, 60)
    padded = np.pad(whole, 30, "symmetric")[top + 30 :, left + 30 :][:side, :side]
    np.testing.assert_array_equal(annotation.labels(view, Window(left, top, side, side)), padded)


def test_classes_select_whatever_their_case_and_by_their_parts(slide, tmp_path):
    outlines = (
        (DOUGHNUT, "GLOMERULUS"),
        (shapely.box(70, 0, 80, 10), "Glomerulus: Sclerotic"),
        (shapely.box(0, 0, 200, 150), "Tissue"),
    )
    path = write_geojson(tmp_path / "a.geojson", *outlines)
    assert measured(path, slide, foreground=["glomerulus"]) == (2, 2200)
    assert measured(path, slide, foreground=["sclerotic"]) == (1, 100)
    assert measured(path, slide, foreground=["glomerulus"], ignore=["sclerotic"]) == (1, 2100)


def test_every_format_lands_on_its_object_on_a_slide_with_bounds(tmp_path, monkeypatch):
    canvas = np.full((300, 400, 3), 255, np.uint8)
    canvas[110:160, 80:130] = 0
    open_vendor = TiledPyramid.__init__

    def with_bounds(pyramid, *file):  # Only vendors' formats state bounds, and none can be written here.
        open_vendor(pyramid, *file)
        pyramid.bounds, pyramid.bounds_are_disputed = (70, 100, 200, 150), False

    monkeypatch.setattr(TiledPyramid, "__init__", with_bounds)
    slide = Slide(write_tiff(tmp_path / "a.tif", [canvas]))
    files = (
        write_geojson(tmp_path / "qupath.geojson", shapely.Polygon(SQUARE)),
        written(tmp_path, "asap.xml", asap(("Polygon", [(x + 70, y + 100) for x, y in SQUARE]))),
        written(tmp_path, "cytomine.wkt", shapely.box(80, 140, 130, 190).wkt),
        save(tmp_path / "canvas.png", canvas[..., 0] == 0),
        save(tmp_path / "small-canvas.png", canvas[::5, ::5, 0] == 0),
        save(tmp_path / "scanned.png", canvas[100:250, 70:270, 0] == 0),
    )
    dark = slide.at(1).whole[..., 0] == 0
    assert (dark.shape, dark.sum()) == ((150, 200), 2500)
    for path in files:
        labels = annotation_of(path, slide, wkt_origin="bottom").labels(slide.at(1), WHOLE)
        np.testing.assert_array_equal(labels, dark)
    from_the_top = written(tmp_path, "top.wkt", shapely.box(80, 110, 130, 149).wkt)
    with pytest.raises(Problem, match="fits both ways"):
        outlines_of(from_the_top, slide, wkt_origin="top")


def test_qupath_outlines_on_a_tiff_with_missing_tiles_are_placed_or_refused(tmp_path):
    canvas = np.full((256, 256, 3), 255, np.uint8)
    canvas[64:, 64:] = 200
    slide = Slide(write_sparse(tmp_path / "a.tif", canvas))

    def corner(x):
        path = write_geojson(tmp_path / "a.geojson", shapely.box(x, x, x + 9, x + 9))
        return outlines_of(path, slide)[0].shape.bounds[0] + slide.left

    assert (corner(10), corner(230)) == (74, 230)
    with pytest.raises(Problem, match="fits both ways"):
        corner(100)


def test_outlines_outside_the_slide_or_on_glass_are_reported(tmp_path):
    pixels = tissue(150, 200)
    pixels[:, 100:] = 240
    image = write_tiff(tmp_path / "a.tif", [pixels], (4, 4))

    def notes(*shapes):
        return facts_of(image, write_geojson(tmp_path / "a.geojson", DOUGHNUT, *shapes)).notes

    assert notes() == ()
    assert "1 of 2 outlines on a.tif lie mostly on glass" in notes(shapely.box(140, 20, 180, 60))[0]
    assert "1 outlines lie mostly outside" in notes(shapely.box(-80, 70, 10, 90))[0]
    with pytest.raises(Problem, match="a.geojson: 1 of 2 outlines lie outside a.tif"):
        notes(shapely.box(900, 0, 950, 50))
