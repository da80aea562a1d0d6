"""The commands that apply a study's models to a new slide, from the study's folder."""

import shlex
from typing import NamedTuple

from stainshift.config.outside import ImagesSettings
from stainshift.config.study import UNTRANSLATED
from stainshift.report.directions import Direction
from stainshift.report.results import Results
from stainshift.scoring.f1 import FINAL


class Translating(NamedTuple):
    """A stored translator, with the options that make it one method."""

    model: str
    options: list[str]
    is_exact: bool
    """False if the method differs from the stored settings in a way that no option gives."""


def translator(results: Results, way: Direction, method: str, seed: int | None) -> Translating | None:
    """Return the first fold's translator of this seed, if there is one that takes any slide."""
    settings = results.design.method_settings.get(method)
    if settings is None or isinstance(settings, ImagesSettings):
        return None
    ranked = way.rows(results.label_free, epoch=FINAL)
    models = ranked.loc[(ranked["method"] == method) & (ranked["method_seed"] == seed), "model"].tolist()
    if not models:  # Only the task `mds1` ranks translators.
        stored = results.models.of_kind(settings.kind).query("method == @method and seed == @seed")
        stains = [{*cell.split(" ↔ ")} for cell in stored["stains"]]
        models = [model for model, of in zip(stored["model"], stains, strict=True) if of <= {*way}]
    if not models:
        return None
    if strength := dict(settings).get("strength"):
        return Translating(models[0], ["--strength", f"{strength:g}"], is_exact=True)
    return Translating(models[0], [], is_exact=(ranked["model"] == models[0]).sum() <= 1)


def segment_command(
    segmenter: str | None, method: str = UNTRANSLATED, through: Translating | None = None
) -> str:
    """Return the command, or an empty string if a model that it needs is not there."""
    if segmenter is None or (method != UNTRANSLATED and through is None):
        return ""
    options = ["--through", f"models/{through.model}", *through.options] if through else []
    return shlex.join(
        ["stainshift", "segment", f"models/{segmenter}", "IMAGE", *options, "-o", "OUT.geojson"]
    )


def translate_command(through: Translating | None, to: str) -> str:
    """Return the command, or an empty string without a translator."""
    if through is None:
        return ""
    options = ["--to", to, *through.options, "-o", "OUT.tif"]
    return shlex.join(["stainshift", "translate", f"models/{through.model}", "IMAGE", *options])
