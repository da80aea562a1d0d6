"""The methods that failed a quality check: what each did wrong, and by how much."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from stainshift.report.directions import Direction
from stainshift.report.result_types import items_of
from stainshift.report.results import Results
from stainshift.scoring.f1 import FINAL
from stainshift.scoring.quality_checks import CHECKS

MEASURED = {
    "brightness_correlation": "brightness before and after has a correlation of {:.2f}, and must be at "
    "least {:.2f}",
    "spread_kept": "{:.0%} of the image's variation is left, and at least {:.0%} must be",
    "structure_kept": "the real image explains {:.0%} of the translation, and must explain at least {:.0%}",
    "patches_erased": "tissue becomes a flat blob in {:.0%} of the patches, and the limit is {:.0%}",
    "glass_darkened": "{:.0%} of the empty glass turns dark, and the limit is {:.0%}",
    "unfitted": "{:.0%} of the patches stay as they were because the method could not measure their "
    "colours, and the limit is {:.0%}",
}
"""By the column of `checks.csv`. Each takes the measured value and the limit."""


def which_translator(row: dict[Any, Any]) -> str:
    stage = "" if row["epoch"] == FINAL else f", unfinished at epoch {row['epoch']}"
    return f"seed {row['method_seed']:.0f}{stage}"


@dataclass(frozen=True)
class Failure:
    """A method that failed a check in one direction, with any seed or snapshot."""

    number: int
    direction: Direction
    method: str
    heading: str
    findings: list[str]
    """A sentence for each check that it failed."""


def _finding(flag: str, row: dict[Any, Any]) -> str:
    said = f"It {flag} ({which_translator(row)})"
    if flag in CHECKS and pd.notna(value := row.get(CHECKS[flag].measure)):
        return f"{said}: {MEASURED[CHECKS[flag].measure].format(value, CHECKS[flag].limit)}."
    return f"{said}."


def failures(results: Results) -> list[Failure]:
    """Each check is described on the first translator that fails it, and finished ones come first."""
    found = []
    for number, ((direction, method), rows) in enumerate(results.checks.failed.items(), 1):
        findings: dict[str, str] = {}
        for row in rows:
            for flag in items_of(row["flags"]):
                findings.setdefault(flag, _finding(flag, row))
        finished = direction.rows(results.checks.finished, method=method)["flags"] != ""
        count = f"{sum(finished)} of {len(finished)} finished translators"
        heading = (
            f"{results.titles[method]}, {direction} ({count if any(finished) else 'only while training'})"
        )
        found.append(Failure(number, direction, method, heading, list(findings.values())))
    return found
