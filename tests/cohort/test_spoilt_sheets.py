"""Sheets that a spreadsheet, a data frame or a stray quote has changed."""

import zipfile

import openpyxl
import pytest

from stainshift.cohort.sheet import conflicts, read_sheet
from stainshift.core.errors import Problem

ROW = {"image": "a.svs", "stain": "PAS", "patient": "p1", "split": "train"}
OTHER = {"image": "b.svs", "stain": "CD68", "patient": "p2", "split": "test"}


def write(path, *rows):
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    if path.suffix == ".tsv":
        path.write_text("".join("\t".join(map(str, line)) + "\n" for line in lines))
        return path
    workbook = openpyxl.Workbook()
    for line in lines:
        workbook.active.append(line)
    workbook.save(path)
    return path


def problems(path):
    rows, found = read_sheet(path.parent, path.name)
    return found + conflicts(rows, allow_patient_overlap=False)


@pytest.mark.parametrize(
    "names",
    [
        *(("12", spelt) for spelt in ("12.0", "12,00", "1.2E+01", "1.200000000000000000e+01", '="012"')),
        ("21.0400", "21.04"),
        ("12E3", "12000"),
        ("P12", "P12.0"),
    ],
)
def test_one_number_in_two_formats_is_one_patient(names, tmp_path):
    (problem,) = problems(
        write(tmp_path / "s.tsv", ROW | {"patient": names[0]}, OTHER | {"patient": names[1]})
    )
    assert "probably one patient" in problem


@pytest.mark.parametrize(
    "names", [("12", "88.0"), ("12.0", "120"), ("12", "12.5"), ("#12", "#A"), ("NA", "Nana")]
)
def test_other_numbers_and_names_are_two_patients(names, tmp_path):
    assert not problems(write(tmp_path / "s.tsv", ROW | {"patient": names[0]}, OTHER | {"patient": names[1]}))


@pytest.mark.parametrize("column", ["label", "pair"])
def test_a_label_or_pair_as_a_float_is_not_another(column, tmp_path):
    (problem,) = problems(write(tmp_path / "s.tsv", ROW | {column: "1"}, OTHER | {column: "1.0"}))
    assert "are one number" in problem
    assert not problems(write(tmp_path / "s.tsv", ROW | {column: "1.1"}, OTHER | {column: "1.10"}))


@pytest.mark.parametrize(
    "stain", ["PAS.", "P\N{ZERO WIDTH SPACE}AS", "\N{FULLWIDTH LATIN CAPITAL LETTER P}AS"]
)
def test_a_stain_that_looks_like_another_is_not_a_second_one(stain, tmp_path):
    (problem,) = problems(write(tmp_path / "s.tsv", ROW, OTHER | {"stain": stain}))
    assert "Spell them alike" in problem


@pytest.mark.parametrize("name", ["s.tsv", "s.xlsx"])
@pytest.mark.parametrize(
    ("column", "cell"),
    [
        *(("patient", cell) for cell in ("#N/A", "#REF!", "#NV", "#¿NOMBRE?", "Err:502", "####")),
        *(("patient", cell) for cell in ("nan", "N/A", "<NA>", "None", "-", "?", "12-Jan", "1.23457E+11")),
        ("stain", "#VALUE!"),
        ("stain", "2026-10-04 00:00:00"),
        ("sample", "#DIV/0!"),
        ("label", "NaN"),
        ("pair", "-"),
    ],
)
def test_an_error_or_a_placeholder_is_no_name(column, cell, name, tmp_path):
    (problem,) = problems(write(tmp_path / name, ROW | {column: cell}))
    assert problem.startswith(f"{name} row 2: {column} is '{cell}'")


def test_errors_in_other_columns_and_labels_such_as_none_are_sound(tmp_path):
    assert not problems(write(tmp_path / "s.xlsx", ROW | {"label": "none", "age": "#N/A", "sum": "=1+1"}))


def test_a_formula_counts_only_with_its_value(tmp_path):
    path = write(tmp_path / "s.xlsx", ROW | {"annotation": "=Z1", "label": "=Z2"})
    assert [problem[:40] for problem in problems(path)] == [
        "s.xlsx row 2: annotation is a formula th",
        "s.xlsx row 2: label is a formula that wa",
    ]
    with zipfile.ZipFile(path) as bare, zipfile.ZipFile(tmp_path / "saved.xlsx", "w") as saved:
        for part in bare.namelist():
            xml = bare.read(part).decode().replace("<v />", "<v></v>")
            xml = xml.replace("><f>", ' t="str"><f>').replace("Z2</f><v>", "Z2</f><v>tumour")
            saved.writestr(part, xml)
    (row,), _ = read_sheet(tmp_path, "saved.xlsx")
    assert (row.annotation, row.label) == (None, "tumour")


def images(folder, text, separator):
    (folder / "s.csv").write_text(text.replace("|", separator))
    rows, found = read_sheet(folder, "s.csv", required=("image",))
    assert not found
    return [row.image for row in rows]


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    ("text", "row"),
    [
        ('image|note|mpp\na.svs|"torn|2', 2),
        ('image|mpp\na.svs|"2\nb.svs|2\n', 2),
        ('image|stain|note\na.svs|PAS|"torn\nb.svs|PAS|5" wide\nc.svs|PAS|\n', 2),
        ('stain|image\nPAS|a.svs\n"PAS|b.svs\nPAS"|c.svs\n', 3),
        ('image|stain|"note\na.svs|PAS"\nb.svs|PAS\n', 1),
        ('image\n"a.svs\nb.svs\n', 2),
    ],
)
def test_a_stray_quote_swallows_nothing(text, row, separator, tmp_path):
    with pytest.raises(Problem, match=f"row {row}: an unclosed quote"):
        images(tmp_path, text, separator)


@pytest.mark.parametrize("separator", ",;\t")
def test_two_columns_with_notes_are_read_or_refused_whole(separator, tmp_path):
    sound = 'image|note\na.svs|"torn\nat 1| 2| 3| and ""4""" \nb.svs|"pale" in parts\nc.svs|5" wide\n'
    assert images(tmp_path, sound, separator) == ["a.svs", "b.svs", "c.svs"]
    for last_note in ("fine", '5"'):
        with pytest.raises(Problem, match="row 2: an unclosed quote"):
            images(tmp_path, f'image|note\na.svs|"torn\nb.svs|{last_note}\n', separator)


@pytest.mark.parametrize("heading", ["Annotated classes", "AnnotatedClasses", "annotated-classes:"])
def test_a_heading_is_read_in_any_spelling(heading, tmp_path):
    write(tmp_path / "s.tsv", ROW | {heading: "Tubule", "Image #": 1})
    assert read_sheet(tmp_path, "s.tsv")[0][0].annotated_classes == "Tubule"


@pytest.mark.parametrize("heading", ["Annotated class", "Annotation file", "MPP (µm)"])
def test_a_heading_that_is_nearly_known_is_asked_about(heading, tmp_path):
    with pytest.raises(Problem, match="which would be ignored"):
        problems(write(tmp_path / "s.tsv", ROW | {heading: "1"}))
