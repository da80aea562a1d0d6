"""Checks of the study file against the sheet and against what the files hold."""

from collections import defaultdict

from stainshift.study.config import Classes, Role, Study
from stainshift.study.samples import Sample


def unknown_stains(study: Study, stains: set[str], file_name: str) -> list[str]:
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
                listed = ", ".join(sorted(stains))
                problems.append(
                    f"{file_name}: {key} names the unknown stain '{stain}'. The sheet has {listed}."
                )
            elif stain not in studied:
                problems.append(f"{file_name}: {key} names '{stain}', which is not a target. Add it there.")
    if study.source in (study.targets or ()):
        problems.append(f"{file_name}: '{study.source}' is the source. Remove it from targets.")
    return problems


def repeated_images(samples: list[Sample]) -> list[str]:
    """Copies of an image, whatever they are called and whichever pixel size they are given."""
    same_pixels: dict[str, list[Sample]] = defaultdict(list)
    for sample in samples:
        same_pixels[sample.pixels].append(sample)
    return [problem for copies in same_pixels.values() if (problem := _fault_of_copies(copies))]


def _fault_of_copies(copies: list[Sample]) -> str | None:
    """Copies that only weigh more in a training do no harm, and neither do two scans of blank glass."""
    if len(copies) == 1:
        return None
    blank = not any(sample.tissue_fraction for sample in copies)
    if blank and len({sample.image.fingerprint for sample in copies}) == len(copies):
        return None
    if listed := _differing(copies, "split"):
        return f"{listed} are the same image, which leaks between the splits. Keep one."
    if blank:
        return None
    for column in ("stain", "patient"):
        if listed := _differing(copies, column):
            return (
                f"{listed} are the same image, which cannot be of several {column}s. Correct or remove one."
            )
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
    """A sample for each value of the column, if there are several."""
    first: dict[str, str] = {}
    for sample in copies:
        first.setdefault(getattr(sample, column), sample.sample)
    return " and ".join(f"'{name}' ({value})" for value, name in first.items()) if len(first) > 1 else ""


def _roles(samples: list[Sample]) -> tuple[dict[str, Role], str]:
    """The role of every class, and the classes listed for a message."""
    roles = {label: role for sample in samples for label, role in sample.roles.items()}
    return roles, ", ".join(f"'{label}'" for label in sorted(roles)) or "none"


def absent_classes(study: Study, samples: list[Sample], file_name: str) -> list[str]:
    roles, found = _roles(samples)
    names = {name for label in roles for name in Classes.names_of(label)}
    return [
        f"{file_name}: {key} names '{name}', which no outline has. The classes found are: {found}."
        for key in ("classes", "region_classes", "ignore_classes")
        for name in getattr(study, key) or ()
        if name.casefold() not in names
    ]


def unclear_classes(study: Study, samples: list[Sample], file_name: str) -> list[str]:
    """An outline of tissue or of an artefact must not become an object unasked."""
    roles, found = _roles(samples)
    foreground = {label.casefold() for label, role in roles.items() if role == "foreground"}
    if study.classes is not None or len(foreground) < 2:
        return []
    return [
        f"The annotations have several classes: {found}. Which are the objects? "
        f"List those under `classes` in {file_name}."
    ]
