"""The methods that failed a quality check: what each did wrong, and by how much. Notes are told alike."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from stainshift.report.directions import Direction
from stainshift.report.result_types import items_of
from stainshift.report.results import Results
from stainshift.scoring.f1 import FINAL
from stainshift.scoring.quality_checks import CHECKS, NOTES

MEASURED = {
    "brightness_correlation": "brightness before and after has a correlation of {:.2f}, and must be at "
    "least {:.2f}",
    "spread_kept": "{:.0%} of the image's variation is left, and at least {:.0%} must be",
    "structure_kept": "the real image explains {:.0%} of the translation, and must explain at least {:.0%}",
    "patches_erased": "tissue becomes a flat blob in {:.0%} of the patches, and the limit is {:.0%}",
    "glass_darkened": "{:.0%} of the empty glass turns dark, and the limit is {:.0%}",
    "unfitted": "{:.0%} of the patches stay as they were because the method could not measure their "
    "colours, and the limit is {:.0%}",
    "glass_as_tissue": "{:.0%} of the empty glass gains half the texture of tissue, and the limit is {:.0%}",
    "glass_painted": "{:.0%} of the empty glass gains texture or colour, and the limit is {:.0%}",
    "mean_change": "the mean change is {:.1f} grey levels of 255, and less than {:.0f} is noted",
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


def _measured(flag: str, row: dict[Any, Any]) -> str:
    """Return the end of a sentence: the value and the limit, if the results hold that value."""
    check = (CHECKS | NOTES).get(flag)
    if check and pd.notna(value := row.get(check.measure)):
        return f": {MEASURED[check.measure].format(value, check.limit)}."
    return "."


def failures(results: Results) -> list[Failure]:
    """Each check is described on the first translator that fails it, and finished ones come first."""
    found = []
    for number, ((direction, method), rows) in enumerate(results.checks.failed.items(), 1):
        findings: dict[str, str] = {}
        for row in rows:
            for flag in items_of(row["flags"]):
                findings.setdefault(flag, f"It {flag} ({which_translator(row)}){_measured(flag, row)}")
        finished = direction.rows(results.checks.finished, method=method)["flags"] != ""
        count = f"{sum(finished)} of {len(finished)} finished translators"
        heading = (
            f"{results.titles[method]}, {direction} ({count if any(finished) else 'only while training'})"
        )
        found.append(Failure(number, direction, method, heading, list(findings.values())))
    return found


@dataclass(frozen=True)
class Note:
    """One remark that is no failure, with all the methods of which it holds."""

    number: int
    remark: str
    findings: list[str]


def notes(results: Results) -> list[Note]:
    """Each method and direction is described on the first finished translator that has the note."""
    findings: dict[str, dict[tuple[Direction, str], str]] = {}
    for row in results.checks.finished.to_dict("records"):
        way, title = Direction.of(row), results.titles[row["method"]]
        for remark in items_of(row["notes"]):
            said = f"{title}, {way} ({which_translator(row)}){_measured(remark, row)}"
            findings.setdefault(remark, {}).setdefault((way, row["method"]), said)
    return [
        Note(number, remark, [*said.values()]) for number, (remark, said) in enumerate(findings.items(), 1)
    ]
