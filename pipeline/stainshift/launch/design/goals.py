"""The study that serves each goal, from the least that answers its question to the most that is of use."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import median
from typing import Any, ClassVar

from stainshift.config.encoder import DEFAULT_ENCODER
from stainshift.config.models import PAPER_NORMS, UNetSettings
from stainshift.config.presets import Preset, preset_values
from stainshift.config.registry import method_kinds, named_methods
from stainshift.config.segmenters.tuned import TunedSettings
from stainshift.core.wording import counted, in_words
from stainshift.launch.design.keys import Entries, Key
from stainshift.launch.design.survey import USUAL_MPP, Survey

BASELINE = "reinhard"
STEP_SHARES = 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1
PAPERS_PATCH_UM = 256
"""The side of the papers' patches, which show a few structures each."""
NETWORKS: dict[Preset, str] = {
    "paper": "The papers' networks and schedules, for a cluster of GPUs.",
    "gpu": "Networks of the papers' size with shorter schedules, for hours on a GPU.",
    "cpu": "Small networks and patches, which learn in minutes on a core each.",
    "smoke": "A few steps, to try things out. Its numbers mean nothing.",
}


@dataclass(frozen=True)
class Extent:
    """How much a study does. The defaults are its least, with trainings of full length."""

    step_share: float = 1
    seeds: int = 1
    folds: int | None = None
    source_alone: bool = False
    judge: str | None = None
    """The kind of segmenter that ranks the translators."""
    unets_of_targets: bool = False
    pixelcnn: bool = False
    method_seeds: int = 1


Ladder = list[dict[str, Any]]
"""Ever dearer changes to an `Extent`, of which the last that fits the hours is made."""


def _two_digits(number: float) -> float:
    return float(f"{number:.2g}")


def _seeds_reason(seeds: int) -> str:
    if seeds == 1:
        return "The hours allow one training. More would show how much the result owes to chance."
    return f"{seeds} trainings, to show how much the result owes to chance."


@dataclass(frozen=True)
class Goal:
    """What all goals share. As it stands, it is the whole study of a preset, whatever that costs."""

    has_budget: ClassVar[bool] = False
    survey: Survey
    preset: Preset
    seen_at: Mapping[str, float] = field(default_factory=dict)
    """The resolutions that the planner has given to the segmenters, by their names."""

    @property
    def _unet(self) -> UNetSettings:
        return UNetSettings(**preset_values(self.preset).get("unet", {}))

    @property
    def _tuned(self) -> TunedSettings:
        return TunedSettings(**TunedSettings.presets.get(self.preset, {})).for_trial()

    def lacking(self) -> str:
        """Return what the sheet lacks for this goal and how to supply it, or else an empty string."""
        return ""

    def shorter(self) -> list[Extent]:
        """Return the studies with trainings cut short, for too few hours. The longest comes first."""
        return []

    def ladders(self, folds: Ladder) -> list[Ladder]:
        """Return what further hours are spent on, the most useful first."""
        return []

    def _wanted_mpp(self) -> tuple[float, str]:
        """Return the resolution that suits the networks, and why."""
        unet = self._unet
        if object_um := self.survey.object_um:
            mpp = object_um / unet.scored_px
            why = f"The mean training object, {object_um:.3g} µm wide, fills the middle of a U-Net's patch."
        else:
            mpp = PAPERS_PATCH_UM / unet.patch_px
            why = f"Without objects to go by, a patch shows {PAPERS_PATCH_UM} µm, as in the papers."
        coarsest = median(self.survey.shorter_sides_um or [math.inf]) / unet.patch_px
        return (mpp, why) if mpp <= coarsest else (coarsest, "A patch then fits into most images.")

    def _mpp(self) -> Key:
        (wanted, why), finest = self._wanted_mpp(), self.survey.finest_mpp
        if finest > wanted:
            why += " The images allow no finer one."
        return Key("mpp", _two_digits(max(wanted, finest)), f"The resolution in µm per pixel. {why}")

    def _source(self) -> Key:
        source = next(iter(self.survey.stains), None)
        if source is None:
            return Key("source", None, "Fill in the stain that has the annotations.")
        if objects := self.survey.objects[source]:
            return Key(
                "source", source, f"The stain with the most training labels: {counted(objects, 'object')}."
            )
        return Key(
            "source", source, "The stain that the others are translated to. No stain has training labels."
        )

    def _annotations(self) -> list[Key]:
        why = (
            "The masks have several values, and every one but 0 is taken as an object of one class. If they "
            "mean different things, write `classes: [1]` or `classes: {Normal: [1], Sclerosed: [2]}` instead."
        )
        return [Key("mask_values", "objects", why)] * self.survey.has_several_values

    def _models(self, extent: Extent) -> list[Key]:
        if self.preset == "smoke" or not self.survey.labelled:
            return []
        why = "A segmenter that works on any stain. Its encoder, 88 MB, is fetched once."
        return [Key("segmenters", [{"name": "dino", "encoder": DEFAULT_ENCODER}], why)]

    def keys(self, extent: Extent) -> list[Key]:
        """Return the study file's keys, but for `samples`."""
        why_folds = "A single split would leave few patients to test. With folds, each is tested once."
        return [
            self._source(),
            self._mpp(),
            Key("preset", self.preset, NETWORKS[self.preset]),
            *self._annotations(),
            *[Key("folds", extent.folds, why_folds)] * bool(extent.folds),
            *self._models(extent),
        ]


