"""Every kind of model, by the `kind` that study files and `model.json` name. Plugins add to them."""

import importlib
import pkgutil
from functools import cache
from typing import Annotated, Any, TypeVar, cast

from pydantic import BeforeValidator, SerializeAsAny

from stainshift.config import methods, segmenters
from stainshift.config.method import MethodSettings
from stainshift.config.models import AdaptedSettings, ModelSettings, PixelCNNSettings, UNetSettings
from stainshift.config.outside import (
    ImagesSettings,
    OnnxSegmenterSettings,
    OnnxTranslatorSettings,
    OutsideMethod,
)
from stainshift.config.segmenter import NamedSegmenterSettings
from stainshift.config.tasks import ClassifierSettings, SegmentationSettings

SettingsClass = TypeVar("SettingsClass", bound=type[ModelSettings])
_registered: dict[str, type[ModelSettings]] = {}


def register(settings: SettingsClass) -> SettingsClass:
    """Make a class of settings known by the `kind` that it states. This is a decorator."""
    kind = settings.stated_kind()
    if not isinstance(kind, str):
        raise ValueError(f'{settings.__name__} needs a line such as `kind: Literal["mine"] = "mine"`')
    fields = cast("type[ModelSettings]", settings).model_fields
    required = [name for name, field in fields.items() if field.is_required()]
    if required and issubclass(settings, MethodSettings) and not issubclass(settings, OutsideMethod):
        raise ValueError(f"{settings.__name__}.{required[0]} needs a default")
    if _registered.setdefault(kind, settings) is not settings:
        raise ValueError(f"Two classes of settings have the kind '{kind}'")
    return settings


@cache
def _register_built_in() -> None:
    for settings in (
        UNetSettings,
        AdaptedSettings,
        PixelCNNSettings,
        SegmentationSettings,
        ClassifierSettings,
        ImagesSettings,
        OnnxTranslatorSettings,
        OnnxSegmenterSettings,
    ):
        register(settings)
    for package in (methods, segmenters):
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)


def model_kinds() -> dict[str, type[ModelSettings]]:
    _register_built_in()
    return dict(sorted(_registered.items()))


def method_kinds() -> dict[str, type[MethodSettings]]:
    """Return the methods that are trained or fitted here."""
    return {
        kind: settings
        for kind, settings in model_kinds().items()
        if issubclass(settings, MethodSettings) and not issubclass(settings, OutsideMethod)
    }


def segmenter_kinds() -> dict[str, type[NamedSegmenterSettings]]:
    """Return the kinds that a study's `segmenters` may name."""
    return {kind: each for kind, each in model_kinds().items() if issubclass(each, NamedSegmenterSettings)}


def named_methods() -> dict[str, dict[str, Any]]:
    """Return the names that `methods` may list, each with its kind and the settings that it stands for."""
    return {
        name: {"kind": kind, **values}
        for kind, settings in method_kinds().items()
        for name, values in settings.named_variants().items()
    }


def _of_its_kind(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    settings = model_kinds().get(str(value.get("kind")))
    if settings is None:
        raise ValueError(f"no kind of model is named '{value.get('kind')}'")
    return settings.model_validate(value)


AnyModel = Annotated[SerializeAsAny[ModelSettings], BeforeValidator(_of_its_kind)]
AnySegmenter = Annotated[SerializeAsAny[NamedSegmenterSettings], BeforeValidator(_of_its_kind)]
AnyMethod = Annotated[SerializeAsAny[MethodSettings], BeforeValidator(_of_its_kind)]
