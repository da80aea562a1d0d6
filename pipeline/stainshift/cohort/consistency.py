"""Checks of the study file against the sheet and against what the files hold."""

from collections import defaultdict
from collections.abc import Iterable

from stainshift.cohort.samples import Sample
from stainshift.config.annotations import CHECKED, Classes, Role, folded
from stainshift.config.study import Study
from stainshift.core.labels import UNCLASSIFIED
from stainshift.core.wording import listed

MOST_CLASSES = 40


def unknown_stains(study: Study, stains: set[str], file_name: str) -> list[str]:
    """A problem for each stain that the study file names, but the sheet or the targets lack."""
    named = {
        "source": [study.source],
        "targets": study.targets or (),
        "stability.targets": study.stability.targets,
        "unet.stains": study.unet.stains or (),
        "pixelcnn.stains": study.pixelcnn.stains or (),
    }
    studied = stains if study.targets is None else {study.source, *study.targets}
    problems = []
    for key, names in named.items():
        for stain in names:
            if stain not in stains:
                known = ", ".join(sorted(stains))
                problems.append(
                    f"{file_name}: {key} names the unknown stain '{stain}'. The sheet has {known}."
                )
            elif stain not in studied:
                problems.append(f"{file_name}: {key} names '{stain}', which is not a target. Add it there.")
    if study.source in (study.targets or ()):
        problems.append(f"{file_name}: '{study.source}' is the source. Remove it from targets.")
    return problems


def repeated_images(samples: list[Sample]) -> list[str]:
    """The problems of images that are in the sheet twice, under whatever name or pixel size."""
    same_pixels: dict[str, list[Sample]] = defaultdict(list)
    for sample in samples:
        same_pixels[sample.pixels].append(sample)
    faults = [_fault_of_copies(copies) for copies in same_pixels.values()]
    return [fault for fault in faults if fault]


def _fault_of_copies(copies: list[Sample]) -> str | None:
    """What is wrong with these samples of one image, if anything.

    Copies that only weigh more in a training do no harm, and neither do two scans of blank glass.
    """
    if len(copies) == 1:
        return None
    blank = not any(sample.tissue_fraction for sample in copies)
    if blank and len({sample.image.fingerprint for sample in copies}) == len(copies):
        return None
    if named := _differing(copies, "group"):
        return f"{named} are the same image, which leaks between the splits. Keep one."
    if blank:
        return None
    for column in ("stain", "patient"):
        if named := _differing(copies, column):
            return f"{named} are the same image, which cannot be of several {column}s. Correct or remove one."
    if copies[0].split == "train":
        return None
    first: dict[str | None, Sample] = {}
    for sample in copies:
        earlier = first.setdefault(sample.annotation.fingerprint if sample.annotation else None, sample)
        if earlier is not sample:
            return (
                f"'{earlier.sample}' and '{sample.sample}' are the same image, which would count twice in "
                f"the scores of {sample.split}. Keep one."
            )
    return None


def _differing(copies: list[Sample], column: str) -> str:
    """Text that names a sample for each value of the column. Empty if the copies agree in it."""
    first: dict[str, str] = {}
    for sample in copies:
        first.setdefault(getattr(sample, column), sample.sample)
    return " and ".join(f"'{name}' ({value})" for value, name in first.items()) if len(first) > 1 else ""


def _quoted(labels: Iterable[str]) -> str:
    return listed([f"'{label}'" for label in sorted(set(labels))], most=MOST_CLASSES) or "none"


def _with_role(role: Role, samples: Iterable[Sample]) -> dict[str, str]:
    """The classes with this role, and the first file that has each."""
    found: dict[str, str] = {}
    for sample in samples:
        for label, own in sample.classes.items():
            if own == role and sample.annotation:
                found.setdefault(label, sample.annotation.path)
    return found


def _with_files(found: dict[str, str]) -> str:
    return listed([f"'{label}' (in {path})" for label, path in sorted(found.items())], most=MOST_CLASSES)


def absent_classes(study: Study, samples: list[Sample], file_name: str) -> list[str]:
    """A problem for each class that the study file names and no annotation has."""
    labels = {label for sample in samples for label in sample.classes}
    stated = {label for sample in samples for label in sample.roles}
    names = {name for label in labels | stated for name in Classes.names_of(label)}
    return [
        f"{file_name}: {key} names '{name}', which no outline has. The classes found are: {_quoted(labels)}."
        for key in ("classes", "region_classes", "ignore_classes", "hole_classes")
        for name in (study.object_names if key == "classes" else getattr(study, key))
        if folded(name) not in names
    ]


