"""Reading a study file: YAML in, a resolved `Study` or a list of problems out."""

import difflib
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError, create_model
from pydantic_core import ErrorDetails

from stainshift.config.encoder import DEFAULT_ENCODER
from stainshift.config.method import MethodSettings
from stainshift.config.model_recipes import RESERVED_NAMES
from stainshift.config.model_spec import ModelSpec
from stainshift.config.models import SegmenterSettings
from stainshift.config.outside import (
    FILLED_IN,
    ImagesSettings,
    OnnxSegmenterSettings,
    OnnxSettings,
    OnnxTranslatorSettings,
    OutsideMethod,
)
from stainshift.config.presets import preset_values
from stainshift.config.registry import method_kinds, named_methods, segmenter_kinds
from stainshift.config.segmenter import DEFAULT_KIND
from stainshift.config.study import UNTRANSLATED, Borrowed, Method, NamedSegmenter, OutsideSegmenter, Study
from stainshift.core.errors import Problem

Record = TypeVar("Record", bound=BaseModel)
Lender = Callable[[str], ModelSpec]
"""It describes the model in the folder that a method's `model` names."""
ORIGINS = "model", "images", "file", "base"
"""The keys that say where a method comes from. The first that an entry states counts."""


def validated(model: type[Record], values: dict[str, Any], where: str) -> Record:
    """Return the record, or raise a `Problem` that lists everything wrong with the values."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise Problem(*(_explain(model, details, where) for details in error.errors())) from None


def _explain(model: type[BaseModel], error: ErrorDetails, where: str) -> str:
    key = ".".join(str(part) for part in error["loc"])
    if error["type"] == "extra_forbidden":
        return f"{where}: unknown key '{key}'.{suggestion(str(error['loc'][-1]), _keys(model, error))}"
    if error["type"] == "missing":
        return f"{where}: the key '{key}' is missing."
    if error["type"] == "value_error":
        return f"{where}: {key + ': ' if key else ''}{error['ctx']['error']}."
    if error["type"] == "tuple_type":
        return f"{where}: {key} must be a list, such as [{error['input'] or ''}]."
    return f"{where}: {key} is {error['input']!r}. {error['msg']}."


def _keys(model: type[BaseModel], error: ErrorDetails) -> list[str]:
    """Return the keys that are allowed where an unknown one stands."""
    if len(error["loc"]) == 1:
        return list(model.model_fields)
    section = model.model_fields[str(error["loc"][0])].annotation
    return [key for option in (section, *get_args(section)) for key in getattr(option, "model_fields", ())]


def suggestion(word: str, known: list[str]) -> str:
    close = difflib.get_close_matches(word.casefold(), known, n=1)
    return f" Did you mean '{close[0]}'?" if close else ""


@cache
def _with_sections(*sections: tuple[str, type[MethodSettings]]) -> type[Study]:
    fields: dict[str, Any] = {kind: (settings, settings(kind=kind)) for kind, settings in sections}
    return create_model("StudyFile", __base__=Study, **fields)


def study_file_keys() -> type[Study]:
    """Return the model of the study's keys, and a section for each method that is registered by now."""
    return _with_sections(*method_kinds().items())


def resolve_study(written: dict[str, Any], file_name: str, lender: Lender | None = None) -> Study:
    """Lay the written keys over their preset, and give every method its full settings."""
    values = preset_values(str(written.get("preset")))
    for key, value in written.items():
        if isinstance(value, dict) and isinstance(values.get(key), dict):
            values[key] = values[key] | value
        elif value is not None:
            values[key] = value

    methods = _MethodResolver(values, file_name, lender)
    for section in ("unet", "segmentation"):
        if isinstance(values.get(section), dict) and "class_names" in values[section]:
            methods.problems.append(f"{file_name}: unknown key '{section}.class_names'. Use `classes`.")
    values["methods"] = methods.resolve(values.get("methods", []))
    values["segmenters"] = _segmenters(values, file_name, lender, methods.problems)
    targets = values.get("targets")
    if isinstance(targets, list) and all(isinstance(stain, str) for stain in targets):
        targets = dict.fromkeys(targets)
    if isinstance(targets, dict):
        values["targets"] = {stain: methods.resolve_target(keys or {}) for stain, keys in targets.items()}
    elif targets is not None:
        methods.problems.append(f"{file_name}: targets must be a list of stains, such as [CD34, CD68].")
        del values["targets"]

    try:
        study = validated(study_file_keys(), values, file_name)
    except Problem as problem:
        raise Problem(*problem.messages, *methods.problems) from None
    if methods.problems:
        raise Problem(*methods.problems)
    stated = study.model_fields_set & Study.model_fields.keys()
    return Study(**{key: getattr(study, key) for key in stated}).with_class_names()


