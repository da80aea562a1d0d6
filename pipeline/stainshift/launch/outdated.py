"""Which of a launch's jobs and results Snakemake has to make, or make again."""

from functools import cached_property

from stainshift.plan.jobs import Job, PatchesJob, SegmentSlideJob, SlideJob, TrainJob
from stainshift.plan.plan import Launch
from stainshift.store import stamps
from stainshift.store.relabelling import located
from stainshift.store.weights_used import StoredWeights


class Outdated:
    """Each answer is that of the moment at which it is first asked for."""

    def __init__(self, launch: Launch) -> None:
        self.launch, self.plan, self.folder = launch, launch.plan, launch.study_file.parent

    @cached_property
    def _weights(self) -> StoredWeights:
        return StoredWeights(self.folder, located(self.folder, self.plan))

    def _is_here(self, sample: str) -> bool:
        return (self.folder / self.plan.samples[sample].image.path).exists()

    @property
    def unfinished(self) -> list[TrainJob]:
        return [job for job in self.plan.all_of(TrainJob) if job.name not in self.launch.finished]

    @cached_property
    def trainable(self) -> list[TrainJob]:
        """The unfinished models whose slides are on this machine. Redrawing figures needs no model."""
        absent = {name for name in self.plan.samples if not self._is_here(name)}
        blocked = {job.name for job in self.plan.all_of(PatchesJob) if not absent.isdisjoint(job.samples)}
        trainable = []
        for job in self.unfinished:
            if blocked & {*self.plan.upstream(job), *self.plan.trainings_behind(job)}:
                blocked.add(job.name)
            else:
                trainable.append(job)
        return trainable

    @property
    def whole_slides(self) -> list[Job]:
        """The translated slides and outlines to write: those whose input slide is on this machine."""
        jobs = [*self.plan.all_of(SlideJob), *self.plan.all_of(SegmentSlideJob)]
        return [job for job in jobs if self._is_here(job.samples[0])]

    @cached_property
    def _about_to_train(self) -> set[str]:
        return {job.name for job in self.trainable if not (self.folder / job.output).exists()}

    @cached_property
    def jobs(self) -> set[str]:
        """Those whose outputs exist, but come from weights that are replaced or about to be."""
        stale = set()
        for job in self.plan.jobs.values():
            if isinstance(job, TrainJob) or not (self.folder / job.output).exists():
                continue
            if self._about_to_train & {*self.plan.trainings_behind(job)} or self._weights.is_stale(job):
                stale.add(job.name)
        return stale

    @cached_property
    def results(self) -> set[str]:
        """The rules whose results have no current stamp, or gather what is about to be trained."""
        return {
            rule
            for rule, result in self.plan.results.items()
            if (result.inputs and self._about_to_train) or not stamps.is_current(rule, self._weights)
        }
