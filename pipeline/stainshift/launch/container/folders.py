"""The folders that a study's jobs use, and that a container must therefore be given."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from stainshift.config.model_spec import STORE
from stainshift.core.result_files import RESULTS
from stainshift.formats.files import possible_files
from stainshift.plan.plan import STATE, Plan
from stainshift.store.model_owners import borrowed_folders

MOST_FOLDERS = 64
"""Each folder is a mount in each job. Where there are more, their parents take their place."""
SEPARATORS = frozenset(",:")
"""Apptainer's list of folders cannot hold these."""
WRITTEN = STORE, RESULTS.folder, STATE, Path("work"), Path(".snakemake")


def _files_read(folder: Path, plan: Plan) -> Iterator[Path]:
    for sample in plan.samples.values():
        given = (image.file for by_stain in sample.given.values() for image in by_stain.values())
        for file in filter(None, (sample.image, sample.annotation, *given)):
            if (folder / file.path).is_file():
                yield from possible_files(folder / file.path)


def _linked_folders(folder: Path, plan: Plan) -> Iterator[Path]:
    """Yield the study's folders that may lie elsewhere, and what shows that a model is another study's."""
    for written in (folder / name for name in WRITTEN):
        yield written
        yield from filter(Path.is_symlink, written.glob("*"))
    yield from borrowed_folders(folder, plan)
    for model in plan.models:
        beside_store = (folder / plan.model_folder(model.folder)).resolve().parents[1]
        yield from (beside_store / STATE, beside_store / RESULTS.provenance)


def used_paths(folder: Path, plan: Plan) -> list[Path]:
    """Return the study's folder and the existing paths that its jobs open: each link, and one per folder."""
    files = {path if path.is_symlink() else path.parent: path for path in _files_read(folder, plan)}
    return list(dict.fromkeys([folder, *files.values(), *filter(Path.exists, _linked_folders(folder, plan))]))


def _folders_on_the_way(path: Path) -> Iterator[Path]:
    """Yield the folder in which an absolute path ends, and those without which a link in it would break."""
    here = Path(path.anchor)
    for part in path.parts[1:]:
        step = here / part
        if step.is_symlink():
            yield step if step.is_dir() else here
            yield from _folders_on_the_way(here / step.readlink())
        here = step.resolve()
    yield here if here.is_dir() else here.parent


def _outermost(folders: Iterable[Path]) -> list[Path]:
    every = set(folders)
    return sorted(folder for folder in every if every.isdisjoint(folder.parents))


def _nameable(folder: Path) -> Path:
    return next(place for place in (folder, *folder.parents) if SEPARATORS.isdisjoint(str(place)))


def folders_to_bind(paths: Iterable[Path]) -> list[Path]:
    """Return folders that let a container open these paths just as they are written, links included."""
    needed = (_nameable(folder) for path in paths for folder in _folders_on_the_way(path))
    folders = _outermost(folder for folder in needed if folder != folder.parent)
    while len(folders) > MOST_FOLDERS and (depth := max(len(folder.parts) for folder in folders)) > 2:
        folders = _outermost(folder.parent if len(folder.parts) == depth else folder for folder in folders)
    return folders
