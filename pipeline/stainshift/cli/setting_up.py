"""The options of the commands that prepare a study or a machine."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from stainshift.config.presets import Preset
from stainshift.core.errors import Problem, problems_listed


def init(
    slides: Annotated[
        Path,
        typer.Argument(
            metavar="SLIDES", help="A folder of slides, a sample sheet, or a study file to design anew."
        ),
    ],
    goal: Annotated[
        Literal["segment", "translate", "papers"] | None,
        typer.Option(
            help="A segmenter for every stain, translators and their judges, or the first paper's study at "
            "its full size. Default: segment where there are annotations, else translate."
        ),
    ] = None,
    hours: Annotated[
        float | None,
        typer.Option(help="The longest that the run may take. Default: 1, or 4 with a GPU."),
    ] = None,
    profile: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Design for this profile's cluster, not for this machine."),
    ] = None,
    study: Annotated[str | None, typer.Option(metavar="NAME", help="Copy this shipped study file.")] = None,
    mpp: Annotated[
        float | None, typer.Option(min=0.01, help="µm per pixel of images that state none.")
    ] = None,
    preset: Annotated[
        Preset | None,
        typer.Option(help="The networks' sizes. Without --goal or --hours, this preset's whole study."),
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
    """Design a study for a folder of slides or a sheet, and print its plan and cost."""
    from stainshift.commands.init import propose_split, write_study  # The others start without slide readers.

    with problems_listed():
        if not split:
            told = write_study(
                slides,
                study,
                goal=goal,
                hours=hours,
                profile=profile,
                preset=preset,
                mpp=mpp,
                official_split=official_split,
                pattern=pattern,
            )
            print(told)
        elif any((goal, hours, profile, study, mpp, preset, official_split, pattern)):
            raise Problem(
                "--split changes only the splits of an existing sheet. Give it without other options."
            )
        else:
            print(propose_split(slides))


def gather(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="A new folder.")],
    studies: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[STUDY.yaml]...", help="Whose encoders to gather. Default: the usual one."),
    ] = None,
    torch: Annotated[
        str | None, typer.Option(help="pip's arguments for a build of torch. Default: the installed one.")
    ] = None,
) -> None:
    """Gather the wheels and encoders with which stainshift installs and runs without a network."""
    from stainshift.commands.gather import gather as gather_into

    with problems_listed():
        print(gather_into(studies or [], output, torch))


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

    with problems_listed():
        failures = run_selftest(study, preset)
    for failure in failures:
        print(f"- {failure}")
    raise typer.Exit(1 if failures else 0)
