"""Cross-validation: dealing the patients into folds, and choosing each fold's validation patients."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from stainshift.cohort.samples import Sample
from stainshift.cohort.sheet import UNKNOWN_PATIENT, Row, Split
from stainshift.core.errors import Problem
from stainshift.core.hashing import digest

VALIDATION_SHARE = 0.15
"""Of each stain's patients in the training folds."""
Kinds = dict[str, set[tuple[str, bool]]]
"""By patient, the stains of their images, each with whether it is annotated."""


def _kinds(images: Sequence[Row] | Sequence[Sample]) -> Kinds:
    kinds: Kinds = defaultdict(set)
    for image in images:
        kinds[image.patient].add((image.stain, bool(image.annotation)))
    return kinds


def _stated_folds(rows: Sequence[Row], folds: int) -> dict[str, int]:
    stated: dict[str, Row] = {}
    problems = []
    for row in rows:
        if row.patient == UNKNOWN_PATIENT:
            problems.append(row.fault("`folds` needs every patient. Name this one, or remove the row."))
        elif row.split == "adapt":
            problems.append(row.fault("`folds` has no split adapt. Empty the cell, or remove the row."))
        elif row.fold and row.fold > folds:
            problems.append(row.fault(f"the fold is {row.fold}, and the study has {folds}."))
        elif row.fold and (first := stated.setdefault(row.patient, row)).fold != row.fold:
            problems.append(
                f"Patient '{row.patient}' is in fold {first.fold} ({first.where}) and in fold {row.fold} "
                f"({row.where}). Keep each patient in one fold."
            )
    if problems:
        raise Problem(*problems)
    return {patient: row.fold for patient, row in stated.items() if row.fold}


def dealt(rows: Sequence[Row], folds: int) -> list[Row]:
    """The rows with their folds, and all of split `test`, as each is once.

    Patients with rare stains come first. Each goes to the fold that has fewest of their rarest stain.
    """
    fold_of, kinds = _stated_folds(rows, folds), _kinds(rows)
    patients = Counter(kind for own in kinds.values() for kind in own)
    held = {fold: Counter[tuple[str, bool]]() for fold in range(1, folds + 1)}
    for patient, fold in fold_of.items():
        held[fold].update(kinds[patient])
    rarest_first = {name: sorted(own, key=lambda kind: (patients[kind], kind)) for name, own in kinds.items()}
    free = kinds.keys() - fold_of.keys()
    for patient in sorted(free, key=lambda p: (patients[rarest_first[p][0]], -len(kinds[p]), digest(p))):
        loads = {fold: [*(own[k] for k in rarest_first[patient]), own.total()] for fold, own in held.items()}
        fold_of[patient] = min(loads, key=loads.__getitem__)
        held[fold_of[patient]].update(kinds[patient])
    if empty := [fold for fold, own in held.items() if not own]:
        raise Problem(
            f"Fold {empty[0]} of {folds} would have none of the {len(kinds)} patients. Lower `folds`."
        )
    return [row.model_copy(update={"fold": fold_of[row.patient], "split": "test"}) for row in rows]


def validation_patients(samples: Sequence[Sample], fold: int) -> tuple[str, ...]:
    """Some of each stain from the other folds. At least two thirds of a stain's patients stay in training."""
    kinds = _kinds([sample for sample in samples if sample.fold != fold])
    patients = Counter(kind for own in kinds.values() for kind in own)
    chosen, taken = [], Counter[tuple[str, bool]]()
    for patient in sorted(kinds, key=lambda name: (-len(kinds[name]), digest(name, fold))):
        wanted = any(
            taken[kind] < max(1, round(VALIDATION_SHARE * patients[kind])) for kind in kinds[patient]
        )
        if wanted and all(3 * (taken[kind] + 1) <= patients[kind] for kind in kinds[patient]):
            chosen.append(patient)
            taken.update(kinds[patient])
    return tuple(sorted(chosen))


def in_fold(sample: Sample, fold: int, validation: Collection[str]) -> Sample:
    """The sample with the split that it has while this fold is tested."""
    split: Split = "test" if sample.fold == fold else "val" if sample.patient in validation else "train"
    return sample.model_copy(update={"split": split})
