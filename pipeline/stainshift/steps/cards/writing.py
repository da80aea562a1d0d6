"""Writing the cards. They are no outputs of Snakemake and no source of anything, so none makes a job run."""

import logging
from pathlib import Path

from stainshift.core.files import write_text
from stainshift.plan.jobs import TrainJob
from stainshift.plan.plan import Plan
from stainshift.report.results import Results
from stainshift.steps.cards.facts import card_facts
from stainshift.steps.cards.scores import ModelScores
from stainshift.steps.cards.text import card_text
from stainshift.store.model_owners import is_anothers
from stainshift.store.models import StoredModel

log = logging.getLogger(__name__)


def write_cards(plan: Plan, results: Results) -> None:
    """Write the card of each model that is in the study's store. The current folder is the study's."""
    models = {job.name: StoredModel(plan.model_folder(job.name)) for job in plan.all_of(TrainJob)}
    settings = {
        name: stored.card().model.settings
        for name, stored in models.items()
        if stored.finished and not is_anothers(Path(), stored)
    }
    scores = ModelScores(plan, results, settings)
    for job in plan.all_of(TrainJob, tuple(settings)):
        stored = models[job.name]
        output = stored.readme_output
        if output.is_users(stored.readme):
            log.warning("%s was written or edited by somebody else, and is kept as it is.", stored.readme)
            continue
        text = card_text(card_facts(plan, results, job, settings[job.name], scores.by_model[job.name]))
        try:
            with output.writing(made_from=None):
                write_text(stored.readme, text)
        except PermissionError:
            log.warning("%s is read-only, so its card is not written.", stored.folder)
