"""A study's results as data frames."""

from pathlib import Path

import pandas as pd

from stainshift.core.columns import FOUND_COLUMNS, FOUND_NAMES
from stainshift.core.csv_files import read_csv
from stainshift.core.errors import Problem
from stainshift.core.result_files import RESULTS, ResultFiles
from stainshift.store.models import require_known_results


def read_results(study: str | Path) -> dict[str, pd.DataFrame]:
    """Return the result files by name, such as `scores`, `outlines/patients` and `tables/answer`.

    `study` is a study file, its folder, or a folder of results.
    """
    path = Path(study).expanduser()
    folder = path.parent if path.is_file() else path
    files = ResultFiles(folder / RESULTS.folder if (folder / RESULTS.folder).is_dir() else folder)
    if not files.provenance.is_file():
        raise Problem(f"{study} has no results. Run the study first.")
    require_known_results(files.provenance)
    paths = [path for path in vars(files).values() if path.suffix == ".csv"]
    if (index := files.tables / "index.csv").is_file():
        paths += [files.tables / f"{name}.csv" for name in read_csv(index)["name"]]
    paths += [files.outlines / f"{name}.csv" for name in FOUND_COLUMNS]
    return {
        path.relative_to(files.folder).with_suffix("").as_posix(): read_csv(
            path, ours=FOUND_NAMES if path.parent == files.outlines else None
        )
        for path in paths
        if path.is_file()
    }
