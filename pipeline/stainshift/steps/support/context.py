"""What a step is handed."""

from dataclasses import dataclass

from stainshift.config.cluster import Place
from stainshift.core.result_files import RESULTS, ResultFiles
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
