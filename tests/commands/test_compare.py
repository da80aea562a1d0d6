"""`stainshift compare` finds a known difference between two studies, and pairs only what is the same."""

import json
import re
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from counts import results_of, runs
from stainshift.cli import app
from stainshift.commands.compare import headline_scores
from stainshift.commands.run import _remember_scores
from stainshift.core.csv_files import read_csv, write_csv

STORED = Path(__file__).parents[1] / "stored"
INSTANCE = "cyclegan-instance"
TRANSLATED = f"B after {INSTANCE}, by U-Nets of PAS"
EASE = 0.3, 0.4, 0.5, 0.6, 0.7, 0.8


def study(folder, gain=0.0, *, edit=None, seeds=3, **keys):
    """Write the results of six very unlike patients, in whom translation gains 0.1 and then `gain`.

    `edit` changes each sample of `provenance.json`, given its patient's number.
    """
    rows = runs("B", "PAS", "untranslated", lambda *run: EASE[run[2]] - 0.1, patients=6)
    rows += runs("B", "PAS", INSTANCE, lambda *run: EASE[run[2]] + gain, patients=6, seeds=seeds)
    files = results_of(folder / "results", rows, **keys).files
    provenance, renamed = json.loads(files.provenance.read_text()), {}
    for number, sample in enumerate(provenance["samples"]):
        sample["image"]["fingerprint"], sample["annotation"]["fingerprint"] = f"image {number}", f"{number}"
        renamed[sample["sample"]] = sample
        if edit:
            edit(sample, number)
    files.provenance.write_text(json.dumps(provenance))
    for path in (files.scores, files.objects):
        counts = read_csv(path)
        names = {key: [renamed[name][key] for name in counts["sample"]] for key in ("sample", "patient")}
        write_csv(path, counts.assign(**names))
    (folder / "study.yaml").write_text("source: PAS\n")
    return folder


def compare(*studies, status=0):
    result = CliRunner().invoke(app, ["compare", *map(str, studies)])
    assert result.exit_code == status, result.output
    return result.output


def row(text, title):
    """Return the cells of the first row with this title."""
    return re.split(
        r"  +", next(line.strip() for line in text.splitlines() if line.strip().startswith(title))
    )[1:]


@pytest.fixture(scope="module")
def before(tmp_path_factory):
    return study(tmp_path_factory.mktemp("before"))


def test_a_known_gain_is_found_although_the_patients_differ_far_more(before, tmp_path):
    after = study(tmp_path, 0.08, cyclegan={"epochs": 70})
    text = compare(before / "study.yaml", after / "results")
    assert re.search(rf"Settings\n  methods.{INSTANCE}.epochs: \d+ → 70\n\nSamples\n  No difference", text)
    first, second, difference = row(text, TRANSLATED)
    gain, low, high = map(float, re.findall(r"[+-][\d.]+", difference))
    assert (first, second, gain) == ("0.550", "0.630", 0.08)
    assert 0.04 < low < 0.08 < high < 0.12
    assert row(text, "B, by U-Nets of PAS") == ["0.450", "0.450", "the same counts"]
    assert "°" not in text


def test_a_difference_of_single_trainings_is_said_to_be_of_those_models(before, tmp_path):
    text = compare(before, study(tmp_path, 0.08, seeds=1))
    assert row(text, TRANSLATED)[2].endswith("]°") and "for these trained models" in text


@pytest.mark.parametrize("part", ["image", "annotation"])
def test_a_patient_of_the_same_name_with_another_file_is_not_paired(part, before, tmp_path):
    def replace_the_easiest(sample, number):
        if number >= 4:
            sample[part]["fingerprint"] += " again"

    text = compare(before, study(tmp_path, 0.08, edit=replace_the_easiest))
    assert f"2 samples with another {part}: B test4, B test5" in text
    assert re.fullmatch(r"\+0.080 \[.*\], on the shared images of 4 patients", row(text, TRANSLATED)[2])


def test_studies_of_other_images_have_no_paired_difference(before, tmp_path):
    after = study(tmp_path, 0.08, edit=lambda sample, _: sample["image"].update(fingerprint=sample["sample"]))
    assert row(compare(before, after), TRANSLATED)[2].startswith("not paired")


def test_renamed_patients_are_paired_by_their_images(before, tmp_path):
    def reverse_the_names(sample, number):
        sample.update(sample=f"B test{5 - number}", patient=f"test{5 - number}")

    text = compare(before, study(tmp_path / "renamed", 0.08, edit=reverse_the_names))
    assert "6 samples with another name: B test0 → B test5" in text
    assert row(text, TRANSLATED) == row(compare(before, study(tmp_path / "plain", 0.08)), TRANSLATED)


def test_another_resolution_is_named_beside_the_difference(before, tmp_path):
    text = compare(before, study(tmp_path, 0.08, mpp=2))
    assert "mpp: 1.0 → 2.0" in text and "A counted pixels of 1 µm and B of 2 µm" in text
    assert "scored different areas" in text


def test_the_results_of_earlier_releases_are_compared():
    text = compare(STORED / "study-1/results", STORED / "study-2/folds")
    assert "folds: not set → 2" in text and "Object F1" in text
    assert row(text, "IHC, by U-Nets of IHC")[0] == f"{2 * 1384 / (2 * 1384 + 60 + 2003):.3f}"


def test_the_other_tasks_are_compared(tmp_path):
    stored = STORED / "study-2/tasks/results"
    answers = read_csv(shutil.copytree(stored, tmp_path / "results") / "classes.csv")
    write_csv(tmp_path / "results/classes.csv", answers.assign(predicted=answers["label"]))
    text = compare(stored, tmp_path)
    published = read_csv(stored / "tables/classification.csv").set_index("method")["f1"]["untranslated"]
    assert row(text, "PAS scanner B, by classifiers")[:2] == [f"{published:.3f}", "1.000"]
    assert "SSIM" in text


def test_what_cannot_be_compared_is_refused_with_a_remedy(before, tmp_path):
    assert "Copy that folder" in compare(before / "study.yaml", before / "results", status=2)
    assert "has been run" in compare(before, tmp_path, status=2)
    assert "neither a study file" in compare(before, tmp_path / "none.yaml", status=2)
    (study(tmp_path) / "results/provenance.json").write_text('{"format": 1, "stu')
    assert "cannot be read" in compare(before, tmp_path, status=2)
    assert headline_scores(tmp_path) == {}


def test_a_rerun_says_which_headline_scores_moved(tmp_path):
    assert _remember_scores(tmp_path) is None
    moved_scores = _remember_scores(study(tmp_path))
    assert moved_scores() == "No F1 of the last run has moved.\n"
    study(tmp_path, 0.08)
    assert moved_scores().splitlines()[1:] == [f"  {TRANSLATED} (test): 0.550 → 0.630"]
