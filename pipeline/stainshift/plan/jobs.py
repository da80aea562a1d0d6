"""The jobs of a plan. A job's name, and with it the name of its output, ends in its key."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, SerializeAsAny

from stainshift.config.cluster import Work
from stainshift.config.model_spec import ModelSpec
from stainshift.config.patches import EncodedPatches, EncoderFacts, OutlinedPatches, PatchRequest
from stainshift.config.tasks import PairedSettings, Task
from stainshift.core.records import Frozen
from stainshift.core.result_files import RESULTS

Stage = Literal["Slides and patches", "Training", "Translating", "Scoring", "Likelihoods"]
JOB_KINDS: dict[str, type["Job"]] = {}
"""Every kind of job, by its step. A subclass of `Job` joins by naming one."""


class Job(Frozen):
    """A subclass declares a kind of job. Its further fields enter each job's key."""

    step: str
    """The name of its rule, of its module in `stainshift.steps` and of its folder under `work/`."""
    suffix: ClassVar[str]
    """The ending of its output."""
    stage: ClassVar[Stage]
    """Its row in the estimate and the progress. Only the first stage needs no GPU."""
    gathered_by: ClassVar[tuple[str, ...]] = ()
    """The rules that gather its outputs under `results/`."""
    is_short: ClassVar[bool] = True
    """Whether it may share a submission to the cluster with others."""
    name: str = ""
    inputs: tuple[str, ...] = ()
    """The names of the jobs whose outputs it reads."""
    samples: tuple[str, ...] = ()
    """The images that it opens. Its output refers to them by position, so renaming them reruns nothing."""
    fold: int | None = None
    """The fold whose splits it was planned with."""

    @classmethod
    def __pydantic_init_subclass__(cls, **_: Any) -> None:
        if not (step := cls.model_fields["step"]).is_required():
            JOB_KINDS[step.default] = cls

    @property
    def output(self) -> Path:
        return Path("work", self.step, self.name + self.suffix)

    @property
    def rule_name(self) -> str:
        return self.step

    @property
    def step_module(self) -> str:
        return f"stainshift.steps.{self.step}"

    @property
    def work(self) -> Work:
        """The kind of work, which decides its threads, memory, time and GPU."""
        return "slides" if self.stage == "Slides and patches" else "infer"


class TissueJob(Job):
    step: str = "find_tissue"
    suffix = ".npz"
    stage = "Slides and patches"
    gathered_by = ("collect_pictures",)


class OutlinesJob(Job):
    step: str = "read_outlines"
    suffix = ".json"
    stage = "Slides and patches"
    gathered_by = ("collect_pictures",)


class PatchesJob(Job):
    step: str = "cut_patches"
    suffix = ".npy"
    stage = "Slides and patches"
    request: PatchRequest
    counts: tuple[int, ...]
    """Each image's share of the patches that are drawn at random."""
    labels: tuple[str, ...] = ()
    """Each image's class, if the patches carry it."""
    on_classes: tuple[tuple[int, ...], ...] = ()
    """With several classes of objects, each image's number of patches on each."""


class FitJob(Job):
    """Measures each image once, for the methods that are fitted per slide."""

    step: str = "fit_slides"
    suffix = ".json"
    stage = "Slides and patches"
    gathered_by = ("collect_tasks",)
    kinds: tuple[str, ...]


class WindowsJob(Job):
    """Cuts the training windows of a pretrained segmenter at its own resolution, for all of its seeds."""

    suffix = ".npy"
    request: PatchRequest
    mpp: float
    on_objects: tuple[tuple[int, ...], ...]
    """Each image's number of windows that hold an object, for each class."""
    on_tissue: tuple[int, ...]

    @property
    def windows(self) -> int:
        return sum(map(sum, self.on_objects)) + sum(self.on_tissue)


class CutWindowsJob(WindowsJob):
    step: str = "cut_windows"
    stage = "Slides and patches"
    request: OutlinedPatches
    mean_object_um2: float


class EncodeJob(WindowsJob):
    step: str = "encode_windows"
    stage = "Training"
    request: EncodedPatches
    encoder: EncoderFacts


