"""The study file of Vasiljević et al.: its plan at full size, and its outputs on phantom slides."""

import itertools
import re
import shutil
from collections import Counter

import matplotlib
import pytest
import shapely
from PIL import Image
from ruamel.yaml import YAML

from browser import broken_links, cut_off, enlarged_width, opened
from lab import ROOT, STAINSHIFT, Lab, run_in_process
from layout import faults
from manuscript import compile_manuscript
from pictures import tissue, write_geojson, write_tiff
from stainshift.core.csv_files import read_csv
from stainshift.core.result_files import ResultFiles
from stainshift.plan.jobs import ScoreJob
from stainshift.report.figures.all_figures import drawings
from stainshift.report.figures.style import matplotlib_settings
from stainshift.report.results import Results

STUDY = ROOT / "workflow/studies/seeing-believing.yaml"
HANOVER = ["train"] * 4 + ["val"] * 2 + ["test"] * 4
NORMS = ["cyclegan-instance", "cyclegan-batch"]


@pytest.fixture(scope="module")
def full_size(tmp_path_factory):
    lab, rows = Lab(tmp_path_factory.mktemp("stand-ins")), []
    write_geojson(lab.folder / "outlines.geojson", shapely.box(20, 20, 60, 60))
    cohorts = dict.fromkeys(("PAS", "Jones H&E", "Sirius Red", "CD68", "CD34"), HANOVER)
    for stain, splits in (cohorts | {"AIDPATH": ["adapt", "test", "adapt"]}).items():
        for patient, split in enumerate(splits):
            image = write_tiff(
                lab.folder / f"{len(rows)}.tif", [tissue(128, 128, seed=len(rows))], (0.5, 0.5)
            )
            names = {"stain": stain, "patient": f"{stain == 'AIDPATH'}{patient}", "split": split}
            rows.append({"image": image.name, "annotation": "outlines.geojson"} | names)
    lab.execute(*STAINSHIFT, "init", ".", "--study", STUDY.stem)
    lab.sheet = lab.folder / "samples.csv"
    lab.rows = rows
    return lab


def test_at_full_size_the_plan_has_the_papers_models(full_size):
    plan = full_size.plan()
    kinds = Counter((model.settings.kind, "AIDPATH" in model.stains) for model in plan.models)
    assert kinds == {
        ("cyclegan", False): 84,
        ("unet", False): 25,
        ("pixelcnn", False): 5,
        ("cyclegan", True): 21,
    }
    scored = [job.translation for job in plan.all_of(ScoreJob)]
    assert "AIDPATH" not in {translation.model_stain for translation in scored}
    snapshots = Counter((t.image_stain, t.epoch) for t in scored if t.epoch)
    assert snapshots == dict.fromkeys(itertools.product(("CD68", "CD34"), (10, 20, 30, 40)), 3 * 3)


@pytest.mark.study
def test_a_dry_run_at_full_size_would_train_them_all_in_few_submissions(full_size):
    outcome = full_size.dry_run("--profile", "slurm")
    assert len(outcome.trained) == 84 + 25 + 5 + 21
    groups, grouped = (len(re.findall(line, outcome.text)) for line in ("Group job ", r"\n +rule \w+:"))
    assert grouped + len(outcome.trained) == len(full_size.plan().jobs) > 800
    assert groups + outcome.jobs.total() <= 300


@pytest.fixture(scope="module")
def papers_run(cohort, tmp_path_factory):
    """The phantom's Sirius Red stands in for itself, and its IHC for the other lab."""
    lab = cohort.copy(tmp_path_factory.mktemp("paper") / "study")
    rows = lab.rows + cohort.spare_rows
    other_lab = [row for row in rows if row["stain"] == "IHC" and row["split"] != "val"]
    lab.rows = [row for row in rows if row["stain"] != "IHC"] + [
        row | {"stain": "AIDPATH", "patient": "unknown", "split": row["split"].replace("train", "adapt")}
        for row in other_lab
    ]
    study = YAML(typ="safe").load(STUDY)
    cuts = {
        "samples": lab.sheet.name,
        "preset": "smoke",
        "mpp": 3,
        "methods": NORMS,
        "targets": {"Sirius Red": None, "AIDPATH": study["targets"]["AIDPATH"] | {"methods": NORMS[:1]}},
        "stability": {"targets": ["Sirius Red"], "methods": NORMS[:1]},
        "cyclegan": {"seeds": 2},
        "unet": {"seeds": 2},
        "report": study["report"]
        | {"formats": ["png", "svg"], "dpi": 100, "width_in": 7, "colours": {NORMS[0]: "#123456"}},
    }
    run_in_process(lab.write(**study | cuts)).run()
    return lab


