import json
import shutil

import pytest
import shapely

from lab import command
from pictures import save, tissue, write_geojson, write_tiff
from stainshift.cohort.sheet import read_sheet
from stainshift.launch import controller
from stainshift.launch.check import check
from stainshift.store.models import Progress, StoredModel


def spoil(lab):
    save(lab.folder / "plain.png", tissue(64, 64))
    lab.rows += [
        {"image": "gone.svs", "stain": "PAS", "patient": "p8", "split": "test"},
        {"image": "plain.png", "stain": "PAS", "patient": "train1", "split": "test"},
    ]
    lab.write(colour="red", targets=["CD68"])
    return [
        "unknown key 'colour'",
        "samples.tsv row 8: gone.svs is missing",
        "unknown stain 'CD68'. The sheet has IHC, PAS",
        "Patient 'train1' is in train (samples.tsv row 2) and test (samples.tsv row 9)",
        "samples.tsv row 9: plain.png has no pixel size. Add an mpp column.",
    ]


def test_check_lists_all_problems_at_once_also_as_json(lab):
    wanted = spoil(lab)
    listing = command("check", lab.file, status=2).stderr
    found = json.loads(command("check", lab.file, "--json", status=2).stdout)
    assert (len(found["problems"]), len(found["samples"]), found["models"]) == (5, 6, [])
    for message in wanted:
        assert message in listing
        assert any(message in problem for problem in found["problems"])


@pytest.mark.study
@pytest.mark.parametrize("way", ["run", "snakemake"])
def test_a_bad_study_stops_before_any_job_and_without_a_traceback(way, lab):
    wanted = spoil(lab)
    outcome = getattr(lab, way)(status=2)
    assert all(message in outcome.text for message in wanted)
    assert "Traceback" not in outcome.text
    assert not (lab.folder / "work").exists()


def test_check_prints_the_cohort_and_the_plan(lab):
    found = json.loads(command("check", lab.file, "--json").stdout)
    first = found["samples"][0]
    outlines = shapely.from_geojson((lab.folder / lab.rows[0]["annotation"]).read_text())
    assert (first["sample"], first["width"], first["mpp"]) == ("phantom-train1-PAS", 384, 1.5)
    assert (first["objects"], first["annotated_px"]) == pytest.approx(
        (len(outlines.geoms), outlines.area), abs=0.1
    )
    assert {model["kind"] for model in found["models"]} == {"unet", "cyclegan", "restainnet", "pixelcnn"}

    lines = [line.split() for line in command("check", lab.file).stdout.splitlines()]
    area_mm2 = first["tissue_fraction"] * (384 * 1.5e-3) ** 2
    assert ["PAS", "train", "1", "1", "1", str(first["objects"]), f"{area_mm2:.2f}"] in lines
    assert ["The", "plan", "has", "7", "models:"] in lines


def test_several_classes_are_a_question_and_an_absent_one_lists_them(lab):
    outlines = (shapely.box(150, 150, 200, 200), "Glomerulus"), (shapely.box(99, 99, 300, 300), "Tissue")
    write_geojson(lab.folder / lab.rows[0]["annotation"], *outlines)
    assert "several classes: 'Glomerulus', 'Tissue'. Which are the objects?" in lab.problems()
    assert (
        "'Glom', which no outline has. The classes found are: 'Glomerulus', 'Tissue'"
        in lab.write(classes=["Glom"]).problems()
    )
    for keys in ({"classes": ["gLOMERULUS"], "other_classes": "background"}, {"region_classes": ["tissue"]}):
        assert lab.write(**keys).plan().samples["phantom-train1-PAS"].annotated_px == 2500


def test_a_folder_holds_one_study(lab):
    controller.claim(lab.file).close()
    shutil.copy(lab.file, lab.folder / "second.yaml")
    for name in ("check", "prune"):
        assert "holds the study study.yaml" in command(name, lab.folder / "second.yaml", status=2).stderr


