"""Write the figures."""

from pathlib import Path

from stainshift.report.figures import write_figures
from stainshift.report.results import Results
from stainshift.steps.context import Context
from stainshift.study.jobs import Result


def run(context: Context, result: Result) -> list[Path]:
    return write_figures(Results(context.files, context.plan.study.report))
