"""`stainshift init` on a laboratory's own folder, and the list of problems that `check` then gives."""

import csv
import json
import unicodedata
from pathlib import PurePath

import pytest

from lab import command
from pictures import save, tissue
from slide_files import reduced, write_dicom
from stainshift.cohort.discovery.name_pattern import NamePattern
from stainshift.cohort.discovery.proposal import propose
from stainshift.cohort.sheet import read_sheet
from stainshift.core.errors import Problem


def put(folder, *names):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        save(folder / name, tissue(32, 32, seed=number), format="PNG")


def sheet(folder):
    with (folder / "samples.csv").open(encoding="utf-8") as file:
        return {row["image"]: row for row in csv.DictReader(file)}


@pytest.mark.parametrize(
    ("name", "patient", "stain"),
    [
        ("B21-0402_Jones.jpg", "B21-0402", "Jones H&E"),
        ("B21-0402-A1 Trichrome.jpg", "B21-0402", "Trichrome"),
        ("21002_PAS.jpg", "21002", "PAS"),
        ("21002_2_Masson's trichrome.jpg", "21002", "Masson"),
        ("case7/21002_PAS.jpg", "case7", "PAS"),
        ("PAS/10003.jpg", "", "PAS"),
        ("00017_PAS.jpg", "", "PAS"),
        ("IMG_0402_PAS.jpg", "", "PAS"),
        *((f"{date}_PAS.jpg", "", "PAS") for date in ("20210402", "210402", "2021-04-02")),
    ],
)
def test_an_accession_number_is_a_patient_but_a_tiles_number_or_a_date_is_not(name, patient, stain):
    (row,) = propose([PurePath(name)])
    assert (row.patient, row.stain) == (patient, stain)


@pytest.mark.parametrize(
    ("pattern", "name", "wanted"),
    [
        ("{patient}_{stain}_*", "x/Smith_AFOG_1.png", ("Smith", "AFOG", [])),
        ("{patient}_{stain}", "K_12_he.ome.tif", ("K_12", "H&E", [])),
        (
            "{patient}-{stain}.png",
            "n1-2-AFOG.png",
            ("", "", ["the name fits the pattern in several ways"]),
        ),
        ("{stain}/{patient}-*", "AFOG/n1-2-3.png", ("n1", "AFOG", [])),
        ("{patient}/*", "Smith/p3_PAS.png", ("Smith", "PAS", [])),
        ("{patient}_*", "Smith_PAS_2.png", ("Smith", "PAS", [])),
        ("{patient} ({stain})", "p3_PAS.png", ("", "", ["the name fits the pattern in no way"])),
    ],
)
def test_a_pattern_names_patient_and_stain_or_says_why_not(pattern, name, wanted):
    (row,) = propose([PurePath(name)], NamePattern(pattern))
    assert (row.patient, row.stain, row.todo) == wanted


def test_init_takes_a_pattern_and_refuses_a_misspelt_one(tmp_path):
    put(tmp_path, "Smith+AFOG.png")
    assert (
        "{patient}, {stain} and {split}"
        in command("init", tmp_path, "--pattern", "{pateint}", status=2).stderr
    )
    command("init", tmp_path, "--pattern", "{patient}+{stain}")
    assert [(row["patient"], row["split"]) for row in sheet(tmp_path).values()] == [("Smith", "train")]


def test_init_uses_or_names_every_file(tmp_path):
    folder = tmp_path / "slides"
    unused = "p1_PAS - Series 1.geojson", "lost_mask.png", "notes.docx"
    put(folder, "p1_PAS.png", "work/p2_PAS.png", "p3_PAS.vsi", "_p3_PAS_/a.ets", "p4.zarr/0/0", *unused)
    put(folder, "old/.stainshift/study", "old/results/figure.png", "p1_PAS.geojson.gz")
    put(tmp_path, "elsewhere/p5_PAS.png")
    (folder / "linked").symlink_to(tmp_path / "elsewhere")
    (folder / "work/loop").symlink_to(folder)
    told = command("init", folder).stdout.partition("Not in the sheet:\n")[2]
    assert {line.strip() for line in told.splitlines()} == {*unused, "old/results/", "work/loop/"}
    rows = sheet(folder)
    assert set(rows) == {"p1_PAS.png", "work/p2_PAS.png", "p3_PAS.vsi", "p4.zarr", "linked/p5_PAS.png"}
    assert rows["p1_PAS.png"]["annotation"] == "p1_PAS.geojson.gz"
    assert "Olympus VSI" in rows["p3_PAS.vsi"]["todo"]


