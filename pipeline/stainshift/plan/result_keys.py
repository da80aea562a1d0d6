"""The keys of the results with fixed names."""

from collections.abc import Mapping, Sequence
from itertools import chain

from stainshift.cohort.samples import Sample
from stainshift.config.study import Study
from stainshift.core.code_keys import code_key
from stainshift.core.hashing import digest
from stainshift.plan.jobs import JOB_KINDS, Job, Result, SlideJob


def result_keys(
    study: Study, samples: Sequence[Sample], jobs: Mapping[str, Job], notes: tuple[str, ...]
) -> dict[str, Result]:
    """In an order in which the steps can run. The `report` settings enter only those that draw."""
    described = [
        sample.model_dump(mode="json", exclude={"image", "annotation", "given"}) for sample in samples
    ]
    contents = [sample.content(labelled=True) for sample in samples]
    context = digest(study.model_dump(mode="json", exclude={"report"}), described, contents, notes)
    named = (
        [method.settings for method in study.all_methods],
        [entry.settings for entry in study.named_segmenters],
    )
    described_by = sorted({type(settings).__module__ for settings in chain(*named)})
    results: dict[str, Result] = {}

    def add(
        step: str, *decided_by: object, inputs: tuple[str, ...] = (), after: tuple[str, ...] = ()
    ) -> None:
        before = [results[name].key for name in after]
        key = digest(decided_by, inputs, before, code_key(f"stainshift.steps.{step}", *described_by))
        results[step] = Result(key=key, inputs=inputs, after=after)

    gathering = tuple(dict.fromkeys(rule for kind in JOB_KINDS.values() for rule in kind.gathered_by))
    for step in gathering:
        gathered = tuple(name for name, job in jobs.items() if step in job.gathered_by)
        listed = [
            name for name, job in jobs.items() if isinstance(job, SlideJob) and step == "collect_scores"
        ]
        add(step, context, listed, inputs=gathered)
    add("collect_compute", after=gathering)
    for step in ("tables", "figures"):
        add(step, study.report.model_dump(mode="json"), after=("collect_compute",))
    add("page", after=("tables", "figures"))
    return results
