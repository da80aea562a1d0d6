"""The keys of the results with fixed names."""

import hashlib
from collections.abc import Mapping, Sequence
from itertools import chain

from stainshift.cohort.samples import Sample
from stainshift.config.study import Study
from stainshift.core.code_keys import code_key
from stainshift.core.hashing import digest
from stainshift.plan.jobs import JOB_KINDS, Job, Result, SlideJob

GATHERING = tuple(dict.fromkeys(rule for kind in JOB_KINDS.values() for rule in kind.gathered_by))
"""The rules that gather the outputs of jobs."""


def _key(step: str, study: Study, *decided_by: object) -> str:
    named = (
        [method.settings for method in study.all_methods],
        [entry.settings for entry in study.named_segmenters],
    )
    described_by = sorted({type(settings).__module__ for settings in chain(*named)})
    return digest(*decided_by, code_key(f"stainshift.steps.{step}", *described_by))


def drawing_key(step: str, study: Study, gathered: str) -> str:
    """Return the key of `tables` or `figures`, given that of `collect_compute`, which they follow."""
    return _key(step, study, study.report.model_dump(mode="json"), gathered)


def result_keys(
    study: Study, samples: Sequence[Sample], jobs: Mapping[str, Job], notes: tuple[str, ...]
) -> dict[str, Result]:
    """In an order in which the steps can run. The `report` settings enter only those that draw."""
    described = hashlib.sha256()
    for sample in samples:
        cells = sample.model_dump_json(exclude={"image", "annotation", "given"})
        described.update(f"{cells}{sample.content(labelled=True)}".encode())
    context = digest(study.model_dump(mode="json", exclude={"report"}), described.hexdigest(), notes)
    results: dict[str, Result] = {}
    for step in GATHERING:
        gathered = tuple(name for name, job in jobs.items() if step in job.gathered_by)
        listed = [
            name for name, job in jobs.items() if isinstance(job, SlideJob) and step == "collect_scores"
        ]
        results[step] = Result(key=_key(step, study, context, listed, gathered), inputs=gathered)

    def following(step: str, after: tuple[str, ...]) -> Result:
        return Result(key=_key(step, study, [results[name].key for name in after]), after=after)

    results["collect_compute"] = following("collect_compute", GATHERING)
    for step in ("tables", "figures"):
        key = drawing_key(step, study, results["collect_compute"].key)
        results[step] = Result(key=key, after=("collect_compute",))
    results["page"] = following("page", ("tables", "figures"))
    return results
