"""The `stainshift` command."""

from typing import Annotated

import typer

from stainshift import __version__
from stainshift.cli import archives, comparing, setting_up, studies

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"stainshift {__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Stain translation studies, from whole-slide images to a report."""


app.command()(setting_up.init)
app.command()(studies.check)
app.command(
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
    options_metavar="[STUDY.yaml] [SNAKEMAKE OPTIONS AND TARGETS]",
)(studies.run)
app.command()(studies.status)
app.command()(studies.report)
app.command()(comparing.compare)
app.command()(archives.segment)
app.command()(archives.translate)
app.command()(archives.normalise)
app.command()(studies.export)
app.command()(studies.prune)
app.command()(setting_up.gather)
app.command()(setting_up.selftest)