def outputs_in_the_docs():
    page, _ = (ROOT / "docs/papers.md").read_text().split("\n## Zhao et al.")
    return re.findall(r"`((?:tables|figures)/[\w*]+)`", page)


def test_every_output_that_the_docs_map_to_the_paper_is_made_and_no_other(papers_run):
    results, documented = papers_run.folder / "results", outputs_in_the_docs()
    found = [
        list(results.glob(name + (".tex" if name.startswith("tables") else ".png"))) for name in documented
    ]
    assert [name for name, files in zip(documented, found, strict=True) if not files] == []
    assert {*results.glob("tables/*.tex"), *results.glob("figures/*.png")} == set(itertools.chain(*found))


def test_the_raw_results_cover_seeds_epochs_objects_and_checks(papers_run):
    def read(name):
        return read_csv(papers_run.folder / "results" / f"{name}.csv").astype({"method_seed": str})

    scores, objects, checks, reconstructions = map(read, ("scores", "objects", "checks", "reconstructions"))
    snapshots = scores[scores["epoch"] != "final"]
    assert set(zip(snapshots["image_stain"], snapshots["method"], snapshots["epoch"], strict=True)) == {
        ("Sirius Red", NORMS[0], "1")
    }
    samples = papers_run.plan().samples
    assert (objects["tp"] + objects["fn"]).tolist() == [samples[name].objects for name in scores["sample"]]
    assert checks["epoch"].value_counts().to_dict() == dict.fromkeys(("1", "final"), 2 * (2 * 2 + 1))
    assert checks["glass_painted"].notna().all()
    assert reconstructions.groupby(["method", "method_seed", "content"]).size().tolist() == [2] * 8
    assert reconstructions["ssim"].between(-1, 0.99).all()


def test_the_report_settings_shape_the_figures(papers_run):
    figures = papers_run.folder / "results/figures"
    assert {path.suffix for path in figures.glob("[!.]*.*")} == {".png", ".svg", ".csv"}
    assert max(Image.open(path).width for path in figures.glob("*.png")) == 700
    assert "#123456" in (figures / "mds1_to_source.svg").read_text()


def test_nothing_in_a_figure_overlaps(papers_run):
    results = Results(ResultFiles(papers_run.folder / "results"), papers_run.plan().study.report)
    with matplotlib.rc_context(matplotlib_settings(results.settings)):
        assert [drawing.name for drawing in drawings(results) if faults(drawing.figure)] == []


def test_snakemakes_own_report_has_the_captions(papers_run, tmp_path):
    papers_run.run("--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    for caption in (
        "The largest changes of structure",
        "Annotated objects per stain and split",
        "not for diagnosis",
    ):
        assert caption in page


def test_a_report_so_far_marks_what_is_missing_and_leaves_the_results_alone(papers_run, tmp_path):
    lab = papers_run.copy(tmp_path / "study")
    assert "results/report.html" in lab.stainshift("report").text
    before = (lab.folder / "results/scores.csv").read_text()
    study = YAML(typ="safe").load(lab.file)
    lab.write(**study | {"methods": [*NORMS, "cyclegan-none"], "cyclegan": {"seeds": 3}})
    assert "results/so-far/report.html" in lab.stainshift("report").text

    so_far = lab.folder / "results/so-far"
    assert "The study is unfinished" in (so_far / "report.html").read_text()
    table = (so_far / "tables/mds1_to_source.md").read_text()
    assert "| CycleGAN (no norm) | pending |" in table
    assert re.search(r"\| CycleGAN \(batch norm\) \| 0\.\d+(†[⁰¹²³⁴⁵⁶⁷⁸⁹]+)?‡", table)
    assert (lab.folder / "results/scores.csv").read_text() == before == (so_far / "scores.csv").read_text()
    with opened(so_far / "report.html") as page:
        assert page.inner_text(".answer h2") == "Sirius Red: the answer is pending"
        assert cut_off(page) + broken_links(page, so_far / "report.html") == []


def test_a_report_before_any_job_is_all_pending(lab):
    lab.stainshift("report")
    assert "| RestainNet | pending |" in (lab.folder / "results/so-far/tables/mds1_to_source.md").read_text()


