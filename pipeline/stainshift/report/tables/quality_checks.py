"""The quality checks of each translator, and how much each method changes its images."""

from collections.abc import Iterator

import pandas as pd

from stainshift.core.columns import DIRECTION, LIKENESS
from stainshift.report.cells import MISSING, number
from stainshift.report.directions import directions_of
from stainshift.report.result_types import items_of
from stainshift.report.results import Results
from stainshift.report.tables.formats import Table

RATIOS = {
    "brightness_correlation": "Correlation",
    "spread_kept": "Spread kept",
    "structure_kept": "Structure kept",
}
SHARES = {
    "patches_erased": "Erased",
    "glass_darkened": "Glass dark",
    "glass_as_tissue": "Glass as tissue",
    "glass_painted": "Glass painted",
}


LIKENESS_HEADINGS = "Taken for the stain", "Untranslated", "Real stain"


def _percentages(shares: "pd.Series[float]") -> list[str]:
    return [MISSING if pd.isna(share) else f"{share:.0%}" for share in shares]


def _checks(results: Results) -> Table:
    values = results.checks.rows.sort_values("flags", key=lambda flags: flags == "", kind="stable")
    shown = {
        "Direction": list(map(str, directions_of(values))),
        "Method": results.marks.titles(values),
        "Seed": values["method_seed"].astype(str),
        "Epoch": values["epoch"],
        "Failed": values["flags"].replace("", MISSING),
        **{heading: [number(value, 2) for value in values[name]] for name, heading in RATIOS.items()},
        **{heading: _percentages(values[name]) for name, heading in SHARES.items()},
        "Notes": values["notes"].replace("", MISSING),
    }
    caption = (
        "Checks of each translator and snapshot on held-out patches: the correlation of brightness before "
        "and after; the share of the variation that is kept; the share of the output that its input "
        "explains; the share of the patches in which a blob erases tissue; and the shares of the glass that "
        "turn dark, look like tissue, or gain any texture or colour. The last two of these give only a note, "
        "not a failure. Images without glass have no glass measures."
    )
    return Table("checks", "checks", caption, pd.DataFrame(shown), values)


def _distinct(listed: "pd.Series[str]") -> str:
    """Return several cells with comma-separated lists as one, without repeats."""
    return ", ".join(dict.fromkeys(item for cell in listed for item in items_of(cell)))


def _changes(results: Results) -> Table:
    finished = results.checks.finished
    groups = finished.groupby([*DIRECTION, "method"], sort=False)
    means = dict.fromkeys(["mean_change", *LIKENESS], "mean")
    values = groups.agg(means | {"flags": _distinct, "notes": _distinct}).reset_index()
    ways = directions_of(values)
    shown = {
        "Direction": list(map(str, ways)),
        "Method": [results.marks.title(name, way) for way, name in zip(ways, values["method"], strict=True)],
        "Mean change": [number(change, 1) for change in values["mean_change"]],
        **{
            heading: _percentages(values[name])
            for name, heading in zip(LIKENESS, LIKENESS_HEADINGS, strict=True)
            if values[name].notna().any()
        },
        "Failed": values["flags"].replace("", MISSING),
        "Notes": values["notes"].replace("", MISSING),
    }
    caption = (
        "How much each method changes held-out tissue patches: the mean absolute difference from its input, "
        "in grey levels of 255, over pixels, channels and seeds. A note does not count as a failure."
    )
    if LIKENESS_HEADINGS[0] in shown:
        caption += (
            " A classifier has learnt to tell the two real stains apart by colour and grain. The shares are "
            "of the patches that it takes for the destination stain: translated ones, the same before "
            "translation, and real ones of that stain."
        )
    return Table("changes", "changes", caption, pd.DataFrame(shown), values)


def quality_check_tables(results: Results) -> Iterator[Table]:
    if not results.checks.rows.empty:
        yield _checks(results)
        yield _changes(results)
