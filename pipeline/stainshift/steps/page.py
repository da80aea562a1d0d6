"""Write the report as one self-contained page, and a card into each model's folder."""

from stainshift.core.result_files import RESULTS
from stainshift.plan.jobs import Result
from stainshift.report.page import write_page
from stainshift.report.results import Results
from stainshift.steps.cards.writing import write_cards
from stainshift.steps.support.context import Context


def run(context: Context, result: Result) -> None:
    results = Results(context.files, context.plan.study.report)
    write_page(results)
    if context.files is RESULTS:  # The scores of an unfinished study stay off the cards.
        write_cards(context.plan, results)
