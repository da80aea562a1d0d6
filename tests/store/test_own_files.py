"""A study lives in the user's own folder, where stainshift overwrites and deletes only what it wrote."""

import json
import shutil
import sys

import pytest

from lab import ONE_UNET, command
from stainshift.config.study import PhantomSettings
from stainshift.core.errors import Problem
from stainshift.slides.synthetic.cohort import draw_cohort

SCORES = "results/scores.csv"
MINE = "patient,grade\n007,2\n"


def put(lab, *names):
    paths = [lab.folder / name for name in names]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(MINE)
    return paths


def are_untouched(paths):
    return all(path.is_file() and path.read_text() == MINE for path in paths)


@pytest.mark.parametrize("name", [SCORES, "results/report.html", "results/tables/index.csv"])
def test_a_users_file_under_a_results_name_stops_the_study_before_it_starts(name, old_study):
    mine = put(old_study, name)
    assert (
        f"{name} was not written by stainshift" in command("check", old_study.file, "--json", status=2).stdout
    )
    assert are_untouched(mine)


@pytest.mark.study
def test_plain_snakemake_does_not_delete_it_either(lab):
    mine = put(lab, SCORES)
    assert "was not written by stainshift" in lab.snakemake("--delete-all-output", status=2).text
    assert are_untouched(mine)


def test_results_without_any_record_are_the_users_too(old_study):
    command("check", old_study.file, "--json")
    shutil.copytree(old_study.folder / "results-0.1", old_study.folder / "results")
    assert SCORES in command("check", old_study.file, "--json", status=2).stdout


def test_an_edited_result_is_the_users(finished):
    scores, figure = finished.folder / SCORES, finished.folder / "results/figures/stains.pdf"
    scores.write_text(scores.read_text() + "my remark\n")
    figure.write_text(MINE)
    listing = command("check", finished.write(report={"dpi": 90}).file, "--json", status=2).stdout
    assert all(f"{name} was not written" in listing for name in (SCORES, "results/figures/stains.pdf"))


def test_results_are_redrawn_around_a_users_files(finished):
    results = finished.folder / "results"
    names = (
        "figures/poster.png",
        "figures/stains.svg",
        "figures/old/a.pdf",
        "tables/notes.md",
        "pictures/a.png",
    )
    mine = put(finished, *(f"results/{name}" for name in names), "work/logs/figures.log")
    finished.write(report={"formats": ["png"], "dpi": 72})
    jobs = finished.snakemake("--forcerun", "collect_pictures").jobs
    assert {"collect_pictures", "tables", "figures", "page"} <= set(jobs)
    assert are_untouched(mine)
    assert not list(results.glob("figures/*.pdf"))
    mine[0].unlink()
    assert not finished.dry_run().jobs


@pytest.mark.study
def test_the_report_so_far_keeps_a_users_files_and_names_one_that_is_in_its_way(lab):
    mine = put(lab, "results/so-far/notes.txt", "results/so-far/tables/cohort.md")
    assert "tables/cohort.md was not written by stainshift" in command("report", lab.file, status=2).stderr
    assert are_untouched(mine)
    mine.pop().unlink()
    command("report", lab.file)
    assert are_untouched(mine)


def test_queued_cluster_jobs_keep_their_rules_and_a_file_that_appears_meanwhile(finished, tmp_path):
    """While the first job waits, the rules are edited and the user saves a scores.csv."""
    checkout, submit = finished.write(**ONE_UNET).own_checkout(), tmp_path / "submit.sh"
    shutil.rmtree(finished.folder / "work/score_mds1")
    (mine,) = put(finished, "mine.csv")
    submit.write_text(
        f"echo half an edit | tee {checkout}/Snakefile {checkout}/workflow/rules/*.smk >/dev/null\n"
        f"test ! -e {mine} || mv {mine} {finished.folder / SCORES}\n"
        'sh "$1" >&2; echo 1\n'
    )
    outcome = finished.execute(
        *(sys.executable, "-m", "snakemake", SCORES, "--snakefile", checkout / "Snakefile", "--jobs", 1),
        *("--executor", "cluster-generic", "--cluster-generic-submit-cmd", f"sh {submit}"),
        *("--seconds-between-status-checks", 1, "--show-failed-logs", "--configfile", finished.file),
        status=1,
    )
    assert list(finished.folder.glob("work/score_mds1/*.csv"))
    assert f"{SCORES} was not written by stainshift" in outcome.text
    assert are_untouched([finished.folder / SCORES])


def phantom(folder, seed):
    draw_cohort(folder / "s.tsv", PhantomSettings(stains=2, train=1, val=1, test=1, size_px=384, seed=seed))


@pytest.mark.parametrize("name", ["s.tsv", "phantom-val1-PAS.geojson"])
def test_the_phantom_is_not_drawn_over_a_users_edit(name, tmp_path):
    phantom(tmp_path, 0)
    edited = (tmp_path / name).read_text().replace("\ttest\t", "\tadapt\t").replace("Glomerulus", "Mine")
    (tmp_path / name).write_text(edited)
    with pytest.raises(Problem, match=f"{name}.* edited"):
        phantom(tmp_path, 1)
    assert (tmp_path / name).read_text() == edited


def test_the_phantom_is_drawn_again_with_other_settings_and_qupath_gets_a_colour(tmp_path):
    phantom(tmp_path, 0)
    before = (tmp_path / "phantom-val1-PAS.tif").read_bytes()
    phantom(tmp_path, 1)
    assert (tmp_path / "phantom-val1-PAS.tif").read_bytes() != before
    features = json.loads((tmp_path / "phantom-val1-PAS.geojson").read_text())["features"]
    assert {len(feature["properties"]["classification"]["color"]) for feature in features} == {3}