class TrainJob(Job):
    """Its output is a receipt. The model itself goes into the store, which Snakemake never touches."""

    step: str = "train"
    suffix = ".done"
    stage = "Training"
    gathered_by = ("collect_models",)
    is_short = False
    model: ModelSpec
    method: str
    """The method's name, or the kind of a model that does not translate."""
    train: tuple[tuple[str, ...], ...]
    """The patch jobs of each of the model's stains."""
    val: tuple[str, ...]
    start: str | None = None
    """The training whose weights it goes on from."""
    borrowed_from: str | None = None
    """The folder or file of a model that was made elsewhere. The launch copies it into the store."""

    @property
    def rule_name(self) -> str:
        """Each kind of model has a rule of its own, so that `--until` and the like can name it."""
        return self.model.settings.rule_name

    @property
    def work(self) -> Work:
        return "light" if self.rule_name == "fit_reference" else "train"

    @property
    def step_module(self) -> str:
        return "stainshift.steps.fit_reference" if self.work == "light" else super().step_module


class Translation(Frozen):
    """A way to get images of one stain before the models of another."""

    image_stain: str
    model_stain: str
    method: str
    method_seed: int | None = None
    model: str | None = None
    """The translator's training job. None if the images stay as they are."""
    destination: int = 0
    epoch: int | None = None
    """A snapshot, or None for the finished model."""
    options: dict[str, Any] = {}
    """The method's settings for test time. Methods that differ only in these share their models."""

    def columns(self) -> dict[str, Any]:
        """What names it in a results file."""
        named = self.model_dump(include={"image_stain", "model_stain", "method", "method_seed"})
        return named | {"epoch": str(self.epoch or "final")}


class PatchSet(Frozen):
    """Patches of one stain and split, real or translated."""

    translation: Translation
    real: tuple[str, ...]
    """The patch jobs that cut them."""
    shown: tuple[str, ...]
    """The jobs whose outputs are scored: those same ones, or their translation."""


class TranslateJob(Job):
    step: str = "translate_patches"
    suffix = ".npy"
    stage = "Translating"
    translation: Translation
    patches: tuple[str, ...]
    seamless: bool = False
    """Each patch in one piece, and not window by window."""


class WholeSlideJob(Job):
    """Its output is for the user, so it goes under `results/`."""

    folder: ClassVar[str]
    translation: Translation

    @property
    def output(self) -> Path:
        return RESULTS.folder / self.folder / (self.name + self.suffix)


class SlideJob(WholeSlideJob):
    """Its one sample is translated whole."""

    step: str = "translate_slide"
    folder = "slides"
    suffix = ".tif"
    stage = "Translating"
    is_short = False


class SegmentSlideJob(WholeSlideJob):
    """Its one sample is segmented whole."""

    step: str = "segment_slide"
    folder = "outlines"
    suffix = ".geojson"
    stage = "Scoring"
    gathered_by = ("collect_scores",)
    segmenter: str
    label: str | None
    least_object_um2: tuple[int, ...]


class ScoreJob(Job):
    step: str = "score_mds1"
    suffix = ".csv"
    stage = "Scoring"
    gathered_by = ("collect_scores",)
    translation: Translation
    segmenters: tuple[str, ...]
    least_object_um2: tuple[int, ...]
    recipe: str = "plain"
    """Its `model_recipe`: `plain`, `segmentation`, a recipe of adaptation, or a segmenter's name."""


class ClassifyJob(Job):
    step: str = "classify_patches"
    suffix = ".csv"
    stage = "Scoring"
    gathered_by = ("collect_tasks",)
    patches: PatchSet
    classifiers: tuple[str, ...]


class RegisterJob(Job):
    """Its samples are pairs: an image to translate, then the same tissue in the source's colours."""

    step: str = "register_pairs"
    suffix = ".npy"
    stage = "Slides and patches"
    gathered_by = ("collect_tasks",)
    settings: PairedSettings


class CompareJob(Job):
    step: str = "compare_pairs"
    suffix = ".npz"
    stage = "Scoring"
    gathered_by = ("collect_tasks", "collect_pictures")
    translation: Translation
    registered: str
    shown: tuple[int, ...]
    """The images of that job from which pictures may come."""


