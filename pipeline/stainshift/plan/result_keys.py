"""The keys of the results with fixed names."""

from collections.abc import Mapping, Sequence

from stainshift.cohort.samples import Sample
from stainshift.config.study import Study
from stainshift.core.code_keys import code_key
from stainshift.core.hashing import digest
from stainshift.plan.jobs import STEPS, Job, Result, SlideJob

GATHERING = (
    "collect_scores",
    "collect_likelihoods",
    "collect_probes",
    "collect_pictures",
    "collect_tasks",
    "collect_models",
)
"""The rules that read the outputs of jobs. The other result rules read only what these have written."""


def result_keys(
    study: Study, samples: Sequence[Sample], jobs: Mapping[str, Job], notes: tuple[str, ...]
) -> dict[str, Result]:
    """In an order in which the steps can run. The `report` settings enter only those that draw."""
    described = [
        sample.model_dump(mode="json", exclude={"image", "annotation", "given"}) for sample in samples
    ]
    contents = [sample.content(labelled=True) for sample in samples]
    context = digest(study.model_dump(mode="json", exclude={"report"}), described, contents, notes)
    described_by = sorted({type(method.settings).__module__ for method in study.all_methods})
    results: dict[str, Result] = {}

    def add(
        step: str, *decided_by: object, inputs: tuple[str, ...] = (), after: tuple[str, ...] = ()
    ) -> None:
        before = [results[name].key for name in after]
        key = digest(decided_by, inputs, before, code_key(f"stainshift.steps.{step}", *described_by))
        results[step] = Result(key=key, inputs=inputs, after=after)

    for step in GATHERING:
        gathered = tuple(name for name, job in jobs.items() if step in STEPS[job.step].gathered_by)
        listed = [
            name for name, job in jobs.items() if isinstance(job, SlideJob) and step == "collect_scores"
        ]
        add(step, context, listed, inputs=gathered)
    add("collect_compute", after=GATHERING)
    for step in ("tables", "figures"):
        add(step, study.report.model_dump(mode="json"), after=("collect_compute",))
    add("page", after=("tables", "figures"))
    return results
