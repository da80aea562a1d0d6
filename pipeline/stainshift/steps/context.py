"""What a step is handed."""

from dataclasses import dataclass

from stainshift.study.cluster import Place
from stainshift.study.plan import Launch, Plan
from stainshift.study.result_files import RESULTS, ResultFiles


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
