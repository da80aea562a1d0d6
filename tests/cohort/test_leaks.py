"""One patient, or one image, must not end up on both sides of a split."""

import csv
import shutil
from pathlib import PurePath

import numpy as np
import pytest
from PIL import Image

from lab import Lab, command
from pictures import save, tissue, write_tiff
from stainshift.cohort.discovery.layouts import class_folders
from stainshift.cohort.discovery.proposal import propose
from stainshift.cohort.sheet import conflicts, read_sheet


def problems_of_patients(folder, *patients):
    splits = "train", "test"
    lines = [f"{n}.png\tPAS\t{name}\t{splits[n % 2]}\n" for n, name in enumerate(patients)]
    (folder / "s.tsv").write_text("image\tstain\tpatient\tsplit\n" + "".join(lines))
    return conflicts(read_sheet(folder, "s.tsv")[0], allow_patient_overlap=False)


@pytest.mark.parametrize(
    "names",
    [
        ("007", "7"),
        ("case_02", "Case-2"),
        ("case.02", "case02"),
        ("B17-001", "b17/1"),
        ("B17-001", "B17001"),
        ("B17001", "B17–001"),
        ("van Dijk", "van-dijk"),
    ],
)
def test_two_spellings_of_a_patient_are_refused(names, tmp_path):
    (problem,) = problems_of_patients(tmp_path, *names)
    assert all(words in problem for words in ("probably one patient", *(f"'{name}'" for name in names)))


def test_other_patients_stay_apart(tmp_path):
    assert not problems_of_patients(tmp_path, "1-12", "11-2", "10", "1", "100", "0", "101", "11", "a1", "1a")


def proposed(*names):
    return {row.image.as_posix(): row for row in propose([PurePath(name) for name in names])}


def test_init_gives_each_patient_one_spelling_and_one_split(tmp_path):
    forms = {"case_{:02}_PAS": 0, "case-{:02}_CD68": 1, "Case{}_CD34": 2}
    for number in range(1, 6):
        for form, seed in forms.items():
            save(tmp_path / f"{form.format(number)}.png", tissue(32, 32, seed=3 * number + seed))
    command("init", tmp_path, "--mpp", 3, "--study", "seeing-believing")
    with (tmp_path / "samples.csv").open() as file:
        rows = {row["sample"]: (row["patient"], row["split"]) for row in csv.DictReader(file)}
    assert [len({rows[form.format(number)] for form in forms}) for number in range(1, 6)] == [1] * 5
    assert len(set(rows.values())) == 5


def test_class_folders_have_one_spelling_too():
    rows = class_folders([PurePath(name) for name in ("a/case_01.png", "b/case-1.png", "b/x_p53.png")])
    assert [row.patient for row in rows] == ["case_01", "case_01", "unknown"]


@pytest.mark.parametrize(
    "patients",
    [
        {"B17-001_HE_p16.png": "", "B17-001_HE_p53.png": "", "B17-002_p99.png": ""},
        {"B17-001_p16.png": "B17-001", "B17-001_p53.png": "B17-001"},
        {"p53/smith.png": "", "p63/smith.png": "", "jones_pT2.png": ""},
        {"case1/p53.png": "case1", "case2_p40.png": "case2"},
        {"P1_p53.png": "p1", "P16_p53.png": "p16", "P53_PAS.png": "p53"},
        {"P07/p16.png": "p07", "P16/p16.png": "p16"},
    ],
)
def test_a_marker_is_no_patient_but_a_numbered_cohort_may_have_a_p53(patients):
    assert {name: row.patient for name, row in proposed(*patients).items()} == patients


def test_a_marker_is_the_stain():
    assert [row.stain for row in proposed("P1_p53.png", "P2_PAS.png").values()] == ["p53", "PAS"]


@pytest.fixture
def twice(tmp_path):
    """The problems of a sheet that has an image and, with other cells, its copy."""

    def problems(first, second, pixels=None):
        pixels = tissue(96, 96) if pixels is None else pixels
        save(tmp_path / "a.png", pixels, compress_level=0)
        write_tiff(tmp_path / "b.tif", [pixels])
        lab, row = Lab(tmp_path), {"stain": "PAS", "patient": "p1", "split": "test", "mpp": 3}
        lab.rows = [row | {"image": "a.png"} | first, row | {"image": "b.tif"} | second]
        return lab.write().problems()

    return problems


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"split": "train", "patient": "p2", "mpp": 3.01}, "'a' (test) and 'b' (train) are the same image"),
        ({"stain": "CD68"}, "'a' (PAS) and 'b' (CD68) are the same image"),
        ({"patient": "p2"}, "'a' (p1) and 'b' (p2) are the same image"),
        ({}, "would count twice"),
    ],
)
def test_a_copy_of_an_image_is_refused(cells, message, twice):
    assert message in twice({}, cells)


def test_a_copy_of_a_large_image_is_found_at_another_pixel_size(twice):
    pixels = np.tile(tissue(300, 300), (7, 7, 1))
    assert "leaks" in twice({"mpp": 0.25}, {"mpp": 0.26, "split": "train", "patient": "p2"}, pixels)


@pytest.mark.parametrize(
    ("name", "changed", "refused"),
    [
        ("copy.jpg", lambda image: image, True),
        ("copy.png", lambda image: image.resize((100, 80)), True),
        ("copy.png", lambda image: image.transpose(Image.Transpose.TRANSPOSE), True),
        ("other.png", lambda image: Image.fromarray(np.roll(image, 20, axis=0)), False),
    ],
)
def test_a_compressed_resized_or_turned_copy_leaks_too(name, changed, refused, tmp_path):
    image, lab = Image.fromarray(tissue(20, 25)).resize((200, 160)), Lab(tmp_path)
    image.save(tmp_path / "a.png")
    changed(image).save(tmp_path / name)
    splits = {"a.png": "train", name: "test"}
    lab.rows = [{"image": n, "stain": "PAS", "patient": s, "split": s, "mpp": 3} for n, s in splits.items()]
    assert ("leaks between the splits" in lab.write().problems()) == refused


def test_harmless_copies_pass(twice, tmp_path):
    assert not twice({"split": "train"}, {"split": "train"})
    glass = np.full((96, 96, 3), 240, np.uint8)
    assert not twice({}, {"split": "train", "patient": "p2"}, glass)
    shutil.copy(tmp_path / "a.png", tmp_path / "c.png")
    assert not twice({}, {"image": "c.png", "patient": "p2"}, glass)
