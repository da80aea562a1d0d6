"""The user's files among a study's outputs: those that stop it from running, and those that it keeps."""

from collections.abc import Iterator
from pathlib import Path

from stainshift.config.model_spec import STORE
from stainshift.core.result_files import RESULTS, ResultFiles
from stainshift.core.wording import listed
from stainshift.plan.jobs import SegmentSlideJob, TrainJob, WholeSlideJob
from stainshift.store.models import DAMAGED
from stainshift.store.outputs import Output, in_the_way
from stainshift.store.study_outputs import StudyOutputs, measured_outlines


def obstacles(outputs: StudyOutputs) -> list[str]:
    """Return what stops a sound study, because running it would destroy or misread something."""
    files = sorted({*_among_results(outputs), *_among_jobs(outputs)})
    names = [path.relative_to(outputs.folder) for path in files]
    return [*in_the_way(names), *_unusable_models(outputs)]


def kept_files(outputs: StudyOutputs) -> list[str]:
    """Return a warning for each edited file that is in nobody's way."""
    folder, plan = outputs.folder, outputs.plan
    current = [*plan.results, *(job.name for job in plan.all_of(WholeSlideJob))]
    edited = [path for name in current for path in outputs.output(name).edited_files()]
    planned = {folder / job.output for job in plan.all_of(WholeSlideJob)}
    planned |= {measured_outlines(folder, plan, job) for job in plan.all_of(SegmentSlideJob)}
    earlier = set((folder / RESULTS.outlines).glob("*.geojson")) - planned
    left_behind = [path for path in earlier if Output(path.parent, path.name).edited_files()]
    warnings = {
        "These files have been changed since stainshift wrote them, and are kept as they are": edited,
        "These edited outlines of earlier models or settings are kept, but enter no table": left_behind,
    }
    return [
        f"{warning}: {listed(sorted(str(path.relative_to(folder)) for path in paths))}."
        for warning, paths in warnings.items()
        if paths
    ]


def _among_results(outputs: StudyOutputs) -> Iterator[Path]:
    """Yield the user's files that other rules would read as results, or that are about to be written.

    Which figures a study draws is known only once it has results, so their job checks again.
    """
    files = ResultFiles(outputs.folder / RESULTS.folder)
    for rule in outputs.plan.results:
        output, fixed = outputs.output(rule), files.fixed_files_of(rule)
        yield from filter(output.is_users, fixed + (output.files if outputs.why_stale(rule) else []))
        yield from (path.parent for path in fixed if path.parent.exists() and not path.parent.is_dir())


def _among_jobs(outputs: StudyOutputs) -> Iterator[Path]:
    for name, job in outputs.plan.jobs.items():
        if isinstance(job, WholeSlideJob):
            if not outputs.is_kept(name) and outputs.output(name).is_users(outputs.folder / job.output):
                yield outputs.folder / job.output
        elif not isinstance(job, TrainJob):
            yield from outputs.output(name).edited_files()


def _unusable_models(outputs: StudyOutputs) -> Iterator[str]:
    entries = (outputs.folder / STORE).glob("*-*")
    broken_links = [path for path in entries if path.is_symlink() and not path.exists()]
    for job in outputs.plan.all_of(TrainJob):
        stored = outputs.stored(job.name)
        if stored.damaged and not job.borrowed_from:  # That is copied from its lender again.
            yield f"{stored.weights} {DAMAGED}"
        if stored.folder.exists():
            continue
        for link in broken_links:
            if link.name.endswith(job.model.key):
                yield (
                    f"{link} links to {link.readlink()}, which is gone. Link it to the folder whose name "
                    f"ends in {job.model.key}, or delete the link to train the model here."
                )
