"""Making the stored models' folders and `model.json` follow the study's names of stains and of the class.

A model is found by its key, which holds no name. So a corrected label retrains nothing.
"""

import re
from collections import defaultdict
from pathlib import Path

from stainshift.config.model_spec import NAMELESS, ModelSpec
from stainshift.core.errors import Problem
from stainshift.core.files import write_text
from stainshift.core.hashing import slug
from stainshift.plan.jobs import TrainJob
from stainshift.plan.plan import Plan
from stainshift.store import model_owners
from stainshift.store.models import StoredModel, stored_models


def located(folder: Path, plan: Plan) -> Plan:
    """The plan, knowing where its models are now. A later launch may have renamed them."""
    stored = stored_models(folder)
    found = {model.folder: stored[model.key].folder.name for model in plan.models if model.key in stored}
    return plan.model_copy(update={"folders": {name: now for name, now in found.items() if now != name}})


def kept_labels(folder: Path, plan: Plan) -> list[str]:
    """A warning for each linked model whose stains another study names differently."""
    warnings = []
    for model in plan.models:
        stored = StoredModel(folder / plan.model_folder(model.folder))
        if stored.finished and model_owners.is_anothers(folder, stored):
            theirs = stored.card().model.stains
            if theirs != model.stains:
                warnings.append(
                    f"{stored.folder.name} is linked from another study, which calls its stains "
                    f"{' and '.join(theirs)}, not {' and '.join(model.stains)}. `translate --to` takes "
                    "those names. Replace the link with a copy to have this sheet's."
                )
    return warnings


def relabel(folder: Path, plan: Plan) -> None:
    """Rename the stored models after the sheet's stains.

    Only the study's controller may call this. A model that is in training waits for the next call.
    """
    plan = located(folder, plan)
    lent = _labels_of_lenders(folder, plan)
    _relabel(folder, plan)
    if _labels_of_lenders(folder, plan) != lent:
        raise Problem(
            "A model that the study names under `model:` has just had its stains corrected after the sheet, "
            "which changes the plan. Run again."
        )


def _labels_of_lenders(folder: Path, plan: Plan) -> list[tuple[str, ...]]:
    own = (
        path for path in model_owners.borrowed_folders(folder, plan) if path.is_relative_to(folder.resolve())
    )
    return sorted(stored.card().model.stains for stored in map(StoredModel, own) if stored.finished)


def _relabel(folder: Path, plan: Plan) -> None:
    new_names: dict[str, set[str]] = defaultdict(set)
    for job in plan.all_of(TrainJob):
        model = job.model
        stored = StoredModel(folder / plan.model_folder(job.name))
        if _may_change(folder, stored):
            if stored.finished and model_owners.was_trained_here(folder, stored):
                for old, new in zip(stored.card().model.stains, model.stains, strict=True):
                    new_names[old].add(new)
            _name_class(stored, model)
            _rename(folder, plan, stored, model.name, model.stains, in_card=not job.borrowed_from)
    renamed = {old: min(new) for old, new in new_names.items() if len(new) == 1 and new != {old}}
    if not renamed:
        return
    planned = {model.key for model in plan.models}
    for key, stored in stored_models(folder).items():
        if key not in planned and model_owners.was_trained_here(folder, stored):
            _rename_unused(folder, plan, stored, renamed)


def _name_class(stored: StoredModel, model: ModelSpec) -> None:
    """Give a segmenter's card the study's name for its class. A card without one gets only a real name."""
    name = model.class_name
    if name and stored.finished and name != (stored.card().model.class_name or NAMELESS):
        stored.amend_card(class_name=name)


def _may_change(folder: Path, stored: StoredModel) -> bool:
    return stored.folder.is_dir() and not stored.in_training and not model_owners.is_anothers(folder, stored)


def _rename_unused(folder: Path, plan: Plan, stored: StoredModel, renamed: dict[str, str]) -> None:
    """Relabel a model that is no longer planned. It learnt from the same mislabelled images as the rest."""
    try:
        old = stored.card().model.stains
    except Problem:
        return
    stains = tuple(renamed.get(stain, stain) for stain in old)
    if len(set(stains)) == len(old) and _may_change(folder, stored):
        slugs = {slug(before): slug(after) for before, after in renamed.items()}
        words = "|".join(sorted(slugs, key=len, reverse=True))
        name = re.sub(f"(?<=-)(?:{words})(?=-)", lambda word: slugs[word[0]], stored.name)
        if stains != old:  # No report writes this model's card again, and it would name the wrong stains.
            for path in stored.readme_files():
                path.unlink(missing_ok=True)
        _rename(folder, plan, stored, name, stains, in_card=True)


def _rename(
    folder: Path, plan: Plan, stored: StoredModel, name: str, stains: tuple[str, ...], *, in_card: bool
) -> None:
    """Give a model's folder and `model.json` this name and these stains.

    `in_card` is false for a borrowed model, whose `model.json` keeps the name that its lender gave it.
    """
    if stored.finished:
        spec = stored.card().model
        if spec.stains != stains or (in_card and name != stored.name):
            stored.amend_card(name=name if in_card else spec.name, stains=stains)
    elif stored.unfinished_file.is_file():
        spec = ModelSpec.model_validate_json(stored.unfinished_file.read_bytes())
        write_text(
            stored.unfinished_file, spec.model_copy(update={"name": name, "stains": stains}).model_dump_json()
        )
    destination = stored.folder.with_name(f"{name}-{stored.key}")
    if (
        destination.is_symlink()
        and destination != stored.folder
        and destination.resolve() == stored.folder.resolve()
    ):
        destination.unlink()  # An earlier renaming left it.
    if not destination.exists() and not destination.is_symlink():
        borrowed = stored.folder.resolve() in model_owners.borrowed_folders(folder, plan)
        named_elsewhere = borrowed or model_owners.other_users(folder, stored)
        model_owners.move(folder, stored, destination)
        if named_elsewhere:
            stored.folder.symlink_to(destination.name)
