"""The methods text on the images, their splits and their annotations."""

from collections.abc import Iterator

from stainshift.cohort.folds import validation_patients
from stainshift.cohort.samples import Sample
from stainshift.cohort.sheet import UNKNOWN_PATIENT
from stainshift.core.wording import counted, in_words
from stainshift.report.results import Results

SPLIT_PURPOSES = {
    "train": "training",
    "val": "validation",
    "test": "testing",
    "adapt": "training the translators, without any annotation, and also for testing",
}
TISSUE_RULES = {
    "stained": "its grain and tint, leaving out ink, black borders and coverslip edges on the glass",
    "texture": "its texture and tint",
    "mean": "a threshold at each image's mean",
}


def _images(results: Results, samples: list[Sample]) -> str:
    study, patients = results.study, {sample.patient for sample in samples}
    people = (
        "patients who are not all known" if UNKNOWN_PATIENT in patients else counted(len(patients), "patient")
    )
    return (
        f"We used {counted(len(samples), 'synthetic image' if study.phantom else 'image')} of "
        f"{in_words(results.design.stains)} from {people}, at {study.mpp:g} µm per pixel. Tissue was told "
        f"from glass by {TISSUE_RULES[study.tissue.rule]}."
    )


def _folds(results: Results, samples: list[Sample], count: int) -> str:
    folds, fold_of = range(1, count + 1), {sample.patient: sample.fold for sample in samples}
    tested = [list(fold_of.values()).count(fold) for fold in folds]
    validating = [len(fold_of.keys() & validation_patients(results.provenance.samples, n)) for n in folds]
    kept_back = f", less {in_words(map(str, validating))} for validation" if any(validating) else ""
    return (
        f"We used {count}-fold cross-validation by patient, with {in_words(map(str, tested))} patients in "
        f"the folds. Each fold was tested by models that learnt from the patients of the others{kept_back}. "
        "The counts of all folds were pooled."
    )


def _splits(samples: list[Sample]) -> str:
    parts = []
    for split, purpose in SPLIT_PURPOSES.items():
        if patients := [sample.patient for sample in samples if sample.split == split]:
            whose = "" if UNKNOWN_PATIENT in patients else f" of {counted(len(set(patients)), 'patient')}"
            parts.append(f"{counted(len(patients), 'image')}{whose} for {purpose}")
    everyone = {sample.patient for sample in samples}
    if UNKNOWN_PATIENT in everyone:
        return f"We used {in_words(parts)}. A patient may be in more than one of these sets."
    if len({(sample.patient, sample.split) for sample in samples}) > len(everyone):
        return f"We used {in_words(parts)}. At least one patient is in more than one of these sets."
    return f"The images were split by patient, into {in_words(parts)}."


def _annotations(results: Results) -> Iterator[str]:
    study = results.study
    yield f"We segmented {results.structure}."
    if names := study.unet.class_names:
        yield f"The classes were {in_words(names)}. Where outlines overlapped, the smaller counted."
    if names := study.region_classes:
        yield f"On images with outlines of {' or '.join(names)}, only their inside was learnt and scored."
    if corrected := [sample for sample in results.cohort.used if sample.annotation and sample.predicted_on]:
        scored = sum(sample.split != "train" for sample in corrected)
        yield (
            f"The annotations of {counted(len(corrected), 'image')} were a segmenter's outlines with "
            "corrections, of which only the checked or edited parts counted."
        )
        if scored:
            yield f"We scored on {scored} of those, which favours that segmenter and models like it."
    if names := study.ignore_classes:
        yield f"The inside of outlines of {in_words(names)} was neither learnt nor scored."


def cohort_sentences(results: Results) -> Iterator[str]:
    samples = results.cohort.used
    if results.provenance.unfinished:
        yield "The study is unfinished, so this text lacks some of what it will do, and anticipates the rest."
    yield _images(results, samples)
    yield _folds(results, samples, results.study.folds) if results.study.folds else _splits(samples)
    if not results.scores.rows.empty:
        yield from _annotations(results)
