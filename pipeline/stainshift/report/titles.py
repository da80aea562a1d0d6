"""What the report calls each method, and the marks of those that failed a quality check."""

import pandas as pd

from stainshift.config.model_recipes import CONTROL_RECIPE, AdaptationRecipe, possible_recipes
from stainshift.config.study import UNTRANSLATED, Study
from stainshift.report.design import recipe_row
from stainshift.report.directions import Direction, directions_of
from stainshift.report.marks import failure_mark
from stainshift.report.result_types import Checks
from stainshift.scoring.f1 import FINAL

OWN_LABELS = "With own labels"


def _recipe_title(recipe: AdaptationRecipe) -> str:
    if recipe == CONTROL_RECIPE:
        return "U-Net trained longer (control)"
    means = [recipe.method.settings.title_for(recipe.method.name)] if recipe.method else []
    if recipe.mixes_densities:
        means.append("random colours")
    return f"U-Net adapted with {' and '.join(means)}"


def titles_of(study: Study) -> dict[str, str]:
    """Return the titles by the names of methods, and by those of the adaptation recipes' rows."""
    recipes = {recipe_row(label): _recipe_title(recipe) for label, recipe in possible_recipes(study).items()}
    methods = {method.name: method.settings.title_for(method.name) for method in study.all_methods}
    return recipes | methods | {UNTRANSLATED: "No translation"}


class FailureMarks:
    """The marks, such as †², that follow the titles of translators that failed a check."""

    def __init__(self, checks: Checks, titles: dict[str, str]) -> None:
        self._checks, self._titles = checks, titles

    def of_failure(self, direction: Direction, method: str) -> str:
        """Return the mark for a method that is known to have failed."""
        return failure_mark(self._checks.failure_numbers.get((direction, method)))

    def of(self, direction: Direction, method: str, seed: float | None = None, epoch: str = FINAL) -> str:
        """Return the mark of a translator or, without a seed, of its method. It is empty if none failed."""
        failed = self._checks.flags(direction, method, seed, epoch)
        return self.of_failure(direction, method) if failed else ""

    def title(self, method: str, *directions: Direction) -> str:
        """Return the method's title, with the mark of the first of these directions in which it failed."""
        return self._titles[method] + next(filter(None, (self.of(way, method) for way in directions)), "")

    def titles(self, translators: pd.DataFrame) -> list[str]:
        """Return the title of each row's method, with its mark if the row has `flags`."""
        rows = zip(directions_of(translators), translators["method"], translators["flags"], strict=True)
        return [self._titles[name] + self.of_failure(way, name) * bool(flags) for way, name, flags in rows]
