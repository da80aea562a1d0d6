"""What jobs ask of the machine: the user's `cluster.yaml`, and each rule's needs. No key holds any of it."""

from typing import Annotated, Literal, NamedTuple

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from stainshift.study.base import Frozen
from stainshift.study.presets import Preset

CLUSTER_FILE = "cluster.yaml"
PLACE_VARIABLE = "STAINSHIFT_PLACE"
Place = Literal["local", "workstation", "cluster"]
Word = Annotated[str, Field(pattern=r"^[\w.,@:+-]+$")]


class Cluster(Frozen):
    """The keys of `cluster.yaml`, which stands beside the study file. All are optional."""

    account: Word | None = None
    """The account or project to charge."""
    cpu_partition: Word | None = None
    """The partition or queue for jobs without a GPU."""
    gpu_partition: Word | None = None
    """The partition or queue for jobs with one."""
    gpu_model: Word | None = None
    """The kind of GPU to ask for, as the scheduler names it."""
    use_gpus: bool = True
    """With `false`, no job asks for a GPU or uses one."""
    pixelcnn_gpus: PositiveInt | None = None
    """GPUs for each PixelCNN++ training. Default: 4 with preset `paper` where there are so many, else 1."""
    tuned_steps: bool = True
    """With `false`, trainings on a GPU neither compile their networks nor use CUDA graphs."""
    max_minutes: PositiveInt = 1440
    """The longest time to ask for. A longer training goes on over several jobs."""
    checkpoint_seconds: NonNegativeFloat | None = None
    """Time between checkpoints. Default: 600 with presets `paper` and `gpu`, else 30."""
    tflops: PositiveFloat | None = None
    """What one device sustains in training, for `check`'s estimate. Default: timed where `check` runs."""
    scheduler: Literal["pbs", "lsf", "sge"] | None = None
    """For the `generic` profile."""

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
