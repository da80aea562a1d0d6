"""`stainshift init` on the published layouts of public data sets."""

import csv
from collections import Counter, defaultdict

import numpy as np
import pytest

from pictures import save, tissue
from stainshift.commands.init import write_study
from stainshift.core.errors import Problem
from stainshift.launch.check import check


def put(folder, names):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        save(folder / name, tissue(128, 128, seed=number))


def sheet(folder):
    with (folder / "samples.csv").open(encoding="utf-8") as file:
        return {row["sample"]: row for row in csv.DictReader(file)}


def splits_by_patient(rows):
    found = defaultdict(set)
    for row in rows.values():
        found[row["patient"]].add(row["split"])
    return found


def test_mitos_is_recognised_and_paired(tmp_path):
    slides = [f"{scanner}{number}" for scanner in "AH" for number in ("03", "04", "06")]
    put(
        tmp_path,
        [
            f"{s}/{s}/frames/{frame}".replace("S", s)
            for s in slides
            for frame in ("x20/S_00A.tiff", "x40/S_00Aa.tiff", "x10/S_00.tiff")
        ],
    )
    write_study(tmp_path, None)
    plan = check(tmp_path / "study.yaml").require_plan()
    assert {name: (s.stain, s.split, s.pair) for name, s in plan.samples.items()} == {
        f"{stain[0]}{number}_00A": (stain, split, f"{number}_00A")
        for stain in ("Aperio", "Hamamatsu")
        for number, split in (("03", "train"), ("04", "val"), ("06", "test"))
    }
    assert plan.samples["A03_00A"].mpp / plan.samples["H03_00A"].mpp == pytest.approx(1663 / 1539, abs=0.002)
    assert len(plan.task_methods["paired"]) == 8


@pytest.fixture
def glas(tmp_path):
    names = [*(f"train_{n}" for n in range(1, 11)), "testA_1", "testA_2", "testB_1"]
    put(tmp_path, [f"{name}.bmp" for name in names])
    for name in names:
        save(tmp_path / f"{name}_anno.bmp", np.pad(np.ones((30, 30), np.uint8), 49))
    lines = ["name,patient ID, grade (GlaS)", *(f"{name},{n % 6}, benign" for n, name in enumerate(names))]
    (tmp_path / "Grade.csv").write_text("\r".join(lines))
    return tmp_path


def test_glas_is_split_by_patient(glas):
    assert "--official-split" in write_study(glas, None)
    rows = sheet(glas)
    assert rows["testB_1"]["annotation"] == "testB_1_anno.bmp"
    assert Counter(" ".join(splits) for splits in splits_by_patient(rows).values()) == {
        "train": 3,
        "test": 2,
        "val": 1,
    }
    plan = check(glas / "study.yaml").require_plan()
    assert not plan.study.allow_patient_overlap
    assert sum(model.settings.kind == "segmentation" for model in plan.models) == 6 * 3


def test_the_official_split_of_glas_says_that_it_leaks(glas):
    write_study(glas, "glas", official_split=True)
    assert Counter((name[:4], row["split"]) for name, row in sheet(glas).items()) == {
        ("trai", "train"): 7,
        ("trai", "val"): 3,
        ("test", "test"): 3,
    }
    assert any("several splits" in note for note in check(glas / "study.yaml").require_plan().notes)


def test_class_folders_keep_their_splits_and_take_a_pixel_size(tmp_path):
    put(tmp_path, [f"{split}/{label}/1.png" for split in ("train", "test") for label in ("007", "test")])
    write_study(tmp_path, "class-folders", mpp=0.5)
    plan = check(tmp_path / "study.yaml").require_plan()
    assert {(s.split, s.label, s.patient) for s in plan.samples.values()} == {
        (split, label, "unknown") for split in ("train", "test") for label in ("007", "test")
    }
    assert {m.settings.patch_px for m in plan.models if m.settings.kind == "classification"} == {128}


def test_class_folders_are_split_by_the_slides_in_their_names(tmp_path):
    names = [f"{label}/{n}_CRC-Prim-HE-0{n}.tif" for label in "ab" for n in range(1, 8)]
    put(tmp_path, [*names, "rare/1_CRC-Prim-HE-05.tif"])
    write_study(tmp_path, "class-folders")
    splits = splits_by_patient(sheet(tmp_path))
    assert sorted(map(len, splits.values())) == [1] * 7
    assert splits["HE-05"] == {"train"}
    assert set().union(*splits.values()) == {"train", "val", "test"}


def test_class_folders_without_patients_are_dealt_out_by_class(tmp_path):
    put(tmp_path, [f"{label}/{n}.png" for label in "ab" for n in range(20)])
    write_study(tmp_path, "class-folders")
    rows = sheet(tmp_path).values()
    assert Counter(row["split"] for row in rows if row["label"] == "a") == {"train": 12, "test": 5, "val": 3}
    assert all("Fill in the mpp" in row["todo"] for row in rows)


@pytest.mark.parametrize(
    ("study", "options", "message"),
    [
        ("glas", {}, "Grade.csv"),
        ("mitos", {}, "layout of mitos"),
        (None, {"official_split": True}, "is for GlaS"),
    ],
)
def test_another_layout_is_refused_and_nothing_is_written(study, options, message, tmp_path):
    put(tmp_path, ["a.png"])
    with pytest.raises(Problem, match=message):
        write_study(tmp_path, study, **options)
    assert [path.name for path in tmp_path.iterdir()] == ["a.png"]
