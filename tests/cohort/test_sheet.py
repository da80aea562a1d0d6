import openpyxl
import pytest

from stainshift.cohort.sheet import conflicts, read_sheet
from stainshift.core.errors import Problem

TABLE = [
    ["image", "stain", "patient", "split", "annotation", "mpp"],
    ["a.svs", "Jones H&E", "007", "train", "a.geojson", "0.25"],
    ["sub/b.ome.tif", "NA", "NA", "val", "", ""],
]
CLEAN = "\n".join("\t".join(line) for line in TABLE) + "\n"
ROWS = [
    {
        "sample": "a",
        "patient": "007",
        "stain": "Jones H&E",
        "split": "train",
        "image": "a.svs",
        "annotation": "a.geojson",
        "mpp": 0.25,
    },
    {
        "sample": "b",
        "patient": "NA",
        "stain": "NA",
        "split": "val",
        "image": "sub/b.ome.tif",
        "annotation": None,
        "mpp": None,
    },
]
HEADER, FIRST, SECOND = CLEAN.splitlines(keepends=True)
AS_SAVED = {
    "tabs": CLEAN,
    "commas": CLEAN.replace("\t", ","),
    "semicolons and decimal commas": CLEAN.replace("\t", ";").replace("0.25", "0,25"),
    "quoted": "\n".join(",".join(f'"{cell}"' for cell in line) for line in TABLE).replace("0.25", "0,25"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CR": CLEAN.replace("\n", "\r"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "header case": HEADER.title() + FIRST + SECOND,
    "stray spaces": CLEAN.replace("\t", " \t ").replace("007", "007\u00a0"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\t\t\t\n\n"),
    "title": "Kidney cohort, image list; 2026\n\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace("\t", ";"),
    "split spelt out": CLEAN.replace("val", "Validation").replace("train", "TRAINING"),
    "other columns": "".join(
        f"{extra}\t{line}"
        for extra, line in zip(("notes", 'a 5" slide', ""), (HEADER, FIRST, SECOND), strict=True)
    ),
    "short last row": CLEAN.rstrip(),
    "backslashes": CLEAN.replace("/", "\\"),
}


def read(folder, text):
    (folder / "s.csv").write_bytes(text.encode())
    return read_sheet(folder, "s.csv")


def content(result):
    rows, problems = result
    assert not problems
    return [
        row.model_dump(exclude={"where", "scene", "label", "pair", "fold", "annotated_classes"})
        for row in rows
    ]


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_sheet_as_people_save_it_gives_the_clean_rows(form, tmp_path):
    assert content(read(tmp_path, AS_SAVED[form])) == ROWS


def test_a_workbook_gives_the_same_rows(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me first"])
    tab = workbook.create_sheet()
    for line in (["Kidney cohort"], [], *TABLE):
        tab.append([cell or None for cell in line])
    tab["C4"], tab["C4"].number_format, tab["F4"] = 7, "000", 0.25
    workbook.save(tmp_path / "s.xlsx")
    assert content(read_sheet(tmp_path, "s.xlsx")) == ROWS


def test_paths_are_relative_to_the_sheet(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "s.tsv").write_text(CLEAN.replace("sub/", "/slides/"))
    assert [row.image for row in read_sheet(tmp_path, "data/s.tsv")[0]] == ["data/a.svs", "/slides/b.ome.tif"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("0.25", "20x"), "s.csv row 2: mpp is '20x'"),
        (CLEAN.replace("0.25", "nan"), "s.csv row 2: mpp is 'nan'"),
        ("Title\n" + CLEAN.replace("val", "dev"), "s.csv row 4: the split is 'dev'"),
        (CLEAN.replace("007", ""), "s.csv row 2: patient is empty"),
        (CLEAN.replace("\t", ",").replace("0.25", "1,25"), "s.csv row 2 has more cells than the header"),
        (HEADER, "s.csv has no rows"),
    ],
)
def test_a_bad_row_is_named(text, message, tmp_path):
    (problem,) = read(tmp_path, text)[1]
    assert problem.startswith(message)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no 'image' column"),
        (CLEAN.replace("patient", "case"), "no 'patient' column"),
        (CLEAN.replace("mpp", "Stain"), "the column 'stain' twice"),
        (CLEAN.replace("annotation", "annotations"), "'annotations', which would be ignored"),
        (CLEAN.replace("a.geojson", '"a.geojson'), "unclosed quote"),
    ],
)
def test_a_bad_sheet_is_refused(text, message, tmp_path):
    with pytest.raises(Problem, match=message):
        read(tmp_path, text)


def test_another_encoding_is_refused_with_the_remedy(tmp_path):
    (tmp_path / "s.csv").write_bytes(CLEAN.replace("Jones", "Jonés").encode("cp1252"))
    with pytest.raises(Problem, match="s.csv is not UTF-8 text. Save it as UTF-8"):
        read_sheet(tmp_path, "s.csv")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (
            "c.svs\tjones h&e\t9\ttest",
            "'Jones H&E' (s.csv row 2) and 'jones h&e' (s.csv row 4) differ only in case",
        ),
        ("c.svs\tPAS\tna\ttest", "The patients 'NA'"),
        ("c.svs\tPAS\t007\ttest", "Patient '007' is in train (s.csv row 2) and test (s.csv row 4)"),
        ("other/a.svs\tPAS\t9\ttest", "the sample name 'a' is taken by s.csv row 2"),
    ],
)
def test_rows_that_conflict_never_pass(row, message, tmp_path):
    (problem,) = conflicts(read(tmp_path, CLEAN + row)[0], allow_patient_overlap=False)
    assert message in problem


def test_patients_may_overlap_when_allowed_or_unknown(tmp_path):
    assert not conflicts(read(tmp_path, CLEAN + "c\tPAS\t007\ttest")[0], allow_patient_overlap=True)
    unknown = CLEAN + "c\tPAS\tUnknown\ttest\nd\tPAS\tunknown\ttrain"
    assert not conflicts(read(tmp_path, unknown)[0], allow_patient_overlap=False)
