"""The images of a study, and the splits on which each stain is scored."""

from stainshift.cohort.folds import in_fold, validation_patients
from stainshift.report.provenance import Provenance
from stainshift.scoring.f1 import POOLED_SPLIT

SPLIT_NAMES = {
    "train": "training",
    "val": "validation",
    "test": "test",
    "adapt": "adapt",
    POOLED_SPLIT: "pooled test and adapt",
}
SPLIT_ORDER = "test", "adapt", "val", "train"
"""The order in which splits are shown: those on which nothing was chosen come first."""


class Cohort:
    """The samples of `provenance.json`. With a `fold`, they have the splits that they had in it."""

    def __init__(self, provenance: Provenance, fold: int | None) -> None:
        samples, stains = provenance.samples, (provenance.study.source, *provenance.targets)
        folds = [fold] if fold else range(1, (provenance.study.folds or 0) + 1)
        self._validating = {patient for number in folds for patient in validation_patients(samples, number)}
        self.samples = {s.sample: in_fold(s, fold, self._validating) if fold else s for s in samples}
        self.used = [sample for sample in self.samples.values() if sample.stain in stains]
        """The samples of the source and the targets."""
        found = (sample.label for sample in self.used if sample.label)
        self.labels = sorted(set(provenance.study.classification.labels or found))
        """The classes of the classification task."""

    def splits(self, stain: str) -> list[str]:
        """Return the splits on which a stain has an F1: the held-out ones with annotations, test first."""
        images = [sample for sample in self.samples.values() if sample.stain == stain and sample.annotation]
        annotated: set[str] = {sample.split for sample in images}
        if any(sample.patient in self._validating for sample in images):
            annotated.add("val")
        if {"test", "adapt"} <= annotated:
            annotated.add(POOLED_SPLIT)
        return [split for split in ("test", "adapt", POOLED_SPLIT, "val") if split in annotated]

    def first_split(self, stain: str) -> str | None:
        """Return the split whose F1 is shown where there is room for one, if the stain has any."""
        return next(iter(self.splits(stain)), None)

    def testing_split(self, stain: str) -> str | None:
        """Return the first split unless it is that of validation, on which choices are made."""
        split = self.first_split(stain)
        return None if split == "val" else split
