"""The study that `stainshift init` designs, on synthetic cohorts and for a cluster of a stated speed."""

import csv
import os
import re

import numpy as np
import openpyxl
import pytest
import shapely

from lab import command
from pictures import save, tissue, write_geojson, write_tiff
from stainshift.config.study_file import resolve_study
from stainshift.config.yaml_files import read_yaml
from stainshift.launch.check import check
from stainshift.launch.cost.machine import usable_cores

SIDE_PX = 128


def discs(radius_px, count=1):
    return [shapely.Point(32 + 64 * n, 64).buffer(radius_px) for n in range(count)]


def cohort(folder, splits, stains=("PAS",), *, objects=None, mpp=1):
    """Write a sheet with a patient for each split. `objects` has the outlines of each annotated stain."""
    objects, rows = {"PAS": discs(25)} if objects is None else objects, []
    for patient, split in enumerate(splits):
        for stain in stains:
            image = save(folder / f"{len(rows)}.png", tissue(SIDE_PX, SIDE_PX, seed=len(rows)))
            outlines = image.with_suffix(".geojson")
            if stain in objects:
                write_geojson(outlines, *objects[stain])
            named = {"image": image.name, "annotation": outlines.name * (stain in objects), "mpp": mpp}
            rows.append({"patient": f"p{patient}", "stain": stain, "split": split} | named)
    return write_sheet(folder / "samples.tsv", rows)


def write_sheet(path, rows):
    with path.open("w") as file:
        writer = csv.DictWriter(file, rows[0], delimiter="\t")
        writer.writeheader()
        writer.writerows(rows)
    return path


def rows_of(path):
    return list(
        csv.DictReader(path.read_text("utf-8-sig").splitlines(), delimiter=",\t"[path.suffix == ".tsv"])
    )


def init(path, *options, hours=1, jobs=1, status=0):
    """Return the study and what is printed. At this speed, a segmenter trains for about nine minutes."""
    folder = path if path.is_dir() else path.parent
    (folder / "cluster.yaml").write_text("tflops: 0.2")
    (folder / ".site").mkdir(exist_ok=True)
    (folder / ".site/config.yaml").write_text(f"{{executor: cluster-generic, jobs: {jobs}}}")
    budget = ["--hours", hours, "--preset", "cpu"] * bool(hours)
    told = command("init", path, "--profile", folder / ".site", *budget, *options, status=status).output
    return None if status else resolve_study(read_yaml(folder / "study.yaml"), "study.yaml"), told


def minutes(told):
    return int(re.search(r"takes about (\d+) min", told)[1])


def steps(study):
    settings = study.segmenters[0].settings
    return settings.epochs * settings.steps_per_epoch


def test_a_filled_sheet_gets_a_segmenter_that_runs_unedited_and_stays_as_it_is(tmp_path):
    objects = {"PAS": discs(25), "007": discs(25, 2)}
    sheet = cohort(tmp_path, ["train", "test"], ("PAS", "007", "CD68"), objects=objects)
    before = sheet.read_bytes()
    _, told = init(sheet, hours=0.3)
    assert sheet.read_bytes() == before
    plan = check(tmp_path / "study.yaml").require_plan()
    assert (plan.study.source, plan.study.folds) == ("007", None)
    assert [(model.settings.kind, model.stains) for model in plan.models] == [("tuned", ("007", "PAS"))]
    assert "No image of CD68 is annotated" in told
    assert "1 patient of 007 and 1 patient of PAS. That takes 6. `folds: 2`" in told
    for paragraph in (tmp_path / "study.yaml").read_text().split("\n\n"):
        assert paragraph.startswith("# ")


@pytest.mark.parametrize(
    ("radius_px", "mpp", "scored_at", "seen_at"),
    [(60, 2, 2.4, 2.4), (60, 0.25, 0.31, 0.31), (6, 0.3, 0.3, 0.2)],
)
def test_the_resolution_follows_the_training_objects_alone(radius_px, mpp, scored_at, seen_at, tmp_path):
    disc = shapely.Point(64, 64).buffer(radius_px)
    sheet = cohort(tmp_path, ["train", "test"], objects={"PAS": [disc]}, mpp=mpp)
    write_geojson(tmp_path / "1.geojson", *discs(12, 2))
    study, _ = init(sheet)
    assert (study.mpp, study.segmenters[0].settings.mpp) == (scored_at, seen_at)


