"""`stainshift compare`: what differs between two studies. A rerun says the same of itself, in short."""

from contextlib import suppress
from pathlib import Path

from stainshift.config.plugins import load_plugins, load_plugins_of
from stainshift.config.study import ReportSettings
from stainshift.config.yaml_files import read_yaml
from stainshift.core.errors import Problem, one_line
from stainshift.core.result_files import RESULTS, ResultFiles
from stainshift.report.changes.comparison_text import comparison_text
from stainshift.report.changes.headlines import Headlines, headlines, moved
from stainshift.report.results import Results
from stainshift.store.models import require_known_results

UNREADABLE = ValueError, KeyError, OSError
"""What pydantic and pandas raise on a file that is cut short, edited, or of an unknown kind of model."""


def _results_folder(named: Path) -> Path:
    """Return the results of a study file, whose plugins are loaded, or of a study's or a results folder."""
    if named.is_dir():
        return named if ResultFiles(named).provenance.is_file() else named / RESULTS.folder
    if named.suffix.lower() not in (".yaml", ".yml") or not named.is_file():
        raise Problem(f"{named} is neither a study file nor a results folder.")
    load_plugins_of(read_yaml(named), named.parent)
    return named.parent / RESULTS.folder


def _open(folder: Path) -> Results:
    files = ResultFiles(folder)
    for path in (files.provenance, files.scores):
        if not path.is_file():
            raise Problem(f"{path} is missing. Name a study that has been run, or its results folder.")
    require_known_results(files.provenance)
    results = Results(files, ReportSettings())
    try:
        headlines(results)
    except UNREADABLE as error:
        raise Problem(
            f"The results in {folder} cannot be read: {one_line(error)[:300]}\n"
            "If the study has a plugin, name it with --plugin. Otherwise run the study again."
        ) from None
    return results


def compare_studies(before: Path, after: Path, plugins: list[Path]) -> str:
    """Return the comparison of two studies, each named by its study file or its results folder."""
    load_plugins(plugins)
    folders = _results_folder(before), _results_folder(after)
    if folders[0].resolve() == folders[1].resolve():
        raise Problem(
            f"Both have their results in {folders[0]}. Copy that folder before you change the study, and "
            "compare the copy with the new results."
        )
    return comparison_text(*map(_open, folders))


def headline_scores(study_folder: Path) -> Headlines:
    """Return the headline scores of a study's results, or none if there are no results that can be read."""
    with suppress(Problem):
        return headlines(_open(study_folder / RESULTS.folder))
    return {}


def moved_scores(before: Headlines, study_folder: Path) -> str:
    """Return lines that say which headline scores have moved, or an empty string if there were none."""
    return "".join(f"{line}\n" for line in moved(before, headline_scores(study_folder))) if before else ""
