"""The tasks of Zhao et al.: what their plans depend on, and a whole study of them on phantom slides."""

import itertools
import re
import shutil

import matplotlib
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from browser import cut_off, opened
from lab import PRETRAINED_RULES, ROOT, Lab, run_one_job_of_each, splits_behind
from layout import faults
from pictures import save
from stainshift.config.study import PhantomSettings
from stainshift.core.class_scores import confusion, macro_scores
from stainshift.core.csv_files import read_csv
from stainshift.core.result_files import ResultFiles
from stainshift.plan.jobs import CompareJob, LikelihoodJob, ScoreJob, TrainJob, TranslateJob
from stainshift.report.figures.all_figures import drawings
from stainshift.report.figures.style import matplotlib_settings
from stainshift.report.results import Results
from stainshift.slides.slide import Slide
from stainshift.slides.synthetic.cohort import draw_cohort

B = "PAS scanner B"
SCAN = "phantom-test1-PAS-B"
TASKS = ["paired", "segmentation", "classification"]
METHODS = ["reinhard", "macenko", "vahadane", "staingan", "stst", "restainnet", "restainnet-no-staining-loss"]
STORED = ROOT / "tests/stored/format-1"


@pytest.fixture(scope="module")
def scanners(tmp_path_factory):
    """Annotated PAS slides with their second scans, one of another patient; and patches of two classes."""
    lab = Lab(tmp_path_factory.mktemp("scanners"))
    draw_cohort(
        lab.folder / "all.tsv", PhantomSettings(stains=2, train=1, test=2, size_px=384, second_scanner=True)
    )
    (lab.folder / "all.tsv").rename(lab.sheet)
    rows = [row for row in lab.rows if row["stain"] != "IHC"]
    rows[-1]["image"] = "phantom-test2-IHC.tif"
    for row in [row for row in rows if row["stain"] == B and row["patient"] != "test2"]:
        pixels = Slide(lab.folder / row["image"]).at(3).whole
        for number, (label, corner) in enumerate([("tissue", 60), ("tissue", 100), ("=glass", 0)]):
            name = save(
                lab.folder / f"{row['patient']}-{number}.png", pixels[corner:, corner:][:24, :24]
            ).name
            rows.append(row | {"image": name, "pair": "", "label": label, "mpp": 3})
    lab.rows = rows
    lab.write(tasks=TASKS, methods=METHODS).plan()
    return lab


@pytest.fixture
def lab(scanners, tmp_path):
    return scanners.copy(tmp_path / "study")


def retrained(lab, change):
    before = lab.model_keys()
    change()
    return {name for name, key in lab.model_keys().items() if key not in before.values()}


def test_every_method_takes_part_in_every_experiment(lab):
    lab.rows = [
        row | {"annotation": row["image"].replace("-B.tif", ".geojson")} if "-B" in row["image"] else row
        for row in lab.rows
    ]
    plan, everything = lab.write(tasks=["mds1", *TASKS], methods=METHODS).plan(), ("untranslated", *METHODS)
    assert plan.task_methods == dict.fromkeys(["mds1", *TASKS], everything)
    for stain in ("PAS", B):
        scored = (job.translation for job in plan.all_of(ScoreJob) if job.recipe == "plain")
        measured = (patches.translation for job in plan.all_of(LikelihoodJob) for patches in job.sets)
        for translations in (scored, measured):
            assert {t.method for t in translations if t.model_stain == stain} == set(everything)


def test_without_mds1_none_of_its_models_train(lab):
    assert not {"unet", "pixelcnn"} & {model.settings.kind for model in lab.plan().models}


def test_no_test_image_reaches_any_training(lab):
    plan = lab.plan()
    for job in plan.all_of(TrainJob):
        assert splits_behind(plan, job) - {"val"} == {"train"}


def test_a_task_model_learns_from_its_own_methods_translations_with_the_seeds_in_turn(lab):
    plan = lab.write(
        tasks=["classification"], methods=["stst"], stst={"seeds": 2}, classification={"seeds": 3}
    ).plan()
    classifiers = [job for job in plan.all_of(TrainJob) if job.model.settings.kind == "classification"]
    used = {
        (job.method, job.model.seed): {
            t.translation.method_seed for t in plan.all_of(TranslateJob, job.inputs)
        }
        for job in classifiers
    }
    assert used == {
        ("untranslated", 1): set(),
        ("untranslated", 2): set(),
        ("untranslated", 3): set(),
        ("stst", 1): {1},
        ("stst", 2): {2},
        ("stst", 3): {1},
    }


