"""Whole reports in a browser and in LaTeX, where no training is needed for them."""

import matplotlib
import pytest
from matplotlib.text import Text

from browser import broken_links, cut_off, enlarged_width, opened
from counts import page_of, results_of, runs, with_models
from lab import Lab, command, run_in_process
from layout import faults
from manuscript import compile_manuscript
from pictures import save, tissue
from stainshift.config.study import ReportSettings
from stainshift.core.csv_files import read_csv
from stainshift.core.result_files import ResultFiles
from stainshift.report.figures.all_figures import drawings
from stainshift.report.figures.scores import draw_mds1
from stainshift.report.figures.style import matplotlib_settings
from stainshift.report.results import Results

pytestmark = pytest.mark.study
STAINS = ["α-SMA & CD68_x 5%", "Jones", "Sirius Red", "AVeryLongNameOfAStainWithoutAnySpaceInIt"]
QUALITY = {
    "untranslated": 0.3,
    "cyclegan-batch-per-image": 0.4,
    "cyclegan-residual-half": 0.7,
    "macenko": 0.2,
}


def results_with(folder, stains):
    def f1(level):
        return lambda seed, unet, patient, _: level + 0.02 * patient + 0.003 * (seed or 0) + 0.002 * unet

    size = {"patients": 8, "splits": ("val", "test")}
    rows = []
    for stain in stains:
        rows += runs(stain, stain, "untranslated", f1(0.8), **size)
        rows += [
            row for method, level in QUALITY.items() for row in runs(stain, "PAS", method, f1(level), **size)
        ]
    look = {"formats": ["png"], "dpi": 100}
    return with_models(results_of(folder, rows, flagged=[(stains[0], "PAS", "macenko", 1)], report=look))


@pytest.fixture(scope="module")
def with_winner(tmp_path_factory):
    return page_of(results_with(tmp_path_factory.mktemp("winner"), STAINS))


def test_the_model_to_use_and_the_named_winner_are_on_the_first_screen(with_winner):
    with opened(with_winner) as page:
        first = page.locator(".answer").first
        assert first.locator("h2").inner_text() == f"{STAINS[0]}: use the {STAINS[0]} U-Net"
        assert "Translation helped." in first.inner_text()
        assert "(half strength) is better than no translation, and than every other" in first.text_content()
        box = first.bounding_box()
        assert box["y"] + box["height"] < 768
        assert cut_off(page) + broken_links(page, with_winner) == []
        assert enlarged_width(page, page.locator("#figure-gains img")) > 400
        page.get_by_role("link", name="Methods text").click()
        menu, heading = (page.locator(part).bounding_box() for part in ("nav", "#methods"))
        assert menu["y"] == 0 and menu["height"] <= heading["y"] < 768


def test_tables_with_odd_names_compile_and_fit_the_page_without_any_package(with_winner, tmp_path):
    compile_manuscript(with_winner.parent / "tables", tmp_path)


@pytest.mark.parametrize("targets", [1, 4])
def test_each_method_has_a_readable_row_with_two_stains_and_with_five(targets, tmp_path):
    results = results_with(tmp_path, STAINS[:targets])
    with matplotlib.rc_context(matplotlib_settings(results.settings)):
        (drawing,) = draw_mds1(results)
        assert faults(drawing.figure) == []
    labels = [label.get_window_extent() for label in drawing.figure.axes[0].get_yticklabels()]
    assert len(labels) == 4 and all(label.count_overlaps(labels) == 1 for label in labels)


def test_a_plot_has_a_file_of_its_values_and_no_text_below_7_pt(with_winner):
    values = read_csv(with_winner.parent / "figures/mds1_to_source.csv")
    of_jones = values[values["panel"] == "Jones → PAS"]
    means = of_jones[of_jones["shown"] == "mean"].set_index("method")["f1"]
    assert means["macenko"] == pytest.approx(QUALITY["macenko"] + 0.07 + 0.006 + 0.003)
    assert of_jones["shown"].value_counts()[["run", "with own labels", "chance"]].tolist() == [20, 1, 1]
    results = Results(ResultFiles(with_winner.parent), ReportSettings())
    with matplotlib.rc_context(matplotlib_settings(results.settings)):
        figure = next(drawing.figure for drawing in drawings(results) if drawing.name == "mds1_to_source")
    assert figure.get_suptitle() and min(text.get_size() for text in figure.findobj(Text)) >= 7


def test_each_of_over_300_images_is_shown_and_enlarges(tmp_path):
    lab = Lab(tmp_path)
    lab.rows = [
        {
            "image": save(tmp_path / f"{n}.png", tissue(96, 96, seed=n)).name,
            "stain": "PAS",
            "patient": f"p{n}",
        }
        | {"split": "train", "mpp": 3}
        for n in range(310)
    ]
    run_in_process(lab.write(methods=[], pixelcnn={"stains": ["PAS"]}))
    command("report", lab.file)
    with opened(tmp_path / "results/so-far/report.html") as page:
        assert page.locator(".thumbnails img").count() == 310
        assert enlarged_width(page, page.locator(".thumbnails img").last) == 96
        assert cut_off(page) == []
