"""Asking for the tissue rule where the default would train a folder's models of rule `texture` again."""

import json
from contextlib import suppress
from pathlib import Path

from stainshift.config.patches import TissueSettings
from stainshift.core.errors import Problem
from stainshift.core.result_files import RESULTS
from stainshift.core.wording import counted
from stainshift.plan.plan import PLANS, Plan
from stainshift.plan.planner import make_plan
from stainshift.store.models import stored_models

TEXTURE = TissueSettings(rule="texture")


def _planned_with_texture(plan: Plan) -> set[str]:
    study = plan.study.model_copy(update={"tissue": TEXTURE})
    return {model.key for model in make_plan(study, list(plan.samples.values()), {}).models}


def _recorded_with_texture(folder: Path) -> set[str]:
    """The keys that earlier launches and results name, which also covers a study that has changed since."""
    names: list[str] = []
    for path in (*(folder / PLANS).glob("[!.]*.json"), folder / RESULTS.provenance):
        with suppress(OSError, ValueError, KeyError, TypeError):  # The results may be absent, or the user's.
            record = json.loads(path.read_bytes())
            record = record["plan"] if path.parent == folder / PLANS else record
            if record["study"]["tissue"]["rule"] == TEXTURE.rule:
                names += record["jobs"] if "jobs" in record else record["models"]
    return {name.rpartition("-")[2] for name in names}


def require_tissue_rule(folder: Path, plan: Plan, file_name: str) -> None:
    if "rule" in plan.study.tissue.model_fields_set:
        return
    planned = {model.key for model in plan.models}
    left_behind = {
        key
        for key, model in stored_models(folder).items()
        if key not in planned
        and not model.name.endswith("-borrowed")
        and (model.finished or model.damaged or model.checkpoint_steps() or model.in_training)
    }
    if not left_behind:
        return
    found = left_behind & (_planned_with_texture(plan) | _recorded_with_texture(folder))
    if found:
        default = TissueSettings().rule
        raise Problem(
            f"This folder has {counted(len(found), 'finished or paused model')} of the tissue rule texture, "
            f"but {file_name} names no rule and the default is {default}. Add one of these lines to it:\n"
            "    tissue: {rule: texture}    # keeps the models and their masks\n"
            f"    tissue: {{rule: {default}}}    # better masks; trains every model again, and deletes none"
        )
