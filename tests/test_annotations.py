import json
import math

import numpy as np
import pytest
import shapely
import tifffile
from PIL import Image

from pictures import (
    annotation_of,
    facts_of,
    outlines_of,
    save,
    slide_of,
    tissue,
    write_geojson,
    write_sparse,
    write_tiff,
)
from stainshift.slides import formats, masks
from stainshift.slides.annotations import Annotation
from stainshift.slides.slide import Slide, Window
from stainshift.study.base import Problem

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


def measured(path, slide, **classes):
    annotation = annotation_of(path, slide, **classes)
    return len(annotation.object_centres()), annotation.area_px()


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
    for path, classes in (
        (written(tmp_path, "a.wkt", lines), None),
        (written(tmp_path, "a.csv", table), ["glomerulus"]),
    ):
        (shape,) = annotation_of(path, slide, foreground=classes).foreground.shapes
        assert (shape.bounds, shape.area) == ((10, 90, 60, 140), 2100)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.geojson", "", "is empty"),
        ("a.geojson", '{"type": "FeatureCollection", "features": [{"type": "Fea', "cannot be read"),
        ("a.geojson", '{"images": [], "annotations": []}', "'type' is missing"),
        ("a.geojson", '{"type": "Polygon", "coordinates": [[[0, 0], [NaN, 1], [5, 5], [0, 0]]]}', "finite"),
        ("a.geojson", '{"type": "Point", "coordinates": [5, 5]}', "only points and lines"),
        ("a.xml", "<annotation><object/></annotation>", "root is <annotation>"),
        ("a.xml", layer("V", ("Blob", SQUARE)), "unknown shape 'Blob'"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY e "g">]><Annotations>&e;</Annotations>', "entities"),
        ("a.csv", "x,y\n1,2\n", "no column named WKT"),
        ("a.qpdata", "not an image", "cannot be read as a mask"),
    ],
)
def test_a_file_that_is_not_outlines_is_refused_with_its_cause(name, text, cause, slide, tmp_path):
    with pytest.raises(Problem, match=f"{name} .*{cause}"):
        outlines_of(written(tmp_path, name, text), slide)


MASK = np.zeros((150, 200), bool)
MASK[10:60, 10:60] = MASK[120:, 170:] = True
MASK[20:40, 20:40] = False
NUMBERED = MASK * np.where(np.arange(200) < 100, 1, 2)


def coloured(colour, background):
    return np.where(MASK[..., None], colour, background).astype(np.uint8)


def with_palette(path, indices, colours):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette([level for colour in colours for level in colour])
    image.save(path)


MASK_WRITERS = {
    "bits.png": lambda path: save(path, MASK),
    "ones.png": lambda path: save(path, MASK.astype(np.uint8)),
    "ones.bmp": lambda path: save(path, MASK.astype(np.uint8)),
    "full.png": lambda path: save(path, 255 * MASK.astype(np.uint8)),
    "numbered.png": lambda path: save(path, NUMBERED.astype(np.uint8)),
    "numbered16.png": lambda path: save(path, 256 * NUMBERED.astype(np.uint16)),
    "numbered32.tif": lambda path: tifffile.imwrite(path, 70_000 * NUMBERED.astype(np.int32)),
    "float.tif": lambda path: tifffile.imwrite(path, MASK.astype(np.float32)),
    "palette.png": lambda path: with_palette(path, NUMBERED, [(68, 1, 84), (255, 0, 0), (0, 255, 0)]),
    "palette.tif": lambda path: with_palette(path, MASK, [(68, 1, 84), (255, 0, 0)]),
    "palette.bmp": lambda path: with_palette(path, MASK, [(68, 1, 84), (255, 0, 0)]),
    "palette-black-last.png": lambda path: with_palette(path, ~MASK, [(255, 0, 0), (0, 0, 0)]),
    "red.png": lambda path: save(path, coloured((255, 0, 0), (0, 0, 0))),
    "opaque.png": lambda path: save(path, coloured((0, 0, 255, 255), (0, 0, 0, 255))),
    "overlay.png": lambda path: save(path, coloured((0, 255, 0, 90), (255, 255, 255, 0))),
    "alpha.png": lambda path: save(path, coloured((0, 0, 0, 255), (0, 0, 0, 0))),
    "lossy.jpg": lambda path: save(path, 255 * MASK.astype(np.uint8), quality=80),
    "pyramid.tif": lambda path: write_tiff(
        path,
        [MASK.astype(np.uint8), MASK[::2, ::2].astype(np.uint8)],
        photometric="minisblack",
        compression="zlib",
    ),
}