def test_hours_go_to_steps_and_then_to_seeds_and_are_only_an_upper_limit(tmp_path):
    path = cohort(tmp_path, ["train", "test"])
    found = {}
    for hours, jobs in ((0.1, 1), (0.3, 1), (0.5, 1), (0.3, 3), (100, 1)):
        study, told = init(path, hours=hours, jobs=jobs)
        path = tmp_path / "study.yaml"
        found[hours, jobs] = steps(study), study.segmenters[0].settings.seeds, "The hours allow only" in told
        assert minutes(told) <= 60 * hours
    shortened, seeds, is_said = found.pop((0.1, 1))
    assert (200 < shortened < 450, seeds, is_said) == (True, 1, True)
    assert list(found.values()) == [(900, seeds, False) for seeds in (1, 2, 3, 3)]


def test_the_hours_that_are_advised_suffice(tmp_path):
    _, told = init(cohort(tmp_path, ["train", "test"]), hours=0.01)
    assert "The hours are too few" in told
    study, told = init(tmp_path / "study.yaml", hours=re.search(r"--hours ([\d.]+)", told)[1])
    assert (steps(study), "Note: The hours" in told) == (900, False)


@pytest.mark.parametrize(
    ("patients", "hours", "folds"), [(2, 1, 2), (7, 0.3, None), (7, 0.6, 3), (7, 9, 5), (24, 9, None)]
)
def test_few_patients_get_folds_if_the_hours_allow(patients, hours, folds, tmp_path):
    study, told = init(cohort(tmp_path, [""] * patients), hours=hours)
    assert study.folds == folds
    assert ("too few patients" in told) == (patients == 2 or hours == 0.3)
    assert {"train", "test"} <= {row["split"] for row in rows_of(tmp_path / "samples.tsv")}


def test_the_folds_of_a_sheet_are_kept(tmp_path):
    sheet = cohort(tmp_path, [""] * 4)
    write_sheet(sheet, [row | {"fold": number} for number, row in enumerate(rows_of(sheet), 1)])
    assert init(sheet, hours=9)[0].folds == 4


def test_a_few_annotated_patients_among_many_reach_training_and_test(tmp_path):
    sheet = cohort(tmp_path, [""] * 12)
    rows = rows_of(sheet)
    for first in range(0, 12, 4):
        kept = first, first + 1
        write_sheet(sheet, [row | ({} if n in kept else {"annotation": ""}) for n, row in enumerate(rows)])
        command("init", sheet, "--split")
        assert {row["split"] for row in rows_of(sheet) if row["annotation"]} == {"train", "test"}


@pytest.mark.parametrize("kind", ["writable", "read-only", "workbook"])
def test_only_empty_cells_are_filled_and_only_in_a_sheet_that_may_be_edited(kind, tmp_path):
    sheet = cohort(tmp_path, ["Testing", "", ""], mpp="")
    rows = [row | {"note": "a, b"} for row in rows_of(sheet)]
    rows[1]["mpp"] = "0,9"
    write_sheet(sheet, rows).chmod(0o444 if kind == "read-only" else 0o644)
    if kind == "workbook":
        workbook, sheet = openpyxl.Workbook(), tmp_path / "samples.xlsx"
        for line in (rows[0], *(row.values() for row in rows)):
            workbook.active.append(list(line))
        workbook.save(sheet)
    before = sheet.read_bytes()
    study, _ = init(sheet, "--mpp", 1)
    assert (sheet.read_bytes() == before) == (study.samples != sheet.name) == (kind != "writable")
    filled = rows_of(tmp_path / study.samples)
    assert [row["mpp"] for row in filled] == ["1", "0,9", "1"]
    assert all(
        after[name] == (cell or after[name])
        for row, after in zip(rows, filled, strict=True)
        for name, cell in row.items()
    )
    assert ("train" in {row["split"] for row in filled}, study.folds) == (True, None)


def test_an_unknown_pixel_size_is_asked_for_and_the_draft_is_then_replaced(tmp_path):
    sheet = cohort(tmp_path, ["train", "test"], mpp="")
    assert "0.png has no pixel size" in init(sheet, status=2)[1]
    assert init(sheet, "--mpp", 2)[0].mpp == 2
    assert "study.yaml exists, and nothing was written" in init(sheet, status=2)[1]


def test_several_classes_are_asked_about_and_the_answer_is_kept(tmp_path):
    outlines = [(shapely.box(4, 4, 124, 124), "Cortex"), (shapely.Point(64, 64).buffer(55), "Glomerulus")]
    assert (
        "Which are the objects?"
        in init(cohort(tmp_path, ["train", "test"], objects={"PAS": outlines}), status=2)[1]
    )
    with (file := tmp_path / "study.yaml").open("a") as draft:
        draft.write("classes: [Glomerulus]\nregion_classes: [Cortex]\n")
    edited = file.read_text()
    study, _ = init(file)
    assert (study.classes, study.region_classes, study.mpp) == (("Glomerulus",), ("Cortex",), 1.1)
    assert (tmp_path / "study.yaml.old").read_text() == edited


