"""What a step is handed."""

from dataclasses import dataclass

from stainshift.study.cluster import Place
from stainshift.study.plan import Launch, Plan


@dataclass(frozen=True)
class Context:
    """The current folder is the study's."""

    launch: Launch
    place: Place
    gpus: int

    @property
    def plan(self) -> Plan:
        return self.launch.plan
