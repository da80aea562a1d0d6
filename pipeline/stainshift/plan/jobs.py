"""The jobs of a plan. A job's name, and with it the name of its output, ends in its key."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import Field

from stainshift.config.model_spec import ModelSpec
from stainshift.config.patches import EncodedPatches, PatchRequest
from stainshift.config.segmenters import EncoderFacts
from stainshift.config.tasks import PairedSettings, Task
from stainshift.core.records import Frozen
from stainshift.core.result_files import RESULTS

Stage = Literal["Slides and patches", "Training", "Translating", "Scoring", "Likelihoods"]


class Step(NamedTuple):
    rule_name: str
    """Also the name of its module in `stainshift.steps`."""
    stage: Stage
    """Its row in the estimate. Only the first stage needs no GPU."""
    gathered_by: tuple[str, ...] = ()
    """The rules that gather its outputs under `results/`."""


STEPS = {
    "tissue": Step("find_tissue", "Slides and patches", ("collect_pictures",)),
    "outlines": Step("read_outlines", "Slides and patches", ("collect_pictures",)),
    "patches": Step("cut_patches", "Slides and patches"),
    "fit": Step("fit_slides", "Slides and patches", ("collect_tasks",)),
    "register": Step("register_pairs", "Slides and patches", ("collect_tasks",)),
    "encode": Step("encode_windows", "Training"),
    "train": Step("train", "Training", ("collect_models",)),
    "translate": Step("translate_patches", "Translating"),
    "slide": Step("translate_slide", "Translating"),
    "outline": Step("segment_slide", "Scoring", ("collect_scores",)),
    "gallery": Step("translate_examples", "Translating", ("collect_pictures",)),
    "probe": Step("probe_translator", "Translating", ("collect_probes", "collect_pictures")),
    "dyes": Step("vary_dyes", "Translating", ("collect_tasks", "collect_pictures")),
    "score": Step("score_mds1", "Scoring", ("collect_scores",)),
    "appraise": Step("appraise_translators", "Scoring", ("collect_probes",)),
    "fields": Step("outline_fields", "Scoring"),
    "translate_fields": Step("translate_fields", "Scoring", ("collect_probes", "collect_pictures")),
    "score_fields": Step("score_fields", "Slides and patches", ("collect_probes",)),
    "compare": Step("compare_pairs", "Scoring", ("collect_tasks", "collect_pictures")),
    "classify": Step("classify_patches", "Scoring", ("collect_tasks",)),
    "likelihood": Step("score_likelihood", "Likelihoods", ("collect_likelihoods",)),
    "generate": Step("sample_pixelcnn", "Likelihoods", ("collect_pictures",)),
}
"""By the `step` of a job, which is its folder under `work/` and its row in `compute.csv`."""


class Job(Frozen):
    step: str
    suffix: ClassVar[str]
    name: str = ""
    inputs: tuple[str, ...] = ()
    """The names of the jobs whose outputs it reads."""
    samples: tuple[str, ...] = ()
    """The images that it opens. Its output refers to them by position, so renaming them reruns nothing."""
    fold: int | None = None
    """The fold whose splits it was planned with."""

    @property
    def output(self) -> Path:
        return Path("work", self.step, self.name + self.suffix)

    @property
    def rule_name(self) -> str:
        return STEPS[self.step].rule_name

    @property
    def step_module(self) -> str:
        return "stainshift.steps." + ("train" if self.rule_name.startswith("train_") else self.rule_name)


class TissueJob(Job):
    step: Literal["tissue"] = "tissue"
    suffix = ".npz"


class OutlinesJob(Job):
    step: Literal["outlines"] = "outlines"
    suffix = ".json"


class PatchesJob(Job):
    step: Literal["patches"] = "patches"
    suffix = ".npy"
    request: PatchRequest
    counts: tuple[int, ...]
    """Each image's share of the patches that are drawn at random."""
    labels: tuple[str, ...] = ()
    """Each image's class, if the patches carry it."""
    on_classes: tuple[tuple[int, ...], ...] = ()
    """With several classes of objects, each image's number of patches on each."""


class FitJob(Job):
    """Measures each image once, for the methods that are fitted per slide."""

    step: Literal["fit"] = "fit"
    suffix = ".json"
    kinds: tuple[str, ...]


class EncodeJob(Job):
    """Cuts and encodes the training windows of a pretrained segmenter, for all of its seeds."""

    step: Literal["encode"] = "encode"
    suffix = ".npy"
    encoder: EncoderFacts
    request: EncodedPatches
    mpp: float
    on_objects: tuple[tuple[int, ...], ...]
    """Each image's number of windows that hold an object, for each class."""
    on_tissue: tuple[int, ...]