@pytest.mark.parametrize("name", MASK_WRITERS)
def test_every_kind_of_mask_gives_the_same_labels(name, slide, tmp_path):
    MASK_WRITERS[name](tmp_path / name)
    np.testing.assert_array_equal(annotation_of(tmp_path / name, slide).labels(slide.at(1), WHOLE), MASK)
    assert measured(tmp_path / name, slide) == (2, 3000)


def test_touching_instances_stay_apart_and_colours_are_classes(slide, tmp_path):
    numbers = np.zeros((150, 200), np.uint8)
    numbers[10:30, 10:30], numbers[10:30, 30:40] = 1, 2
    assert measured(save(tmp_path / "a.png", numbers), slide) == (2, 600)
    colours = np.array([(0, 0, 0), (255, 0, 0), (0, 128, 0)], np.uint8)[numbers]
    assert measured(save(tmp_path / "b.png", colours), slide, foreground=["#008000"]) == (1, 200)
    assert measured(tmp_path / "a.png", slide, foreground=["2"]) == (1, 200)
    only_red = save(tmp_path / "c.png", coloured((255, 0, 0), (0, 0, 0)))
    assert measured(only_red, slide, foreground=["#008000"]) == (0, 0)
    assert measured(only_red, slide, foreground=["glomerulus"]) == (2, 3000)


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [
        (MASK[::2, ::2], "100 × 75 px, but slide.png is 200 × 150"),
        (np.float32(0.7) * MASK, "fractions"),
        (tissue(150, 200), "is a picture"),
        (coloured((255, 0, 0), (255, 255, 255)), 'several classes: ."#ff0000", "255"'),
        (np.pad(~MASK[:100, :100], ((0, 50), (0, 100)), constant_values=True), "seems inverted"),
        (np.uint8(np.arange(200) // 20 % 3 * MASK.any(axis=1, keepdims=True)), 'several classes: ."1", "2"'),
    ],
)
def test_a_mask_that_does_not_fit_is_refused(pixels, cause, slide, tmp_path):
    with pytest.raises(Problem, match=cause):
        outlines_of(save(tmp_path / "a.tif", pixels), slide)


@pytest.mark.parametrize("seed", range(8))
def test_any_mask_comes_back_pixel_for_pixel(seed, slide, tmp_path, monkeypatch):
    monkeypatch.setattr(masks, "TILE_PX", 64)
    mask = tissue(150, 200, seed=seed)[..., 0] > 185 + 6 * seed
    annotation = annotation_of(save(tmp_path / "a.png", mask), slide)
    np.testing.assert_array_equal(annotation.labels(slide.at(1), WHOLE), mask)
    assert annotation.area_px() == mask.sum()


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
    open_vendor = formats.VendorPyramid.__init__

    def with_bounds(pyramid, path):  # Only vendors' formats state bounds, and none can be written here.
        open_vendor(pyramid, path)
        pyramid.bounds, pyramid.bounds_are_disputed = (70, 100, 200, 150), False

    monkeypatch.setattr(formats.VendorPyramid, "__init__", with_bounds)
    slide = Slide(write_tiff(tmp_path / "a.tif", [canvas]))
    files = (
        write_geojson(tmp_path / "qupath.geojson", shapely.Polygon(SQUARE)),
        written(tmp_path, "asap.xml", asap(("Polygon", [(x + 70, y + 100) for x, y in SQUARE]))),
        written(tmp_path, "cytomine.wkt", shapely.box(80, 140, 130, 190).wkt),
        save(tmp_path / "canvas.png", canvas[..., 0] == 0),
        save(tmp_path / "scanned.png", canvas[100:250, 70:270, 0] == 0),
    )
    dark = slide.at(1).whole[..., 0] == 0
    assert (dark.shape, dark.sum()) == ((150, 200), 2500)
    for path in files:
        np.testing.assert_array_equal(annotation_of(path, slide).labels(slide.at(1), WHOLE), dark)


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
