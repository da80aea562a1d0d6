"""The options of the commands that work on a study."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from stainshift.commands.prune import delete_models, size_bytes, unused_models
from stainshift.commands.run import run_study
from stainshift.commands.status import state_of_results, states
from stainshift.core.errors import problems_listed
from stainshift.launch.check import check as check_study
from stainshift.store.study_outputs import StudyOutputs

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY.yaml", help="The study file.")]


def run(context: typer.Context) -> None:
    """Check a study, then run it. Without one, run the demo in the current folder.

    Options such as -n, --cores 8 and --profile slurm go to Snakemake. --verbose shows its own messages.
    --yes starts a study even if it would take over a week.
    """
    with problems_listed():
        raise typer.Exit(run_study(context.args))


def check(
    study: StudyFile,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    profile: Annotated[
        str | None, typer.Option(help="Also try this profile's cluster with two tiny jobs.")
    ] = None,
    wait: Annotated[float, typer.Option(min=0, metavar="MINUTES", help="How long those may take.")] = 10,
) -> None:
    """Open every slide and annotation, list all problems, and print the plan with its cost."""
    from stainshift.commands.check import print_check

    with problems_listed():
        print_check(study, as_json=as_json, profile=profile, wait_minutes=wait)


def status(study: StudyFile) -> None:
    """Show how far each model is, and whether the results are up to date."""
    with problems_listed():
        outputs = StudyOutputs(study.parent, check_study(study).require_plan())
        found = states(outputs)
        width = max(map(len, found), default=0)
        for name, state in found.items():
            print(f"{name:{width}}  {state}")
        print(state_of_results(outputs), file=sys.stderr)


def report(
    study: StudyFile,
    only: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Only redraw the figure or table whose files have this stem."),
    ] = None,
) -> None:
    """Write a report of what has finished so far, also while the study runs."""
    with problems_listed():
        if only is None:
            from stainshift.commands.report import write_report_so_far

            print(f"The report is {write_report_so_far(study)}")
        else:
            from stainshift.commands.redraw import redraw

            print(*redraw(study, only), sep="\n")


def export(
    study: StudyFile,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="A new folder.")],
    patch_px: Annotated[int | None, typer.Option(min=8, max=4096, help="Default: the CycleGAN's.")] = None,
    patches: Annotated[int | None, typer.Option(min=1, help="Per stain. Default: the CycleGAN's.")] = None,
) -> None:
    """Write the training patches as trainA and trainB folders, for a translator that trains elsewhere."""
    from stainshift.commands.export import export_patches

    with problems_listed():
        print(
            f"Wrote {export_patches(study, output, patch_px=patch_px, patches=patches):,} patches to {output}"
        )


def prune(
    study: StudyFile, yes: Annotated[bool, typer.Option("--yes", help="Delete them for good.")] = False
) -> None:
    """List the models that the study has trained and no longer uses."""
    with problems_listed():
        unused, kept = unused_models(study.parent, check_study(study).require_plan())
        for stored, reason in kept.items():
            print(f"Kept, because {reason}: {stored.folder}")
        for stored in unused:
            print(f"{stored.folder}  {size_bytes(stored) / 1e6:.1f} MB")
        if not unused:
            print("There is nothing to delete." if kept else "The study uses every stored model.")
        elif yes:
            delete_models(study.parent, unused)
            print(f"Deleted {len(unused)} models.")
        else:
            print(f"Nothing was deleted. To delete these {len(unused)} models for good, add --yes.")