def test_changing_a_normaliser_retrains_what_learnt_from_it(lab):
    assert retrained(lab, lambda: lab.write(tasks=TASKS, methods=METHODS, stst={"epochs": 3})) == {
        f"{kind}stst-PAS-seed1" for kind in ("", "segmentation-", "classification-")
    }
    varied = {"name": "paler", "base": "restainnet", "dye_factor": 0.5}
    assert retrained(lab, lambda: lab.write(tasks=["segmentation"], methods=[varied])) == {
        "segmentation-paler-PAS-seed1"
    }


def test_a_changed_label_retrains_only_the_classifiers(lab):
    def relabel():
        lab.rows = [row | {"label": "=glass"} if row["image"] == "train1-1.png" else row for row in lab.rows]

    assert retrained(lab, relabel) == {name for name in lab.model_keys() if name.startswith("classification")}


def test_test_images_names_and_order_retrain_nothing(lab):
    def edit():
        rows = [row for row in lab.rows[::-1] if row["patient"] != "test2"]
        lab.rows = [
            row | {"stain": row["stain"].replace(B, "A"), "sample": str(n)} for n, row in enumerate(rows)
        ]

    assert not retrained(lab, edit)


def test_restainnet_serves_a_scanner_that_it_never_saw_without_retraining(lab):
    def add_scanner():
        unseen = {"image": "phantom-test1-IHC.tif", "stain": "C", "pair": "phantom-test1-PAS"}
        lab.rows += [unseen | {"patient": "test1", "split": "test"}]

    assert not retrained(lab, add_scanner)
    served = {j.translation.method for j in lab.plan().all_of(CompareJob) if j.translation.image_stain == "C"}
    assert served == {"untranslated", *METHODS} - {"staingan"}


def test_a_named_reference_is_the_only_image_read(lab):
    plan = lab.write(
        source=B, tasks=["classification"], methods=["macenko"], macenko={"reference": "train1-0"}
    ).plan()
    (fitting,) = (job for job in plan.all_of(TrainJob) if job.model.settings.kind == "macenko")
    assert [plan.jobs[name].samples for name in fitting.inputs] == [("train1-0",)]


@pytest.mark.parametrize(
    ("keys", "edit", "message"),
    [
        ({"macenko": {"reference": "phantom-test1-PAS"}}, {}, "is held out as test"),
        ({"macenko": {"reference": "train1-0"}}, {}, "is not of the source"),
        ({"macenko": {"reference": "nothing"}}, {}, "no sample of the sheet"),
        ({"tasks": ["pairs"]}, {}, "tasks.0 is 'pairs'"),
        ({}, {"pair": ""}, "needs val, test or adapt images of PAS and of a target"),
        ({}, {"pair": "one"}, "a pair name of its own"),
        ({}, {"label": "tissue"}, "needs 2 to 255 classes"),
        ({}, {"annotation": ""}, "needs annotated objects"),
        ({"classification": {"labels": ["tissue", "fat"]}}, {}, "No training image has the label 'fat'"),
        ({"methods": [{"name": "m", "model": "nowhere"}]}, {}, "nowhere holds no finished model"),
        ({"methods": [{"name": "m", "model": str(STORED / "unet")}]}, {}, "does not translate"),
        (
            {"methods": [{"name": "stst", "model": str(STORED / "restainnet")}]},
            {},
            "a restainnet model, not a stst",
        ),
        (
            {"methods": [{"name": "m", "model": str(STORED / "stst"), "width": 9}]},
            {},
            "was trained with width: 4",
        ),
        ({"methods": [{"name": "m", "model": str(STORED / "stst")}]}, {}, "translates into A, not into PAS"),
    ],
)
def test_a_study_that_cannot_do_its_tasks_says_why(lab, keys, edit, message):
    lab.rows = [row | edit for row in lab.rows]
    assert message in lab.write(**{"tasks": TASKS, "methods": METHODS} | keys).problems()


