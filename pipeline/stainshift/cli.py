"""The `stainshift` command."""

import json
import signal
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import typer
from rich.console import Console
from rich.table import Table

from stainshift.launch.site_check import check_site
from stainshift.steps import housekeeping
from stainshift.steps.check import Checked
from stainshift.steps.check import check as check_study
from stainshift.steps.launcher import run_study
from stainshift.steps.obstacles import obstacles
from stainshift.steps.so_far import write_report_so_far
from stainshift.study.base import Problem
from stainshift.study.cohort import cohort_rows
from stainshift.study.jobs import TrainJob
from stainshift.study.presets import Preset

app = typer.Typer(
    help="Stain translation studies, from whole-slide images to a report.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
StudyFile = Annotated[Path, typer.Argument(metavar="STUDY.yaml", help="The study file.")]
ModelFolder = Annotated[Path, typer.Argument(metavar="MODEL_DIR", help="A folder under a study's models/.")]
Image = Annotated[Path, typer.Argument(metavar="IMAGE", help="A slide or any other image.")]
Output = Annotated[Path, typer.Option("--output", "-o", help="The file to write.")]
PixelSize = Annotated[
    float | None, typer.Option(min=0.01, max=100, help="Overrides the image's µm per pixel.")
]
SceneNumber = Annotated[int | None, typer.Option(min=1, help="Which scene of a TIFF that has several.")]


@contextmanager
def _problems_listed() -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        print(problem.listing(), file=sys.stderr)
        raise typer.Exit(2) from None
    except OSError as error:
        print(f"Error: {error}", file=sys.stderr)
        raise typer.Exit(1) from None


@app.command(
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
    options_metavar="[STUDY.yaml] [SNAKEMAKE OPTIONS AND TARGETS]",
)
def run(context: typer.Context) -> None:
    """Check a study, then run it. Without one, run the demo in the current folder.

    Options such as -n, --cores 8 and --profile slurm go to Snakemake.
    """
    with _problems_listed():
        raise typer.Exit(run_study(context.args))


def _as_json(checked: Checked) -> str:
    samples = [
        sample.model_dump(exclude={"image", "annotation", "roles", "pixels", "sketch"}, exclude_none=True)
        for sample in checked.samples
    ]
    models = [
        {"name": model.name, "key": model.key, "kind": model.settings.kind}
        for model in (checked.plan.models if checked.plan else ())
    ]
    return json.dumps({"samples": samples, "problems": checked.problems, "models": models}, indent=2)


def _label(job: TrainJob) -> str:
    kind = job.model.settings.kind
    if kind == "adapted":
        return f"U-Net {job.method}"
    if kind in ("segmentation", "classification"):
        return f"{kind} after {job.method}"
    return job.method + " (from another study)" * bool(job.borrowed_from)


def _print_table(header: list[str], rows: list[list[str]]) -> None:
    table = Table(*header, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    Console(markup=False, emoji=False, highlight=False).print(table)


def _print_warnings(checked: Checked) -> None:
    for warning in checked.warnings:
        print(f"Warning: {warning}", file=sys.stderr)


def _print_plan(checked: Checked) -> None:
    if checked.samples:
        header, *rows = cohort_rows(checked.samples)
        _print_table(header, rows)
    for note in (note for sample in checked.samples for note in sample.notes):
        print(f"Warning: {note}")
    if checked.plan:
        trainings = checked.plan.all_of(TrainJob)
        print(f"\nThe plan has {len(trainings)} models:")
        for (label, stains), seeds in Counter((_label(job), job.model.stains) for job in trainings).items():
            print(f"  {seeds} × {label}: {' ↔ '.join(stains)}")
        for note in checked.plan.notes:
            print(f"Note: {note}")


def _try_cluster(checked: Checked, profile: str, wait_minutes: float) -> None:
    """Adds its problems, and the card's speed unless cluster.yaml states one."""
    print(f"Trying the cluster with tiny jobs. Waiting up to {wait_minutes:g} minutes.", file=sys.stderr)
    folder, cluster = checked.study_file.parent, checked.cluster
    site = check_site(folder, checked.require_plan(), cluster, profile, wait_minutes)
    print(*site.lines, "", sep="\n", file=sys.stderr)
    checked.problems += site.problems
    checked.cluster = cluster.model_copy(update={"tflops": cluster.tflops or site.tflops})


def _print_estimate(checked: Checked) -> None:
    from stainshift.steps.estimate import Estimator  # Needs torch, which `run` and `--json` do without.

    estimator = Estimator(checked.require_plan(), checked.cluster)
    if stages := estimator.stages(checked.study_file.parent):
        print(f"\nStill to do, {estimator.basis}:")
        _print_table(
            ["Stage", "Jobs", "Device hours", "Disk (GB)"],
            [
                [name, str(own.jobs), f"{own.seconds / 3600:,.3f}", f"{own.disk_bytes / 1e9:,.3f}"]
                for name, own in stages.items()
            ],
        )


@app.command()
def check(
    study: StudyFile,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    profile: Annotated[
        Literal["slurm", "generic"] | None, typer.Option(help="Also try this cluster with two tiny jobs.")
    ] = None,
    wait: Annotated[float, typer.Option(min=0, metavar="MINUTES", help="How long those may take.")] = 10,
) -> None:
    """Open every slide and annotation, list all problems, and print the plan with its cost."""
    with _problems_listed():
        checked = check_study(study)
        if checked.plan:
            checked.problems += obstacles(checked.study_file.parent, checked.plan)
        _print_warnings(checked)
        if profile and checked.plan:
            _try_cluster(checked, profile, wait)
        if as_json:
            print(_as_json(checked))
        else:
            _print_plan(checked)
            _print_estimate(checked)
        if checked.problems:
            raise Problem(*checked.problems)


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder of slides.")],
    study: Annotated[str | None, typer.Option(metavar="NAME", help="Copy this shipped study file.")] = None,
    mpp: Annotated[
        float | None, typer.Option(min=0.01, help="µm per pixel of images that state none.")
    ] = None,
    preset: Annotated[
        Preset | None, typer.Option(help="The study's preset. Default: gpu where there is a GPU, else paper.")
    ] = None,
    official_split: Annotated[
        bool, typer.Option("--official-split", help="For GlaS: the challenge's split, which leaks patients.")
    ] = False,
    pattern: Annotated[
        str | None, typer.Option(help="What the file names hold, such as '{patient}_{stain}_*'.")
    ] = None,
    split: Annotated[
        bool, typer.Option("--split", help="Only fill in the empty splits of the existing sheet, by patient.")
    ] = False,
) -> None:
    """Write a study file and a sample sheet for a folder of slides."""
    from stainshift.steps.init import propose_split, write_study  # The others start without slide readers.

    with _problems_listed():
        if not split:
            print(
                write_study(
                    folder, study, preset=preset, mpp=mpp, official_split=official_split, pattern=pattern
                )
            )
        elif study or mpp or preset or official_split or pattern:
            raise Problem(
                "--split changes only the splits of an existing sheet. Give it without other options."
            )
        else:
            print(propose_split(folder))


@app.command()
def status(study: StudyFile) -> None:
    """Show how far each model is."""
    with _problems_listed():
        states = housekeeping.states(study.parent, check_study(study).require_plan())
        width = max(map(len, states), default=0)
        for name, state in states.items():
            print(f"{name:{width}}  {state}")


@app.command()
def report(study: StudyFile) -> None:
    """Write a report of what has finished so far, also while the study runs."""
    with _problems_listed():
        print(f"The report is {write_report_so_far(study)}")


@app.command()
def translate(
    model: ModelFolder,
    image: Image,
    to: Annotated[str, typer.Option(metavar="STAIN", help="The stain to translate into.")],
    output: Output,
    mpp: PixelSize = None,
    scene: SceneNumber = None,
    epoch: Annotated[int | None, typer.Option(min=1, help="Use this epoch's snapshot.")] = None,
) -> None:
    """Translate a whole slide into a pyramidal TIFF, at the model's resolution."""
    from stainshift.steps.applying import translate_image  # The other commands start without torch.

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Removes the partial file, as Ctrl-C does.
    with _problems_listed():
        translate_image(model, image, output, to=to, mpp=mpp, scene=scene, epoch=epoch)
        print(f"Wrote {output}")


@app.command()
def segment(
    model: ModelFolder,
    image: Image,
    output: Output,
    mpp: PixelSize = None,
    scene: SceneNumber = None,
    through: Annotated[
        Path | None, typer.Option(metavar="MODEL_DIR", help="First translate with this model, as MDS1 does.")
    ] = None,
    label: Annotated[str, typer.Option(help="The outlines' class in QuPath.")] = "Predicted",
) -> None:
    """Outline the objects that a U-Net finds, as GeoJSON for QuPath."""
    from stainshift.steps.applying import segment_image

    with _problems_listed():
        count = segment_image(model, image, output, mpp=mpp, scene=scene, through=through, label=label)
        print(f"Wrote {count} outlines to {output}")


@app.command()
def selftest(
    study: Annotated[
        Path | None, typer.Argument(metavar="[STUDY.yaml]", help="The study whose cost to estimate.")
    ] = None,
    preset: Annotated[
        Preset | None,
        typer.Option(help="The sizes to test. Default: the study's, else paper on a GPU and cpu without."),
    ] = None,
) -> None:
    """Try every trainer and scorer on this machine's device, and print their times, memory and cost."""
    from stainshift.selftest.command import run_selftest

    with _problems_listed():
        failures = run_selftest(study, preset)
    for failure in failures:
        print(f"- {failure}")
    raise typer.Exit(1 if failures else 0)


@app.command()
def prune(
    study: StudyFile, yes: Annotated[bool, typer.Option("--yes", help="Delete them for good.")] = False
) -> None:
    """List the models that the study has trained and no longer uses."""
    with _problems_listed():
        unused, kept = housekeeping.unused_models(study.parent, check_study(study).require_plan())
        for stored, reason in kept.items():
            print(f"Kept, because {reason}: {stored.folder}")
        for stored in unused:
            print(f"{stored.folder}  {housekeeping.size_bytes(stored) / 1e6:.1f} MB")
        if not unused:
            print("There is nothing to delete." if kept else "The study uses every stored model.")
        elif yes:
            housekeeping.delete_models(study.parent, unused)
            print(f"Deleted {len(unused)} models.")
        else:
            print(f"Nothing was deleted. To delete these {len(unused)} models for good, add --yes.")
