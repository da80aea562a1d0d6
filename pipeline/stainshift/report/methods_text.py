"""The methods section for a manuscript. Each sentence holds for the study that it is written from."""

from stainshift.report.manuscript.cohort import cohort_sentences
from stainshift.report.manuscript.evaluation import evaluation_sentences
from stainshift.report.manuscript.intervals import interval_sentences
from stainshift.report.manuscript.segmenters import segmenter_sentences
from stainshift.report.manuscript.translators import translator_sentences
from stainshift.report.references import SNAKEMAKE, Bibliography
from stainshift.report.results import Results


def _software(results: Results, bibliography: Bibliography) -> str:
    program = f"stainshift {results.provenance.packages.get('stainshift', '')}".strip()
    return f"The study was run with {program} and Snakemake{bibliography.cite(SNAKEMAKE)}."


def methods_text(results: Results, bibliography: Bibliography | None = None) -> list[str]:
    """Return the text's paragraphs, and note in the `bibliography` what they cite."""
    bibliography = bibliography or Bibliography()
    paragraphs = (
        cohort_sentences(results),
        segmenter_sentences(results, bibliography),
        translator_sentences(results, bibliography),
        evaluation_sentences(results, bibliography),
        interval_sentences(results),
        [_software(results, bibliography)],
    )
    return [text for sentences in paragraphs if (text := " ".join(sentences))]
