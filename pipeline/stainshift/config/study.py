"""The study: a study file's keys, resolved against its preset."""

from collections.abc import Callable, Iterable
from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    TypeAdapter,
    model_validator,
)

from stainshift.config.annotations import Classes, Origin, folded
from stainshift.config.model_spec import ModelSpec
from stainshift.config.models import PixelCNNSettings, Probability, UNetRecipe, UNetSettings
from stainshift.config.patches import TissueSettings
from stainshift.config.presets import Preset
from stainshift.config.registry import AnyMethod, AnyModel, AnySegmenter
from stainshift.config.segmenter import EncoderSettings
from stainshift.config.tasks import ClassifierSettings, PairedSettings, SegmentationSettings, Task
from stainshift.core.labels import MOST_CLASSES
from stainshift.core.records import Frozen, Name

UNTRANSLATED = "untranslated"
MOST_PT_PER_INCH = 4
"""The largest text of a figure, for each inch of its width."""
Names = Annotated[tuple[Name, ...], Field(min_length=1)]
_LIST, _MAPPING = (
    TypeAdapter(Names),
    TypeAdapter(Annotated[dict[Name, Names], Field(min_length=1, max_length=MOST_CLASSES)]),
)
ClassKey = Annotated[
    Names | dict[Name, Names],
    # By its form, so that a fault is reported once and not for each side of the union.
    BeforeValidator(lambda value: (_MAPPING if isinstance(value, dict) else _LIST).validate_python(value)),
]


class Borrowed(Frozen):
    """A model that another study trained."""

    path: str
    model: ModelSpec
    """Its key follows from its weights."""


class Method(Frozen):
    """A built-in method or a variant of one, with all of its settings."""

    name: Name
    settings: AnyMethod
    borrowed: Borrowed | None = None
    teacher: "Method | None" = None


class NamedSegmenter(Frozen):
    """A segmenter that the study trains. Its name is its `model_recipe` in `scores.csv`."""

    name: Name
    settings: AnySegmenter


class OutsideSegmenter(Frozen):
    """A segmenter that the study does not train. It judges every translation into its stain."""

    name: Name
    stain: Name
    settings: AnyModel
    borrowed: Borrowed | None = None


class Target(Frozen):
    methods: tuple[Method, ...] | None = None
    """The methods for this target alone. Default: the study's."""
    intra_stain: bool = False
    """Another lab's version of the source. It is translated one way, gets no U-Net or PixelCNN++ unless
    their `stains` name it, and has a table of its own."""


class StabilitySettings(Frozen):
    """Which translators are also scored and shown at their epoch snapshots."""

    targets: tuple[Name, ...] = ()
    """The targets whose translators are also scored part-way through their training. Default: none."""
    methods: tuple[Name, ...] | None = None
    """The methods for which that is done. Default: all that store snapshots, such as the CycleGANs."""


class AdaptationSettings(Frozen):
    """U-Nets for the targets, trained as `unet` says from the source's labels alone."""

    recipes: tuple[UNetRecipe, ...] | None = None
    """How the training patches are recoloured: `mixed` at random, `translated` into the targets, or `both`.
    Default: `both` if a target has no training annotations."""
    methods: tuple[Name, ...] | None = None
    """The methods whose translations the U-Nets learn from. Each gets U-Nets of its own. Default: the study's
    first method."""
    mixing: PositiveFloat = 0.5
    """How strongly the channels' optical densities are mixed."""
    mixing_probability: Probability = 0.5
    """The chance that a patch is mixed."""


def _all_or_names(value: object) -> object:
    return value if value == "all" else TypeAdapter(tuple[Name, ...]).validate_python(value)


class WholeSlideSettings(Frozen):
    """The images to translate into `results/slides/` or segment into `results/outlines/`, by first seeds."""

    samples: Annotated[Literal["all"] | tuple[Name, ...], BeforeValidator(_all_or_names)] = ()
    """The images to process, by their names in the sheet's column `sample`, or `all`."""
    stains: tuple[Name, ...] | None = None
    """Keep only the images of these stains. If `samples` is left out, that is every image of them."""
    methods: tuple[Name, ...] | None = None
    """A target's image is translated to the source, and the source's to each target. Default: by all methods
    or, with `segment`, by none."""
    segment: Name | None = None
    """A segmenter of the source: its name under `segmenters`, `unet`, or an adapted U-Net's
    `model_recipe`."""
    through: Name | None = None
    """The method that translates a target's image for that segmenter. Default: none."""


