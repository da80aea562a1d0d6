"""The methods text on the translators."""

from collections.abc import Iterator

from stainshift.config.encoder import OnEncoder
from stainshift.config.methods.colouring import RestainNetSettings
from stainshift.config.methods.cyclegan import CycleGANSettings, StainGANSettings
from stainshift.config.study import Method
from stainshift.core.wording import counted, in_words
from stainshift.report.references import Bibliography
from stainshift.report.results import Results


def _with_teachers(methods: list[Method]) -> list[Method]:
    """Return the methods, and then those that only teach others."""
    teachers = [method.teacher for method in methods if method.teacher]
    every = methods + _with_teachers(teachers) if teachers else methods
    return list({method.name: method for method in every}.values())


def _title(method: Method) -> str:
    """Return the method's title, with its norm unless the title already says that."""
    settings, title = method.settings, method.settings.title_for(method.name)
    if isinstance(settings, StainGANSettings) or (
        isinstance(settings, CycleGANSettings) and method.name not in settings.named_variants()
    ):
        per_image = ", per-image statistics at test time" if settings.batch_statistics == "image" else ""
        return f"{title} (norm: {settings.norm}{per_image})"
    return title


def translator_sentences(results: Results, bibliography: Bibliography) -> Iterator[str]:
    """Methods that differ only in their norm share a sentence."""
    methods = _with_teachers(results.design.used_methods)
    titles: dict[str, list[str]] = {}
    for method in methods:
        settings = method.settings
        done = (
            f"took a {settings.title} model from another study" if method.borrowed else settings.described()
        )
        titles.setdefault(done + bibliography.cite(settings.citation), []).append(_title(method))
    for done, alike in titles.items():
        yield f"For {in_words(alike)} we {done}."
    for method in methods:
        if isinstance(method.settings, OnEncoder):
            yield f"The encoder of {_title(method)} was {method.settings.cited_encoder(bibliography.cite)}."
        if method.teacher:
            yield f"The teacher of {_title(method)} was {_title(method.teacher)}."
    if any(isinstance(method.settings, RestainNetSettings) for method in methods):
        yield (
            "RestainNet's inputs, the lightness and the H and E dyes, determine a pixel's colour, so a "
            "perfectly trained one changes nothing."
        )
    fitted = {each.settings.kind: each.settings.title for each in methods if each.settings.fitted_per_slide}
    for kind, title in fitted.items():
        if unfitted := results.fits.loc[results.fits["kind"] == kind, "sample"].nunique():
            yield f"{title} could not be fitted to {counted(unfitted, 'image')}, and changed nothing there."
