"""Write the figures."""

from stainshift.plan.jobs import Result
from stainshift.report.figures.all_figures import write_figures
from stainshift.report.results import Results
from stainshift.steps.support.context import Context


def run(context: Context, result: Result) -> None:
    write_figures(Results(context.files, context.plan.study.report))