def _stated(entry: dict[str, Any], where: str, *besides: str) -> dict[str, Any]:
    """Return an entry's settings, without its name."""
    for key in (*FILLED_IN, "kind"):
        if key in entry:
            raise Problem(f"{where}: unknown key '{key}'.")
    return {key: value for key, value in entry.items() if key not in ("name", *besides) and value is not None}


def _lent(lender: Lender | None, path: Any, where: str) -> ModelSpec:
    assert lender is not None
    try:
        model = lender(str(path))
    except Problem as problem:
        raise Problem(f"{where}: {problem}") from None
    if isinstance(model.settings, OnnxSettings | ImagesSettings):
        raise Problem(f"{where}: {path} was not trained by a study. Name its `file` or `images` instead.")
    return model


def _outside_segmenter(
    name: str, entry: dict[str, Any], where: str, lender: Lender | None
) -> OutsideSegmenter:
    stated = {"name": name} | ({"stain": entry["stain"]} if "stain" in entry else {})
    if "model" not in entry:
        settings = validated(OnnxSegmenterSettings, _stated(entry, where, "stain"), where)
        return validated(OutsideSegmenter, stated | {"settings": settings}, where)
    if others := _stated(entry, where, "stain", "model"):
        raise Problem(f"{where}: a trained model brings its settings. Leave out '{min(others)}'.")
    model = _lent(lender, entry["model"], where)
    if not isinstance(model.settings, SegmenterSettings):
        raise Problem(
            f"{where}: {entry['model']} holds a {model.settings.kind} model, which does not segment."
        )
    brought = {"settings": model.settings, "borrowed": Borrowed(path=entry["model"], model=model)}
    return validated(OutsideSegmenter, {"stain": model.stains[0]} | stated | brought, where)


def _segmenter(
    entry: Any, preset: str, file_name: str, lender: Lender | None
) -> NamedSegmenter | OutsideSegmenter:
    kinds = segmenter_kinds()
    if isinstance(entry, str) and entry in kinds:
        entry = {"name": entry, "base": entry}
    if not isinstance(entry, dict) or not isinstance(entry.get("name"), str):
        raise Problem(
            f"{file_name}: a segmenter is written as {{name: dino, encoder: {DEFAULT_ENCODER}}}; "
            f"found {entry!r}."
        )
    entry = {key: value for key, value in entry.items() if value is not None}
    name = entry["name"].strip()
    if name in RESERVED_NAMES or ":" in name or not name:
        raise Problem(
            f"{file_name}: a segmenter cannot be named '{name}'. Choose another name, without a colon."
        )
    where = f"{file_name}, {name}"
    if entry.keys() & {"file", "model"}:
        return _outside_segmenter(name, entry, where, lender)
    if (base := str(entry.get("base", DEFAULT_KIND))) not in kinds:
        raise Problem(f"{where}: unknown base '{base}'. The kinds of segmenter are {', '.join(kinds)}.")
    if name in kinds and name != base:
        raise Problem(f"{where}: that is the name of a kind. Write `base: {name}`, or choose another name.")
    values = kinds[base].presets.get(preset, {}) | _stated(entry, where, "base")
    return NamedSegmenter(name=name, settings=validated(kinds[base], values, where))


def _segmenters(
    values: dict[str, Any], file_name: str, lender: Lender | None, problems: list[str]
) -> list[NamedSegmenter | OutsideSegmenter]:
    entries, found = values.get("segmenters", []), dict[str, NamedSegmenter | OutsideSegmenter]()
    for entry in entries if isinstance(entries, list) else [entries]:
        try:
            segmenter = _segmenter(entry, str(values.get("preset")), file_name, lender)
        except Problem as problem:
            problems += problem.messages
            continue
        if found.setdefault(segmenter.name, segmenter) is not segmenter:
            problems.append(
                f"{file_name}: two segmenters are named '{segmenter.name}'. Give each its own name."
            )
    return list(found.values())


