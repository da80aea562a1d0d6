"""`stainshift init`: a study file for a folder of slides or a sample sheet, or in place of an earlier one."""

import math
import os
import re
import shlex
import sys
from dataclasses import replace
from pathlib import Path

from stainshift import BUNDLED
from stainshift.cohort.discovery import layouts
from stainshift.cohort.discovery.folders import walk
from stainshift.cohort.discovery.splitting import fill_in_splits
from stainshift.commands.archive_images import is_models_output
from stainshift.commands.init_sheet import SHEET, Sheet, completed_sheet, proposed_sheet, unused_path
from stainshift.commands.snakemake_options import MOST_JOBS, SnakemakeOptions, profile_path
from stainshift.config.cluster import CLUSTER_FILE, Cluster
from stainshift.config.presets import Preset
from stainshift.config.study_file import validated
from stainshift.config.yaml_files import read_yaml
from stainshift.core.errors import Problem, merge_similar
from stainshift.core.files import read_text, write_bytes, write_text
from stainshift.core.gpu_cards import show_only
from stainshift.core.hashing import digest
from stainshift.launch.cost.machine import Machine, usable_cores
from stainshift.launch.design.designer import ABOUT_THE_DATA, STUDY, Design, Wishes, design
from stainshift.launch.design.keys import Key, text_of
from stainshift.launch.design.summary import summary
from stainshift.launch.usable_gpus import survey_gpus

SHEET_ENDINGS = ".csv", ".tsv", ".txt", ".xlsx"
USERS_SHEETS = "samples.tsv", "samples.xlsx"
"""A folder that holds one of these has its sheet already."""
ASSUMED_TFLOPS = 20
"""What a cluster's GPU is taken to sustain if `cluster.yaml` does not say: that of an older card."""
ASSUMED = (
    f"The cluster's GPUs are taken to reach {ASSUMED_TFLOPS} TFLOP/s. `stainshift check --profile` measures "
    f"them, for the key `tflops` of {CLUSTER_FILE}."
)
OVERLAP = Key(
    "allow_patient_overlap",
    True,
    "The official split has most of its test patients in training too, so its scores are too high.",
)
KEPT = "As the earlier study file had it."
DRAFT = (
    "# Draft {}. Once its problems are put right, `stainshift init` on this file fits it to your hours.\n\n"
)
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
    text = text.replace(f"\nsamples: {SHEET}\n", "\n" + text_of([Key("samples", sheet.path.name)]))
    write_text(folder / STUDY, text + "\n" * bool(wishes.stated) + text_of(wishes.stated))
    return f"Wrote {folder / STUDY}. The preset is {preset}, and `stainshift check` prints what it costs."


def _as_draft(text: str) -> str:
    return DRAFT.format(digest(text)) + text


def _holds_work(study_file: Path) -> bool:
    """Return whether something has this path, other than a draft that nobody has edited."""
    text = study_file.read_text(errors="replace") if study_file.is_file() else ""
    return os.path.lexists(study_file) and text != _as_draft(text.partition("\n\n")[2])


def _machine(folder: Path, profile: str | None) -> tuple[Machine, Cluster, list[str]]:
    """Return where the jobs will run, the settings by which to price them, and warnings."""
    stated = read_yaml(folder / CLUSTER_FILE) if (folder / CLUSTER_FILE).exists() else {}
    cluster = validated(Cluster, stated, CLUSTER_FILE)
    options = SnakemakeOptions(["--profile", profile_path(profile)]) if profile else None
    if options and options.executor:
        jobs = options.at_once or MOST_JOBS
        machine = Machine(jobs, jobs * cluster.use_gpus, is_cluster=True)
        if cluster.tflops or not cluster.use_gpus:
            return machine, cluster, []
        return machine, cluster.model_copy(update={"tflops": ASSUMED_TFLOPS}), [ASSUMED]
    cards, faults = survey_gpus() if cluster.use_gpus else ([], [])
    if cards and faults:
        show_only(cards)  # The estimate times the first.
    cores = min(usable_cores(), (options.at_once if options else None) or usable_cores())
    here = {"use_gpus": bool(cards), "tflops": cluster.tflops if cards else None}
    return Machine(cores, len(cards)), cluster.model_copy(update=here), faults


def _replace(study_file: Path, text: str) -> str:
    """Write the study file, and return a sentence on the earlier one if that was worth keeping."""
    kept = ""
    if _holds_work(study_file):
        earlier = unused_path(study_file.parent, study_file.stem, f"{study_file.suffix}.old")
        write_bytes(earlier, study_file.read_bytes())
        kept = f" The earlier one is now {earlier.name}."
    write_text(study_file, text)
    return kept


def _design_study(
    study_file: Path, sheet: Sheet, wishes: Wishes, profile: str | None, *, is_new_sheet: bool
) -> str:
    """Problems are expected of a sheet that was just proposed, and an error of any other."""
    folder = study_file.parent
    machine, cluster, warnings = _machine(folder, profile)
    print("Opening the images, and timing this machine", file=sys.stderr)
    relative = sheet.path.relative_to(folder) if sheet.path.is_relative_to(folder) else sheet.path
    found = design(folder, relative.as_posix(), wishes, machine, cluster)
    warned = "".join(f"\nWarning: {warning}" for warning in warnings)
    if isinstance(found, Design):
        kept = _replace(study_file, text_of(found.keys))
        run = shlex.join(["stainshift", "run", str(study_file), *(["--profile", profile] if profile else [])])
        wrote = f"Wrote {study_file}, which gives the reason for each choice.{kept}"
        return f"{wrote}\n\n{summary(found, machine)}{warned}\n\nNext: {run}"
    if _holds_work(study_file) or not (is_new_sheet or found.may_need_keys):
        raise Problem(*found.problems)
    write_text(study_file, _as_draft(text_of(found.keys)))
    again = shlex.join(["stainshift", "init", str(study_file)])
    told = (
        f"{study_file} is only a draft, since the study cannot run yet:\n"
        + "".join(f"- {problem}\n" for problem in merge_similar(found.problems))
        + f"Put that right, and run `{again}` with your --goal and --hours.{warned}"
    )
    if not is_new_sheet:
        raise Problem(told)
    return told


