"""What a study compares: its stains, directions, methods and segmenters, as `provenance.json` has them."""

from functools import cached_property

import pandas as pd

from stainshift.config.model_recipes import PLAIN, AdaptationRecipe, Role, possible_recipes, role_of
from stainshift.config.segmenter import POOLED
from stainshift.config.study import UNTRANSLATED
from stainshift.config.tasks import Task
from stainshift.core.columns import SCORED_TRANSLATION
from stainshift.core.hashing import slug
from stainshift.report.directions import Direction
from stainshift.report.provenance import Provenance
from stainshift.scoring.f1 import FINAL


def recipe_row(label: str) -> str:
    """Return what stands in the place of a method's name for the U-Nets of an adaptation recipe."""
    return f"U-Net {label}"


class Design:
    """With a `judge`, that segmenter from outside takes the place of the U-Nets."""

    def __init__(self, provenance: Provenance, judge: str | None) -> None:
        self._provenance, self._judge, self._study = provenance, judge, provenance.study
        self.targets = provenance.targets
        self.stains = [self._study.source, *self.targets]
        self.baselines = [Direction(stain, stain) for stain in self.stains]
        """Each stain before its own models."""
        used = {name for task in self._study.tasks for name in self.task_methods(task)}
        self.used_methods = [method for method in self._study.all_methods if method.name in used]
        """The methods that take part in any task, in the study's order."""
        self.method_settings = {method.name: method.settings for method in self.used_methods}
        self.methods = [UNTRANSLATED, *self.method_settings]
        self.segmenters = {entry.name: entry.settings for entry in self._study.named_segmenters}
        """The settings of the segmenters that the study names and trains, by name."""
        rows = [scored.model_dump() for scored in provenance.scored if scored.epoch == FINAL]
        planned = self.with_roles(pd.DataFrame(rows, columns=SCORED_TRANSLATION))
        self.planned = self.of_unets(planned)
        """The translations that the study scores with U-Nets, whether or not it has done so yet."""
        self.planned_segmenters = self.of_segmenters(planned)
        """The same of the named segmenters: a row for each, in each of its directions."""

    @cached_property
    def stand_ins(self) -> dict[str, str]:
        """By stain, the segmenter from outside whose scores count as those of its U-Nets."""
        outside = self._study.outside_segmenters
        if self._judge:
            return {given.stain: given.name for given in outside if given.name == self._judge}
        with_unets = {each.model_stain for each in self._provenance.scored if each.model_recipe == PLAIN}
        return {given.stain: given.name for given in reversed(outside) if given.stain not in with_unets}

    @cached_property
    def recipes(self) -> dict[str, AdaptationRecipe]:
        """The adaptation recipes that the study scores, by the names of their rows."""
        by_label, adapted = possible_recipes(self._study), self.planned[self.planned["role"] == Role.ADAPTED]
        return {recipe_row(label): by_label[label] for label in adapted["model_recipe"]}

    @cached_property
    def pooled(self) -> dict[str, list[str]]:
        """By the name of each pooled segmenter, the stains whose labels it learns."""
        samples = self._provenance.samples
        labelled = {s.stain for s in samples if s.annotation and (s.split == "train" or self._study.folds)}
        return {
            name: [stain for stain in self.stains if stain in labelled & {*(settings.stains or labelled)}]
            for name, settings in self.segmenters.items()
            if settings.pooled and labelled
        }

    @property
    def pooled_directions(self) -> list[Direction]:
        """Each stain before the pooled segmenters, if the study has any."""
        return [Direction(stain, POOLED) for stain in self.stains if self.pooled]

    @property
    def segmenter_noun(self) -> str:
        """What the report calls any of the named segmenters."""
        nouns = {settings.noun for settings in self.segmenters.values()}
        return nouns.pop() if len(nouns) == 1 else "segmenter"

    def segmenter_title(self, name: str) -> str:
        return f"{self.segmenters[name].noun.capitalize()} {name}"

    def with_roles(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return the rows with the column `role`, which says what their `model_recipe` stands for."""
        roles = {recipe: role_of(self._study, recipe) for recipe in rows["model_recipe"].unique()}
        return rows.assign(role=rows["model_recipe"].map(roles))

    def of_unets(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return the rows of the U-Nets and their `stand_ins`. An adapted one's method is its recipe."""
        recipes, adapted = rows["model_recipe"], rows["role"] == Role.ADAPTED
        stands_in = recipes.isin(list(self.stand_ins.values()))
        methods = rows["method"].mask(adapted, recipes.map(recipe_row))
        chosen = stands_in if self._judge else stands_in | adapted | (rows["role"] == Role.UNET)
        return rows.assign(model_recipe=recipes.mask(stands_in, PLAIN), method=methods)[chosen]

    def of_segmenters(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return the rows of the named segmenters, each with its name as its method."""
        return rows.assign(method=rows["model_recipe"])[rows["role"] == Role.NAMED]

    def task_methods(self, task: Task) -> tuple[str, ...]:
        return self._provenance.task_methods.get(task, ())

    def planned_methods(self, *directions: Direction) -> list[str]:
        """Return the methods and recipes that the study scores in any of these directions."""
        scored = {method for direction in directions for method in direction.rows(self.planned)["method"]}
        return [method for method in (*self.methods, *self.recipes) if method in scored]

    def directions(self, *, to_source: bool, intra_stain: bool | None = None) -> list[Direction]:
        """Return one for each target. `intra_stain` keeps only those that are, or are not, intra-stain.

        Nothing is translated from the source to an intra-stain target.
        """
        source, is_intra_stain = self._study.source, self._study.is_intra_stain
        targets = [target for target in self.targets if intra_stain in (None, is_intra_stain(target))]
        if to_source:
            return [Direction(target, source) for target in targets]
        return [Direction(source, target) for target in targets if not is_intra_stain(target)]

    @property
    def all_directions(self) -> list[Direction]:
        return [*self.directions(to_source=True), *self.directions(to_source=False)]

    @property
    def normalising(self) -> list[Direction]:
        """The directions from every stain to the source, which may be normalised too."""
        return [*self.directions(to_source=True), Direction(self._study.source, self._study.source)]

    def file_name(self, stem: str, direction: Direction) -> str:
        number = [*self.all_directions, *self.normalising].index(direction) + 1
        return f"{stem}_{number}_{slug(direction.image_stain, 'to', direction.model_stain)}"
