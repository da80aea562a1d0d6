"""The plan that a launch freezes. Jobs read it, and never the study file or the sheet."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from stainshift.cohort.folds import in_fold
from stainshift.cohort.samples import Sample
from stainshift.config.cluster import Cluster
from stainshift.config.model_spec import STORE, ModelSpec
from stainshift.config.study import Study
from stainshift.config.tasks import Task
from stainshift.core.records import Frozen
from stainshift.plan.jobs import AnyJob, Job, Result, TrainJob

SomeJob = TypeVar("SomeJob", bound=Job)
PLAN_VARIABLE = "STAINSHIFT_PLAN"
STATE = Path(".stainshift")
PLANS = STATE / "plans"
SUPERSEDED = STORE / "superseded"


class Plan(Frozen):
    study: Study
    samples: Mapping[str, Sample]
    targets: tuple[str, ...]
    task_methods: dict[Task, tuple[str, ...]]
    """The methods that take part in each task."""
    jobs: dict[str, AnyJob]
    results: dict[str, Result]
    """By the module of `stainshift.steps` that writes them."""
    notes: tuple[str, ...]
    """What the user should know about how the plan follows from the sheet."""
    given_files: tuple[str, ...] = ()
    """The images that other tools have translated, and that jobs read."""
    validation: dict[int, tuple[str, ...]] = {}
    """By fold, its validation patients."""
    folders: dict[str, str] = {}
    """For the trainings whose model is stored under another name than theirs, that name."""

    def all_of(self, kind: type[SomeJob], among: tuple[str, ...] | None = None) -> list[SomeJob]:
        jobs = self.jobs.values() if among is None else (self.jobs[name] for name in among)
        return [job for job in jobs if isinstance(job, kind)]

    def sample_in(self, job: Job, name: str) -> Sample:
        """With the split that it has in the job's fold."""
        sample = self.samples[name]
        return in_fold(sample, job.fold, self.validation[job.fold]) if job.fold else sample

    def outputs(self, names: tuple[str, ...]) -> list[Path]:
        return [self.jobs[name].output for name in names]

    @property
    def models(self) -> list[ModelSpec]:
        return [job.model for job in self.all_of(TrainJob)]

    def model(self, name: str) -> ModelSpec:
        return self.all_of(TrainJob, (name,))[0].model

    def model_folder(self, name: str) -> Path:
        return STORE / self.folders.get(name, name)

    def upstream(self, job: Job) -> set[str]:
        """The jobs that prepare what a job reads, without the trainings and what those read."""
        parents = (self.jobs[name] for name in job.inputs)
        return {n for p in parents if not isinstance(p, TrainJob) for n in (p.name, *self.upstream(p))}

    def trainings_behind(self, job: Job) -> list[str]:
        """Those whose weights a job uses, itself or through what it reads."""
        readers = (job, *(self.jobs[name] for name in self.upstream(job)))
        return sorted({n for reader in readers for n in reader.inputs if isinstance(self.jobs[n], TrainJob)})


class Container(Frozen):
    """The image in which a launch's jobs run, and what they need of the machine. No key holds any of it."""

    image: Path
    study_folder: Path
    folders: tuple[Path, ...]
    """Those that are bound into it."""
    code: Path
    plugins: tuple[str, ...]
    use_gpus: bool


class Launch(Frozen):
    """A plan together with where it runs and what the store held at that moment."""

    study_file: Path
    plan: Plan
    cluster: Cluster
    finished: tuple[str, ...]
    """The jobs that must not run: those of finished models, and of whole slides that the user has edited."""
    targets: tuple[Path, ...] = ()
    """The outputs of the models and whole slides that a full run makes, as far as their slides are here."""
    code: Path
    """A copy of the package with its rules, so that editing or upgrading them does not change queued jobs."""
    plugins: tuple[str, ...] = ()
    """The modules in that copy which register the study's further methods."""
    container: Container | None = None
    revision: str | None
