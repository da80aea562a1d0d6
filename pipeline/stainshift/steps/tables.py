"""Write the tables as CSV, Markdown and LaTeX."""

from stainshift.plan.jobs import Result
from stainshift.report.results import Results
from stainshift.report.tables.all_tables import write_tables
from stainshift.steps.support.context import Context


def run(context: Context, result: Result) -> None:
    write_tables(Results(context.files, context.plan.study.report))
