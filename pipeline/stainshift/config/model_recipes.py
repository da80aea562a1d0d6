"""The column `model_recipe` of the results, which says whose segmenters gave a score."""

from enum import Enum, auto
from typing import get_args

from stainshift.config.adaptation import CONTROL_RECIPE
from stainshift.config.models import UNetRecipe
from stainshift.config.study import Study

PLAIN, OF_TASK = "plain", "segmentation"
RESERVED_NAMES = PLAIN, "unet", OF_TASK, CONTROL_RECIPE.label, *get_args(UNetRecipe)
"""No entry of `segmenters` may have one of these names, or a colon in its name."""


class Role(Enum):
    """What a value of `model_recipe` stands for."""

    UNET = auto()
    """`PLAIN`: a stain's U-Nets, which judge every translation into it."""
    OUTSIDE = auto()
    """The name of a segmenter that was trained elsewhere, and that judges as they do."""
    ADAPTED = auto()
    """The label of an `AdaptationRecipe`. Its U-Nets are scored on untranslated images."""
    NAMED = auto()
    """The name of a segmenter that the study trains, and scores on untranslated images."""
    TASK = auto()
    """`OF_TASK`: the U-Nets that learn from one method's images, and are scored on them."""


def role_of(study: Study, model_recipe: str) -> Role:
    roles = {PLAIN: Role.UNET, OF_TASK: Role.TASK}
    roles |= {segmenter.name: Role.NAMED for segmenter in study.named_segmenters}
    roles |= {segmenter.name: Role.OUTSIDE for segmenter in study.outside_segmenters}
    return roles.get(model_recipe, Role.ADAPTED)