def test_a_pair_across_splits_and_a_label_spelt_twice_are_refused(lab):
    rows = [row | {"patient": "unknown"} for row in lab.rows]
    rows[0]["split"], rows[-1]["label"] = "val", "Tissue"
    lab.rows = rows
    assert "keep it in one split" in lab.problems()
    assert "'Tissue'" in lab.problems()


def test_a_borrowed_model_is_keyed_by_its_weights(lab):
    theirs = shutil.copytree(STORED / "stst", lab.folder.parent / "theirs")
    lab.write(tasks=["segmentation"], methods=[{"name": "m", "model": "../theirs"}])
    assert any("m normalises to A" in note for note in lab.plan().notes)
    weights = theirs / "weights.safetensors"
    changed = weights.read_bytes()[:-1] + b"\1"
    assert retrained(lab, lambda: weights.write_bytes(changed)) == {"m-borrowed", "segmentation-m-PAS-seed1"}


def test_jobs_do_not_grow_with_the_number_of_patches(lab):
    before, last = len(lab.plan().jobs), next(row for row in lab.rows if row["image"] == "train1-0.png")
    pixels = np.array(Image.open(lab.folder / last["image"]))
    lab.rows += [
        last | {"image": save(lab.folder / f"{n}.png", np.roll(pixels, n, (0, 1))).name} for n in range(1, 20)
    ]
    assert len(lab.plan().jobs) == before


def test_macro_scores_match_a_worked_example():
    counts = confusion([0, 0, 0, 1, 1, 2], [0, 0, 1, 1, 0, 1], classes=4)
    assert macro_scores(counts) == pytest.approx(
        {"f1": (2 / 3 + 2 / 5 + 0) / 3, "accuracy": 1 / 2, "precision": (2 / 3 + 1 / 3 + 0) / 3}
    )


@pytest.fixture(scope="module")
def tasks_run(scanners, tmp_path_factory):
    """RestainNet was trained elsewhere, on a stain that this study calls by the source's name."""
    lab = scanners.copy(tmp_path_factory.mktemp("tasks") / "study")
    theirs = shutil.copytree(STORED / "restainnet", lab.folder.parent / "theirs")
    (theirs / "model.json").write_text((theirs / "model.json").read_text().replace('"A"', '"PAS"'))
    lab.write(
        tasks=TASKS,
        methods=["macenko", {"name": "restainnet", "model": "../theirs"}],
        report={"formats": ["png"], "dpi": 100},
        whole_slides={"samples": [SCAN], "methods": ["macenko"]},
    )
    lab.planned = lab.dry_run()
    lab.jobs = run_one_job_of_each(lab, lab.planned.jobs)
    shutil.rmtree(theirs)
    return lab


def test_a_study_writes_the_whole_slides_that_it_asks_for(tasks_run):
    (path,), original = (
        tasks_run.folder.glob("results/slides/*-to-PAS-macenko-*.tif"),
        tasks_run.plan().samples[SCAN],
    )
    assert (Slide(path).mpp, Slide(path).width) == (3, int(original.width * original.mpp / 3))


def result(lab, name):
    return read_csv(lab.folder / "results" / f"{name}.csv")


def test_every_rule_of_the_papers_runs_in_one_or_the_other(first_run, tasks_run):
    rules = {
        name
        for file in ROOT.glob("workflow/rules/*.smk")
        for name in re.findall(r"(?m)^use rule \w+ as (\w+) with:", file.read_text())
    }
    assert set(first_run.outcome.jobs + tasks_run.jobs) == rules - PRETRAINED_RULES - {"segment_slide"}


def test_a_borrowed_model_is_not_trained_and_outlives_its_folder(tasks_run):
    assert not [name for name in tasks_run.planned.trained if name.startswith("restainnet")]
    assert "Nothing to be done" in tasks_run.run().text


def test_every_output_that_the_docs_map_to_the_paper_is_made(tasks_run):
    _, page = (ROOT / "docs/papers.md").read_text().split("\n## Zhao et al.")
    documented = re.findall(r"`((?:tables|figures)/[\w*]+)`", page)
    assert len(documented) > 10
    assert [name for name in documented if not list((tasks_run.folder / "results").glob(f"{name}.*"))] == []