@pytest.mark.parametrize(
    ("values", "several"), [([(1, 2), (1, 1)], True), ([(1, 1), (2, 2)], True), ([(9, 9), (9, 9)], False)]
)
def test_all_values_of_masks_are_objects_and_that_is_said(values, several, tmp_path):
    sheet = cohort(tmp_path, ["train", "test"])
    for number, (left, right) in enumerate(values):
        mask = np.zeros((SIDE_PX, SIDE_PX), np.uint8)
        mask[20:50, 10:40], mask[70:100, 80:110] = left, right
        save(tmp_path / f"{number}-mask.png", mask)
    sheet.write_text(sheet.read_text().replace(".geojson", "-mask.png"))
    study, told = init(sheet)
    assert (study.mask_values == "objects", "several values" in told) == (several, several)
    assert "training labels: 2 objects" in (tmp_path / "study.yaml").read_text()


@pytest.mark.parametrize("meaning", ["255 is ignored", "1 is the tissue", "1 is the background"])
def test_values_that_may_be_no_objects_are_asked_about(meaning, tmp_path):
    sheet = cohort(tmp_path, ["train", "test"])
    mask = np.full((SIDE_PX, SIDE_PX), meaning == "1 is the background", np.uint8)
    if meaning == "255 is ignored":
        mask[20:50, 10:40], mask[70:100, 80:110] = 1, 255
    else:
        mask[10:110, 10:110] = 1
        mask[40:70, 40:70] = 2
    for number in range(2):
        save(tmp_path / f"{number}-mask.png", np.roll(mask, number, axis=0))
    sheet.write_text(sheet.read_text().replace(".geojson", "-mask.png"))
    assert "has several classes" in init(sheet, status=2)[1]
    assert "\nmask_values:" not in (tmp_path / "study.yaml").read_text()


@pytest.mark.parametrize("objects", [{}, {"PAS": discs(25)}])
def test_translators_get_the_judges_that_the_labels_and_hours_allow(objects, tmp_path):
    sheet = cohort(tmp_path, ["train", "test"], ("PAS", "CD68"), objects=objects)
    init(sheet, *["--goal", "translate"] * bool(objects), hours=9)
    plan = check(tmp_path / "study.yaml").require_plan()
    learnt, baseline = plan.study.methods
    kinds = {model.settings.kind for model in plan.models} - {learnt.settings.kind, baseline.settings.kind}
    assert (baseline.name, kinds) == ("reinhard", {"unet", "tuned", "pixelcnn"} if objects else {"pixelcnn"})
    assert SIDE_PX / plan.study.mpp >= plan.study.unet.patch_px
    least, _ = init(tmp_path / "study.yaml", "--goal", "translate", hours=0.001)
    assert (least.segmenters, least.pixelcnn.stains, least.methods[0].settings.seeds) == ((), (), 1)


def test_the_papers_study_has_its_full_size_on_any_stains(tmp_path):
    """Only its draft is read, since counting the operations of its networks takes a minute."""
    sheet = cohort(tmp_path, ["train", "test"], ("PAS", "Ki67"), mpp=0.25)
    (tmp_path / "3.png").unlink()
    init(sheet, "--goal", "papers", hours=None, status=2)
    study = resolve_study(read_yaml(tmp_path / "study.yaml"), "study.yaml")
    assert (study.preset, study.mpp, study.unet.seeds, study.segmenters) == ("paper", 0.5, 5, ())
    assert [method.settings.kind for method in study.methods] == ["cyclegan"] * 7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "needs two stains"),
        (["--goal", "segment"], "needs annotated objects"),
        (["--hours", "0"], "above zero"),
        (["--goal", "papers", "--hours", "1"], "has no budget"),
        (["--hours", "nan"], "above zero"),
        (["--study", "glas", "--hours", "1"], "as it is"),
        (["--pattern", "{patient}"], "for a folder"),
    ],
)
def test_what_cannot_be_designed_is_refused_and_no_study_is_written(options, message, tmp_path):
    sheet = cohort(tmp_path, ["train", "test"], objects={})
    assert message in command("init", sheet, *options, status=2).stderr
    assert not (tmp_path / "study.yaml").exists()


def test_a_folder_of_scans_keeps_the_split_that_its_subfolders_name(tmp_path):
    for patient, split in enumerate(("train", "test")):
        (tmp_path / split).mkdir()
        path = tmp_path / split / f"P{patient}_PAS.tif"
        write_tiff(path, [tissue(256, 256, seed=patient)], (2, 2))
        write_geojson(path.with_suffix(".geojson"), shapely.Point(128, 128).buffer(50))
    study, _ = init(tmp_path, hours=9)
    assert (study.source, study.mpp, study.folds) == ("PAS", 2, None)


def test_only_the_cores_of_the_affinity_count():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert usable_cores() == 1
    finally:
        os.sched_setaffinity(0, allowed)
