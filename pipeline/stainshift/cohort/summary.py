"""What the sheet holds of each stain and split."""

from collections import defaultdict
from collections.abc import Iterable
from typing import get_args

from stainshift.cohort.samples import Sample
from stainshift.cohort.sheet import UNKNOWN_PATIENT, Split


def cohort_rows(samples: Iterable[Sample]) -> list[list[str]]:
    """A header, then a row of text for each stain and split."""
    groups: dict[tuple[str, int], list[Sample]] = defaultdict(list)
    for sample in samples:
        groups[sample.stain, sample.fold or get_args(Split).index(sample.split)].append(sample)
    rows = [["Stain", "Split", "Patients", "Images", "Annotated", "Objects", "Tissue (mm²)"]]
    for _, group in sorted(groups.items()):
        patients = {sample.patient for sample in group}
        objects = [sample.objects for sample in group if sample.objects is not None]
        rows.append(
            [
                group[0].stain,
                group[0].group,
                UNKNOWN_PATIENT if UNKNOWN_PATIENT in patients else str(len(patients)),
                str(len(group)),
                str(len(objects)),
                str(sum(objects)) if objects else "–",
                f"{sum(sample.tissue_um2 for sample in group) / 1e6:.2f}",
            ]
        )
    return rows