def test_a_pair_that_does_not_match_is_left_out_and_counted(tasks_run):
    table = result(tasks_run, "tables/registration").set_index("split").loc["test"]
    assert table[["pairs", "pairs_left_out", "patches"]].tolist() == [2, 1, 2]
    assert table["scale"] == pytest.approx(1, abs=0.005)
    assert set(result(tasks_run, "pairs")["patient"]) == {"val1", "test1"}


def test_table_1_follows_from_the_patches_and_macenko_comes_closer(tasks_run):
    table = result(tasks_run, "tables/paired").set_index("method")
    means = result(tasks_run, "pairs").query("split == 'test'").groupby("method")["psnr"].mean()
    assert table["psnr"].to_dict() == pytest.approx(means.to_dict(), rel=1e-4)
    assert table["psnr"]["macenko"] > table["psnr"]["untranslated"] > 15


def test_table_2_follows_from_counts_of_every_pixel(tasks_run):
    scores = result(tasks_run, "scores")
    assert set(scores[["tp", "fp", "fn", "tn"]].sum(axis=1)) == {192**2}
    sums = scores.query("split == 'test'").groupby("method")[["tp", "fp", "fn", "tn"]].sum()
    table = result(tasks_run, "tables/segmentation").set_index("method")
    assert table["dice"].to_dict() == pytest.approx(
        sums.eval("2 * tp / (2 * tp + fp + fn)").to_dict(), rel=1e-4
    )
    assert table["accuracy"].to_dict() == pytest.approx(
        (sums.eval("tp + tn") / 2 / 192**2).to_dict(), rel=1e-4
    )


def test_table_3_follows_from_the_predictions(tasks_run):
    classes = result(tasks_run, "classes").query("split == 'test'")
    assert classes.groupby(["method", "label"]).size().tolist() == [1, 2] * 3
    right = (classes["label"] == classes["predicted"]).groupby(classes["method"]).mean()
    assert result(tasks_run, "tables/classification").set_index("method")[
        "accuracy"
    ].to_dict() == pytest.approx(right.to_dict(), rel=1e-4)


def test_translated_patches_keep_their_labels_and_the_unfitted_ones_their_pixels(tasks_run):
    plan, unfitted = tasks_run.plan(), set(result(tasks_run, "fits")["sample"])
    assert unfitted == {f"{patient}-2" for patient in ("train1", "val1", "test1")}
    jobs = [job for job in plan.all_of(TranslateJob) if job.translation.method == "macenko"]
    assert len(jobs) == 2 + 3
    for job in jobs:
        cutting = plan.jobs[job.patches[0]]
        real, made = (np.load(tasks_run.folder / step.output) for step in (cutting, job))
        np.testing.assert_array_equal(real[..., 3], made[..., 3])
        images = pd.read_csv(tasks_run.folder / cutting.output.with_suffix(".csv"))["image"]
        assert (real == made).all(axis=(1, 2, 3)).tolist() == [cutting.samples[n] in unfitted for n in images]


def test_the_output_changes_with_the_dyes_and_not_at_factor_one(tasks_run):
    changes = result(tasks_run, "dyes").groupby("factor")["delta_e"].mean()
    assert changes[0.6] > changes[0.9] > changes[1] == 0 < changes[1.1] < changes[1.2]


def test_nothing_in_a_figure_overlaps(tasks_run):
    results = Results(ResultFiles(tasks_run.folder / "results"), tasks_run.plan().study.report)
    with matplotlib.rc_context(matplotlib_settings(results.settings)):
        assert [drawing.name for drawing in drawings(results) if faults(drawing.figure)] == []


def test_a_report_so_far_marks_an_unfinished_method(tasks_run, tmp_path):
    lab = tasks_run.copy(tmp_path / "study")
    lab.write(tasks=TASKS, methods=["macenko", "stst"], report={"formats": ["png"], "dpi": 72}).stainshift(
        "report"
    )
    for task, method in itertools.product(TASKS, ("STST", "Macenko")):
        table = (lab.folder / f"results/so-far/tables/{task}.md").read_text()
        assert (f"| {method} | pending |" in table) == (method == "STST")


def test_every_column_of_the_paired_table_is_on_the_page(tasks_run):
    with opened(tasks_run.folder / "results/report.html") as page:
        assert len(set(page.locator("#table-paired th").all_inner_texts())) == 14
        assert cut_off(page) == []
