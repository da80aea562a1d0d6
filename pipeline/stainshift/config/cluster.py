"""What jobs ask of the machine: the user's `cluster.yaml`, and each rule's needs. No key holds any of it."""

import re
import shlex
from string import Formatter
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from stainshift.config.presets import Preset
from stainshift.core.errors import Problem
from stainshift.core.records import Frozen, Name

CLUSTER_FILE = "cluster.yaml"
PLACE_VARIABLE = "STAINSHIFT_PLACE"
Place = Literal["local", "workstation", "cluster"]
Scheduler = Literal["slurm", "pbs", "lsf", "sge"]
PLACEHOLDERS = "threads", "mem_mb", "mem_mb_per_thread", "minutes", "walltime", "gpus", "gpu_model"
SLURM_KEYS = "cpu_qos", "gpu_qos", "cpu_constraint", "gpu_constraint", "use_gres"
SUBMISSION_KEYS = (
    *("account", "cpu_partition", "gpu_partition", "gpu_model", *SLURM_KEYS),
    *("cpu_arguments", "gpu_arguments", "cpu_resources", "gpu_resources", "setup", "scheduler"),
)
"""The keys that take effect only in submitting a job."""
ASKS_FOR_GPUS = re.compile(r"(^|\s)(--gpus|-G|-gpu\b|--gres[= ]\S*gpu)|[\s:,]n?gpus?=[1-9]")


def _placeholders(line: str) -> set[str]:
    return {name for _, name, _, _ in Formatter().parse(line) if name is not None}


def _resource_line(line: str) -> str:
    if unknown := _placeholders(line) - set(PLACEHOLDERS):
        raise ValueError(f"{{{min(unknown)}}} is not one of {', '.join(PLACEHOLDERS)}")
    shlex.split(line)  # Refuses an open quotation mark.
    return line


def _words(lines: tuple[str, ...]) -> list[str]:
    """The lines' words, split as a shell would split them, with nothing expanded."""
    return [word for line in lines for word in shlex.split(line)]


Word = Annotated[str, Field(pattern=r"^[\w.,@:+-]+$", coerce_numbers_to_str=True)]
Constraint = Annotated[str, Field(pattern=r"^[\w.,:+&|*()\[\]-]+$")]
ResourceLine = Annotated[str, AfterValidator(_resource_line)]
Lines = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]


class Queue(NamedTuple):
    """What the site asks of jobs with a GPU, or of those without."""

    partition: str | None
    qos: str | None
    constraint: str | None
    resources: str | None
    arguments: list[str]


