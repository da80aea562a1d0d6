"""The report's tables."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from stainshift.report.results import Results
from stainshift.report.table_formats import Table, write_table
from stainshift.scoring.f1 import summarise
from stainshift.study.config import UNTRANSLATED
from stainshift.study.result_files import TABLES

MISSING = "–"
SPLIT_NAMES = {"train": "training", "val": "validation", "test": "test", "adapt": "adapt"}
BASELINE = "baseline: the images' own U-Nets"


def _number(value: float) -> str:
    return MISSING if pd.isna(value) else f"{value:.3f}"


def _cell(rows: pd.DataFrame) -> str:
    """The mean F1 and whichever spreads there are seeds for."""
    if rows.empty:
        return MISSING
    row = rows.iloc[0]
    spreads = [_number(row[name]) for name in ("sd_runs", "sd_translators") if pd.notna(row[name])]
    return _number(row["f1"]) + (f" ({'; '.join(spreads)})" if spreads else "")


def _mds1(results: Results, summary: pd.DataFrame, split: str, *, to_source: bool) -> Iterator[Table]:
    source = results.source
    own = summary[summary["split"] == split]
    columns, used = {}, []
    for target in results.targets:
        image_stain, model_stain = (target, source) if to_source else (source, target)
        images = own[own["image_stain"] == image_stain]
        cells, baseline = (images[images["model_stain"] == stain] for stain in (model_stain, image_stain))
        if not cells.empty:
            by_method = [_cell(cells[cells["method"] == method]) for method in results.methods]
            columns[f"{image_stain} → {model_stain}"] = [*by_method, _cell(baseline)]
            used += [cells, baseline]
    if not columns:
        return
    what = (
        f"Images of each target, translated to {source} and segmented by the {source} U-Nets."
        if to_source
        else f"{source} images, translated to each target and segmented by that target's U-Nets."
    )
    yield Table(
        name=f"mds1_{'to' if to_source else 'from'}_source" + ("" if split == "test" else f"_{split}"),
        caption=f"MDS1 pixel F1 on the {SPLIT_NAMES[split]} split. {what} In brackets, given several "
        "seeds: the standard deviation over all pairs of seeds; then that of the translators' means.",
        shown=pd.DataFrame({"Method": [*results.methods, BASELINE], **columns}),
        values=pd.concat(used).drop_duplicates(),
    )


def _baselines(results: Results, summary: pd.DataFrame) -> Iterator[Table]:
    own = summary[(summary["image_stain"] == summary["model_stain"]) & (summary["method"] == UNTRANSLATED)]
    rows = [
        {
            "Stain": stain,
            "Split": SPLIT_NAMES[split],
            "F1": _cell(cells),
            "Precision": _number(cells["precision"].iloc[0]),
            "Recall": _number(cells["recall"].iloc[0]),
        }
        for split in ("test", "val", "adapt")
        for stain in results.stains
        if not (cells := own[(own["image_stain"] == stain) & (own["split"] == split)]).empty
    ]
    if rows:
        caption = (
            "Baselines: each stain's U-Nets on real images of that stain. In brackets, given several "
            "seeds, their standard deviation."
        )
        yield Table("baselines", caption, pd.DataFrame(rows), own)


def _likelihoods(results: Results) -> Iterator[Table]:
    if results.likelihoods.empty:
        return
    groups = results.likelihoods.groupby(["model_stain", "image_stain", "method", "split"], sort=False)
    values = (
        groups["bits_per_dim"].agg(["mean", "std", "size"]).rename(columns={"size": "tiles"}).reset_index()
    )
    shown = {
        "PixelCNN++": values["model_stain"],
        "Images": values["image_stain"],
        "Method": values["method"],
        "Split": values["split"].map(SPLIT_NAMES),
        "Bits per dimension": values["mean"].map(_number) + " (" + values["std"].map(_number) + ")",
        "Tiles": values["tiles"].astype(str),
    }
    caption = "Mean bits per dimension, and the standard deviation over tiles. Translator seeds are pooled."
    yield Table("likelihoods", caption, pd.DataFrame(shown), values)


def build_tables(results: Results) -> list[Table]:
    summary = summarise(results.scores)
    return [
        *(
            table
            for split in ("test", "adapt", "val")
            for to_source in (True, False)
            for table in _mds1(results, summary, split, to_source=to_source)
        ),
        *_baselines(results, summary),
        *_likelihoods(results),
    ]


def write_tables(results: Results) -> list[Path]:
    (results.folder / TABLES).mkdir(parents=True, exist_ok=True)
    tables = build_tables(results)
    return [path for table in tables for path in write_table(results.folder / TABLES, table, results.caveat)]
