"""The outputs of a study's models, jobs and results: what each is made from, and whether it is stale.

A key covers all that the plan can foretell. It cannot say which weights came of a training, since no two on a
GPU give the same, nor what a user has made of an outline file. Those are further sources, which each output
inherits from the records of its inputs. So a result still knows its weights when `work/` is gone.
"""

from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path

from stainshift.core.result_files import RESULTS, ResultFiles
from stainshift.plan.jobs import PatchesJob, SegmentSlideJob, TrainJob, WholeSlideJob, WindowsJob
from stainshift.plan.plan import STATE, Plan
from stainshift.store.format_1 import listed_hashes
from stainshift.store.hashes import content_hash
from stainshift.store.model_labels import located
from stainshift.store.models import WEIGHTS, StoredModel, Teachers
from stainshift.store.outputs import Output, Source, Stale, why_stale

KEY = "the settings, samples or code"
AWAITED = "about to be made"
"""The version of weights or outlines that the next run makes."""


def measured_outlines(folder: Path, plan: Plan, job: SegmentSlideJob) -> Path:
    """Return the file from which a slide's rows in the tables are measured.

    That is the job's own, unless the user has corrected only an earlier one, and named it as the annotation.
    """
    files = [folder / job.output]
    if annotation := plan.samples[job.samples[0]].annotation:
        named = folder / annotation.path
        files += [files[0].with_name(named.name)] * (named.parent.resolve() == files[0].parent.resolve())
    return next((file for file in files if Output(file.parent, file.name).edited_files()), files[0])


def result_output(files: ResultFiles, rule: str) -> Output:
    lists = (files.folder / ".keys" / f"{entry.name}.sha256" for entry in files.entries_of(rule))
    return Output(files.folder, rule, partial(listed_hashes, lists))


class StudyOutputs:
    """Jobs and results go by their names in the plan. Each answer is that of the moment of first asking."""

    def __init__(self, folder: Path, plan: Plan) -> None:
        self.folder, self.plan = folder, located(folder, plan)
        self._trainings = {job.model.key: job.name for job in plan.all_of(TrainJob)}
        self.output, self.why_stale = cache(self._output), cache(self._why_stale)
        self.can_train, self._file_hash = cache(self._can_train), cache(self._hash_file)
        self._has_images = cache(lambda job: all(map(self.has_image, plan.jobs[job].samples)))

    def stored(self, name: str) -> StoredModel:
        return StoredModel(self.folder / self.plan.model_folder(name))

    def _output(self, name: str) -> Output:
        """Return the output of a result, or of a job that is no training."""
        if name in self.plan.results:
            return result_output(ResultFiles(self.folder / RESULTS.folder), name)
        path = self.folder / self.plan.jobs[name].output
        return Output(path.parent, path.name)

    # What an output is made from.

    def _key(self, name: str) -> str:
        return self.plan.results[name].key if name in self.plan.results else name

    def sources(self, name: str) -> set[Source]:
        """Return what a result, or a job that is no training, would be made from now."""
        if name in self.plan.results:
            inputs = self.plan.results[name].inputs + self.plan.results[name].after
        else:
            inputs = self.plan.jobs[name].inputs
        return {Source(KEY, self._key(name))}.union(*map(self._handed_on, inputs))

    def _handed_on(self, name: str) -> set[Source]:
        """Return the sources that whatever reads this job or result takes on."""
        job = self.plan.jobs.get(name)
        if isinstance(job, TrainJob):
            stored = self.stored(name)
            paths = stored.weights, *map(stored.snapshot, stored.snapshot_epochs())
            return self._versions(f"{job.model.key}/{path.relative_to(stored.folder)}" for path in paths)
        outlines = self._versions([str(job.output)] if isinstance(job, SegmentSlideJob) else [])
        made_from = () if self.is_kept(name) else self.output(name).record.made_from or ()
        return outlines | {source for source in made_from if source.name != KEY}

    def _versions(self, files: Iterable[str]) -> set[Source]:
        return {Source(file, found) for file in files if (found := self._file_hash(file))}

    def _hash_file(self, source: str) -> str | None:
        """A model's file goes by the model's key, which outlasts any renaming. Others go by their path."""
        key, _, file = source.partition("/")
        if key in self._trainings:
            stored = self.stored(self._trainings[key])
            path, present = stored.folder / file, stored.finished
        else:
            path, present = self.folder / source, True
        return content_hash(path, self.folder / STATE / "hashes") if present and path.is_file() else None

    def teachers(self, name: str) -> Teachers:
        """Return the present weights of the models that a model learns from."""
        keys = (self.plan.model(teacher).key for teacher in self.plan.trainings_behind(self.plan.jobs[name]))
        return {key: self._file_hash(f"{key}/{WEIGHTS}") for key in keys}

    # Whether it is stale.

    def _present(self, name: str, source: str) -> str | None:
        if source == KEY:
            return self._key(name)
        if training := self._trainings.get(source.partition("/")[0]):
            return AWAITED if self.is_awaited(training) else self._file_hash(source)
        outlining = self.plan.jobs.get(Path(source).stem)
        can_be_made = outlining and self.has_image(outlining.samples[0])
        return self._file_hash(source) or (AWAITED if can_be_made else None)

    def _why_stale(self, name: str) -> Stale | None:
        """Return why a model, job or result has to be made, or None if it is up to date."""
        present = partial(self._present, name)
        if not isinstance(self.plan.jobs.get(name), TrainJob):
            return None if self.is_kept(name) else self.output(name).why_stale(present)
        stored = self.stored(name)
        learnt_from = self.teachers(name) | stored.teachers()
        sources = [Source(f"{key}/{WEIGHTS}", weights or "") for key, weights in learnt_from.items()]
        return why_stale(
            sources if stored.has_learnt else None, present, () if stored.finished else [WEIGHTS]
        )

    def is_awaited(self, training: str) -> bool:
        """Return whether the next run trains this model."""
        return bool(self.why_stale(training)) and self.can_train(training)

    def _can_train(self, name: str) -> bool:
        """Return whether the slides that a model needs are on this machine."""
        job = self.plan.jobs[name]
        cutting = (self.plan.jobs[before] for before in self.plan.upstream(job))
        cuts = (cut.name for cut in cutting if isinstance(cut, PatchesJob | WindowsJob))
        teachers = self.plan.trainings_behind(job)
        return all(map(self._has_images, cuts)) and all(
            not self.why_stale(teacher) or self.can_train(teacher) for teacher in teachers
        )

    def has_image(self, sample: str) -> bool:
        return (self.folder / self.plan.samples[sample].image.path).exists()

    def changed_model(self, stale: Stale | None) -> str | None:
        """Return the model whose weights are the reason, if any are."""
        return self._trainings.get((stale.source or "").partition("/")[0]) if stale else None

    def stale_results(self) -> dict[str, Stale]:
        return {rule: stale for rule in self.plan.results if (stale := self.why_stale(rule))}

    def is_kept(self, name: str) -> bool:
        """Return whether this is a whole slide's job whose file the user has changed. It never runs again."""
        return isinstance(self.plan.jobs.get(name), WholeSlideJob) and bool(self.output(name).edited_files())
