"""Writing all of the report's tables. Those of the cohort, likelihoods, reconstructions and time are here."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from stainshift.cohort.summary import cohort_rows
from stainshift.core.columns import DIRECTION
from stainshift.core.csv_files import write_csv
from stainshift.core.files import write_text
from stainshift.core.hashing import slug
from stainshift.core.result_files import BIBLIOGRAPHY
from stainshift.report.cells import MISSING, number
from stainshift.report.cohort import SPLIT_NAMES
from stainshift.report.directions import directions_of
from stainshift.report.methods_text import methods_text
from stainshift.report.references import Bibliography
from stainshift.report.results import Results
from stainshift.report.tables.adaptation import adaptation_tables
from stainshift.report.tables.by_class import class_tables
from stainshift.report.tables.formats import Table, write_table
from stainshift.report.tables.hallucination import hallucination_tables
from stainshift.report.tables.outside_segmenters import outside_segmenter_tables
from stainshift.report.tables.quality_checks import quality_check_tables
from stainshift.report.tables.ranking import ranking_tables
from stainshift.report.tables.scores import score_tables
from stainshift.report.tables.segmenters import segmenter_tables
from stainshift.report.tables.tasks import segmentation_tables, task_tables
from stainshift.report.tables.uncertainty import uncertainty_tables


def _flag(results: Results, values: pd.DataFrame, *, both_ways: bool = False) -> list[str]:
    """Add a column of flags, and return the methods' titles with their marks."""
    flags, titles = [], []
    for way, method in zip(directions_of(values), values["method"], strict=True):
        failing = way.reverse if both_ways and not results.checks.flags(way, method) else way
        flags.append(results.checks.flags(failing, method))
        titles.append(results.marks.title(method, failing))
    values["flags"] = flags
    return titles


def _with_spread(values: pd.DataFrame, measure: str, digits: int) -> list[str]:
    pairs = zip(values[measure], values[f"{measure}_sd"], strict=True)
    return [f"{number(mean, digits)} ({number(sd, digits)})" for mean, sd in pairs]


def _cohort(results: Results) -> Iterator[Table]:
    header, *rows = cohort_rows(results.cohort.samples.values())
    table = pd.DataFrame(rows, columns=header)
    yield Table("cohort", "cohort", "The study's images, by stain and split.", table, table)
    objects = table.pivot(index="Stain", columns="Split", values="Objects")
    names = {
        f"fold {fold}": f"fold {fold}" for fold in range(1, (results.study.folds or 0) + 1)
    } | SPLIT_NAMES
    objects = objects.reindex(results.design.stains, columns=[split for split in names if split in objects])
    shown = objects.fillna(MISSING).rename(columns=lambda split: names[split].capitalize()).reset_index()
    yield Table("object_counts", "cohort", "Annotated objects per stain and split.", shown, shown)


def _likelihoods(results: Results) -> Iterator[Table]:
    if results.likelihoods.empty:
        return
    groups = results.likelihoods.groupby(["model_stain", "image_stain", "method", "split"], sort=False)
    values = groups["bits_per_dim"].agg(bits="mean", bits_sd="std", tiles="size").reset_index()
    shown = {
        "PixelCNN++": values["model_stain"],
        "Images": values["image_stain"],
        "Method": _flag(results, values),
        "Split": values["split"].map(SPLIT_NAMES),
        "Bits per dimension": _with_spread(values, "bits", 3),
        "Tiles": values["tiles"].astype(str),
    }
    caption = (
        "How unexpected small tiles of each kind of image are to a model of a real stain (PixelCNN++): the "
        "mean in bits per dimension, and the standard deviation over tiles and translators."
    )
    yield Table("likelihoods", "likelihood", caption, pd.DataFrame(shown), values)


def _reconstructions(results: Results) -> Iterator[Table]:
    if results.reconstructions.empty:
        return
    groups = results.reconstructions.groupby([*DIRECTION, "method"], sort=False)
    values = groups.agg(
        ssim=("ssim", "mean"), ssim_sd=("ssim", "std"), psnr=("psnr", "mean"), psnr_sd=("psnr", "std")
    ).reset_index()
    shown = {
        "Through": values["model_stain"],
        "Method": _flag(results, values, both_ways=True),
        "SSIM": _with_spread(values, "ssim", 3),
        "PSNR (dB)": _with_spread(values, "psnr", 1),
    }
    caption = (
        f"Held-out {results.source} patches against the same after translation to another stain and back: "
        "the mean, and the standard deviation over patches and translators. Higher is more alike, for both "
        "structural similarity (SSIM) and peak signal-to-noise ratio (PSNR)."
    )
    yield Table("reconstruction", "reconstruction", caption, pd.DataFrame(shown), values)


def _compute(results: Results) -> Iterator[Table]:
    values = results.compute
    total = values.drop(columns="step").sum().to_dict() | {"step": "total"}
    rows = [
        {"Step": row["step"], "Jobs": f"{row['jobs']:.0f}", "Timed": f"{row['timed']:.0f}"}
        | {"Hours": number(row["seconds"] / 3600)}
        for row in (*values.to_dict("records"), total)
    ]
    caption = (
        "Compute spent: running time, added over jobs and over the GPUs of a job. Jobs that have not run, "
        "or whose records in work/ were deleted, are not timed."
    )
    yield Table("compute", "compute", caption, pd.DataFrame(rows), values)


OF_F1 = (
    outside_segmenter_tables,
    uncertainty_tables,
    segmenter_tables,
    score_tables,
    ranking_tables,
    adaptation_tables,
)
OTHERS = (
    task_tables,
    quality_check_tables,
    hallucination_tables,
    _reconstructions,
    _likelihoods,
    _cohort,
    _compute,
)
BY_CLASS = *OF_F1, segmentation_tables, hallucination_tables
"""The tables that a study with several classes also has for each."""


def build_tables(results: Results) -> list[Table]:
    tables = [table for build in (*OF_F1, *OTHERS, class_tables) for table in build(results)]
    for position, view in enumerate(results.class_views, 1):
        for table in (table for build in BY_CLASS for table in build(view)):
            name, caption = (
                f"{table.name}_class{position}_{slug(view.one_class or '')}",
                f"{view.one_class} alone. {table.caption}",
            )
            tables.append(replace(table, name=name, section=f"class {position}", caption=caption))
    return tables


def write_tables(results: Results) -> None:
    """Write each table in three formats, their captions in `index.csv`, and the methods text's references."""
    folder, tables = results.files.tables, build_tables(results)
    for table in tables:
        write_table(folder, table, results.caveat)
    index = pd.DataFrame({"name": table.name, "caption": table.full_caption} for table in tables)
    write_csv(folder / "index.csv", index)
    methods_text(results, bibliography := Bibliography())
    write_text(folder / BIBLIOGRAPHY, bibliography.bibtex())
