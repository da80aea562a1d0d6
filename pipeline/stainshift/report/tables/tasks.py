"""Tables I to III of Zhao et al., and those on registration, dyes and fitting."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import pandas as pd

from stainshift.config.study import UNTRANSLATED
from stainshift.core.class_scores import confusion, macro_scores
from stainshift.report.cells import MISSING, PENDING, number
from stainshift.report.cohort import SPLIT_NAMES
from stainshift.report.directions import Direction
from stainshift.report.estimates import Reported, taught
from stainshift.report.results import Results
from stainshift.report.tables.formats import Row, Table, table_of
from stainshift.scoring.f1 import chance_levels, ratios, with_classes

# By column: a heading, and the digits to show.
PAIRED = {
    "fsim": ("FSIM ↑", 3),
    "psnr": ("PSNR (dB) ↑", 2),
    "ergas": ("ERGAS ↓", 2),
    "uqi": ("UQI ↑", 3),
    "ssim": ("SSIM ↑", 3),
    "mse": ("MSE ↓", 0),
    "ms_ssim": ("MS-SSIM ↑", 3),
    "rase": ("RASE ↓", 2),
    "rmse": ("RMSE ↓", 2),
    "ergas_as_published": ("ERGAS as published", 0),
    "uqi_as_published": ("UQI as published", 3),
    "rase_as_published": ("RASE as published", 0),
}
DISTANCES = {"h_distance": ("H", 3), "e_distance": ("E", 3)}
SEGMENTATION = {name: (name.capitalize(), 3) for name in ("dice", "accuracy", "precision", "recall")}
CLASSIFICATION = {name: (name.capitalize(), 3) for name in ("f1", "accuracy", "precision")}
Measures = Mapping[str, tuple[str, int]]


def _row(labels: dict[str, str], method: str, scores: pd.DataFrame, measures: Measures) -> Row:
    """The mean and sample deviation of each measure over the rows of `scores`."""
    shown = dict(labels)
    values: dict[str, Any] = {key.lower(): label for key, label in labels.items()} | {"method": method}
    for name, (heading, digits) in measures.items():
        mean, sd = (scores[name].mean(), scores[name].std()) if len(scores) else (None, None)
        values |= {name: mean, f"{name}_sd": sd}
        spread = "" if sd is None or pd.isna(sd) else f" ({number(sd, digits)})"
        shown[heading] = PENDING if mean is None else number(mean, digits) + spread
    return shown, values | {"count": len(scores)}


def task_title(results: Results, method: str, images: pd.DataFrame) -> str:
    """Return the method's title, with a mark if it failed a check on any stain among these rows."""
    directions = (Direction(stain, results.source) for stain in images["image_stain"].unique())
    return results.marks.title(method, *directions)


def _by_split(
    stem: str, section: str, caption: tuple[str, str], held: set[str], rows: Callable[[str], list[Row]]
) -> Iterator[Table]:
    """Yield a table for each held-out split among `held`, which is named between the caption's halves."""
    for split in ("test", "adapt", "val"):
        if split in held:
            name = stem if split == "test" else f"{stem}_{split}"
            place = f"{section}_val" if split == "val" and len(held - {"train"}) > 1 else section
            seen = " Translators may have learnt from these very pixels." if split == "adapt" else ""
            named = f" the {SPLIT_NAMES[split]} split".join(caption)
            yield from table_of(name, named + seen, rows(split), place)


def _paired(results: Results) -> Iterator[Table]:
    def rows(split: str, measures: Measures) -> list[Row]:
        found = []
        usable = results.registrations.query("split == @split and patches > 0")
        for stain in results.design.targets:
            if not (usable["stain"] == stain).any():
                continue
            way = Direction(stain, results.source)
            serving = [UNTRANSLATED, *(method.name for method in results.study.methods_for(stain))]
            for method in results.design.task_methods("paired"):
                if method not in serving:
                    continue
                scores = way.rows(results.pairs, split=split, method=method)
                labels = {"Direction": str(way), "Method": results.marks.title(method, way)}
                if len(scores) or results.provenance.unfinished:
                    found.append(_row(labels, method, scores, measures))
        return found

    held = set(results.registrations["split"])
    spread = "the mean, and the standard deviation over patches and seeds."
    caption = (
        "Translations on",
        f" against the same tissue from {results.source}: {spread} Arrows "
        "point towards better. PSNR, MSE, RMSE, RASE and ERGAS compare colours pixel by pixel; SSIM, "
        "MS-SSIM, FSIM and UQI compare local structure. "
        "The columns marked as published use the formulas behind the numbers of "
        "Zhao et al., which are not the textbook's; they are still this study's scores.",
    )
    yield from _by_split("paired", "paired", caption, held, lambda split: rows(split, PAIRED))
    caption = (
        "The Wasserstein distance between the optical densities of haematoxylin (H) or eosin (E) in "
        "translations on",
        f" and in the same tissue from {results.source}: {spread} Lower is better.",
    )
    yield from _by_split("dye_distances", "distances", caption, held, lambda split: rows(split, DISTANCES))


