"""The keys of the results with fixed names."""

from collections.abc import Mapping, Sequence

from stainshift.study.base import digest
from stainshift.study.config import Study
from stainshift.study.fingerprints import code_fingerprint
from stainshift.study.jobs import Job, Result
from stainshift.study.samples import Sample

# The steps whose outputs each result gathers.
GATHERED = {
    "collect_scores": ("score",),
    "collect_likelihoods": ("likelihood",),
    "collect_probes": ("probe", "appraise"),
    "collect_pictures": ("gallery", "generate", "probe", "compare", "dyes", "tissue", "outlines"),
    "collect_tasks": ("classify", "register", "compare", "dyes", "fit"),
    "collect_models": ("train",),
}


def result_keys(
    study: Study, samples: Sequence[Sample], jobs: Mapping[str, Job], notes: tuple[str, ...]
) -> dict[str, Result]:
    """In an order in which the steps can run. The `report` settings enter only those that draw."""
    described = [sample.model_dump(mode="json", exclude={"image", "annotation"}) for sample in samples]
    contents = [sample.content(labelled=True) for sample in samples]
    context = digest(study.model_dump(mode="json", exclude={"report"}), described, contents, notes)
    results = {}

    def add(step: str, *decided_by: object, inputs: tuple[str, ...] = ()) -> str:
        key = digest(decided_by, inputs, code_fingerprint(f"steps.{step}"))
        results[step] = Result(key=key, inputs=inputs)
        return key

    collected = [
        add(step, context, inputs=tuple(name for name, job in jobs.items() if job.step in gathered))
        for step, gathered in GATHERED.items()
    ]
    collected.append(add("collect_compute", collected))
    drawn = [add(step, collected, study.report.model_dump(mode="json")) for step in ("tables", "figures")]
    add("page", drawn)
    return results