class Cluster(Frozen):
    """The keys of `cluster.yaml`, which stands beside the study file. All are optional."""

    account: Word | None = None
    """The account or project to charge."""
    cpu_partition: Word | None = None
    """The partition or queue for jobs without a GPU."""
    gpu_partition: Word | None = None
    """The partition or queue for jobs with a GPU."""
    gpu_model: Word | None = None
    """The kind of GPU to ask for, as the scheduler names it."""
    cpu_qos: Word | None = None
    """Slurm's quality of service for jobs without a GPU."""
    gpu_qos: Word | None = None
    """Slurm's quality of service for jobs with a GPU."""
    cpu_constraint: Constraint | None = None
    """Slurm's node features for jobs without a GPU."""
    gpu_constraint: Constraint | None = None
    """Slurm's node features for jobs with a GPU."""
    use_gres: bool = False
    """With `true`, Slurm is asked for GPUs with `--gres` in place of `--gpus`."""
    cpu_arguments: Lines = ()
    """Further arguments of the submit command for jobs without a GPU."""
    gpu_arguments: Lines = ()
    """The same for jobs with a GPU."""
    cpu_resources: ResourceLine | None = None
    """The site's own [resource line](cluster.md#your-sites-resource-line) for jobs without a GPU."""
    gpu_resources: ResourceLine | None = None
    """The same for jobs with a GPU."""
    setup: Lines = ()
    """Lines for bash that each cluster job starts with, such as `module load cuda`."""
    container: Name | Literal[False] | None = None
    """The [image](installing.md#in-a-container) in which every job runs, or `false` for none."""
    use_gpus: bool = True
    """With `false`, no job asks for a GPU or uses one."""
    pixelcnn_gpus: PositiveInt | None = None
    """GPUs for each PixelCNN++ training. Default: 4 with preset `paper` where there are so many, else 1."""
    tuned_steps: bool = True
    """With `false`, trainings on a GPU neither compile their networks nor use CUDA graphs."""
    max_minutes: PositiveInt = 1440
    """The longest time to ask for. A longer training goes on over several jobs."""
    jobs_per_submission: PositiveInt = 16
    """At most so many short jobs share a submission, and run one after the other."""
    checkpoint_seconds: NonNegativeFloat | None = None
    """Time between checkpoints. Default: 600 with presets `paper` and `gpu`, else 30."""
    tflops: PositiveFloat | None = None
    """What one device sustains in training, for `check`'s estimate. Default: timed where `check` runs."""
    scheduler: Literal["pbs", "lsf", "sge"] | None = None
    """For the `generic` profile. Torque counts as `pbs`."""

    @model_validator(mode="after")
    def _suits_the_scheduler(self) -> Self:
        for key in SLURM_KEYS:
            if self.scheduler and getattr(self, key):
                raise ValueError(
                    f"{key} is for Slurm. For {self.scheduler}, use cpu_arguments or gpu_arguments"
                )
        for line in filter(None, (self.cpu_resources, self.gpu_resources)):
            if "gpu_model" in _placeholders(line) and not self.gpu_model:
                raise ValueError("a resource line holds {gpu_model}, so state gpu_model too")
        return self

    @model_validator(mode="after")
    def _keeps_the_gpus_and_the_signal(self) -> Self:
        """A job uses a GPU only if stainshift has asked for one."""
        for key in ("cpu_arguments", "gpu_arguments", "cpu_resources", "gpu_resources"):
            value = getattr(self, key) or ()
            line = " ".join(_words((value,) if isinstance(value, str) else value))
            if re.search(r"(^|\s)--sig", line):
                raise ValueError(
                    f"{key} sets --signal, which stainshift needs for its checkpoints. Take it out"
                )
            if key != "gpu_resources" and ASKS_FOR_GPUS.search(line):
                raise ValueError(
                    f"{key} asks for GPUs that the jobs would not know of. Take that out. To change how "
                    "GPUs are asked for, set `use_gres: true` or gpu_resources"
                )
        return self

    @property
    def submission_keys(self) -> list[str]:
        """Those of the stated keys that take effect only in submitting a job."""
        return [key for key in SUBMISSION_KEYS if getattr(self, key)]

    def gpus_for_pixelcnn(self, preset: Preset) -> int:
        """The GPUs that a PixelCNN++ training asks for, if the machine has so many."""
        return self.pixelcnn_gpus or (4 if preset == "paper" else 1)

    def scheduler_for(self, profile: str) -> Scheduler:
        if profile == "slurm":
            return "slurm"
        if self.scheduler is None:
            raise Problem(f"The generic profile needs `scheduler: pbs`, `lsf` or `sge` in {CLUSTER_FILE}.")
        return self.scheduler

    def queue(self, *, with_gpus: bool) -> Queue:
        if with_gpus:
            arguments = _words(self.gpu_arguments)
            return Queue(self.gpu_partition, self.gpu_qos, self.gpu_constraint, self.gpu_resources, arguments)
        arguments = _words(self.cpu_arguments)
        return Queue(self.cpu_partition, self.cpu_qos, self.cpu_constraint, self.cpu_resources, arguments)

    def seconds_between_checkpoints(self, preset: Preset) -> float:
        default = 600 if preset in ("paper", "gpu") else 30
        return default if self.checkpoint_seconds is None else self.checkpoint_seconds


class Needs(NamedTuple):
    threads: int
    mem_mb: int
    minutes: int


Work = Literal["light", "slides", "train", "infer"]
NEEDS: dict[Preset, dict[Work, Needs]] = {
    "paper": {
        "light": Needs(1, 8000, 30),
        "slides": Needs(2, 8000, 120),
        "train": Needs(4, 24000, 2880),
        "infer": Needs(4, 16000, 240),
    },
    "gpu": {
        "light": Needs(1, 8000, 30),
        "slides": Needs(2, 8000, 120),
        "train": Needs(4, 24000, 240),
        "infer": Needs(2, 16000, 120),
    },
    "cpu": {
        "light": Needs(1, 2000, 15),
        "slides": Needs(1, 3000, 30),
        "train": Needs(1, 3000, 60),
        "infer": Needs(1, 3000, 60),
    },
    "smoke": {
        "light": Needs(1, 2000, 5),
        "slides": Needs(1, 3000, 15),
        "train": Needs(1, 3000, 5),
        "infer": Needs(1, 3000, 30),
    },
}
