"""The figures of the tasks of Zhao et al. (their Figures 1 and 3 to 7), and confusion matrices."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from stainshift.config.study import UNTRANSLATED
from stainshift.report.cohort import SPLIT_NAMES
from stainshift.report.directions import Direction
from stainshift.report.figures.galleries import Examples, seams_note
from stainshift.report.figures.layout import PanelSize
from stainshift.report.figures.montage import Picture, montage, square
from stainshift.report.figures.style import Drawing, Grid, corner_note, method_colours, small_pt
from stainshift.report.results import Results
from stainshift.report.tables.tasks import confusion_of, task_title

EXAMPLES = 3
MOST_LABELLED_CLASSES = 20
CLASS_CHARACTERS = 16


def _strips(results: Results, kind: str) -> Iterator[tuple[Direction, dict[str, list[Picture]]]]:
    """For each direction that has such strips, those of each method."""
    for way in results.design.normalising:
        groups = dict(iter(way.rows(results.pictures.rows, kind=kind).groupby("method")))
        if groups:
            yield way, {m: groups[m].to_dict("records") for m in results.design.methods if m in groups}


def _first_split(rows: pd.DataFrame) -> str:
    return next(split for split in ("test", "adapt", "val") if (rows["split"] == split).any())


def draw_pairs(results: Results) -> Iterator[Drawing]:
    for way, strips in _strips(results, "pair"):
        methods = [method for method in strips if method != UNTRANSLATED]
        rows = [
            (
                f"example {number}",
                [
                    square(same[0], 0, real=True),
                    *(square(strip, 1) for strip in same if strip["method"] != UNTRANSLATED),
                    square(same[0], 2, real=True),
                ],
            )
            for number, same in enumerate(list(zip(*strips.values(), strict=True))[:EXAMPLES], 1)
        ]
        titles = [
            f"Real {way.image_stain}",
            *(results.titles[method] for method in methods),
            f"Real {way.model_stain}",
        ]
        grid = montage(results, titles, rows)
        caption = (
            f"{way}, by each method's first training. “Real {way.model_stain}” is the same tissue, "
            f"registered. The examples were chosen without regard to scores.{seams_note(results, methods)}"
        )
        yield Drawing(results.design.file_name("pairs", way), "paired", caption, grid)


def draw_worst_pairs(results: Results) -> Iterator[Drawing]:
    for way, strips in _strips(results, "worst_pair"):
        worst = [min(patches, key=lambda strip: strip["psnr"]) for patches in strips.values()]
        rows = [
            (f"real {way.image_stain}", [square(strip, 0, real=True) for strip in worst]),
            ("translated", [square(strip, 1) | {"note": f"{strip['psnr']:.1f} dB"} for strip in worst]),
            (f"real {way.model_stain}", [square(strip, 2, real=True) for strip in worst]),
        ]
        caption = f"{way}: for each method, the patch that is least like the other scan, with its PSNR."
        yield Drawing(
            results.design.file_name("worst_pairs", way),
            "worst_pairs",
            caption,
            montage(results, [results.titles[method] for method in strips], rows),
        )


def draw_dye_images(results: Results) -> Iterator[Drawing]:
    for way, strips in _strips(results, "dyes"):
        strip = strips[UNTRANSLATED][0]
        rows = [(stain, [square(strip, 3 * row + n) for n in range(3)]) for row, stain in enumerate(way)]
        caption = (
            "The same tissue from both scanners, and its haematoxylin (H) and eosin (E) by RestainNet's "
            "fixed matrix."
        )
        yield Drawing(
            results.design.file_name("dye_images", way),
            "dyes",
            caption,
            montage(results, ["real", "H", "E"], rows),
        )


def draw_varied_dyes(results: Results) -> Iterator[Drawing]:
    for way, strips in _strips(results, "varied_dyes"):
        rows = []
        for method, examples in strips.items():
            changes = way.rows(results.dyes, method=method).groupby("factor")["delta_e"].mean()
            for strip in examples:
                outputs = [
                    square(strip, n) | {"note": f"ΔE {change:.1f}"} for n, change in enumerate(changes, 3)
                ]
                rows.append(
                    (results.titles[method], [*(square(strip, n, real=True) for n in range(3)), *outputs])
                )
        titles = [f"real {way.image_stain}", "H", "E", *(f"dyes × {factor:g}" for factor in changes.index)]
        caption = (
            f"{way} with the haematoxylin (H) and eosin (E) inputs multiplied. ΔE is the mean colour "
            "difference from the output at × 1, over the held-out sample."
        )
        yield Drawing(
            results.design.file_name("varied_dyes", way),
            "varied_dyes",
            caption,
            montage(results, titles, rows),
        )


def _histogram(axes: Axes, counts: pd.DataFrame, colour: str) -> pd.DataFrame:
    """Return the percentages that it draws. The true histogram sets the limits, the same for all methods."""
    shares = counts.groupby("density")[["translated", "true"]].sum().transform(lambda n: 100 * n / n.sum())
    axes.fill_between(shares.index, shares["true"], color="0.8", lw=0)
    axes.plot(shares["translated"], color=colour)
    seen = shares.index[shares["true"] > shares["true"].max() / 200]
    axes.set(xlim=(seen.min() - 0.3, seen.max() + 0.4), ylim=(0, 1.6 * shares["true"].max()))
    return shares


def draw_histograms(results: Results) -> Iterator[Drawing]:
    colours = method_colours(results)
    for way in results.design.directions(to_source=True):
        if (counts := way.rows(results.histograms)).empty:
            continue
        split = _first_split(counts)
        methods = [method for method in results.design.methods if (counts["method"] == method).any()]
        grid = Grid(results, 2, len(methods), PanelSize(least_em=10, most=0.3, lines=5))
        distances = (
            way.rows(results.pairs, split=split).groupby("method")[["h_distance", "e_distance"]].mean()
        )
        for axes, (method, dye) in zip(grid.panels.T.flat, product(methods, "HE"), strict=True):
            bins = way.rows(counts, method=method, split=split, dye=dye)
            shares = _histogram(axes, bins, colours[method])
            percentages = {f"{column}_percent": shares[column] for column in shares}
            grid.record(split=split, method=method, dye=dye, density=shares.index, **percentages)
            corner_note(axes, f"distance {distances[f'{dye.lower()}_distance'][method]:.3f}")
            axes.set(title=results.marks.title(method, way), xlabel=f"Density of {dye}", ylabel="Pixels (%)")
        caption = (
            f"{way}: the optical density of haematoxylin (H) and eosin (E) on the {SPLIT_NAMES[split]} "
            f"split, after translation (line) and in the same tissue from {way.model_stain} (grey). The "
            "distance is Wasserstein's, averaged over patches."
        )
        yield grid.drawing(results.design.file_name("dye_histograms", way), "dyes", caption)


def draw_normalised(results: Results) -> Iterator[Drawing]:
    for task in ("segmentation", "classification"):
        for pictures in Examples.of(results, results.design.normalising, task):
            way, methods, rows = pictures.direction, pictures.values("method"), []
            real = [] if way == way.baseline else [f"Real {way.model_stain}"]
            for example in pictures.values("example"):
                made = [pictures.find(example, method) for method in methods]
                row = [*made, *(pictures.find(example, kind="reference") for _ in real)]
                rows.append(
                    (
                        f"example {example + 1:.0f}",
                        [picture and picture | {"overlay": None} for picture in row],
                    )
                )
                if task == "segmentation":
                    rows.append(("segmented", [*made, *(None for _ in real)]))
            grid = montage(results, [*(results.titles[method] for method in methods), *real], rows)
            segmented = (
                " Each is segmented by the U-Net that learnt from it." if task == "segmentation" else ""
            )
            caption = (
                f"{way.image_stain} after each normalisation.{segmented} The examples were "
                f"chosen without regard to scores.{seams_note(results, methods)}"
            )
            yield Drawing(results.design.file_name(task, way), task, caption, grid)


def _shortened(label: str) -> str:
    return label if len(label) <= CLASS_CHARACTERS else f"{label[: CLASS_CHARACTERS - 1]}…"


def draw_confusion(results: Results) -> Iterator[Drawing]:
    if results.classes.empty:
        return
    labels, split = results.cohort.labels, _first_split(results.classes)
    groups = dict(iter(results.classes.query("split == @split").groupby("method")))
    methods = [method for method in results.design.methods if method in groups]
    named = [_shortened(label) for label in labels] if len(labels) <= MOST_LABELLED_CLASSES else []
    size = PanelSize(least_em=max(8, 1.15 * len(named)), most=0.25, aspect=1)
    grid = Grid(results, 1, len(methods), size, sharey=True)
    for axes, method in zip(grid.panels.flat, methods, strict=True):
        counts = confusion_of(groups[method], labels)
        totals = counts.sum(axis=1, keepdims=True)
        percent = 100 * counts / np.where(totals, totals, np.nan)
        true, predicted = zip(*product(labels, labels), strict=True)
        grid.record(split=split, method=method, label=true, predicted=predicted, percent=percent.ravel())
        image = axes.imshow(percent, cmap="Blues", vmin=0, vmax=100)
        title = task_title(results, method, groups[method])
        axes.set(title=title, xlabel="Predicted class", ylabel="True class")
        axes.spines[:].set_visible(True)
        axes.set_yticks(range(len(named)), named, size=small_pt())
        axes.set_xticks(range(len(named)), named, size=small_pt(), rotation=90)
    grid.add_colour_bar(image, "Share of the true class (%)")
    caption = f"Confusion matrices on the {SPLIT_NAMES[split]} split, with the seeds pooled."
    yield grid.drawing("confusion", "classification", caption)
