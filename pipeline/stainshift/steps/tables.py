"""Write the tables as CSV, Markdown and LaTeX."""

from pathlib import Path

from stainshift.report.results import Results
from stainshift.report.tables import write_tables
from stainshift.steps.context import Context
from stainshift.study.jobs import Result


def run(context: Context, result: Result) -> list[Path]:
    return write_tables(Results(context.files, context.plan.study.report))
