"""`stainshift report --only`."""

import shutil

from PIL import Image

from lab import command


def dates(lab):
    files = (path for path in (lab.folder / "results").rglob("*.*") if ".made-from" not in path.parts)
    return {path.relative_to(lab.folder / "results").as_posix(): path.stat().st_mtime_ns for path in files}


def is_up_to_date(lab):
    return "The results are up to date." in command("status", lab.file).output


def test_one_figure_is_redrawn_from_the_results_alone(finished):
    for entry in set(finished.folder.iterdir()) - {finished.file, finished.folder / "results"}:
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    figure, before = finished.folder / "results/figures/training_unet.png", dates(finished)
    width_px = Image.open(figure).width
    assert (
        str(figure)
        in command("report", finished.amend(report={"dpi": 150}).file, "--only", "training_unet").output
    )
    assert abs(Image.open(figure).width - width_px / 2) <= 1
    changed = {name for name, _ in dates(finished).items() ^ before.items()}
    assert {"figures/training_unet.png", "figures/training_unet.pdf"} <= changed
    assert all("/training_unet." in name for name in changed)


def test_the_results_are_stale_only_while_they_mix_settings(finished):
    for name in ("training_unet", "cohort"):
        command("report", finished.file, "--only", name)
    assert is_up_to_date(finished)
    command("report", finished.amend(report={"dpi": 150}).file, "--only", "training_unet")
    assert not is_up_to_date(finished)
    assert not is_up_to_date(finished.amend(report={}))
    assert "Warning" not in command("check", finished.file, "--json").output


def test_an_edited_table_is_kept_and_an_unknown_name_gets_the_stems(finished):
    table = finished.folder / "results/tables/cohort.tex"
    table.write_text("mine")
    assert (
        "cohort.tex was not written" in command("report", finished.file, "--only", "cohort", status=2).output
    )
    assert table.read_text() == "mine"
    said = command("report", finished.file, "--only", "stain", status=2).output
    assert "no figure or table 'stain'" in said
    assert "object_counts" in said.partition("Its figures")[0]
    assert "training_unet" in said.partition("Its figures")[2]


def test_an_unfinished_study_is_sent_to_run(lab):
    assert "Run the study" in command("report", lab.file, "--only", "training_unet", status=2).output