def _require_sound_options(slides: Path, shipped: str | None, wishes: Wishes, profile: str | None) -> None:
    if wishes.hours is not None and not 0 < wishes.hours < math.inf:
        raise Problem(f"--hours is {wishes.hours:g}. Give a time above zero, such as 0.5.")
    if shipped and (wishes.goal or wishes.hours or profile or _is_study_file(slides)):
        raise Problem(
            "--study copies a study as it is, for a folder or a sheet. It takes no goal, hours or profile."
        )
    if wishes.goal == "papers" and wishes.hours:
        raise Problem("--goal papers has no budget. Leave out --hours, or use --goal translate.")


def _is_study_file(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml") and path.is_file()


def _sheet_of(study_file: Path) -> Path:
    sheet = study_file.parent / Path(str(read_yaml(study_file).get("samples") or SHEET)).expanduser()
    if not sheet.is_file():
        raise Problem(f"The sample sheet {sheet} is missing. Correct `samples` in {study_file.name}.")
    return sheet


def _with_earlier_keys(wishes: Wishes, study_file: Path) -> Wishes:
    written = read_yaml(study_file)
    kept = [Key(name, written[name], KEPT) for name in ABOUT_THE_DATA if written.get(name) is not None]
    return replace(wishes, stated=tuple(kept), may_fold=bool(written.get("folds")))


def _given_sheet(slides: Path, reads_names: bool) -> Path | None:
    """Return the sheet that the user has named, directly or in a study file, or has put into the folder."""
    if _is_study_file(slides) or (slides.is_file() and slides.suffix.lower() in SHEET_ENDINGS):
        if reads_names:
            raise Problem(
                "--pattern and --official-split are for a folder. Leave them out, or name the folder."
            )
        return _sheet_of(slides) if _is_study_file(slides) else slides
    if not slides.is_dir():
        raise Problem(f"{slides} is not a folder, a sheet or a study file. Name the folder of your slides.")
    if taken := [name for name in (STUDY, SHEET) if os.path.lexists(slides / name)]:
        raise _exists(slides / taken[0])
    found = [slides / name for name in USERS_SHEETS if (slides / name).is_file() and not reads_names]
    if len(found) > 1:
        raise Problem(f"{slides} holds {' and '.join(USERS_SHEETS)}. Name one in place of the folder.")
    return next(iter(found), None)


def _exists(path: Path) -> Problem:
    return Problem(
        f"{path} exists, and nothing was written. Move it away to start anew, or design a study from it "
        f"with `{shlex.join(['stainshift', 'init', str(path)])}`."
    )


def write_study(
    slides: Path,
    shipped: str | None,
    *,
    goal: str | None = None,
    hours: float | None = None,
    profile: str | None = None,
    preset: Preset | None = None,
    mpp: float | None = None,
    official_split: bool = False,
    pattern: str | None = None,
) -> str:
    """Write the study file and, for a folder, its sheet. Return what to tell the user."""
    wishes = Wishes(goal, hours, preset, (OVERLAP,) * official_split)
    _require_sound_options(slides, shipped, wishes, profile)
    given, text, hint = (
        _given_sheet(slides, bool(pattern or official_split)),
        shipped and _shipped(shipped),
        "",
    )
    folder = slides if slides.is_dir() else slides.parent
    if _is_study_file(study_file := slides):
        wishes = _with_earlier_keys(wishes, study_file)
    elif _holds_work(study_file := folder / STUDY):
        raise _exists(study_file)
    if not os.access(folder, os.W_OK):
        raise Problem(
            f"{folder} is read-only, and a study's results go there. Make a folder of your own with links "
            "to what this one holds, and name that."
        )
    if given:
        sheet = completed_sheet(given, mpp)
    else:
        contents = walk(folder, skip=lambda path: is_models_output(path, folder))
        layout = shipped or (None if pattern else layouts.recognise(contents.files))
        if layout and not (shipped or goal or hours or profile):
            text, hint = _shipped(layout), LAYOUT_HINT.format(layout)
        sheet = proposed_sheet(
            folder, contents, layout, mpp=mpp, official_split=official_split, pattern=pattern
        )
    if text:
        told = _copy_study(folder, text, sheet, wishes)
    else:
        wishes = replace(wishes, may_fold=wishes.may_fold or sheet.is_split_proposed)
        told = _design_study(study_file, sheet, wishes, profile, is_new_sheet=not given)
    return "\n".join(filter(None, [sheet.told, told, hint])) + sheet.left_out


def propose_split(slides: Path) -> str:
    """Fill in the empty splits of this sheet, or of that of the study in this folder."""
    named = read_yaml(slides / STUDY).get("samples") if (slides / STUDY).is_file() else None
    sheet = slides if slides.is_file() else slides / str(named or SHEET)
    if not sheet.is_file():
        raise Problem(f"{sheet} is missing. Run init without --split first, and fill in the patients.")
    return fill_in_splits(sheet)
