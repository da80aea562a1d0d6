"""Galleries of stains, translations and segmentations (Vasiljević et al., Figures 1, 4 to 9 and 11)."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from stainshift.config.study import UNTRANSLATED
from stainshift.core.columns import TRANSLATION
from stainshift.report.directions import Direction
from stainshift.report.figures.montage import Picture, montage
from stainshift.report.figures.style import Drawing
from stainshift.report.results import Results
from stainshift.scoring.f1 import FINAL


def seams_note(results: Results, methods: Iterable[str]) -> str:
    """Return a sentence for a caption if any of these methods translates in tiles, else an empty string."""
    settings = (results.design.method_settings[name] for name in methods if name != UNTRANSLATED)
    by_window = any(method.window_px and not method.same_in_any_window for method in settings)
    return " Small squares are translated one by one, so seams may show." if by_window else ""


@dataclass(frozen=True)
class Examples:
    """The stored example pictures of one direction."""

    direction: Direction
    rows: list[Picture]

    @classmethod
    def of(cls, results: Results, directions: list[Direction], task: str = "mds1") -> list["Examples"]:
        prefix = "" if task == "mds1" else f"{task}_"
        kinds = {prefix + kind: kind for kind in ("translation", "reference")}
        shown = results.pictures.rows
        shown = shown.assign(kind=shown["kind"].map(kinds)).dropna(subset="kind")
        found = (cls(direction, direction.rows(shown).to_dict("records")) for direction in directions)
        return [pictures for pictures in found if pictures.rows]

    def values(self, column: str) -> list[Any]:
        return [value for value in dict.fromkeys(row[column] for row in self.rows) if pd.notna(value)]

    def find(
        self,
        example: float,
        method: str = UNTRANSLATED,
        seed: float = 1,
        epoch: str = FINAL,
        kind: str = "translation",
    ) -> Picture | None:
        wanted = {"kind": kind, "example": example, "method": method, "epoch": epoch}
        matching = (row for row in self.rows if wanted.items() <= row.items())
        return next((row for row in matching if method == UNTRANSLATED or row["method_seed"] == seed), None)

    def name(self, results: Results, stem: str) -> str:
        return results.design.file_name(stem, self.direction)


def draw_stains(results: Results) -> Iterator[Drawing]:
    real: dict[str, list[Picture | None]] = {}
    for pictures in Examples.of(results, results.design.directions(to_source=True)):
        for stain, kind in zip(pictures.direction[::-1], ("reference", "translation"), strict=True):
            real.setdefault(
                stain, [pictures.find(example, kind=kind) for example in pictures.values("example")]
            )
    if real:
        rows = [("", row) for row in zip(*real.values(), strict=True)]
        grid = montage(results, list(real), rows, outlined=False)
        yield Drawing("stains", "cohort", "Real held-out examples of each stain.", grid)


def draw_overviews(results: Results) -> Iterator[Drawing]:
    for to_source, name in ((True, "translations_to_source"), (False, "translations_from_source")):
        shown = Examples.of(results, results.design.directions(to_source=to_source))
        methods = [m for m in results.design.method_settings if any(m in p.values("method") for p in shown)]
        if methods:
            rows = [
                (str(p.direction), [p.find(0), *(p.find(0, m) for m in methods), p.find(0, kind="reference")])
                for p in shown
            ]
            grid = montage(
                results,
                ["Real", *(results.titles[method] for method in methods), "What it should resemble"],
                rows,
                outlined=False,
            )
            caption = (
                f"One patch translated {'to' if to_source else 'from'} {results.source} by each method's "
                "first training. “What it should resemble” is other, real tissue of the stain that they "
                f"imitate.{seams_note(results, methods)}"
            )
            yield Drawing(name, "overview", caption, grid)


def outlining_model(results: Results, stain: str) -> str:
    """Return what a caption calls the model that drew the predicted outlines on images of this stain."""
    return results.design.stand_ins.get(stain, f"a U-Net that learnt only {stain}")


def _predicted_by(results: Results, pictures: Examples) -> str:
    stain = pictures.direction.model_stain
    is_outlined = results.design.planned_methods(pictures.direction) and pictures.values("overlay")
    return f"Predicted outlines are those of {outlining_model(results, stain)}. " if is_outlined else ""


def draw_galleries(results: Results) -> Iterator[Drawing]:
    for pictures in Examples.of(results, results.design.all_directions):
        (image_stain, model_stain), methods = pictures.direction, pictures.values("method")
        rows = [
            (
                f"example {example + 1:.0f}",
                [*(pictures.find(example, m) for m in methods), pictures.find(example, kind="reference")],
            )
            for example in pictures.values("example")
        ]
        titles = [
            f"Real {image_stain}",
            *(results.titles[method] for method in methods[1:]),
            f"Real {model_stain}",
        ]
        grid = montage(results, titles, rows)
        samples = dict.fromkeys(row["sample"] for row in pictures.rows if row["kind"] == "translation")
        caption = (
            f"{pictures.direction}, by each method's first training. “Real {model_stain}” is other tissue. "
            f"{_predicted_by(results, pictures)}The examples are from {', '.join(samples)}, and were chosen "
            "without regard to scores."
            f"{seams_note(results, methods)}"
        )
        yield Drawing(pictures.name(results, "gallery"), "gallery", caption, grid)


class _Scored:
    """Notes on each picture the F1 of its translator over all held-out images."""

    def __init__(self, results: Results) -> None:
        self.results = results
        keys = [*TRANSLATION, "split"]
        self.f1 = results.scores.runs.groupby(keys)["f1"].mean().to_dict()

    def __call__(self, picture: Picture | None) -> Picture | None:
        if picture is None:
            return None
        split = self.results.cohort.first_split(picture["image_stain"])
        translation = [picture[column] for column in TRANSLATION]
        f1 = self.f1.get((*translation, split))
        return picture if f1 is None else picture | {"note": f"F1 {f1:.2f}"}


def draw_seeds(results: Results) -> Iterator[Drawing]:
    scored = _Scored(results)
    for pictures in Examples.of(results, results.design.all_directions):
        repeated = [method for method in pictures.values("method")[1:] if pictures.find(0, method, seed=2)]
        if repeated:
            rows = [
                (
                    f"seed {seed:.0f}",
                    [pictures.find(0), *(scored(pictures.find(0, m, seed)) for m in repeated)],
                )
                for seed in pictures.values("method_seed")
            ]
            titles = [
                f"Real {pictures.direction.image_stain}",
                *(results.titles[method] for method in repeated),
            ]
            grid = montage(results, titles, rows)
            caption = (
                f"{pictures.direction}: one patch under each seed of the methods that have several, "
                "segmented by the first U-Net. F1 is that translator's on all held-out images."
            )
            yield Drawing(pictures.name(results, "seeds"), "seeds", caption, grid)


def draw_epochs(results: Results) -> Iterator[Drawing]:
    scored = _Scored(results)
    for pictures in Examples.of(results, results.design.all_directions):
        methods = dict.fromkeys(row["method"] for row in pictures.rows if row["epoch"] != FINAL)
        if methods:
            epochs = [*sorted(set(pictures.values("epoch")) - {FINAL}, key=int), FINAL]
            rows = [
                (
                    results.titles[method],
                    [pictures.find(example), *(scored(pictures.find(example, method, 1, e)) for e in epochs)],
                )
                for method in methods
                for example in pictures.values("example")[:2]
            ]
            titles = ["last epoch" if epoch == FINAL else f"epoch {epoch}" for epoch in epochs]
            grid = montage(results, [f"Real {pictures.direction.image_stain}", *titles], rows)
            caption = (
                f"{pictures.direction}: the same patches as the first training goes on, segmented by the "
                "first U-Net."
            )
            if any(picture and "note" in picture for _, row in rows for picture in row):
                caption += " F1 is that epoch's on all held-out images."
            yield Drawing(pictures.name(results, "epochs"), "epochs", caption, grid)
