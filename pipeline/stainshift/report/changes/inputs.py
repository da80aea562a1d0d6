"""The settings, samples and code that differ between two studies, each as lines of text."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from stainshift.cohort.samples import Sample
from stainshift.core.wording import counted, listed
from stainshift.report.provenance import Provenance

SAMPLE_PARTS: dict[str, Callable[[Sample], object]] = {
    "image": lambda sample: (sample.image.fingerprint, sample.scene),
    "reading of the image": lambda sample: sample.image_reading,
    "pixel size": lambda sample: sample.mpp,
    "annotation": lambda sample: sample.annotation and sample.annotation.fingerprint,
    "reading of the annotation": lambda sample: (sample.annotation_reading, sample.roles, sample.unannotated),
    "label": lambda sample: sample.label,
    "patient": lambda sample: sample.patient,
    "stain": lambda sample: sample.stain,
    "split or fold": lambda sample: sample.group,
    "pair": lambda sample: sample.pair,
    "given translation": lambda sample: [
        (method, stain, sample.given_content(method, stain))
        for method in sorted(sample.given)
        for stain in sorted(sample.given[method])
    ],
}
"""What can differ between two studies' rows for one sample."""


def _by_name(value: Any) -> Any:
    """Return a list of methods or segmenters as a mapping from their names, and anything else as it is."""
    if not isinstance(value, list) or not all(
        isinstance(each, dict) and "settings" in each for each in value
    ):
        return value
    return {
        each["name"]: each["settings"] | {key: each[key] for key in each.keys() - {"name", "settings"}}
        for each in value
    }


def _shown(value: Any) -> str:
    return "not set" if value is None else json.dumps(value, ensure_ascii=False)


def _differences(key: str, before: Any, after: Any) -> Iterator[str]:
    if before == after:
        return
    mappings = _by_name(before), _by_name(after)
    if not all(isinstance(mapping, dict) for mapping in mappings):
        yield f"{key}: {_shown(before)} → {_shown(after)}"
        return
    first, second = mappings
    for name in first | second:
        inner = f"{key}.{name}" if key else name
        if name in first and name in second:
            yield from _differences(inner, first[name], second[name])
        else:
            value, study = (first[name], "A") if name in first else (second[name], "B")
            yield f"{inner}: {'' if isinstance(value, dict) else _shown(value) + ', '}only in {study}"
    if isinstance(before, list) and first == second:
        yield f"{key}: in another order"


def changed_settings(before: Provenance, after: Provenance) -> list[str]:
    """Return a line for each setting that differs, whether the study file or its preset has set it."""
    first, second = (each.study.model_dump(mode="json", exclude={"report"}) for each in (before, after))
    return list(_differences("", first, second))


def _counterparts(before: Provenance, after: Provenance) -> dict[str, Sample]:
    """Return B's sample for each of A's that has one: that with the same image or, failing that, name."""
    image_of = SAMPLE_PARTS["image"]
    by_image = {image_of(sample): sample for sample in after.samples}
    by_name = {sample.sample: sample for sample in after.samples}
    images = {image_of(sample) for sample in before.samples}
    found = {}
    for sample in before.samples:
        namesake = by_name.get(sample.sample)
        if namesake and image_of(namesake) == image_of(sample):
            found[sample.sample] = namesake
        elif renamed := by_image.get(image_of(sample)):
            found[sample.sample] = renamed
        elif namesake and image_of(namesake) not in images:
            found[sample.sample] = namesake
    return found


def changed_samples(before: Provenance, after: Provenance) -> list[str]:
    """Return a line for each way in which samples differ, with their names."""
    counterparts, names = _counterparts(before, after), defaultdict(list)
    for sample in before.samples:
        if (other := counterparts.get(sample.sample)) is None:
            names["only in A"].append(sample.sample)
            continue
        if other.sample != sample.sample:
            names["with another name"].append(f"{sample.sample} → {other.sample}")
        parts = [part for part, of in SAMPLE_PARTS.items() if of(sample) != of(other)]
        goes_without_saying = {f"reading of the {part}" for part in parts}
        for part in parts:
            if part not in goes_without_saying:
                names[f"with another {part}"].append(sample.sample)
    matched = {sample.sample for sample in counterparts.values()}
    names["only in B"] = [sample.sample for sample in after.samples if sample.sample not in matched]
    return [f"{counted(len(each), 'sample')} {how}: {listed(each)}" for how, each in names.items() if each]


def changed_code(before: Provenance, after: Provenance) -> list[str]:
    """Return a line for each package, revision or device that differs."""
    first, second = (
        each.packages | {"revision of the code": each.code_revision, "trained on": ", ".join(each.devices)}
        for each in (before, after)
    )
    lines = list(_differences("", first, second))
    keys = {each.keys.get("collect_scores") for each in (before, after)}
    if len(keys) > 1 and not (changed_settings(before, after) or changed_samples(before, after)):
        lines.append(
            "The code that made the scores differs, since their keys do and nothing else explains it."
        )
    return lines
