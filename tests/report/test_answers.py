"""The answer in words, the failures' limits and the methods text, from known counts."""

import re

import pytest

from counts import results_of, runs, with_models
from stainshift.report.answers import answers, answers_as_text
from stainshift.report.failures import failures
from stainshift.report.methods_text import methods_text
from stainshift.report.references import Bibliography

INSTANCE = "cyclegan-instance"


def study(before, after, *, methods=(INSTANCE,), **options):
    options = {"patients": 8, "splits": ("val", "test")} | options
    rows = runs("B", "PAS", "untranslated", before, **options)
    return rows + [row for method in methods for row in runs("B", "PAS", method, after, **options)]


def uneven(level):
    return lambda _, __, patient, ___: level + 0.2 * (-1) ** patient


@pytest.mark.parametrize(
    ("rows", "headline", "amount"),
    [
        (study(0.3, 0.84), "translation helped", "gain of 0.540"),
        (
            study(0.3, 0.84, patients=3),
            "translation helped here, but the evidence is limited",
            "gain of 0.540",
        ),
        (study(0.5, uneven(0.6)), "translation seems to help, but that is not proven", "gain of 0.100"),
        (study(0.5, uneven(0.49)), "translation made no difference that this study can see", "loss of 0.010"),
        (
            study(0.5, uneven(0.3), patients=2),
            "translation seems to do harm, but that is not proven",
            "loss of 0.200",
        ),
        (study(0.5, 0.3), "translation did harm", "loss of 0.200"),
        (study(0.5, 0, methods=()), "no translation was tried", "F1 is 0.500"),
    ],
)
def test_the_headline_says_whether_it_helped_and_how_surely(rows, headline, amount, tmp_path):
    results = with_models(results_of(tmp_path, rows))
    (answer,) = answers(results)
    assert (answer.stain, answer.headline) == ("B", headline)
    assert amount in answer.how_much
    assert f"B: {headline}." in answers_as_text(results)


def test_a_stain_without_annotations_gets_no_number(tmp_path):
    _, blind = answers(with_models(results_of(tmp_path, study(0.3, 0.8), others=[("C", "train", "p")])))
    assert (blind.headline, blind.how_much) == (
        "whether translation helps cannot be measured",
        "C has no test annotations.",
    )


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