class EvaluationSettings(Frozen):
    """The fixed sample of each stain and split on which translators are checked and likelihoods measured."""

    patch_px: Annotated[int, Field(ge=16)] = 512
    """The side of each patch, in pixels at the study's resolution."""
    patches: PositiveInt = 200
    """Patches per stain and split."""
    tiles: PositiveInt = 4096
    """At most this many PixelCNN++ tiles are scored, spread evenly over the patches."""
    glass_patches: PositiveInt = 32
    """Patches of glass per stain, to see whether a translator paints on it."""
    fields: PositiveInt = 64
    """Areas per stain, each one window of the pretrained segmenter, on which that ranks the translators."""
    reconstructed_patches: PositiveInt = 100
    """Source patches on objects, and as many on other tissue, that are translated there and back."""


class ReportSettings(Frozen):
    """The report's wording and look. Changing these redraws it, and needs no slide or model."""

    structure: Name | None = None
    """What the annotations mark, such as `glomeruli`, for the report's text. Default: their class's name."""
    width_in: Annotated[float, Field(ge=3.5, le=20)] = 7.2
    """The width of every figure, in inches, from a journal's single column of 3.5 up to 20."""
    font: Name = "DejaVu Sans"
    """An installed font."""
    font_size_pt: Annotated[float, Field(ge=5, le=20)] = 7.5
    """The size of labels and titles, at most 4 times `width_in`. With 7 or more, no text is below 7 pt."""
    formats: Annotated[tuple[Literal["png", "pdf", "svg", "tiff"], ...], Field(min_length=1)] = ("png", "pdf")
    """The files to write for each figure."""
    dpi: Annotated[int, Field(ge=72, le=1200)] = 300
    """The resolution of `png` and `tiff`."""
    colours: dict[Name, Annotated[str, Field(pattern="^#[0-9a-fA-F]{6}$")]] = {}
    """Colours of methods, such as `{restainnet: "#D55E00"}`. The default ones suit colour-blind readers."""
    published: bool = False
    """Show the scores that Vasiljević et al. published beside those of like-named stains and methods."""

    @model_validator(mode="after")
    def _text_fits_the_width(self) -> Self:
        if self.font_size_pt > (most_pt := MOST_PT_PER_INCH * self.width_in):
            raise ValueError(
                f"text of {self.font_size_pt:g} pt does not fit a figure of {self.width_in:g} inches; "
                f"set font_size_pt to {most_pt:g} or less, or raise width_in"
            )
        return self


class PhantomSettings(Frozen):
    """Synthetic kidney slides, drawn into the folder of `samples` before the study is planned."""

    seed: NonNegativeInt = 0
    """The random start from which the slides are drawn. Another number gives other tissue."""
    stains: Annotated[int, Field(ge=2, le=4)] = 3
    """How many of PAS, a nuclear IHC, Sirius Red and Jones to imitate."""
    train: PositiveInt = 4
    """Training patients. Each has one slide per stain."""
    val: PositiveInt = 1
    """The number of validation patients."""
    test: PositiveInt = 3
    """The number of test patients."""
    size_px: Annotated[int, Field(ge=384, le=4096)] = 768
    """Side of a slide, at 1.5 µm per pixel."""
    tubules: bool = False
    """Also outline the tubules, as the class `Tubule` beside `Glomerulus`."""
    second_scanner: bool = False
    """Also scan each PAS section with other colours, pixel size and position, as `PAS scanner B`."""


