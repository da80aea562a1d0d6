"""What stops a sound study from running, because running would destroy something."""

from collections.abc import Iterator
from pathlib import Path

from stainshift.config.model_spec import STORE
from stainshift.core.ownership import not_ours
from stainshift.core.result_files import RESULTS, ResultFiles
from stainshift.plan.jobs import SegmentSlideJob, SlideJob, TrainJob
from stainshift.plan.plan import Plan
from stainshift.store import stamps
from stainshift.store.models import DAMAGED, StoredModel
from stainshift.store.own_results import entry_of, ownership


def obstacles(folder: Path, plan: Plan) -> list[str]:
    users = sorted({*_users_results(folder, plan), *_users_slides(folder, plan)})
    return [*(not_ours(path.relative_to(folder)) for path in users), *_unusable_models(folder, plan)]


def _users_results(folder: Path, plan: Plan) -> Iterator[Path]:
    """The user's files that stand where results are to be written.

    Which figures a study draws is known only once it has results, so their job checks again.
    """
    files = ResultFiles(folder / RESULTS.folder)
    wanted = set(files.fixed)
    for step, result in plan.results.items():
        if (stamp := stamps.read(step, folder)).key != result.key:
            wanted |= {folder / path for path in stamp.files}
    owners = {entry: ownership(files, entry) for entry in {entry_of(files, path) for path in wanted}}
    yield from (path for path in wanted if owners[entry_of(files, path)].is_users(path))
    for parent in {path.parent for path in files.fixed}:
        if parent.exists() and not parent.is_dir():
            yield parent


def _users_slides(folder: Path, plan: Plan) -> Iterator[Path]:
    for path in (folder / job.output for job in (*plan.all_of(SlideJob), *plan.all_of(SegmentSlideJob))):
        if path.is_file():
            from stainshift.slides.writing import is_our_own  # Most launches need no slide reader.

            if not is_our_own(path):
                yield path


def _unusable_models(folder: Path, plan: Plan) -> Iterator[str]:
    broken_links = [path for path in (folder / STORE).glob("*-*") if path.is_symlink() and not path.exists()]
    for job in plan.all_of(TrainJob):
        stored = StoredModel(folder / plan.model_folder(job.name))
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
