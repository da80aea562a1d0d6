"""The answer in words, the failures' limits and the methods text, from known counts."""

import re

import pandas as pd
import pytest

from counts import results_of, runs, with_models
from stainshift.cohort.samples import File
from stainshift.core.csv_files import write_csv
from stainshift.report.answers import answers, answers_as_text
from stainshift.report.failures import failures, notes
from stainshift.report.like_notes import image_notes, study_notes
from stainshift.report.methods_text import methods_text
from stainshift.report.references import Bibliography

INSTANCE = "cyclegan-instance"


def study(before, after, *, methods=(INSTANCE,), **options):
    options = {"patients": 8, "splits": ("val", "test")} | options
    rows = runs("B", "PAS", "untranslated", before, **options)
    return rows + [row for method in methods for row in runs("B", "PAS", method, after, **options)]


def uneven(level):
    return lambda _, __, patient, ___: level + 0.2 * (-1) ** patient


def answers_of(folder, rows, **options):
    return {answer.subject: answer for answer in answers(with_models(results_of(folder, rows, **options)))}


@pytest.mark.parametrize(
    ("rows", "gist", "change"),
    [
        (study(0.3, 0.84), "Translation helped.", "+0.540"),
        (study(0.3, 0.84, patients=3), "Translation helped here, but the evidence is limited.", "+0.540"),
        (study(0.5, uneven(0.6)), "Translation seems to help, but that is not proven.", "+0.100"),
        (study(0.5, uneven(0.49)), "Translation made no difference that this study can see.", "-0.010"),
        (
            study(0.5, uneven(0.3), patients=2),
            "Translation seems to do harm, but that is not proven.",
            "-0.200",
        ),
        (study(0.5, 0.3), "Translation did harm.", "-0.200"),
    ],
)
def test_it_says_whether_translation_helped_and_how_surely(rows, gist, change, tmp_path):
    (finding,) = answers_of(tmp_path, rows)["B"].findings
    assert finding.gist == gist
    assert (
        "takes the test F1 of the PAS U-Net from 0." in finding.text
        and f"a change of {change}" in finding.text
    )


def test_the_first_number_is_the_test_score_of_the_model_that_validation_chose(tmp_path):
    def by_split(val, test):
        return lambda *cell: {"val": val, "test": test}[cell[-1]]

    results = with_models(results_of(tmp_path, study(by_split(0.7, 0.4), by_split(0.6, 0.9))))
    text = answers_as_text(results)
    assert text.startswith("\nB: use the PAS U-Net without translation.\n  Test F1 0.400")
    assert "0.700" not in text
    assert answers(results)[0].reasons[0].startswith("Validation F1 on B, 8 patients: 0.700 for")


def test_a_score_on_validation_images_alone_says_so(tmp_path):
    score = answers_of(tmp_path, study(0.3, 0.8, splits=("val",)))["B"].score
    assert score.startswith("Validation F1 0.800. It was chosen on those images")


def test_a_stain_without_annotations_gets_no_number(tmp_path):
    blind = answers_of(tmp_path, study(0.3, 0.8), others=[("C", "train", "p")])["C"]
    assert blind.score.startswith("No score, since C has no held-out annotations")
    assert blind.findings[-1][:2] == (
        "Whether translation helps cannot be measured.",
        "C has no test annotations.",
    )


def test_the_segmentation_task_is_chosen_on_validation_and_lists_its_worst_image(tmp_path):
    def f1(val, test):
        return lambda _, __, patient, split: val if split == "val" else test - 0.3 * (patient == 2)

    rows = study(f1(0.6, 0.9), f1(0.7, 0.5), methods=("macenko",), seeds=1, patients=3)
    rows = [row | {"model_recipe": "segmentation"} for row in rows]
    answer = answers_of(tmp_path, rows, tasks=["segmentation"])["Segmentation"]
    assert answer.headline == "use the U-Net that learnt from images normalised by Macenko"
    assert answer.score.startswith("Test F1 0.400") and answer.score.endswith(
        "against 0.800 without normalisation."
    )
    assert (answer.slides[0].sample, answer.slides[0].score) == ("B test2", "F1 0.20")


def test_a_note_gives_its_measure_and_the_limit_for_all_methods_together(tmp_path):
    results = results_of(tmp_path, study(0.3, 0.8, methods=(INSTANCE, "macenko")))
    checks = pd.DataFrame({"method": [INSTANCE, "macenko"], "mean_change": [1.24, 2.5], "flags": ""})
    translator = {"image_stain": "B", "model_stain": "PAS", "method_seed": 1, "epoch": "final"}
    write_csv(results.files.checks, checks.assign(**translator, notes="changes almost nothing"))
    (note,) = notes(results)
    assert len(note.findings) == 2
    assert note.findings[1] == (
        "Macenko, B → PAS (seed 1): the mean change is 2.5 grey levels of 255, and less than 3 is noted."
    )


def test_like_warnings_are_joined_and_unlike_ones_are_not(tmp_path):
    sample = next(iter(results_of(tmp_path, study(0.3, 0.8)).cohort.samples.values()))
    said = {"a": "a.tif states 0.25 µm.", "b": "b.tif shows no tissue.", "c": "c.tif states 0.5 µm."}
    samples = [
        sample.model_copy(
            update={"sample": name, "image": File(path=f"x/{name}.tif", fingerprint=""), "notes": (note,)}
        )
        for name, note in said.items()
    ]
    assert image_notes(samples) == [f"{said['a']} Likewise for 1 more: c.", said["b"]]
    of_stains = ["CD3 has no U-Net.", "CD34 has no U-Net.", "CD3 has no tissue."]
    assert study_notes(of_stains, ["CD3", "CD34"]) == [
        f"{of_stains[0]} Likewise for 1 more: CD34.",
        of_stains[2],
    ]


def test_a_failure_gives_its_measure_and_the_limit(tmp_path):
    (failure,) = failures(results_of(tmp_path, study(0.3, 0.8), flagged=[("B", "PAS", INSTANCE, 2)]))
    assert failure.findings == [
        "It inverts brightness (seed 2): brightness before and after has a correlation of -1.00, and must be at least -0.20."
    ]


def test_the_methods_text_has_what_a_manuscript_needs_and_no_internal_name(tmp_path):
    rows = study(0.3, 0.8, methods=(INSTANCE, "cyclegan-residual-half", "stainnet", "macenko"))
    results = with_models(results_of(tmp_path, rows, report={"structure": "glomeruli"}))
    results.provenance.packages["stainshift"] = "9.9"
    text = " ".join(methods_text(results, bibliography := Bibliography()))
    for needed in (
        "We segmented glomeruli.",
        "8 images of 8 patients for validation and 8 images of 8 patients for testing",
        "F1 score (Dice coefficient)",
        "we chose CycleGAN (instance norm) among 4 methods by its mean F1 on the validation images",
        "stainshift 9.9",
    ):
        assert needed in text
    assert not re.search("cyclegan|macenko|stainnet|_|preset", text)
    cited = set(re.findall(r"(?m)^@\w+\{([\w-]+)\d{4},", bibliography.bibtex()))
    assert cited == {
        "unet",
        "cyclegan",
        "cyclegan-residual",
        "stainnet",
        "macenko",
        "mds1",
        "seeing-believing",
        "snakemake",
    }
