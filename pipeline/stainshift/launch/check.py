"""Checking a study: opening every file, listing all problems at once, and planning if there are none."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from stainshift import PACKAGE
from stainshift.cohort import consistency
from stainshift.cohort.fingerprints import fingerprint
from stainshift.cohort.folds import dealt
from stainshift.cohort.samples import Sample
from stainshift.cohort.sheet import Row, conflicts, read_sheet
from stainshift.config.cluster import CLUSTER_FILE, Cluster
from stainshift.config.model_spec import ModelSpec
from stainshift.config.plugins import load_plugins_of
from stainshift.config.study import Study
from stainshift.config.study_file import Lender, resolve_study, study_file_keys, validated
from stainshift.config.yaml_files import read_yaml
from stainshift.core.code_keys import file_key, remembering_keys
from stainshift.core.errors import Problem
from stainshift.core.files import write_text
from stainshift.core.garbage import collector_paused
from stainshift.core.hashing import digest
from stainshift.core.result_files import RESULTS
from stainshift.launch.inspection import CACHE, Cache, inspect_all, read_cache
from stainshift.launch.outside import Outside
from stainshift.plan.jobs import QualityCheckJob
from stainshift.plan.plan import STATE, Plan
from stainshift.plan.planner import make_plan
from stainshift.slides.synthetic.cohort import draw_cohort
from stainshift.store import model_labels, model_owners, superseded
from stainshift.store.encoders import with_encoders
from stainshift.store.models import StoredModel, require_known_results, stored_models
from stainshift.store.study_outputs import StudyOutputs

OWNER = STATE / "study"
CODE_KEYS = STATE / "code-keys.json"
MAX_NAMED = 5
STAND_IN = "(no source)"


@dataclass
class Checked:
    study_file: Path
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    """Of the folder's present state. Unlike the plan's notes, they enter no result."""
    findings: list[str] = field(default_factory=list)
    """What trying the exported networks has shown."""
    samples: list[Sample] = field(default_factory=list)
    cluster: Cluster = field(default_factory=Cluster)
    plan: Plan | None = None

    def require_plan(self) -> Plan:
        if self.plan is None:
            raise Problem(*self.problems)
        return self.plan


def check(study_file: Path) -> Checked:
    """Return the study's samples and plan, or its problems."""
    with remembering_keys(study_file.absolute().parent / CODE_KEYS):
        return _check(study_file)


def _check(study_file: Path) -> Checked:
    checked = Checked(study_file.absolute())
    folder, name = checked.study_file.parent, study_file.name
    try:
        if (folder / CLUSTER_FILE).exists():
            checked.cluster = validated(Cluster, read_yaml(folder / CLUSTER_FILE), CLUSTER_FILE)
    except Problem as problem:
        checked.problems += problem.messages
    try:
        _require_usable_folder(folder, name)
        require_known_results(folder / RESULTS.provenance)
        with collector_paused():
            cache = read_cache(folder)
        before, written = [dict(part) for _, part in cache], read_yaml(study_file)
        load_plugins_of(written, folder)
        study = _study(written, name, checked.problems, partial(_lend, folder, cache))
        if study.phantom:
            draw_cohort(folder / study.samples, study.phantom)
        with collector_paused():
            rows, faults = read_sheet(folder, study.samples, folds=bool(study.folds))
        if study.folds and not faults:
            rows = dealt(rows, study.folds)
        elif study.folds:
            raise Problem(*faults)
        checked.problems += faults + conflicts(rows, allow_patient_overlap=study.allow_patient_overlap)
        if rows and study.source != STAND_IN:
            checked.problems += consistency.unknown_stains(study, {row.stain for row in rows}, name)
        checked.samples = inspect_all(folder, study, rows, cache, checked.problems)
        if checked.samples and len(checked.samples) == len(rows):
            outside = Outside(folder, study, checked.samples, cache)
            study = outside.checked_study()
            checked.problems += outside.problems
            checked.findings += outside.findings
        copies = _near_copies(checked.samples, cache)
        if [part for _, part in cache] != before:
            write_text(folder / CACHE, cache.model_dump_json(exclude_defaults=True))
        _name_absent_annotations(rows, cache, checked)
        checked.problems += consistency.repeated_images(checked.samples) + copies
        checked.problems += consistency.unclear_classes(study, checked.samples, name)
        if len(checked.samples) == len(rows):
            checked.problems += consistency.absent_classes(study, checked.samples, name)
        if "font" in study.report.model_fields_set:
            from stainshift.report.figures.style import require_font

            require_font(study.report.font)
        if not checked.problems:
            study = with_encoders(folder, study)
            with collector_paused():
                plan = _plan(folder, study, checked.samples)
            checked.warnings += superseded.announcements(StudyOutputs(folder, plan))
            checked.warnings += model_labels.kept_labels(folder, plan)
            checked.plan = plan
    except Problem as problem:
        checked.problems += problem.messages
    checked.problems = list(dict.fromkeys(checked.problems))
    return checked