class DyesJob(Job):
    step: str = "vary_dyes"
    suffix = ".npz"
    stage = "Translating"
    gathered_by = ("collect_tasks", "collect_pictures")
    translation: Translation
    patches: tuple[str, ...]


class QualityCheck(Frozen):
    translation: Translation
    tissue: tuple[str, ...]
    """The patch jobs of the image stain's shared sample."""
    glass: tuple[str, ...]
    real: tuple[str, ...]
    """Those of the destination stain's shared sample."""
    learnt: tuple[tuple[str, ...], ...]
    """Those of both stains' training tissue, from which a classifier learns to tell them apart, or none."""


class QualityCheckJob(Job):
    """Checks the quality of one translator in each of its directions."""

    step: str = "probe_translator"
    suffix = ".npz"
    stage = "Translating"
    gathered_by = ("collect_probes", "collect_pictures")
    probes: tuple[QualityCheck, ...]
    round_trip: tuple[Translation, Translation] | None
    patches: dict[str, tuple[str, ...]] = {}
    """The patch jobs for the round trip, by what their patches show."""


class LabelFreeJob(Job):
    """Scores the seeds and snapshots of one method without any label of their images."""

    step: str = "appraise_translators"
    suffix = ".json"
    stage = "Scoring"
    gathered_by = ("collect_probes",)
    translations: tuple[Translation, ...]
    real: tuple[str, ...]
    """The patch jobs of the source. `tissue` and `glass` are those of the target."""
    tissue: tuple[str, ...]
    glass: tuple[str, ...]
    segmenters: tuple[str, ...]
    pixelcnn: str | None
    tiles: int


class FieldsJob(Job):
    """Chooses fields on its samples, and lets the seeds of a pretrained segmenter outline them."""

    step: str = "outline_fields"
    suffix = ".npz"
    stage = "Scoring"
    segmenters: tuple[str, ...]
    side_px: int
    counts: tuple[int, ...]
    """The most fields on each image."""


class TranslateFieldsJob(Job):
    """Judges the seeds and snapshots of one method on fields. Its samples are those of the job `fields`."""

    step: str = "translate_fields"
    suffix = ".npz"
    stage = "Scoring"
    gathered_by = ("collect_probes", "collect_pictures")
    translations: tuple[Translation, ...]
    fields: str
    real_fields: str
    """The job that has real fields of the stain into which it translates."""
    segmenters: tuple[str, ...]
    """That stain's U-Nets."""
    pretrained: tuple[str, ...]
    least_object_um2: tuple[int, ...]


class ScoreFieldsJob(Job):
    """Holds the predictions of its inputs against true labels. Its samples are those of the job `fields`."""

    step: str = "score_fields"
    suffix = ".json"
    stage = "Slides and patches"
    gathered_by = ("collect_probes",)
    fields: str


class LikelihoodJob(Job):
    step: str = "score_likelihood"
    suffix = ".csv"
    stage = "Likelihoods"
    gathered_by = ("collect_likelihoods",)
    pixelcnn: str
    sets: tuple[PatchSet, ...]
    tiles: int


class GenerateJob(Job):
    step: str = "sample_pixelcnn"
    suffix = ".npy"
    stage = "Likelihoods"
    gathered_by = ("collect_pictures",)
    pixelcnn: str
    tiles: int = 6


class GalleryJob(Job):
    """Its samples are pairs: an image to translate, then a real one of the other stain."""

    step: str = "translate_examples"
    suffix = ".npz"
    stage = "Translating"
    gathered_by = ("collect_pictures",)
    task: Task
    translations: tuple[Translation, ...]
    segmenters: tuple[str | None, ...]
    """The one that segments each translation."""
    tile_px: int


def _of_its_kind(value: Any) -> Any:
    return JOB_KINDS[value["step"]].model_validate(value) if isinstance(value, dict) else value


AnyJob = Annotated[SerializeAsAny[Job], BeforeValidator(_of_its_kind)]


class Result(Frozen):
    """Files under `results/`. Their names are fixed, so only their record holds their key."""

    key: str
    inputs: tuple[str, ...] = ()
    """The names of the jobs whose outputs it reads."""
    after: tuple[str, ...] = ()
    """The rules whose results it reads."""