def test_status_shows_how_far_each_model_is(lab):
    running, failed, paused = (
        StoredModel(lab.model(f"{kind}-PAS-seed1")) for kind in ("unet", "pixelcnn", "restainnet")
    )
    running.record(Progress(step=40, steps=100, seconds_left=3700))
    failed.record(Progress(error="It diverged."))
    paused.record(Progress(step=7, steps=9))
    paused.resume_folder.mkdir()
    paused.checkpoint(6).touch()
    with running.lock(wait=False):
        shown = dict(line.split(maxsplit=1) for line in command("status", lab.file).stdout.splitlines())
    assert shown.pop(running.folder.name) == "step 40 of 100, 62 min left"
    assert shown.pop(failed.folder.name).startswith("failed: It diverged. Log: ")
    assert shown.pop(paused.folder.name) == "waiting, saved at step 6 of 9"
    assert list(shown.values()) == ["waiting"] * 4


def test_prune_deletes_only_unused_models_and_only_when_told(finished):
    before = finished.store()
    assert command("status", finished.file).stdout.count("  done") == 7
    finished.write(methods=["restainnet"])
    (finished.folder / "models" / "my notes").mkdir()
    assert "cyclegan-instance-PAS-IHC-seed1" in command("prune", finished.file).stdout
    with controller.claim(finished.file):
        assert "running" in command("prune", finished.file, "--yes", status=2).stderr
    assert finished.store() == before
    command("prune", finished.file, "--yes")
    assert finished.store() == {
        path: content for path, content in before.items() if "cyclegan" not in str(path)
    }
    assert (finished.folder / "models" / "my notes").exists()


def test_prune_deletes_nothing_for_a_study_with_problems(finished):
    before = finished.store()
    finished.write(methods=["cyclegan-instnce"])
    command("prune", finished.file, "--yes", status=2)
    assert finished.store() == before


def test_init_proposes_a_study_that_passes_check(tmp_path):
    for patient in range(8):
        for number, stain in enumerate(("PAS", "cd68")):
            (tmp_path / stain).mkdir(exist_ok=True)
            write_tiff(tmp_path / stain / f"P{patient}.tif", [tissue(64, 64, seed=2 * patient + number)])
        write_geojson(tmp_path / "PAS" / f"P{patient}.geojson", shapely.box(9, 9, 30, 30))
    assert "16 images, 8 with annotations" in command("init", tmp_path, "--preset", "smoke").stdout
    plan = check(tmp_path / "study.yaml").require_plan()
    assert (plan.study.source, plan.targets) == ("PAS", ("CD68",))
    assert {sample.split for sample in plan.samples.values()} == {"train", "val", "test"}
    assert all(bool(sample.annotation) == (sample.stain == "PAS") for sample in plan.samples.values())


def test_init_marks_what_it_cannot_tell_and_overwrites_nothing(tmp_path):
    for name in ("=scan.png", "=scan_mask.png"):
        save(tmp_path / name, tissue(32, 32))
    command("init", tmp_path)
    sheet = tmp_path / "samples.csv"
    _, row = sheet.read_text().splitlines()
    assert "./=scan.png,./=scan_mask.png" in row
    assert all(words in row for words in ("fill in the stain", "fill in the patient", "Fill in the mpp"))
    assert len(read_sheet(tmp_path, sheet.name)[1]) == 3

    sheet.write_text("edited")
    assert "exists, and nothing was written" in command("init", tmp_path, status=2).stderr
    assert sheet.read_text() == "edited"


@pytest.mark.parametrize(
    ("given", "way"), [("slides", "`stainshift init slides`"), ("samples.tsv", "Name study.yaml")]
)
def test_a_folder_or_a_sheet_does_not_start_the_demo(lab, monkeypatch, given, way):
    monkeypatch.chdir(lab.folder)
    assert way in command("run", given, status=2).output
    assert not (lab.folder / "config.yaml").exists()
