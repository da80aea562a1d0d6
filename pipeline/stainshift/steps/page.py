"""Write the report as one self-contained page."""

from stainshift.plan.jobs import Result
from stainshift.report.page import write_page
from stainshift.report.results import Results
from stainshift.steps.support.context import Context


def run(context: Context, result: Result) -> None:
    write_page(Results(context.files, context.plan.study.report))
