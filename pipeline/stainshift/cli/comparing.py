"""The options of the command that compares two studies."""

from pathlib import Path
from typing import Annotated

import typer

from stainshift.core.errors import problems_listed


def compare(
    before: Annotated[Path, typer.Argument(metavar="STUDY_A", help="A study file or a results folder.")],
    after: Annotated[Path, typer.Argument(metavar="STUDY_B", help="The same, after the change.")],
    plugins: Annotated[
        list[Path] | None, typer.Option("--plugin", metavar="FILE.py", help="A plugin that a study used.")
    ] = None,
) -> None:
    """List the settings, samples and code that differ between two studies, and each score of both."""
    from stainshift.commands.compare import compare_studies  # The other commands start without the report.

    with problems_listed():
        print(compare_studies(before, after, plugins or []), end="")
