"""`stainshift init`: a study file for a folder of slides or for a sample sheet."""

import math
import os
import re
import shlex
from dataclasses import replace
from pathlib import Path

from stainshift import BUNDLED
from stainshift.cohort.discovery import layouts
from stainshift.cohort.discovery.folders import walk
from stainshift.cohort.discovery.splitting import fill_in_splits
from stainshift.commands.archive_images import is_models_output
from stainshift.commands.init_sheet import SHEET, Sheet, completed_sheet, proposed_sheet
from stainshift.commands.snakemake_options import MOST_JOBS, SnakemakeOptions, profile_path
from stainshift.config.cluster import CLUSTER_FILE, Cluster
from stainshift.config.presets import Preset
from stainshift.config.study_file import read_yaml, validated
from stainshift.core.errors import Problem, merge_similar
from stainshift.core.files import read_text, write_text
from stainshift.core.hashing import digest
from stainshift.launch.cost.machine import Machine, usable_cores
from stainshift.launch.design.designer import OVERLAP, STUDY, Wishes, design
from stainshift.launch.design.keys import Key, text_of
from stainshift.launch.design.summary import summary
from stainshift.launch.usable_gpus import survey_gpus

SHEET_ENDINGS = ".csv", ".tsv", ".txt", ".xlsx"
USERS_SHEETS = "samples.tsv", "samples.xlsx"
"""A folder that holds one of these has its sheet already."""
ASSUMED_TFLOPS = 20
"""What a cluster's GPU is taken to sustain if `cluster.yaml` does not say: that of an older card."""
DRAFT = "# Draft {}. Unless you edit it, `stainshift init` on its sheet replaces it.\n\n"
LAYOUT_HINT = (
    "This is the shipped study {}, at the paper's size. For one that fits your machine, give --hours."
)


def _shipped(name: str) -> str:
    files = {path.stem: path for path in sorted((BUNDLED / "workflow" / "studies").glob("*.yaml"))}
    if name not in files:
        raise Problem(f"No study named '{name}' is shipped. There are: {', '.join(files)}.")
    return read_text(files[name])


def _copy_study(folder: Path, text: str, sheet: Sheet, wishes: Wishes) -> str:
    preset = wishes.preset or "paper"
    text = re.sub("(?m)^preset: paper$", f"preset: {preset}", text)
    text = text.replace(f"\nsamples: {SHEET}\n", "\n" + text_of([Key("samples", sheet.name)]))
    overlap = [Key("allow_patient_overlap", True, OVERLAP)] * wishes.allow_patient_overlap
    write_text(folder / STUDY, text + "\n" * bool(overlap) + text_of(overlap))
    return f"Wrote {folder / STUDY}. The preset is {preset}, and `stainshift check` prints what it costs."


def _as_draft(text: str) -> str:
    return DRAFT.format(digest(text)) + text


def _is_untouched_draft(study_file: Path) -> bool:
    text = study_file.read_text(errors="replace") if study_file.is_file() else ""
    return text == _as_draft(text.partition("\n\n")[2])


def _machine(folder: Path, profile: str | None) -> tuple[Machine, Cluster, list[str]]:
    """Return where the jobs will run, the settings by which to price them, and warnings."""
    stated = read_yaml(folder / CLUSTER_FILE) if (folder / CLUSTER_FILE).exists() else {}
    cluster = validated(Cluster, stated, CLUSTER_FILE)
    if profile and SnakemakeOptions(["--profile", profile_path(profile)]).executor:
        machine = Machine(MOST_JOBS, MOST_JOBS * cluster.use_gpus, is_cluster=True)
        if cluster.tflops or not cluster.use_gpus:
            return machine, cluster, []
        assumed = (
            f"The cluster's GPUs are taken to reach {ASSUMED_TFLOPS} TFLOP/s. `stainshift check --profile` "
            f"measures them, for the key `tflops` of {CLUSTER_FILE}."
        )
        return machine, cluster.model_copy(update={"tflops": ASSUMED_TFLOPS}), [assumed]
    cards, faults = survey_gpus() if cluster.use_gpus else ([], [])
    return Machine(usable_cores(), len(cards)), cluster.model_copy(update={"use_gpus": bool(cards)}), faults