def unclear_classes(study: Study, samples: list[Sample], file_name: str) -> list[str]:
    """The problems of classes whose role the study file has to state.

    No outline becomes an object or background unasked, unless the study has only one class.
    """
    problems = _differing_mask_values(samples, file_name)
    if study.classes is not None:
        return problems + _unnamed_classes(study, samples, file_name)
    if len(set(map(folded, _with_role("foreground", samples)))) > 1:
        found = _quoted(label for sample in samples for label in sample.classes)
        stated = {label for sample in samples for label, role in sample.roles.items() if role == "foreground"}
        hint = f" If they all are, write `classes: [{UNCLASSIFIED}]`." if stated == {UNCLASSIFIED} else ""
        problems.append(
            f"The annotations have several classes: {found}. Which are the objects? "
            f"List those under `classes` in {file_name}.{hint}"
        )
    elif beside := _beside_predictions(samples):
        problems.append(
            f"Outlines of {_with_files(beside)} stand beside a segmenter's, which have another class. In "
            f"{file_name}, list that class under `classes` if they are objects too, or else under "
            f"`background_classes`. Give a region that you have checked the class {CHECKED}."
        )
    return problems


def _beside_predictions(samples: list[Sample]) -> dict[str, str]:
    """Return the classes that the user has added to a segmenter's outlines, and that no other file has."""
    mixed = [sample for sample in samples if {*sample.taken_as_objects} - {UNCLASSIFIED}]
    known = {*_with_role("foreground", (sample for sample in samples if not sample.taken_as_objects))}
    known |= {label for sample in samples for label in sample.taken_as_objects}
    added = _with_role("foreground", mixed)
    return {label: path for label, path in added.items() if folded(label) not in map(folded, known)}


def _unnamed_classes(study: Study, samples: list[Sample], file_name: str) -> list[str]:
    """The problems of classes that no key names.

    `other_classes` does not answer for a class that may be a hole, or a region under another name.
    """
    unnamed = _with_role("unnamed", samples)
    inside = {}
    for sample in samples:
        if sample.annotation:
            inside.update(dict.fromkeys(sample.inside_objects, sample.annotation.path))
    with_regions = [sample for sample in samples if "region" in sample.classes.values()]
    beside_regions = _with_role("unnamed", with_regions)
    instead_of_regions = {
        label: path
        for label, path in unnamed.items()
        if study.region_classes and label not in beside_regions and label not in inside
    }
    rest = {label: path for label, path in unnamed.items() if label not in inside | instead_of_regions}
    problems = []
    if inside:
        problems.append(
            f"Outlines of {_with_files(inside)} lie inside objects. In {file_name}, list each class under "
            "`hole_classes` to cut it out of them, or under `background_classes` to leave them whole."
        )
    if instead_of_regions:
        problems.append(
            f"Outlines of {_with_files(instead_of_regions)} occur only in files without a region, which "
            f"would count as completely annotated. In {file_name}, list each class under `region_classes`, "
            "`classes`, `ignore_classes` or `background_classes`."
        )
    if rest and study.other_classes is None:
        problems.append(
            f"{file_name} does not say what these classes are: {_with_files(rest)}. List each under "
            "`classes`, `region_classes`, `ignore_classes` or `background_classes`. If the rest is "
            "background, add `other_classes: background`."
        )
    return problems


def _differing_mask_values(samples: list[Sample], file_name: str) -> list[str]:
    """A problem for each stain whose masks mark their objects with different values.

    Masks that show one class each look like plain masks, until they are compared.
    """
    values: dict[str, dict[str, str]] = defaultdict(dict)
    for sample in samples:
        if sample.annotation and sample.mask_value:
            values[sample.stain].setdefault(sample.mask_value, sample.annotation.path)
    return [
        f"The masks of {stain} have several values: {_with_files(found)}. Which are the objects? List those "
        f"under `classes` in {file_name}. If every value but 0 is an object, add `mask_values: objects`."
        for stain, found in values.items()
        if len(found) > 1
    ]
