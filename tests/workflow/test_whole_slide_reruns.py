"""The whole slides of a study: corrections, the tables that name the files, and the size of specks."""

import json

import pytest
import shapely

import stainshift
from archives import correct, small_study, stored_segmenter
from lab import change, command, run_in_process
from pictures import write_geojson
from stainshift.core.csv_files import read_csv

SCORES = "results/scores.csv"


@pytest.mark.study
def test_corrected_outlines_are_measured_and_outlast_every_way_of_running_again(tmp_path):
    lab = small_study(tmp_path / "Jo's $HOME (pilot) [1]").amend(
        whole_slides={"samples": ["k3"], "segment": "dark"}
    )
    lab.run(SCORES)
    (path,) = lab.folder.glob("results/outlines/*.geojson")
    before = lab.plan()
    lab.rows = [row | {"block": "007", "objects": "=many"} for row in lab.rows]
    assert lab.plan().jobs == before.jobs
    assert lab.plan().results["collect_scores"].key != before.results["collect_scores"].key
    corrected = correct(path)
    assert set(lab.dry_run(SCORES).jobs) <= {"collect_scores"}
    assert "are kept as they are" in lab.run(SCORES, "results/provenance.json", "--forceall").text
    assert path.read_bytes() == corrected
    row = read_csv(path.with_name("slides.csv")).iloc[0]
    assert (row["objects"], row["edited"], row["file"]) == (1, True, path.name)

    (patient,) = stainshift.read_results(lab.file)["outlines/patients"].itertuples()
    assert (patient.patient, patient.objects, patient.block, patient.sheet_objects) == (
        "P3",
        1,
        "007",
        "=many",
    )
    assert "=many" not in (lab.folder / "results/provenance.json").read_text()

    path.rename(lab.folder / "aside")
    assert {"segment_slide", "collect_scores"} <= set(lab.dry_run(SCORES).jobs)
    (lab.folder / "aside").rename(path)

    lab.run("--delete-all-output")
    assert path.read_bytes() == corrected
    write_geojson(lab.folder / "k1.geojson", shapely.box(20, 40, 60, 80))
    assert f"enter no table: results/outlines/{path.name}" in command("check", lab.file, "--json").stderr


@pytest.mark.study
def test_the_tables_name_each_samples_files(lab):
    names = {"test1-IHC": "腎生検 第一", "val1-IHC": "腎生検 第二"}
    for image, name in names.items():
        change(lab, image, sample=name)
    asked = {"samples": [*names.values()], "segment": "unet", "methods": ["greyscale"]}
    lab.write(methods=["greyscale"], unet={"stains": ["PAS"]}, pixelcnn={"stains": []}, whole_slides=asked)
    plan = run_in_process(lab).plan()
    lab.run(SCORES)
    for folder, step in (("outlines", "segment_slide"), ("slides", "translate_slide")):
        listed = read_csv(lab.folder / "results" / folder / "slides.csv").set_index("sample")["file"]
        files = {job.samples[0]: job.output for job in plan.jobs.values() if job.step == step}
        assert listed.to_dict() == {name: files[name].name for name in names.values()}
        assert all((lab.folder / file).is_file() for file in files.values())


def test_an_exported_segmenters_specks_follow_the_training_annotations(tmp_path):
    def state():
        card = json.loads((stored_segmenter(lab) / "model.json").read_text())
        return card["model"]["least_object_um2"], {name for name in lab.plan().jobs if name.startswith("k3-")}

    lab = small_study(tmp_path).amend(whole_slides={"samples": ["k3"], "segment": "dark"})
    least_um2, jobs = state()
    assert least_um2 == [60 * 60 / 10]
    write_geojson(lab.folder / "k1.geojson", shapely.box(20, 20, 120, 110))
    least_um2, later_jobs = state()
    assert least_um2 == [200 * 180 / 10]
    assert len(jobs) == len(later_jobs - jobs) == 1
