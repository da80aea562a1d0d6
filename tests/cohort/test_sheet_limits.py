"""A sheet past a limit is refused by name, and a stray cell costs nothing."""

import os
import zipfile

import openpyxl
import pytest
from openpyxl.styles import Font

from stainshift.cohort.sheet import read_sheet
from stainshift.core.errors import Problem

TEXT = "image,stain,patient,split\na.svs,PAS,p1,train\n"


def workbook():
    book = openpyxl.Workbook()
    for line in TEXT.split():
        book.active.append(line.split(","))
    return book


def with_xml(folder, xml):
    """The sound workbook with this XML after its rows."""
    workbook().save(folder / "sound.xlsx")
    with (
        zipfile.ZipFile(folder / "sound.xlsx") as sound,
        zipfile.ZipFile(folder / "s.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as changed,
    ):
        for part in sound.namelist():
            changed.writestr(part, sound.read(part).decode().replace("</sheetData>", xml + "</sheetData>"))


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        (lambda: "<a>" * 40 + "</a>" * 40, "32 levels of nesting"),
        (lambda: "<row>" + "<c/>" * 510_000 + "</row>", "500,000 styles, links and other parts"),
        (lambda: '<row r="3"><c r="E3" t="str"><v>' + "x" * 40_000 + "</v></c></row>", "in one cell"),
        (lambda: " " * 3_000_000, "in one cell"),
        (lambda: '<row r="1048600"><c r="E1048600"><v>1</v></c></row>', "1,048,576 rows"),
    ],
)
def test_a_small_workbook_that_holds_too_much_is_refused(xml, message, tmp_path):
    with_xml(tmp_path, xml())
    with pytest.raises(Problem, match=f"s.xlsx is too large.*{message}"):
        read_sheet(tmp_path, "s.xlsx")


def test_a_workbook_is_refused_by_its_unpacked_size(tmp_path):
    workbook().save(tmp_path / "s.xlsx")
    with zipfile.ZipFile(tmp_path / "s.xlsx", "a") as archive:
        archive.writestr("xl/media/scan.tif", "")
        archive.getinfo("xl/media/scan.tif").file_size = 501_000_000
    with pytest.raises(Problem, match="500 MB when it is unpacked"):
        read_sheet(tmp_path, "s.xlsx")


def test_a_workbook_with_broken_xml_is_refused(tmp_path):
    with_xml(tmp_path, "<row>")
    with pytest.raises(Problem, match="is not an Excel workbook"):
        read_sheet(tmp_path, "s.xlsx")


def test_stray_cells_in_the_last_column_and_far_down_are_harmless(tmp_path):
    book = workbook()
    book.active["XFD2"], book.active["XFD300"].font = "x", Font(bold=True)
    book.save(tmp_path / "s.xlsx")
    rows, problems = read_sheet(tmp_path, "s.xlsx")
    assert ([row.image for row in rows], problems) == (["a.svs"], [])


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (lambda: "\n" * 1_048_576, "1,048,576 rows"),
        (lambda: ("," * 900_000 + "\n") * 23, "20,000,000 cells"),
        (lambda: "," * 2_000_000, "1 MB in one line"),
        (lambda: "x" * 40_000, "in one cell"),
        (lambda: "x" * 400_000, "in one cell"),
    ],
)
def test_a_text_sheet_that_holds_too_much_is_refused(more, message, tmp_path):
    (tmp_path / "s.csv").write_text(TEXT + more())
    with pytest.raises(Problem, match=f"s.csv is too large.*{message}"):
        read_sheet(tmp_path, "s.csv")


@pytest.mark.parametrize("name", ["s.csv", "s.xlsx"])
def test_a_huge_file_or_a_pipe_is_not_opened(name, tmp_path):
    (tmp_path / name).touch()
    os.truncate(tmp_path / name, 201_000_000)
    with pytest.raises(Problem, match="the limit is 200 MB"):
        read_sheet(tmp_path, name)
    os.mkfifo(tmp_path / f"pipe-{name}")
    with pytest.raises(Problem, match="a pipe or a device"):
        read_sheet(tmp_path, f"pipe-{name}")