def test_an_annotation_with_a_longer_name_is_suggested_but_not_taken():
    (row,) = propose([PurePath("k1.svs"), PurePath("k1_glomeruli.geojson"), PurePath("k12.geojson")])
    assert (row.annotation, row.todo) == (None, ["its annotation may be: k1_glomeruli.geojson"])


def test_many_unused_files_are_listed_in_a_file(tmp_path):
    put(tmp_path, "p1_PAS.png", "not-in-the-sheet.txt", *(f"{number}.xml" for number in range(30)))
    assert "11 more" in command("init", tmp_path).stdout
    assert len((tmp_path / "not-in-the-sheet-2.txt").read_text().splitlines()) == 31


def test_each_dicom_slide_of_a_folder_gets_one_row(tmp_path):
    for series in (1, 2):
        for n in (1, 2):
            write_dicom(tmp_path / f"p{series}_PAS_{n}.dcm", reduced(tissue(96, 96), n), n, series)
    assert "Not in the sheet" not in command("init", tmp_path).stdout
    assert set(sheet(tmp_path)) == {"p1_PAS_1.dcm", "p2_PAS_1.dcm"}


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_a_file_is_found_however_its_umlauts_are_stored(form, tmp_path):
    put(tmp_path, unicodedata.normalize(form, "Zürich/p1_PAS_Müller.png"))
    command("init", tmp_path)
    (row,), _ = read_sheet(tmp_path, "samples.csv")
    assert (tmp_path / row.image).is_file()
    assert row.sample == "p1_PAS_M\N{LATIN SMALL LETTER U WITH DIAERESIS}ller"


def test_a_split_is_proposed_for_patients_that_were_filled_in_by_hand(tmp_path):
    lines = ["Image;Stain;Patient;Split;mpp;todo", "0.png;PAS;Müller;Test;0,5;", "1.png;CD68;müller;;0,5;"]
    lines += [
        f"{n}{stain}.png;{stain};{n:03};;0,5;fill in the split" for n in range(8) for stain in ("PAS", "CD68")
    ]
    lines += ["2.png;PAS;unknown;;;fill in the split"]
    (tmp_path / "samples.csv").write_text("\r\n".join(lines), "utf-8-sig")
    assert "1 rows have no known patient" in command("init", tmp_path, "--split").stdout

    written = (tmp_path / "samples.csv").read_text("utf-8")
    assert written.startswith(f"\ufeff{lines[0]}\n{lines[1]}\n1.png;CD68;müller;test;0,5;\n0PAS.png;PAS;000;")
    assert written.count("fill in the split") == 1
    rows = read_sheet(tmp_path, "samples.csv")[0][2:]
    assert len({(row.patient, row.split) for row in rows}) == 8
    assert {row.split for row in rows} == {"train", "val", "test"}
    assert (
        "no row with a known patient and an empty split"
        in command("init", tmp_path, "--split", status=2).stderr
    )


def test_check_folds_like_problems_and_its_json_keeps_each(lab):
    names = [f"scan {number}.png" for number in range(35)]
    put(lab.folder, *names)
    names.insert(10, "gone.svs")
    lab.rows += [{"image": name, "stain": "PAS", "patient": "p9", "split": "test"} for name in names]
    outcome = command("check", lab.file, "--json", status=2)
    assert outcome.stderr.splitlines()[1:] == [
        "- samples.tsv row 8: scan 0.png has no pixel size. Add an mpp column. The same holds for 34 more, in rows 9–17, 19–43.",
        "- samples.tsv row 18: gone.svs is missing. Correct the path; it is relative to the sheet.",
    ]
    assert len(json.loads(outcome.stdout)["problems"]) == 36


def test_problems_that_differ_in_more_than_their_file_are_not_folded():
    messages = [f"s.csv row {n}: a{n}.png has the values 1 and {n}, unlike b.svs." for n in range(2, 9)]
    assert len(Problem(*messages).listing().splitlines()) == 1 + len(messages)
