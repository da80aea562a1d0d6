"""The settings that are tested, and the study whose cost is shown if the user names none."""

from stainshift import BUNDLED
from stainshift.cohort.samples import File, Sample
from stainshift.config.models import ModelSettings
from stainshift.config.presets import Preset, preset_values
from stainshift.config.registry import model_kinds, segmenter_kinds
from stainshift.config.study_file import resolve_study
from stainshift.config.yaml_files import read_yaml
from stainshift.launch.design.budget import with_usual_encoder
from stainshift.plan.plan import Plan
from stainshift.plan.planner import make_plan

TRAINERS = [kind for kind, settings in model_kinds().items() if settings.recipe]
PATIENTS = {"train": 4, "val": 2, "test": 4}
STAND_IN_SLIDE = {"width": 40_000, "height": 30_000, "mpp": 0.253, "tissue_fraction": 0.5, "objects": 150}


def settings_for(kind: str, preset: Preset) -> ModelSettings:
    """Return a kind's settings. What a study leaves to its data is filled in as the papers have it."""
    if segmenter := segmenter_kinds().get(kind):
        return segmenter(**segmenter.presets.get(preset, {})).for_trial()
    values = preset_values(preset).get("unet" if kind == "adapted" else kind, {})
    if kind == "adapted":
        values = values | {"mixing": 0.5, "mixing_probability": 0.5}
    if kind == "classification":
        values = values | {"labels": tuple("123456789"), "patch_px": 64 if preset == "smoke" else 224}
    return model_kinds()[kind](**values).for_trial()


def stand_in_study(preset: Preset) -> tuple[str, Plan]:
    """Return a study's title and plan, with the patients of Vasiljević et al. and slides of a likely size."""
    if preset == "paper":
        title = "The study of Vasiljević et al."
        written = read_yaml(BUNDLED / "workflow" / "studies" / "seeing-believing.yaml")
    else:
        title = f"Two stains with preset {preset}"
        written = {"samples": "-", "source": "A", "targets": ["B"], "preset": preset}
        written["mpp"] = 0.5 if preset == "gpu" else 3
    study, samples = with_usual_encoder(resolve_study(written, title)), []
    for stain in (study.source, *(study.targets or ())):
        for split, patients in PATIENTS.items():
            for patient in (f"{split} {number}" for number in range(patients)):
                name = f"{stain} {patient}"
                file = File(path=name, fingerprint=name)
                names = {"sample": name, "patient": patient, "stain": stain, "split": split}
                rest = {"image": file, "annotation": file, "mean_rgb": (0, 0, 0)}
                samples.append(Sample.model_validate(STAND_IN_SLIDE | names | rest))
    return f"{title} on stand-in slides", make_plan(study, samples, {})
