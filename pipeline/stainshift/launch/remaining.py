"""What a launch has left to do. The rules tell Snakemake so, and `stainshift run` asks if there is any."""

from collections.abc import Callable
from pathlib import Path

from stainshift.core.result_files import RESULTS
from stainshift.plan.jobs import Job, Result, TrainJob, WholeSlideJob
from stainshift.plan.plan import Launch
from stainshift.store.study_outputs import StudyOutputs


class Remaining:
    def __init__(self, launch: Launch) -> None:
        self.plan, self._folder, self._finished = launch.plan, launch.study_file.parent, set(launch.finished)
        self.outputs = StudyOutputs(self._folder, self.plan)

    def main_file(self, name: str) -> Path:
        return self.plan.jobs[name].output if name in self.plan.jobs else RESULTS.fixed_files_of(name)[0]

    def to_make_again(self, is_forced: Callable[[Path], bool] = lambda _: False) -> set[str]:
        """Return the jobs and results that are stale or forced, and all that is made from them."""
        again: set[str] = set()
        steps: dict[str, Job | Result] = {**self.plan.jobs, **self.plan.results}
        for name, step in steps.items():  # Inputs come first.
            if name in self._finished:
                continue
            file = self.main_file(name)
            may_exist = name in self.plan.results or (self._folder / file).exists()
            # The launch has deleted the receipt of each model that is stale.
            is_stale = may_exist and not isinstance(step, TrainJob) and self.outputs.why_stale(name)
            if is_stale or is_forced(file) or again.intersection(step.inputs):
                again.add(name)
        return again

    def targets(self) -> list[Path]:
        """Return the models and whole slides that a full run makes, as far as their slides are here."""
        outputs = self.outputs
        trainings = (job for job in self.plan.all_of(TrainJob) if job.name not in self._finished)
        slides = (job for job in self.plan.all_of(WholeSlideJob) if outputs.has_image(job.samples[0]))
        return [job.output for job in (*(t for t in trainings if outputs.can_train(t.name)), *slides)]

    def is_nothing(self) -> bool:
        """Return whether a full run would start no job."""
        return all((self._folder / path).exists() for path in self.targets()) and not self.to_make_again()