def test_a_snapshot_that_was_never_stored_is_a_clear_error(papers_run, tmp_path):
    lab = papers_run.copy(tmp_path / "study")
    (lab.model("cyclegan-instance-PAS-Sirius-Red-seed1") / "snapshots/epoch-1.safetensors").unlink()
    assert "without a snapshot of epoch 1" in lab.problems()


def test_the_report_works_by_itself_without_a_network(papers_run, tmp_path):
    with opened(shutil.copy(papers_run.folder / "results/report.html", tmp_path / "alone.html")) as page:
        assert [text.partition(":")[0] for text in page.locator(".answer h2").all_inner_texts()] == [
            "Sirius Red",
            "AIDPATH",
            "PAS",
        ]
        assert "too weak to name a winner" in page.text_content(".answer")
        assert page.locator(".answer img").first.bounding_box()["y"] < 400
        assert page.get_by_text("They are not for diagnosis").is_visible()
        assert "2 U-Nets (Ronneberger et al. 2015) with 2 levels" in page.inner_text("#methods-text")
        assert "train cyclegan" in page.inner_text("#table-compute")
        assert page.evaluate(
            "[...document.querySelectorAll('figure img')].every(image => image.naturalWidth > 0)"
        )
        assert cut_off(page) == []
        assert enlarged_width(page, page.locator("#as-read img").first) == 144  # The large one is a file.


def test_links_lead_to_files_and_marks_to_pictures_of_their_failures(papers_run):
    report = papers_run.folder / "results/report.html"
    with opened(report) as page:
        assert broken_links(page, report) == []
        assert enlarged_width(page, page.locator("#as-read img").first) == 384
        mark = page.locator("#table-changes a.mark").first
        (direction, method, *_), limit = (
            mark.locator("xpath=../../td").all_inner_texts(),
            mark.get_attribute("title"),
        )
        mark.click()
        failure = page.locator("article:target")
        assert f"{method.partition('†')[0]}, {direction}" in failure.locator("h3").inner_text()
        assert (
            re.search("limit|at least", limit) and " ".join(failure.locator("li").all_inner_texts()) == limit
        )
        assert failure.locator("img").is_visible()
        assert (
            page.locator("article[id^=failure-]").count() == page.locator("article[id^=failure-] img").count()
        )


def test_the_slider_shows_what_its_menus_say_also_after_back(papers_run):
    cells = read_csv(papers_run.folder / "results/tables/mds1_from_source.csv").set_index("method")
    with opened(papers_run.folder / "results/report.html") as page:

        def seen():
            return page.locator("#slider .stage").screenshot()

        def drag_to(share):
            box = page.locator("#slider .stage").bounding_box()
            page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 50)
            page.mouse.down()
            page.mouse.move(box["x"] + box["width"] * share, box["y"] + 80)
            page.mouse.up()
            assert int(page.input_value("#slider-position")) == pytest.approx(100 * share, abs=1)

        page.select_option("#slider-direction", "PAS → Sirius Red")
        views = [seen()]
        page.select_option("#slider-method", index=1)
        assert re.fullmatch(
            rf"CycleGAN \(batch norm\)(†.+)?: test F1 {cells['mean'][NORMS[1]]:.3f}",
            page.inner_text("#slider-translated-score"),
        )
        assert bool(page.inner_text("#slider-flags")) == isinstance(cells["flags"][NORMS[1]], str)
        for act in (
            lambda: page.select_option("#slider-example", "2"),
            lambda: page.check("#slider-outlines"),
            lambda: drag_to(0.8),
        ):
            act()
            views.append(seen())
        assert len(set(views)) == len(views)
        assert page.inner_text("#slider-scale") == "100 µm"
        assert page.locator("#slider-scale").bounding_box()["width"] == pytest.approx(
            480 * 100 / (128 * 3), abs=1
        )

        page.goto((papers_run.folder / "results/provenance.json").as_uri())
        page.go_back()
        assert page.inner_text("#slider-translated-score").startswith(
            page.input_value("#slider-method") + ":"
        )
        assert (
            page.locator("#slider-translated")
            .evaluate("part => part.style.clipPath")
            .endswith(f" {page.input_value('#slider-position')}%)")
        )


def test_the_latex_tables_and_the_references_compile(papers_run, tmp_path):
    compile_manuscript(papers_run.folder / "results/tables", tmp_path)
