"""A methods paragraph, filled from the settings that the study ran with."""

from collections.abc import Iterator
from typing import Any

from stainshift.report.results import Results
from stainshift.report.training_figures import NAMES
from stainshift.scoring.uncertainty import RESAMPLES
from stainshift.study.sheet import UNKNOWN_PATIENT

Settings = dict[str, Any]


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _schedule(settings: Settings) -> str:
    length = f" of {_count(steps, 'step')}" if (steps := settings.get("steps_per_epoch")) else ""
    return (
        f"{_count(settings['epochs'], 'epoch')}{length} with Adam (first rate {settings['learning_rate']:g}, "
        f"batches of {settings['batch_size']})"
    )


def _data(results: Results) -> str:
    samples = [sample for sample in results.samples.values() if sample.stain in results.stains]
    patients = {sample.patient for sample in samples}
    people = (
        "patients who are not all known" if UNKNOWN_PATIENT in patients else _count(len(patients), "patient")
    )
    rule = {"texture": "its texture and tint", "mean": "a threshold at each image's mean"}
    return (
        f"We read {_count(len(samples), 'synthetic image' if results.study['phantom'] else 'image')} of "
        f"{', '.join(results.stains)} from {people} at {results.study['mpp']:g} µm per pixel, and told "
        f"tissue from glass by {rule[results.study['tissue']['rule']]}."
    )


def _unets(unet: Settings, stains: str) -> str:
    return (
        f"For each of {stains} we trained {_count(unet['seeds'], 'U-Net')} ({unet['levels']} levels from "
        f"{unet['width']} filters, {'padded' if unet['padded'] else 'unpadded'}, "
        f"{'with' if unet['batch_norm'] else 'without'} batch norm) on {unet['patch_px']} px patches, one "
        f"on each object and {unet['tissue_per_object']} times as many on other tissue, for "
        f"{_schedule(unet)}. Each augmentation had probability {unet['augment_probability']:g}."
    )


def _network(own: Settings) -> str:
    if "norm" in own:
        return (
            f"a {NAMES[own['kind']]} per stain pair ({own['width']} filters, "
            f"{_count(own['blocks'], 'residual block')}; cycle and identity weights "
            f"{own['cycle_weight']:g} and {own['identity_weight']:g}, halved when the rate began to "
            f"fall, after {own['decay_from']:.0%} of training)"
        )
    weights = (f"{key.replace('_', ' ')} {value:g}" for key, value in own.items() if key.endswith("_weight"))
    return (
        f"one {NAMES[own['kind']]} per stain ({own['levels']} levels from {own['width']} filters; "
        f"{', '.join(weights)})"
    )


def _translators(results: Results) -> Iterator[str]:
    """Methods that differ only in their norm share a sentence."""
    alike: dict[str, list[str]] = {}
    for name, own in results.method_settings.items():
        if name in results.borrowed:
            sentence = f"took a {NAMES.get(own['kind'], own['kind'])} model from another study."
        elif "reference" in own:
            named = f"the image {own['reference']} or, for other stains, " if own["reference"] else ""
            sentence = f"fitted each image's tissue once, against {named}the pooled training tissue."
        else:
            sentence = (
                f"trained {_network(own)} on {own['patches']:,} patches of {own['patch_px']} px per stain, "
                f"for {_schedule(own)}, with {_count(own['seeds'], 'seed')}."
            )
        if own["kind"] == "cyclegan":
            per_image = ", per-image statistics at test time" if own["batch_statistics"] == "image" else ""
            name = f"{name} (norm: {own['norm']}{per_image})"
        alike.setdefault(sentence, []).append(name)
    for sentence, names in alike.items():
        yield f"For {', '.join(names)} we {sentence}"


def _tasks(results: Results) -> Iterator[str]:
    paired, unet, resnet = (results.study[task] for task in ("paired", "segmentation", "classification"))
    if results.task_methods("paired"):
        yield (
            f"We registered each {results.source} image onto its pair by an affine map, and compared up to "
            f"{paired['patches']} tissue patches of {paired['patch_px']} px per pair."
        )
    alike = "We only turned and flipped the patches, and scored held-out images normalised alike."
    if results.task_methods("segmentation"):
        yield (
            f"On each normalisation we trained {_count(unet['seeds'], 'U-Net')} ({unet['levels']} levels "
            f"from {unet['width']} filters) on {unet['patches']:,} patches of {unet['patch_px']} px for "
            f"{_schedule(unet)}. {alike}"
        )
    if results.task_methods("classification"):
        yield (
            f"On each normalisation we trained {_count(resnet['seeds'], 'ResNet34')} ({resnet['width']} "
            f"first filters, {len(results.labels)} classes) from scratch for {_schedule(resnet)}. {alike}"
        )


def _pixelcnns(pixelcnn: Settings, stains: str) -> str:
    return (
        f"For each of {stains} a PixelCNN++ ({pixelcnn['width']} filters, "
        f"{_count(pixelcnn['blocks'], 'block')} per scale, {pixelcnn['mixtures']} mixtures) learnt "
        f"{pixelcnn['tile_px']} px tiles for {_schedule(pixelcnn)}."
    )


def methods_paragraph(results: Results) -> str:
    def stains_with(kind: str) -> str:
        return ", ".join(results.models.loc[results.models["kind"] == kind, "stains"].unique())

    sentences = [_data(results)]
    if stains := stains_with("unet"):
        sentences.append(_unets(results.study["unet"], stains))
    sentences += _translators(results)
    if stains := stains_with("pixelcnn"):
        sentences.append(_pixelcnns(results.study["pixelcnn"], stains))
    sentences += _tasks(results)
    if results.models["validation_loss"].notna().any():
        sentences.append("Models with a validation loss kept their best epoch, and the others their last.")
    if not results.scores.empty:
        sentences.append(
            "We scored every translator seed with every U-Net seed on whole images, translating windows of "
            "the translator's training size, and pooled the pixel counts inside the tissue over the "
            f"images. Intervals are the 2.5th and 97.5th percentiles of {RESAMPLES:,} resamples of the "
            "patients."
        )
    return " ".join(sentences)