def _design_study(folder: Path, sheet: Sheet, wishes: Wishes, profile: str | None, *, or_draft: bool) -> str:
    machine, cluster, warnings = _machine(folder, profile)
    found = design(folder, sheet.name, replace(wishes, may_fold=sheet.is_split_proposed), machine, cluster)
    warned = "".join(f"\nWarning: {warning}" for warning in warnings)
    if not found.problems:
        write_text(folder / STUDY, text_of(found.keys))
        run = shlex.join(
            ["stainshift", "run", str(folder / STUDY), *(["--profile", profile] if profile else [])]
        )
        wrote = f"Wrote {folder / STUDY}, which gives the reason for each choice."
        return f"{wrote}\n\n{summary(found, machine)}{warned}\n\nNext: {run}"
    if not or_draft:
        raise Problem(*found.problems)
    write_text(folder / STUDY, _as_draft(text_of(found.keys)))
    again = shlex.join(["stainshift", "init", str(folder / sheet.name)])
    return (
        f"{folder / STUDY} is only a draft, since the study cannot run yet:\n"
        + "".join(f"- {problem}\n" for problem in merge_similar(found.problems))
        + f"Put that right, and run `{again}`, with any --goal and --hours.{warned}"
    )


def _require_sound_options(shipped: str | None, wishes: Wishes, profile: str | None) -> None:
    if wishes.hours is not None and not 0 < wishes.hours < math.inf:
        raise Problem(f"--hours is {wishes.hours:g}. Give a time above zero, such as 0.5.")
    if shipped and (wishes.goal or wishes.hours or wishes.classes or profile):
        raise Problem(
            "--study copies a study as it is. Leave out --goal, --hours, --class and --profile, or --study."
        )
    if wishes.goal == "papers" and wishes.hours:
        raise Problem("--goal papers has no budget. Leave out --hours, or use --goal translate.")


def _given_sheet(slides: Path, reads_names: bool) -> Path | None:
    """Return the sheet that the user has named, or has put into the folder."""
    if slides.is_file() and slides.suffix.lower() in SHEET_ENDINGS:
        if reads_names:
            raise Problem(
                "--pattern and --official-split are for a folder. Leave them out, or name the folder."
            )
        return slides
    if not slides.is_dir():
        raise Problem(f"{slides} is not a folder or a sample sheet. Name the folder that holds your slides.")
    if taken := [name for name in (STUDY, SHEET) if os.path.lexists(slides / name)]:
        raise Problem(
            f"{slides / taken[0]} exists, and nothing was written. Move it away to start anew. To design a "
            "study for a sheet that you have, name the sheet in place of the folder."
        )
    found = [slides / name for name in USERS_SHEETS if (slides / name).is_file() and not reads_names]
    if len(found) > 1:
        raise Problem(f"{slides} holds {' and '.join(USERS_SHEETS)}. Name one in place of the folder.")
    return next(iter(found), None)


def write_study(
    slides: Path,
    shipped: str | None,
    *,
    goal: str | None = None,
    hours: float | None = None,
    profile: str | None = None,
    classes: tuple[str, ...] = (),
    preset: Preset | None = None,
    mpp: float | None = None,
    official_split: bool = False,
    pattern: str | None = None,
) -> str:
    """Write the study file and, for a folder, its sheet. Return what to tell the user."""
    wishes = Wishes(goal, hours, preset, classes, allow_patient_overlap=official_split)
    _require_sound_options(shipped, wishes, profile)
    given, hint = _given_sheet(slides, bool(pattern or official_split)), ""
    folder, text = given.parent if given else slides, shipped and _shipped(shipped)
    if os.path.lexists(folder / STUDY) and not _is_untouched_draft(folder / STUDY):
        raise Problem(f"{folder / STUDY} exists, and nothing was written. Move it away to design anew.")
    if not os.access(folder, os.W_OK):
        raise Problem(
            f"{folder} is read-only, and a study's results go beside its sheet. Make a folder of your own "
            "with links to what this one holds, and name that."
        )
    if given:
        sheet = completed_sheet(given, mpp)
    else:
        contents = walk(folder, skip=lambda path: is_models_output(path, folder))
        layout = shipped or (None if pattern else layouts.recognise(contents.files))
        if layout and not (shipped or goal or hours or classes or profile):
            text, hint = _shipped(layout), LAYOUT_HINT.format(layout)
        sheet = proposed_sheet(
            folder, contents, layout, mpp=mpp, official_split=official_split, pattern=pattern
        )
    if text:
        told = _copy_study(folder, text, sheet, wishes)
    else:
        told = _design_study(folder, sheet, wishes, profile, or_draft=not given)
    return "\n".join(filter(None, [sheet.told, told, hint])) + sheet.left_out


def propose_split(slides: Path) -> str:
    """Fill in the empty splits of this sheet, or of that of the study in this folder."""
    named = read_yaml(slides / STUDY).get("samples") if (slides / STUDY).is_file() else None
    sheet = slides if slides.is_file() else slides / str(named or SHEET)
    if not sheet.is_file():
        raise Problem(f"{sheet} is missing. Run init without --split first, and fill in the patients.")
    return fill_in_splits(sheet)