class Segment(Goal):
    """A segmenter for every stain, and nothing else."""

    has_budget = True

    def lacking(self) -> str:
        if self.survey.labelled:
            return ""
        return (
            "A segmenter needs annotated objects in the train split, and the sheet has none. Name "
            "annotations in its column `annotation`, or use --goal translate."
        )

    def shorter(self) -> list[Extent]:
        return [Extent(step_share=share) for share in reversed(STEP_SHARES[:-1])]

    def ladders(self, folds: Ladder) -> list[Ladder]:
        source_alone: Ladder = [{"source_alone": True}] * (len(self.survey.labelled) > 1)
        return [folds[:1], source_alone, [{"seeds": 2}, {"seeds": 3}], folds]

    def _wanted_mpp(self) -> tuple[float, str]:
        tuned, object_um = self._tuned, self.survey.object_um
        if object_um is None:
            return USUAL_MPP, "Outlines are scored at it."
        object_px = tuned.object_tokens * tuned.frozen_encoder.token_px
        return (
            object_um / object_px,
            f"Outlines are scored at it. The mean training object is {object_um:.3g} µm wide.",
        )

    def _entry(self, name: str, learns: Key, extent: Extent) -> list[Key]:
        tuned = self._tuned
        steps = max(1, round(extent.step_share * tuned.steps_per_epoch))
        length = (
            "The whole schedule"
            if extent.step_share == 1
            else f"The hours allow {extent.step_share:.0%} of the schedule"
        )
        why_mpp = (
            f"The resolution at which it sees. The mean object is then {tuned.object_tokens:g} of the "
            "encoder's tokens wide, unless the images are too coarse for that."
        )
        return [
            Key("name", name),
            learns,
            Key("encoder", DEFAULT_ENCODER, "A pretrained network of 88 MB, which the first run fetches."),
            *[Key("mpp", self.seen_at.get(name), why_mpp)] * (name in self.seen_at),
            Key(
                "patch_tokens",
                tuned.patch_tokens,
                "The side of a training patch, which shows an object's surroundings too.",
            ),
            Key(
                "epochs",
                tuned.epochs,
                f"{length}: {tuned.epochs * steps:,} steps of {tuned.batch_size} patches.",
            ),
            Key("steps_per_epoch", steps),
            Key("seeds", extent.seeds, _seeds_reason(extent.seeds)),
        ]

    def _models(self, extent: Extent) -> list[Key]:
        labelled, entries = self.survey.labelled, Entries()
        if len(labelled) > 1:
            pooled = Key("pooled", True, f"One model learns the labels of {in_words(labelled)}.")
            entries.append(self._entry("all", pooled, extent))
        if len(labelled) <= 1 or extent.source_alone:
            why = (
                "The source's labels alone, to show whether the others help."
                if entries
                else "The stain with training labels."
            )
            entries.append(self._entry("dino", Key("stains", labelled[:1] or None, why), extent))
        return [
            Key(
                "segmenters",
                entries,
                "A segmenter takes any stain as it is, and is scored on every annotated one.",
            ),
            Key(
                "methods",
                [],
                "So this goal needs no translators, nor the U-Nets and PixelCNN++ that judge them.",
            ),
            Key("unet", {"stains": []}),
            Key("pixelcnn", {"stains": []}),
        ]


