"""Write the report as one self-contained page."""

from pathlib import Path

from stainshift.report.page import write_page
from stainshift.report.results import Results
from stainshift.steps.context import Context
from stainshift.study.jobs import Result


def run(context: Context, result: Result) -> list[Path]:
    return write_page(Results(context.files, context.plan.study.report))
