"""The options that `stainshift run` hands on, as Snakemake's own parser reads them."""

import io
import sys
from contextlib import redirect_stderr

from stainshift.core.errors import Problem
from stainshift.launch.freezing import frozen_snakefile
from stainshift.plan.plan import Launch

VERBOSE = "--verbose"
"""Shows Snakemake's messages. It is not handed on, since Snakemake would print its debugging too."""
WITHOUT_JOBS = (
    *("dryrun", "touch", "lint", "unlock", "archive", "containerize", "generate_unit_tests"),
    *("print_compilation", "summary", "detailed_summary", "dag", "rulegraph", "filegraph", "d3dag"),
    *("conda_create_envs_only", "conda_cleanup_envs", "container_cleanup_images"),
)
WITHOUT_JOBS_PREFIXES = "list_", "cleanup_", "delete_"


class SnakemakeOptions:
    def __init__(self, words: list[str]) -> None:
        from snakemake.cli import parse_args  # Takes half a second, which the other commands are spared.

        self._words = [word for word in words if word != VERBOSE]
        with redirect_stderr(io.StringIO()) as said:  # It announces each profile, and will do so again.
            try:
                _, self._parsed = parse_args(self._words)
            except SystemExit:
                raise Problem(said.getvalue().strip().rpartition("\n")[2]) from None
        given = self._parsed
        self.shows_messages = VERBOSE in words or given.quiet is not None or given.printshellcmds
        """Whether Snakemake's own messages take the place of the progress."""

    @property
    def runs_jobs(self) -> bool:
        given = self._parsed
        asked = (name for name, value in vars(given).items() if value)
        only_reports = (given.report or given.reporter) and not given.report_after_run
        return not only_reports and not any(
            name in WITHOUT_JOBS or name.startswith(WITHOUT_JOBS_PREFIXES) for name in asked
        )

    def with_logger(self, plugin: str) -> list[str]:
        """Return the option that adds a logger plugin to those of the user."""
        return ["--logger", *self._parsed.logger, plugin]

    def command(self, launch: Launch) -> list[str]:
        given, command = self._parsed, [sys.executable, "-P", "-m", "snakemake"]
        if not (given.profile or given.cores or given.jobs or given.executor):
            command += ["--cores", "all"]
        command += [
            "--snakefile",
            str(frozen_snakefile(launch)),
            "--directory",
            str(launch.study_file.parent),
        ]
        command += ["--scheduler", "greedy", "--rerun-incomplete", "--show-failed-logs", "--keep-going"]
        return command + self._words
