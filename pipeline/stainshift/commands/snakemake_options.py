"""The options that `stainshift run` hands on, as Snakemake's own parser reads them."""

import io
import os
import re
import sys
from argparse import Namespace
from contextlib import redirect_stderr
from importlib.util import find_spec
from pathlib import Path

from stainshift import BUNDLED
from stainshift.core.errors import Problem
from stainshift.core.garbage import collector_paused
from stainshift.launch.freezing import frozen_snakefile
from stainshift.launch.long_runs import YES
from stainshift.plan.plan import Launch

VERBOSE = "--verbose"
"""Shows Snakemake's messages. It is not handed on, since Snakemake would print its debugging too."""
WITHOUT_JOBS = (
    *("dryrun", "touch", "lint", "unlock", "archive", "containerize", "generate_unit_tests"),
    *("print_compilation", "summary", "detailed_summary", "dag", "rulegraph", "filegraph", "d3dag"),
    *("conda_create_envs_only", "conda_cleanup_envs", "container_cleanup_images"),
)
WITHOUT_JOBS_PREFIXES = "list_", "cleanup_", "delete_"
ONLY_CORES = re.compile(r"((--cores[ =]|--jobs[ =]|-[cj] ?)(all|[1-9]\d*)( |$))*")
DEFAULT_PROFILE = Path("profiles", "default")
"""Snakemake takes options from it unasked."""
SLURM_PLUGIN = "snakemake_executor_plugin_slurm"
MOST_JOBS = 100
"""In a cluster's queue at once, unless the profile or the user says otherwise."""


def profile_path(name: str) -> str:
    """Return the profile at this path, else the bundled one, else the name for Snakemake to look up."""
    from snakemake.cli import get_profile_dir

    if Path(name).exists():
        return str(Path(name).absolute())
    bundled = BUNDLED / "profiles" / name / "profile.yaml"
    if not bundled.is_file():
        return name
    if namesake := get_profile_dir(name):
        print(
            f"Using stainshift's own profile {name}. For yours of that name, give --profile {namesake[0]}",
            file=sys.stderr,
        )
    return str(bundled)


def _with_remedy(error: str) -> str:
    """Return the error of Snakemake's parser, and what to do if it comes from a site's profile."""
    if re.search("invalid choice: 'slurm'|--slurm-", error) and not find_spec(SLURM_PLUGIN):
        return (
            f"Snakemake's Slurm executor is not installed. Run: pip install {SLURM_PLUGIN.replace('_', '-')}"
        )
    if plugin := re.search(r"--executor.*invalid choice: '([\w-]+)'", error):
        return f"That executor is not installed. Its package is snakemake-executor-plugin-{plugin[1]}."
    if re.search(
        r"(option|arguments):.* --(cluster(-(status|cancel|config|sync))?|slurm|drmaa)(=| |$)", error
    ):
        return (
            f"{error}\n  That option is of Snakemake 7. Ask your site for a profile with `executor:`, or use "
            "stainshift's own, `slurm` or `generic`."
        )
    return error


def _parse(words: list[str]) -> Namespace:
    with collector_paused():
        from snakemake.cli import parse_args  # Takes a second, which the other commands are spared.
    from snakemake.exceptions import WorkflowError

    # It announces each profile, and will do so again.
    with redirect_stderr(io.StringIO()) as said, collector_paused():
        try:
            return parse_args(words)[1]
        except SystemExit:
            error = re.split(r"(?im)^(?:\S.*: )?error: ", said.getvalue())[-1].strip()
            raise Problem(_with_remedy(error)) from None
        except WorkflowError as error:
            raise Problem(str(error)) from None


class SnakemakeOptions:
    def __init__(self, words: list[str]) -> None:
        self._words = [word for word in words if word not in (VERBOSE, YES)]
        self._is_verbose, self.may_take_long = VERBOSE in words, YES in words
        has_profile = "SNAKEMAKE_PROFILE" in os.environ
        self._is_plain = bool(ONLY_CORES.fullmatch(" ".join(self._words))) and not has_profile
        self._given = None if self._is_plain else _parse(self._words)

    @property
    def _parsed(self) -> Namespace:
        self._given = self._given or _parse(self._words)
        return self._given

    def ask_only_for_the_study(self, folder: Path) -> bool:
        """Return whether no option or profile can ask for more than what is left of this study."""
        has_default_profile = any((place / DEFAULT_PROFILE).exists() for place in (folder, Path.cwd()))
        return self._is_plain and not self._is_verbose and not has_default_profile

    @property
    def shows_messages(self) -> bool:
        """Whether Snakemake's own messages take the place of the progress."""
        return self._is_verbose or self._parsed.quiet is not None or self._parsed.printshellcmds

    @property
    def runs_jobs(self) -> bool:
        given = self._parsed
        asked = (name for name, value in vars(given).items() if value)
        only_reports = (given.report or given.reporter) and not given.report_after_run
        return not only_reports and not any(
            name in WITHOUT_JOBS or name.startswith(WITHOUT_JOBS_PREFIXES) for name in asked
        )

    @property
    def executor(self) -> str | None:
        """The name of the executor, unless the jobs run on this machine."""
        return None if self._parsed.executor in ("local", "dryrun", "touch") else self._parsed.executor

    @property
    def at_once(self) -> int | None:
        """The limit that the options or their profile set: on jobs under an executor, and else on cores."""
        limit = self._parsed.jobs if self.executor else self._parsed.cores
        return limit if isinstance(limit, int) else None

    @property
    def submit_command(self) -> str:
        """The command by which the executor cluster-generic submits, or an empty string under any other."""
        return (self.executor == "cluster-generic" and self._parsed.cluster_generic_submit_cmd) or ""

    def with_logger(self, plugin: str) -> list[str]:
        """Return the option that adds a logger plugin to those of the user."""
        return ["--logger", *self._parsed.logger, plugin]

    def command(self, launch: Launch) -> list[str]:
        given, command = self._parsed, [sys.executable, "-P", "-m", "snakemake"]
        if not (given.profile or given.cores or given.jobs or given.executor):
            command += ["--cores", "all"]
        if self.executor and not given.jobs:
            command += ["--jobs", str(MOST_JOBS)]
        if launch.container and not given.software_deployment_method:
            command += ["--sdm", "apptainer"]
        command += [
            "--snakefile",
            str(frozen_snakefile(launch)),
            "--directory",
            str(launch.study_file.parent),
        ]
        command += ["--scheduler", "greedy", "--rerun-incomplete", "--show-failed-logs", "--keep-going"]
        return command + self._words