def _near_copies(samples: list[Sample], cache: Cache) -> list[str]:
    """Return the problems of altered copies. The search is skipped for images that have passed it."""
    seen = sorted({f"{sample.group} {sample.sketch} {sample.pixels}" for sample in samples})
    if (key := digest(seen, file_key(PACKAGE / "cohort" / "near_copies.py"))) in cache.without_copies:
        return []
    from stainshift.cohort.near_copies import near_copies

    if not (problems := near_copies(samples)):
        cache.without_copies.clear()
        cache.without_copies[key] = True
    return problems


def _plan(folder: Path, study: Study, samples: list[Sample]) -> Plan:
    stored = stored_models(folder)
    names = {key: model.name for key, model in stored.items()}
    linked = {key for key, model in stored.items() if model_owners.is_anothers(folder, model)}
    plan = model_labels.located(folder, make_plan(study, samples, names, linked))
    for model in (stored[m.key] for m in plan.models if m.key in stored):
        if model.finished:
            model.card()  # Refuses a damaged or newer one.
    _require_snapshots(folder, plan)
    return plan


def _name_absent_annotations(rows: list[Row], cache: Cache, checked: Checked) -> None:
    """One that is away with its image is taken as unchanged, so that figures can be drawn without slides."""
    folder, away = checked.study_file.parent, []
    for row in rows:
        if row.annotation and row.annotation in cache.files and not (folder / row.annotation).is_file():
            if (folder / row.image).is_file():
                checked.problems.append(
                    row.fault(
                        f"{row.annotation} is missing, although its image is there. Bring it back, "
                        "or empty the cell to leave the image unlabelled."
                    )
                )
            else:
                away.append(row.annotation)
    if away:
        others = f" and {len(away) - MAX_NAMED:,} more" if len(away) > MAX_NAMED else ""
        checked.warnings.append(
            "These annotations are absent with their images, and are taken as they were when last seen: "
            f"{', '.join(away[:MAX_NAMED])}{others}."
        )


def _require_usable_folder(folder: Path, name: str) -> None:
    if braced := [part for part in (*folder.parts, *folder.resolve().parts) if {"{", "}"} & set(part)]:
        raise Problem(
            f"The study lies in the folder '{braced[0]}', and Snakemake takes braces in a path for "
            "wildcards. Rename that folder without braces."
        )
    owner = (folder / OWNER).read_text() if (folder / OWNER).is_file() else name
    if owner != name and (folder / owner).exists():
        raise Problem(
            f"This folder holds the study {owner}, whose results {name} would overwrite and whose models it "
            f"would prune. Move {name} into a folder of its own."
        )


def _require_snapshots(folder: Path, plan: Plan) -> None:
    for t in (probe.translation for job in plan.all_of(QualityCheckJob) for probe in job.probes):
        if t.model and t.epoch:
            stored = StoredModel(folder / plan.model_folder(t.model))
            if stored.finished and not stored.snapshot(t.epoch).exists():
                raise Problem(
                    f"{t.model} was trained without a snapshot of epoch {t.epoch}, which `stability` needs. "
                    "Set snapshot_epochs to what its model.json has."
                )


def _lend(folder: Path, cache: Cache, path: str) -> ModelSpec:
    """A model of another study, keyed by its weights. Once copied into the store, it may vanish there."""
    theirs = StoredModel(folder / Path(path).expanduser())
    weights = os.fspath(Path(path).expanduser() / theirs.weights.name)
    if theirs.damaged:
        raise Problem(f"{weights} is damaged: it is empty or cut short. Copy it from its study again.")
    if theirs.finished or weights in cache.files:
        cache.files[weights] = fingerprint(folder, weights, cache.files.get(weights))
        key = digest("borrowed", cache.files[weights].fingerprint)
        for stored in (theirs, stored_models(folder).get(key)):
            if stored and stored.finished:
                return stored.card().model.model_copy(update={"key": key})
    raise Problem(f"{path} holds no finished model. Name a folder under another study's models/.")


def _study(written: dict[str, Any], name: str, problems: list[str], lender: Lender) -> Study:
    """The study or, if it has faults, enough of it to go on and check the sheet and its files as well."""
    try:
        return resolve_study(written, name, lender)
    except Problem as problem:
        problems += problem.messages
    sound: dict[str, Any] = {
        "samples": written.get("samples"),
        "source": STAND_IN,
        "mpp": 100,
        "preset": "smoke",
    }
    for key in filter(written.__contains__, study_file_keys().model_fields):
        with suppress(Problem):
            resolve_study(sound | {key: written[key]}, name, lender)
            sound[key] = written[key]
    try:
        return resolve_study(sound, name, lender)
    except Problem:
        raise Problem from None
