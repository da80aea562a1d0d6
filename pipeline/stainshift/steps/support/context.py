"""What a step is handed."""

from dataclasses import dataclass

from stainshift.config.cluster import Place
from stainshift.core.result_files import RESULTS, RESULTS_SO_FAR, ResultFiles
from stainshift.plan.jobs import TrainJob
from stainshift.plan.plan import Launch, Plan


@dataclass(frozen=True)
class Context:
    """The current folder is the study's."""

    launch: Launch
    place: Place
    gpus: int
    files: ResultFiles = RESULTS

    @property
    def plan(self) -> Plan:
        return self.launch.plan

    @property
    def unfinished(self) -> list[TrainJob]:
        """The trainings that a report of an unfinished study shows as far as they have got."""
        if self.files is not RESULTS_SO_FAR:
            return []
        return [job for job in self.plan.all_of(TrainJob) if job.name not in self.launch.finished]
