"""Figures for a journal: exactly as wide as asked, with text that is readable, apart, whole and still text."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import pytest
from matplotlib.figure import Figure
from PIL import Image, ImageOps
from pydantic import ValidationError

from layout import faults
from many_stains import many_stains
from stainshift.config.study import ReportSettings
from stainshift.report.figures import galleries, tasks
from stainshift.report.figures.all_figures import DRAWERS, PREVIEWS, save_figure
from stainshift.report.figures.layout import PanelSize, wrapped
from stainshift.report.figures.style import Grid, matplotlib_settings
from stainshift.report.results import Results

TARGETS = ["α-SMA", "Jones H&E", "Sirius Red", "Masson's trichrome"]
CYCLEGANS = ["cyclegan-instance", "cyclegan-batch-per-image", "cyclegan-residual-half"]
ONE_COLUMN = ReportSettings(width_in=3.5, formats=("png", "pdf", "svg"), dpi=100)


@pytest.fixture(scope="module")
def five_stains(tmp_path_factory):
    """By stored study."""
    folder, methods = tmp_path_factory.mktemp("five"), {"folds": CYCLEGANS, "tasks": ["reinhard", "staingan"]}
    return {
        name: Results(many_stains(name, folder / name, TARGETS, used), ONE_COLUMN)
        for name, used in methods.items()
    }


@pytest.fixture(autouse=True)
def look():
    with matplotlib.rc_context(matplotlib_settings(ONE_COLUMN)):
        yield


@pytest.mark.parametrize(
    "draw", DRAWERS, ids=lambda draw: f"{draw.__module__.split('.')[-1]}.{draw.__name__}"
)
def test_every_kind_of_figure_fits_one_column_with_five_stains(five_stains, draw):
    figure = next(draw(five_stains["tasks" if draw.__module__ == tasks.__name__ else "folds"])).figure
    assert figure.get_figwidth() == 3.5
    assert faults(figure) == []


def test_the_check_finds_small_overlapping_and_cut_off_text():
    figure = Figure((3.5, 2))
    axes = figure.add_axes((0.2, 0.2, 0.7, 0.7))
    assert faults(figure) == []
    axes.text(0.1, 0.8, "tiny", size=6.9)
    axes.set_xticks([0.5, 0.52], ["first", "second"])
    axes.set_title("wide " * 20)
    found = " ".join(faults(figure))
    for fault in ("'tiny'\\) is small", "'first'\\) overlaps [^)]*'second'", "wide '\\) is cut off"):
        assert re.search(fault, found)


def test_the_files_are_as_wide_as_asked_and_keep_their_text(five_stains):
    results = five_stains["folds"]
    save_figure(results, next(galleries.draw_stains(results)))
    png, pdf, svg = (results.files.figures / f"stains.{ending}" for ending in ONE_COLUMN.formats)
    assert Image.open(png).width == 350
    assert re.search(rb"/MediaBox \[ 0 0 252 ", pdf.read_bytes())
    assert b"/FontFile2" in pdf.read_bytes() and b"/Type3" not in pdf.read_bytes()
    root = ElementTree.parse(svg).getroot()
    assert root.get("width") == "252pt"
    assert {"α-SMA", "Jones H&E", "100 µm"} <= {text.text for text in root.iterfind(".//{*}text")}


def test_the_pages_copy_of_a_narrow_figure_loses_its_margins_and_nothing_else(five_stains):
    results = replace(five_stains["tasks"], settings=ReportSettings(formats=("png",), dpi=100))
    drawing = next(tasks.draw_dye_images(results))
    save_figure(results, drawing)
    whole = Image.open(results.files.figures / f"{drawing.name}.png")
    left, _, right, _ = ImageOps.invert(whole).getbbox()
    kept_px = Image.open(results.files.figures / PREVIEWS / f"{drawing.name}.webp").width
    assert whole.width == 720 and 720 - 2 * min(left, 720 - right) <= kept_px < right - left + 20


def test_columns_go_on_below_and_each_band_has_the_rows_labels(five_stains):
    grid = Grid(five_stains["folds"], 2, 4, PanelSize(least_em=10, lines=4), sharex=True, sharey=True)
    for row, name in zip(grid.panels, "AB", strict=True):
        for number, axes in enumerate(row):
            axes.set(title=f"column {number}", ylabel=name, xlabel="x")
    figure, _ = grid.lay_out()
    assert faults(figure) == []
    in_order = sorted(figure.axes, key=lambda axes: (-axes.get_position().y0, axes.get_position().x0))
    assert [f"{axes.get_title()[-1:]}{axes.get_ylabel()}{axes.get_xlabel()}" for axes in in_order] == [
        *("0A", "1", "Bx", "x"),
        *("2A", "3", "Bx", "x"),
    ]


def test_a_gallery_that_is_too_wide_turns_and_its_labels_stay_with_their_pictures(five_stains):
    drawing = next(galleries.draw_overviews(five_stains["folds"]))
    assert faults(drawing.figure) == []
    panels = drawing.grid.panels
    assert [axes.get_title().split()[0] for axes in panels[:, 0]] == ["α-SMA", "Jones", "Sirius", "Masson's"]
    assert panels[0, 0].get_ylabel() == "Real"
    assert len({axes.get_position().x0 for axes in panels[0]}) == 1


def test_wrapping_loses_nothing_and_breaks_only_a_word_that_is_too_long():
    assert wrapped("Real α-SMA, re-stained", 0.6).split("\n") == ["Real", "α-SMA,", "re-stained"]
    lines = wrapped("AVeryLongNameOfAStainWithoutAnySpaceInIt", 0.6).split("\n")
    assert len(lines) > 3 and "".join(lines) == "AVeryLongNameOfAStainWithoutAnySpaceInIt"


@pytest.mark.parametrize(
    ("settings", "said"),
    [({"width_in": 3.4}, "3.5"), ({"width_in": 3.5, "font_size_pt": 15}, "font_size_pt to 14 or less")],
)
def test_a_width_that_cannot_hold_the_text_is_refused(settings, said):
    with pytest.raises(ValidationError, match=said):
        ReportSettings(**settings)
    assert ReportSettings(width_in=5, font_size_pt=20)
