"""`stainshift report --only`: drawing one figure or table again, from `results/` alone."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from stainshift.config.plugins import load_plugins_of
from stainshift.config.study import ReportSettings
from stainshift.config.study_file import validated
from stainshift.config.yaml_files import read_yaml
from stainshift.core.csv_files import read_csv
from stainshift.core.errors import Problem
from stainshift.core.result_files import RESULTS, ResultFiles
from stainshift.launch import controller
from stainshift.plan.result_keys import GATHERING, drawing_key
from stainshift.report.results import Results
from stainshift.store.models import require_known_results
from stainshift.store.outputs import Source, in_the_way
from stainshift.store.study_outputs import KEY, result_output

MIXED = "partly redrawn"
"""In place of a key, for files that were drawn with different settings or code. No launch has that key."""
Writers = Iterator[tuple[str, Callable[[], None]]]
"""Each stem, with the function that writes its files."""


def _tables(results: Results) -> Writers:
    from stainshift.report.tables.all_tables import build_tables
    from stainshift.report.tables.formats import write_table

    for table in build_tables(results):
        yield table.name, partial(write_table, results.files.tables, table, results.caveat)


def _figures(results: Results) -> Writers:
    import matplotlib  # Takes a second, which a table is spared.

    from stainshift.report.figures.all_figures import drawings, save_figure
    from stainshift.report.figures.style import matplotlib_settings, require_font

    require_font(results.settings.font)
    with matplotlib.rc_context(matplotlib_settings(results.settings)):
        for drawing in drawings(results):
            yield drawing.name, partial(save_figure, results, drawing)


WRITERS = {"tables": _tables, "figures": _figures}


def _finished_results(study_file: Path) -> Results:
    """Return the results beside the study file, with the `report` settings that it has now."""
    folder, written = study_file.parent, read_yaml(study_file)
    files = ResultFiles(folder / RESULTS.folder)
    if controller.is_running(folder):
        raise Problem("This study is running, and will draw everything at its end. Wait for it or stop it.")
    for rule in (*GATHERING, "collect_compute"):
        if missing := [path for path in files.fixed_files_of(rule) if not path.is_file()]:
            raise Problem(
                f"{missing[0]} is missing, and --only draws from a finished study's results. Run the study, "
                "or leave out --only for a report of what has finished so far."
            )
        if edited := set(result_output(files, rule).edited_files()) & set(files.fixed_files_of(rule)):
            raise Problem(*in_the_way(sorted(edited)))
    require_known_results(files.provenance)
    load_plugins_of(written, folder)
    return Results(
        files, validated(ReportSettings, written.get("report") or {}, f"{study_file.name}, report")
    )


def _indexed(files: ResultFiles, rule: str) -> list[str]:
    (index,) = files.fixed_files_of(rule)
    return read_csv(index)["name"].tolist() if index.is_file() else []


def _rewrite(results: Results, rule: str, write: Callable[[], None]) -> list[Path]:
    """Write one figure or table. The record keeps its key only if this one is drawn as the rest was."""
    output = result_output(results.files, rule)
    sources = dict(output.record.made_from or ())
    gathered = dict(result_output(results.files, "collect_compute").record.made_from or ()).get(KEY)
    study = results.study.model_copy(update={"report": results.settings})
    if gathered is None or sources.get(KEY) != drawing_key(rule, study, gathered):
        sources[KEY] = MIXED
    with output.writing(map(Source._make, sources.items()), keep_others=True):
        write()
    return output.files


def redraw(study_file: Path, name: str) -> list[Path]:
    """Draw the figure or table whose files have this stem, or both if they share it, and return the files."""
    results = _finished_results(study_file)
    rules = [rule for rule in WRITERS if name in _indexed(results.files, rule)] or list(WRITERS)
    stems: dict[str, list[str]] = {rule: [] for rule in rules}
    written = []
    for rule in rules:
        for stem, write in WRITERS[rule](results):
            stems[rule].append(stem)
            if stem == name:
                files = _rewrite(results, rule, write)
                written += [path for path in files if path.stem == name and path.parent.name == rule]
                break
    if not written:
        known = (f"\n  Its {rule} are {', '.join(sorted(found))}." for rule, found in stems.items())
        raise Problem(f"The study has no figure or table '{name}'.{''.join(known)}")
    return written