class Translate(Goal):
    """The preset's first translator and a classical baseline, with as many judges as the hours allow."""

    has_budget = True

    def lacking(self) -> str:
        if len(self.survey.stains) > 1:
            return ""
        return (
            f"Translating needs two stains, and the sheet has only {in_words(self.survey.stains)}. "
            "Add images of another stain or lab, or annotations. To even out the colours of one "
            "stain, `stainshift normalise` needs no study."
        )

    def ladders(self, folds: Ladder) -> list[Ladder]:
        method_seeds: Ladder = [{"method_seeds": 2}, {"method_seeds": 3}]
        if not self.survey.labelled:
            return [[{"pixelcnn": True}], method_seeds]
        return [
            [{"judge": "pretrained"}],
            [{"seeds": 2}],
            [{"unets_of_targets": True}],
            [{"pixelcnn": True}],
            folds[:1],
            [{"seeds": 3}],
            method_seeds,
            [{"judge": "tuned"}],
        ]

    def _judge(self, kind: str | None, stains: list[str]) -> list[Key]:
        entry = {"name": "dino", "base": kind, "stains": stains, "seeds": 1}
        why = "A segmenter that needs no translation. It ranks the translators, and counts erased objects."
        return [Key("segmenters", [entry], why)] * bool(kind)

    def _models(self, extent: Extent) -> list[Key]:
        method, labelled = preset_values(self.preset)["methods"][0], self.survey.labelled
        kind = named_methods()[method]["kind"]
        with_unets = labelled if extent.unets_of_targets else labelled[:1]
        why_unets = (
            f"U-Nets score the translations into their stain. {_seeds_reason(extent.seeds)}"
            if labelled
            else "Without annotations there are no U-Nets, and so no F1."
        )
        why_pixelcnn = (
            "PixelCNN++ measures how like the source a translation looks."
            + " The hours do not allow it." * (not extent.pixelcnn)
        )
        return [
            Key(
                "methods",
                [method, BASELINE],
                f"{method_kinds()[kind].title_for(method)}, and a classical baseline that costs little.",
            ),
            Key(kind, {"seeds": extent.method_seeds}, _seeds_reason(extent.method_seeds)),
            Key("unet", {"stains": with_unets, "seeds": extent.seeds}, why_unets),
            *self._judge(extent.judge, with_unets),
            Key("pixelcnn", {"stains": self.survey.stains[: extent.pixelcnn]}, why_pixelcnn),
            Key(
                "adaptation", {"recipes": []}, "U-Nets that learn from translations are no part of this goal."
            ),
        ]


class Papers(Goal):
    """The study of Vasiljević et al. at its full size, on the sheet's stains."""

    def _wanted_mpp(self) -> tuple[float, str]:
        return USUAL_MPP, "That of the paper."

    def _models(self, extent: Extent) -> list[Key]:
        return [
            Key(
                "methods",
                [f"cyclegan-{norm}" for norm in PAPER_NORMS],
                "The CycleGANs that the paper compares.",
            ),
            Key("adaptation", {"recipes": []}, "The paper trains only plain U-Nets."),
            Key("tissue", {"rule": "mean"}, "The paper's rule for what is tissue."),
            Key("report", {"published": True}, "Shows the paper's scores beside those of like-named stains."),
        ]


GOALS: dict[str, type[Goal]] = {"segment": Segment, "translate": Translate, "papers": Papers}
