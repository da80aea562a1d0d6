"""The study's answers: for each stain and task, what to use, how good it is and where it is worst."""

import textwrap

from stainshift.core.wording import counted
from stainshift.report.answer import Answer
from stainshift.report.cohort import SPLIT_NAMES
from stainshift.report.results import Results
from stainshift.report.stain_answers import stain_answers
from stainshift.report.task_answers import task_answers

TEXT_WIDTH = 100


def answers(results: Results) -> list[Answer]:
    return stain_answers(results) + task_answers(results)


def objects_found(results: Results, answer: Answer) -> str:
    """Return a sentence on the objects of all slides of the first split, or nothing without annotations."""
    counts = [slide.objects for slide in answer.main_slides if slide.objects]
    if not counts:
        return ""
    found, false, missed = map(sum, zip(*counts, strict=True))
    model = "the folds' models find" if results.study.folds else "it finds"
    return (
        f"On {counted(len(counts), SPLIT_NAMES[answer.slides[0].split] + ' image')}, {model} {found:,} of "
        f"{counted(found + missed, 'object')}, and {counted(false, 'false one')}."
    )


def _indented(text: str, command: str) -> list[str]:
    lines = textwrap.wrap(text.strip(), TEXT_WIDTH, initial_indent="  ", subsequent_indent="  ")
    return lines + [f"    {command}"] * bool(command)


def answers_as_text(results: Results) -> str:
    """Return the answers for the end of a run."""
    lines = []
    for answer in answers(results):
        lines += ["", *textwrap.wrap(f"{answer.subject}: {answer.headline}.", TEXT_WIDTH)]
        lines += _indented(answer.score, answer.command)
        for finding in answer.findings:
            lines += _indented(f"{finding.gist} {finding.text}", finding.command)
    if lines:
        note = "F1 is the overlap with the annotations, from 0 to 1. Commands run in the study's folder."
        lines += ["", *textwrap.wrap(f"{note} {results.caveat}", TEXT_WIDTH)]
    return "".join(f"{line}\n" for line in lines)