class _MethodResolver:
    """It turns the entries of `methods` lists into `Method`s, and collects what is wrong with them."""

    def __init__(self, values: dict[str, Any], file_name: str, lender: Lender | None) -> None:
        self.values = values
        self.lender = lender
        self.named = named_methods()
        self.file_name = file_name
        self.problems: list[str] = []
        self.variants: dict[str, Method] = {}

    def resolve_target(self, target: Any) -> Any:
        if isinstance(target, dict) and "methods" in target:
            return target | {"methods": self.resolve(target["methods"])}
        return target

    def resolve(self, entries: Any) -> list[Method]:
        methods = []
        for entry in entries if isinstance(entries, list) else [entries]:
            try:
                methods += self._method(entry)
            except Problem as problem:
                self.problems += problem.messages
        return methods

    def _method(self, entry: Any) -> list[Method]:
        if isinstance(entry, str) and entry in self.variants:
            return [self.variants[entry]]
        keys = {"name": entry, "base": entry} if isinstance(entry, str) else entry
        stated = (key for key in ORIGINS if isinstance(keys, dict) and keys.get(key) is not None)
        origin = next(stated, "base")
        if not isinstance(keys, dict) or not all(isinstance(keys.get(key), str) for key in ("name", origin)):
            raise Problem(
                f"{self.file_name}: a method is a built-in name, or a variant such as "
                f"{{name: wide, base: cyclegan-instance, width: 64}}; found {entry!r}."
            )
        keys = {key: value for key, value in keys.items() if value is not None or key not in ORIGINS}
        if origin == "model":
            return self._borrowed(keys)
        if origin != "base":
            return self._outside(ImagesSettings if origin == "images" else OnnxTranslatorSettings, keys)
        name, base = keys["name"], keys["base"]
        if base == UNTRANSLATED:
            return []
        if base not in self.named:
            raise Problem(
                f"{self.file_name}: unknown method '{base}'. The methods are {', '.join(self.named)}."
            )
        if name == UNTRANSLATED or (name != base and name in self.named):
            raise Problem(f"{self.file_name}: '{name}' is a built-in name. Give the variant another.")

        kind = self.named[base]["kind"]
        settings_class = method_kinds()[kind]
        try:
            section = settings_class.model_validate(self.values.get(kind, {}))
        except ValidationError:
            return []  # Validating the study reports the section once, not once per method.
        if kind == "cyclegan" and "norm" in section.model_fields_set:
            raise Problem(f"{self.file_name}: choose the norm under methods, as in [cyclegan-layer].")
        overrides = {key: value for key, value in keys.items() if key not in ("name", "base")}
        values = section.model_dump() | self.named[base] | overrides
        settings = validated(settings_class, values, f"{self.file_name}, {name}")
        self.variants[name] = Method(name=name, settings=settings)  # So that it cannot teach itself for ever.
        if taught_by := settings.taught_by():
            teachers = self._method(taught_by)
            if not teachers or teachers[0].settings.taught_by():
                raise Problem(f"{self.file_name}, {name}: '{taught_by}' cannot teach. Name another method.")
            self.variants[name] = Method(name=name, settings=settings, teacher=teachers[0])
        return [self.variants[name]]

    def _outside(self, settings_class: type[OutsideMethod], keys: dict[str, Any]) -> list[Method]:
        name, where = keys["name"], f"{self.file_name}, {keys['name']}"
        if name == UNTRANSLATED or name in self.named:
            raise Problem(f"{self.file_name}: '{name}' is a built-in name. Give your method another.")
        settings = validated(settings_class, _stated(keys, where), where)
        self.variants[name] = validated(Method, {"name": name, "settings": settings}, where)
        return [self.variants[name]]

    def _borrowed(self, keys: dict[str, Any]) -> list[Method]:
        """A trained model brings its settings. Only those for test time can still be changed."""
        name, path = keys["name"], keys["model"]
        where = f"{self.file_name}, {name}"
        model = _lent(self.lender, path, where)
        trained = model.settings
        if not isinstance(trained, MethodSettings):
            raise Problem(f"{where}: {path} holds a {trained.kind} model, which does not translate.")
        overrides = {key: value for key, value in keys.items() if key not in ("name", "base", "model")}
        for claim in (name, str(keys.get("base", name))):
            if claim == UNTRANSLATED or (claim != name and claim not in self.named):
                raise Problem(f"{where}: '{claim}' is not a method that a model can be of.")
            overrides = self.named.get(claim, {}) | overrides
        if overrides.get("kind", trained.kind) != trained.kind:
            raise Problem(f"{where}: {path} holds a {trained.kind} model, not a {overrides['kind']} one.")
        settings = validated(type(trained), trained.model_dump() | overrides, where)
        if fixed := [
            k for k in overrides.keys() - trained.at_test_time if dict(settings)[k] != dict(trained)[k]
        ]:
            raise Problem(f"{where}: {path} was trained with {fixed[0]}: {dict(trained)[fixed[0]]}.")
        self.variants[name] = Method(
            name=name,
            settings=settings.model_copy(update={"seeds": 1}),
            borrowed=Borrowed(path=path, model=model),
        )
        return [self.variants[name]]