def _registration(results: Results) -> Iterator[Table]:
    rows: list[Row] = []
    for (stain, split), fits in results.registrations.groupby(["stain", "split"], sort=False):
        failed = fits["problem"].dropna()
        medians = (
            fits.loc[fits["problem"].isna(), ["scale", "residual_px", "correlation"]].astype(float).median()
        )
        counts = {"pairs": len(fits), "pairs_left_out": len(failed)}
        counts |= {name: int(fits[name].sum()) for name in ("patches", "patches_left_out")}
        causes = "; ".join(f"{count} × {cause}" for cause, count in failed.value_counts().items())
        shown = {"Stain": str(stain), "Split": SPLIT_NAMES[str(split)]}
        shown |= {name.replace("_", " ").capitalize(): str(count) for name, count in counts.items()}
        shown |= dict(zip(("Scale", "Residual (px)", "Correlation"), map(number, medians), strict=True))
        values = {"stain": stain, "split": split, **counts, **medians, "problem": causes}
        rows.append((shown | {"Why left out": causes or MISSING}, values))
    caption = (
        "Registration, with medians over the pairs that it accepted. The scale is what remained after the "
        "stated pixel sizes. registrations.csv has each pair."
    )
    yield from table_of("registration", caption, rows)


def _segmentation_by_seed(counts: pd.DataFrame) -> pd.DataFrame:
    """Return each U-Net's measures, pooled over the images and averaged over the classes."""
    sums = with_classes(counts).groupby(["model_seed", "class"])[["tp", "fp", "fn", "tn"]].sum().astype(float)
    scores = ratios(sums).assign(accuracy=(sums["tp"] + sums["tn"]) / sums.sum(axis=1))
    return scores.rename(columns={"f1": "dice"}).groupby("model_seed").mean()


def segmentation_tables(results: Results) -> Iterator[Table]:
    counts = results.scores.of_task
    chances = chance_levels(counts.assign(image_stain=results.source))["chance"]

    def rows(split: str) -> list[Row]:
        found, by_method = [], dict(iter(counts[counts["split"] == split].groupby("method")))
        scored = {str(method): taught(results, str(method), part) for method, part in by_method.items()}
        before, chance = scored.pop(UNTRANSLATED, None), chances.get((results.source, split), math.nan)
        gains = {method: after.minus(before) for method, after in scored.items() if before}
        for method in results.design.task_methods("segmentation"):
            part, gain = by_method.get(method, counts[:0]), gains.get(method, Reported())
            labels = {"Method": task_title(results, method, part)}
            shown, values = _row(labels, method, _segmentation_by_seed(part), SEGMENTATION)
            if gains:
                shown, values = shown | {"Gain in Dice": gain}, values | gain.columns("gain")
            values |= {"chance": chance} | ({"one_seed": gain.one_seed} if method in gains else {})
            found.append((shown | {"Chance": number(chance)}, values))
        return found

    caption = (
        "Segmentation of",
        " by U-Nets that learnt from images normalised in the same way. All "
        "pixels are pooled, glass included. Round brackets hold the standard deviation over any repeated "
        "trainings. "
        "Dice is the overlap with the annotations, from 0 to 1, and a gain is over no translation.",
    )
    held: set[str] = {sample.split for sample in results.cohort.samples.values() if sample.annotation}
    held |= set(counts["split"])
    yield from _by_split("segmentation", "segmentation", caption, held, rows)


def confusion_of(predictions: pd.DataFrame, labels: list[str]) -> Any:
    true, predicted = (pd.Categorical(predictions[column], labels).codes for column in ("label", "predicted"))
    return confusion(true, predicted, len(labels))


def _classification(results: Results) -> Iterator[Table]:
    labels = results.cohort.labels

    def rows(split: str) -> list[Row]:
        found = []
        for method in results.design.task_methods("classification"):
            predicted = results.classes.query("split == @split and method == @method")
            seeds = (seed for _, seed in predicted.groupby("model_seed"))
            scores = pd.DataFrame(macro_scores(confusion_of(seed, labels)) for seed in seeds)
            found.append(
                _row({"Method": task_title(results, method, predicted)}, method, scores, CLASSIFICATION)
            )
        return found

    caption = (
        "Classification of",
        " by ResNet34s that learnt from images normalised in the same way. "
        "F1 and precision are means over the classes that occur or are predicted. Round brackets hold the "
        "standard deviation over any repeated trainings.",
    )
    held: set[str] = {sample.split for sample in results.cohort.samples.values() if sample.label in labels}
    yield from _by_split("classification", "classification", caption, held, rows)


def _dyes(results: Results) -> Iterator[Table]:
    rows = []
    for (stain, method), changes in results.dyes.groupby(["image_stain", "method"], sort=False):
        scores = changes.pivot(index="patch", columns="factor", values="delta_e")
        measures = {f"times_{factor:g}": (f"× {factor:g}", 2) for factor in scores}
        scores = scores.set_axis(list(measures), axis=1)
        labels = {"Stain": str(stain), "Method": task_title(results, str(method), changes)}
        rows.append(_row(labels, str(method), scores, measures))
    caption = (
        "The change in the first seed's output when its haematoxylin and eosin inputs are multiplied: the "
        "mean colour difference ΔE in CIELAB, and its standard deviation over held-out patches. About 2 is "
        "just visible."
    )
    yield from table_of("varied_dyes", caption, rows)


def _fits(results: Results) -> Iterator[Table]:
    groups = results.fits.groupby(["kind", "stain", "split", "problem"], sort=False)["sample"]
    values = groups.agg(images="size", sample="first").reset_index()
    if len(values):
        shown = (
            values.assign(kind=values["kind"].str.capitalize())
            .astype(str)
            .set_axis(["Method", "Stain", "Split", "Cause", "Images", "For example"], axis=1)
        )
        caption = (
            "Images that a classical method could not fit, and left as they are. fits.csv names them all."
        )
        yield Table("unfitted", "unfitted", caption, shown, values)


def task_tables(results: Results) -> Iterator[Table]:
    for build in (_paired, _registration, segmentation_tables, _classification, _dyes, _fits):
        yield from build(results)
