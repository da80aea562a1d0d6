"""What a launch has left to do. The rules tell Snakemake so, and `stainshift run` asks if there is any."""

from collections.abc import Callable
from pathlib import Path

from stainshift.core.result_files import RESULTS
from stainshift.plan.jobs import Job, Result, TrainJob
from stainshift.plan.plan import Launch
from stainshift.store.study_outputs import StudyOutputs


class Remaining:
    def __init__(self, launch: Launch) -> None:
        self.plan, self._folder, self._finished = launch.plan, launch.study_file.parent, set(launch.finished)
        self._targets = launch.targets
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

    def is_nothing(self) -> bool:
        """Return whether a full run would start no job."""
        return all((self._folder / path).exists() for path in self._targets) and not self.to_make_again()