class Study(Frozen):
    """The keys of a study file. The sections of its methods are folded into `methods`."""

    samples: Name
    """The sample sheet, relative to the study file."""
    source: Name
    """The annotated stain, which the others are translated to and from."""
    mpp: Annotated[float, Field(ge=0.05, le=100)]
    """The working resolution, in micrometres per pixel."""
    preset: Preset
    """A set of network sizes and training lengths: `paper`, `gpu`, `cpu` or `smoke`. Other keys override
    it."""
    targets: dict[Name, Target] | None = None
    """A list of stains, or a mapping that gives each stain keys of its own. Default: every other stain."""
    methods: tuple[Method, ...] = ()
    """Built-in names, or variants such as `{name: wide, base: cyclegan-instance, width: 64}`, or models of
    other studies, such as `{name: mitos, model: DIR}`, or [your own](extending.md) `images` or `file`."""
    plugins: tuple[Name, ...] = ()
    """Python files that [register further methods](extending.md#a-method-that-trains-here) or
    [segmenters](extending.md#a-segmenter-that-trains-here)."""
    segmenters: tuple[NamedSegmenter | OutsideSegmenter, ...] = ()
    """[Segmenters on a pretrained encoder](segmenting.md), such as
    `{name: dino, encoder: facebook/dinov2-small}`. The first of them also ranks the translators. Or
    [your own](extending.md), by `file`, by `model`, or with a plugin's kind as its `base`."""
    tasks: Annotated[tuple[Task, ...], Field(min_length=1)] = ("mds1",)
    """The experiments. `mds1` segments translated images with another stain's U-Nets. `paired` compares them
    with a second scan of the same tissue. `segmentation` and `classification` train on them."""
    classes: ClassKey | None = None
    """The classes of outlines, or the values of masks, that are the objects. Needed if there are several. A
    list makes one class of them, and a mapping [several](inputs.md#several-classes)."""
    folds: Annotated[int, Field(ge=2, le=50)] | None = None
    """[Cross-validation](studies.md#cross-validation) over so many folds of patients, in place of the sheet's
    splits."""
    region_classes: tuple[Name, ...] = ()
    """U-Nets learn and are scored only inside these outlines, on slides that have any."""
    ignore_classes: tuple[Name, ...] = ()
    """U-Nets never learn and are never scored inside these outlines."""
    hole_classes: tuple[Name, ...] = ()
    """These outlines are cut out of the objects, as CAMELYON's exclusions are."""
    background_classes: tuple[Name, ...] = ()
    """These outlines change no label. Where they overlap an object, it stays one."""
    other_classes: Literal["background"] | None = None
    """`background` does the same for every class that no key names. Default: `check` asks about those."""
    mask_values: Literal["objects"] | None = None
    """`objects` says that every value but 0 is an object, as in masks that number their objects."""
    mask_plane: PositiveInt | None = None
    """The plane with the objects, counted from 1, in masks that have several."""
    wkt_origin: Origin | None = None
    """Whether y in WKT counts from the `top` or the `bottom`. Only Cytomine's tables do without it."""
    allow_patient_overlap: bool = False
    """Let a patient appear in several splits. The report then says so."""
    tissue: TissueSettings = TissueSettings()
    unet: UNetSettings = UNetSettings()
    pixelcnn: PixelCNNSettings = PixelCNNSettings()
    paired: PairedSettings = PairedSettings()
    segmentation: SegmentationSettings = SegmentationSettings()
    classification: ClassifierSettings = ClassifierSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    adaptation: AdaptationSettings = AdaptationSettings()
    whole_slides: WholeSlideSettings = WholeSlideSettings()
    stability: StabilitySettings = StabilitySettings()
    report: ReportSettings = ReportSettings()
    phantom: PhantomSettings | None = None

    @property
    def class_names(self) -> tuple[str, ...]:
        """The keys of a mapping under `classes`."""
        return tuple(self.classes) if isinstance(self.classes, dict) else ()

    @property
    def object_names(self) -> tuple[str, ...]:
        """All the names that `classes` lists."""
        groups = self.classes.values() if isinstance(self.classes, dict) else [self.classes or ()]
        return tuple(name for group in groups for name in group)

    def with_class_names(self) -> Self:
        """Return the study with several classes filled into the settings of the segmenters that it trains."""
        if len(self.class_names) < 2:
            return self
        named = {"class_names": self.class_names}
        segmenters = tuple(
            entry
            if getattr(entry, "borrowed", None)
            else entry.model_copy(update={"settings": entry.settings.model_copy(update=named)})
            for entry in self.segmenters
        )
        unets = {key: getattr(self, key).model_copy(update=named) for key in ("unet", "segmentation")}
        return self.model_copy(update=unets | {"segmenters": segmenters})

    @property
    def annotation_classes(self) -> Classes:
        def each(names: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(sorted(set(map(folded, names))))

        several = self.classes if isinstance(self.classes, dict) and len(self.classes) > 1 else {}
        return Classes(
            foreground=each(self.object_names) or None,
            groups=tuple(map(each, several.values())),
            entries=tuple(map(folded, several)),
            region=each(self.region_classes),
            ignore=each(self.ignore_classes),
            hole=each(self.hole_classes),
            background=each(self.background_classes),
            all_values_are_objects=self.mask_values == "objects",
            mask_plane=self.mask_plane,
            wkt_origin=self.wkt_origin,
        )

    def methods_for(self, target: str) -> tuple[Method, ...]:
        stated = (self.targets or {}).get(target, Target()).methods
        return self.methods if stated is None else stated

    @property
    def all_methods(self) -> tuple[Method, ...]:
        of_targets = (method for target in self.targets or () for method in self.methods_for(target))
        return tuple({method.name: method for method in (*self.methods, *of_targets)}.values())

    def with_methods(self, change: Callable[[Method], Method]) -> Self:
        """Return the study with each method changed once, wherever it stands."""
        changed: dict[str, Method] = {}

        def each(method: Method) -> Method:
            if method.name not in changed:
                teacher = method.teacher and each(method.teacher)
                changed[method.name] = change(method).model_copy(update={"teacher": teacher})
            return changed[method.name]

        targets = self.targets and {
            stain: target.model_copy(update={"methods": target.methods and tuple(map(each, target.methods))})
            for stain, target in self.targets.items()
        }
        return self.model_copy(update={"methods": tuple(map(each, self.methods)), "targets": targets})

    @property
    def named_segmenters(self) -> list[NamedSegmenter]:
        return [segmenter for segmenter in self.segmenters if isinstance(segmenter, NamedSegmenter)]

    @property
    def pretrained_segmenters(self) -> dict[str, EncoderSettings]:
        """The settings of the named segmenters that rest on an encoder, by name."""
        named = ((segmenter.name, segmenter.settings) for segmenter in self.named_segmenters)
        return {name: settings for name, settings in named if isinstance(settings, EncoderSettings)}

    @property
    def outside_segmenters(self) -> list[OutsideSegmenter]:
        return [segmenter for segmenter in self.segmenters if isinstance(segmenter, OutsideSegmenter)]

    def is_intra_stain(self, stain: str) -> bool:
        return (self.targets or {}).get(stain, Target()).intra_stain

    @model_validator(mode="after")
    def _one_role_per_class(self) -> Self:
        classes = self.annotation_classes
        if classes.all_values_are_objects and classes.objects_are_values:
            raise ValueError("classes names values of masks, and mask_values takes all of them; keep one")
        grouped = [name for group in classes.groups for name in group]
        if twice := [name for name in grouped if grouped.count(name) > 1]:
            raise ValueError(f"'{twice[0]}' is in two entries of classes; keep it in one")
        if len(set(map(folded, self.class_names))) < len(self.class_names):
            raise ValueError("two entries of classes differ only in case; rename one")
        for key, names in {"hole_classes": classes.hole, "background_classes": classes.background}.items():
            if twice := [name for name in names if name in (classes.foreground or ())]:
                raise ValueError(f"'{twice[0]}' is under both classes and {key}; keep one")
        return self

    @model_validator(mode="after")
    def _folds_fit_the_tasks(self) -> Self:
        if self.folds and (others := {"paired", "classification"} & {*self.tasks}):
            raise ValueError(
                f"folds serves the tasks mds1 and segmentation; run {min(others)} in a study of its own"
            )
        return self

    @model_validator(mode="after")
    def _patches_split_into_tiles(self) -> Self:
        if self.evaluation.patch_px % self.pixelcnn.tile_px:
            raise ValueError("evaluation.patch_px must be a multiple of pixelcnn.tile_px")
        return self

    @model_validator(mode="after")
    def _one_meaning_per_name(self) -> Self:
        lists = [self.methods, *(self.methods_for(target) for target in self.targets or ())]
        first: dict[str, Method] = {}
        for methods in lists:
            names = [method.name for method in methods]
            for method in methods:
                if names.count(method.name) > 1 or first.setdefault(method.name, method) != method:
                    raise ValueError(f"two methods are named '{method.name}'; give each its own name")
        named: dict[str, Iterable[str]] = {
            "stability.methods": self.stability.methods or (),
            "adaptation.methods": self.adaptation.methods or (),
            "whole_slides.methods": self.whole_slides.methods or (),
            "whole_slides.through": filter(None, [self.whole_slides.through]),
            "report.colours": self.report.colours,
        }
        for key, listed in named.items():
            if unknown := sorted(set(listed) - {*first, UNTRANSLATED}):
                raise ValueError(f"{key} names '{unknown[0]}', which is not among the study's methods")
        return self