class TrainJob(Job):
    """Its output is a receipt. The model itself goes into the store, which Snakemake never touches."""

    step: Literal["train"] = "train"
    suffix = ".done"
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
        return self.model.settings.rule_name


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
    step: Literal["translate"] = "translate"
    suffix = ".npy"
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

    step: Literal["slide"] = "slide"
    folder, suffix = "slides", ".tif"


class SegmentSlideJob(WholeSlideJob):
    """Its one sample is segmented whole."""

    step: Literal["outline"] = "outline"
    folder, suffix = "outlines", ".geojson"
    segmenter: str
    label: str | None
    least_object_um2: tuple[int, ...]


class ScoreJob(Job):
    step: Literal["score"] = "score"
    suffix = ".csv"
    translation: Translation
    segmenters: tuple[str, ...]
    least_object_um2: tuple[int, ...]
    recipe: str = "plain"
    """Its `model_recipe`: `plain`, `segmentation`, a recipe of adaptation, or a segmenter's name."""


class ClassifyJob(Job):
    step: Literal["classify"] = "classify"
    suffix = ".csv"
    patches: PatchSet
    classifiers: tuple[str, ...]


class RegisterJob(Job):
    """Its samples are pairs: an image to translate, then the same tissue in the source's colours."""

    step: Literal["register"] = "register"
    suffix = ".npy"
    settings: PairedSettings


class CompareJob(Job):
    step: Literal["compare"] = "compare"
    suffix = ".npz"
    translation: Translation
    registered: str
    shown: tuple[int, ...]
    """The images of that job from which pictures may come."""


class DyesJob(Job):
    step: Literal["dyes"] = "dyes"
    suffix = ".npz"
    translation: Translation
    patches: tuple[str, ...]


class QualityCheck(Frozen):
    translation: Translation
    tissue: tuple[str, ...]
    """The patch jobs of the image stain's shared sample."""
    glass: tuple[str, ...]


class QualityCheckJob(Job):
    """Checks the quality of one translator in each of its directions."""

    step: Literal["probe"] = "probe"
    suffix = ".npz"
    probes: tuple[QualityCheck, ...]
    round_trip: tuple[Translation, Translation] | None
    patches: dict[str, tuple[str, ...]] = {}
    """The patch jobs for the round trip, by what their patches show."""


class LabelFreeJob(Job):
    """Scores the seeds and snapshots of one method without any label of their images."""

    step: Literal["appraise"] = "appraise"
    suffix = ".json"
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

    step: Literal["fields"] = "fields"
    suffix = ".npz"
    segmenters: tuple[str, ...]
    side_px: int
    counts: tuple[int, ...]
    """The most fields on each image."""


class TranslateFieldsJob(Job):
    """Judges the seeds and snapshots of one method on fields. Its samples are those of the job `fields`."""

    step: Literal["translate_fields"] = "translate_fields"
    suffix = ".npz"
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

    step: Literal["score_fields"] = "score_fields"
    suffix = ".json"
    fields: str


class LikelihoodJob(Job):
    step: Literal["likelihood"] = "likelihood"
    suffix = ".csv"
    pixelcnn: str
    sets: tuple[PatchSet, ...]
    tiles: int


class GenerateJob(Job):
    step: Literal["generate"] = "generate"
    suffix = ".npy"
    pixelcnn: str
    tiles: int = 6


class GalleryJob(Job):
    """Its samples are pairs: an image to translate, then a real one of the other stain."""

    step: Literal["gallery"] = "gallery"
    suffix = ".npz"
    task: Task
    translations: tuple[Translation, ...]
    segmenters: tuple[str | None, ...]
    """The one that segments each translation."""
    tile_px: int


AnyJob = Annotated[
    TissueJob
    | OutlinesJob
    | PatchesJob
    | FitJob
    | EncodeJob
    | TrainJob
    | TranslateJob
    | SlideJob
    | SegmentSlideJob
    | ScoreJob
    | ClassifyJob
    | RegisterJob
    | CompareJob
    | DyesJob
    | QualityCheckJob
    | LabelFreeJob
    | FieldsJob
    | TranslateFieldsJob
    | ScoreFieldsJob
    | LikelihoodJob
    | GenerateJob
    | GalleryJob,
    Field(discriminator="step"),
]


class Result(Frozen):
    """Files under `results/`. Their names are fixed, so only their record holds their key."""

    key: str
    inputs: tuple[str, ...] = ()
    """The names of the jobs whose outputs it reads."""
    after: tuple[str, ...] = ()
    """The rules whose results it reads."""
