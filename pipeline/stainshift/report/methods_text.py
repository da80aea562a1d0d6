"""A methods paragraph, filled from the settings that the study ran with."""

import math
from collections.abc import Iterator

from stainshift.cohort.sheet import UNKNOWN_PATIENT
from stainshift.config.adaptation import CONTROL_RECIPE, possible_recipes
from stainshift.config.methods.colouring import RestainNetSettings
from stainshift.config.methods.cyclegan import CycleGANSettings
from stainshift.config.models import PixelCNNSettings, UNetSettings
from stainshift.core.wording import counted, schedule
from stainshift.report.results import Results

UNSCORED_BACKGROUND = (
    "Background outside the tissue mask was not scored, so false positives there were not counted."
)


def _data(results: Results) -> str:
    samples = [sample for sample in results.samples.values() if sample.stain in results.stains]
    patients = {sample.patient for sample in samples}
    people = (
        "patients who are not all known" if UNKNOWN_PATIENT in patients else counted(len(patients), "patient")
    )
    rule = {
        "stained": "its grain and tint, leaving out ink, black borders and coverslip edges on the glass",
        "texture": "its texture and tint",
        "mean": "a threshold at each image's mean",
    }
    return (
        f"We read {counted(len(samples), 'synthetic image' if results.study.phantom else 'image')} of "
        f"{', '.join(results.stains)} from {people} at {results.study.mpp:g} µm per pixel, and told "
        f"tissue from glass by {rule[results.study.tissue.rule]}."
    )


def _unets(unet: UNetSettings, stains: str) -> str:
    return (
        f"For each of {stains} we trained {counted(unet.seeds, 'U-Net')} ({unet.levels} levels from "
        f"{unet.width} filters, {'padded' if unet.padded else 'unpadded'}, "
        f"{'with' if unet.batch_norm else 'without'} batch norm) on {unet.patch_px} px patches, one "
        f"on each object and {unet.tissue_per_object} times as many on other tissue, for "
        f"{schedule(dict(unet))}. Each augmentation had probability {unet.augment_probability:g}. The stain "
        "augmentation used one H&E-DAB matrix for every stain, and also changed the glass."
    )


def _segmenters(results: Results) -> Iterator[str]:
    trained = results.models[results.models["kind"] == "pretrained"]
    for name, settings in results.segmenters.items():
        own = trained[trained["method"] == name].drop_duplicates("stains")
        if own.empty:
            continue
        stains = ", ".join(
            f"{row['stains']} (at {row['mpp']:g} µm per pixel)" for row in own.to_dict("records")
        )
        first, last = settings.facts.read_blocks
        yield (
            f"For the segmenter {name} we kept the pretrained vision transformer {settings.encoder} frozen "
            f"(SHA-256 of its files {settings.facts.sha256[:12]}…), and trained a head of three convolutions "
            f"({settings.width} filters) on the features of its blocks {first} and {last}. For each of "
            f"{stains} we trained {counted(settings.seeds, 'head')} on {settings.windows:,} windows of "
            f"{settings.window_px} px, half of them on objects, for {schedule(dict(settings))}. We scored "
            "each on untranslated images, and pooled the pixel counts over the images."
        )


def _fields(results: Results) -> Iterator[str]:
    if results.segmenters and results.label_free["field_splits"].notna().any():
        yield (
            f"On up to {counted(results.study.evaluation.fields, 'field')} per stain, each one window of the "
            "pretrained segmenter, we ranked the translators by the F1 between its outlines on the real "
            "field and the U-Nets' on the translation, and counted the objects that it found on only one of "
            "the two. We computed KID and the Fréchet distance on its encoder's features, not on Inception's."
        )


def _translators(results: Results) -> Iterator[str]:
    """Methods that differ only in their norm share a sentence."""
    alike: dict[str, list[str]] = {}
    for method in results.used_methods:
        name, settings = method.name, method.settings
        if method.borrowed:
            sentence = f"took a {settings.title} model from another study"
        else:
            sentence = settings.described()
        if isinstance(settings, CycleGANSettings):
            per_image = ", per-image statistics at test time" if settings.batch_statistics == "image" else ""
            name = f"{name} (norm: {settings.norm}{per_image})"
        alike.setdefault(sentence, []).append(name)
    for sentence, names in alike.items():
        yield f"For {', '.join(names)} we {sentence}."
    if any(isinstance(settings, RestainNetSettings) for settings in results.method_settings.values()):
        yield (
            "RestainNet's inputs, the lightness and the H and E dyes, determine a pixel's colour, so a "
            "perfectly trained one changes nothing."
        )


def _seams(results: Results) -> Iterator[str]:
    """Where the seams between a translator's windows fall.

    Windows are laid evenly about a scored tile's centre, so an even number of them meet there.
    """
    unet = results.study.unet
    crossed: dict[str, list[str]] = {}
    with_unets = [way for way in results.all_directions if way.model_stain not in results.stand_ins]
    for name in results.planned_methods(*with_unets):
        settings = results.method_settings.get(name)
        if settings and (window_px := settings.window_px):
            windows = math.ceil(unet.patch_px / window_px)
            if windows % 2 == 0:
                crossed.setdefault("the middle of every scored tile", []).append(name)
            elif window_px < unet.scored_px:
                crossed.setdefault("every scored tile", []).append(name)
    for place, names in crossed.items():
        yield f"With {', '.join(names)}, a seam between windows crosses {place}."


def _adaptation(results: Results) -> Iterator[str]:
    settings = results.study.adaptation
    mixed = (
        f"with a share of {settings.mixing_probability:g} of the patches given a random mix of their "
        f"optical densities (strength {settings.mixing:g})"
    )
    again = f"trained the {results.source} U-Nets for as long again"
    recipes = possible_recipes(results.study)
    for label in results.models.loc[results.models["kind"] == "adapted", "method"].unique():
        recipe = recipes[label]
        if recipe == CONTROL_RECIPE:
            yield f"As their control we {again}, on the same patches as before."
            continue
        changes = []
        if recipe.method:
            changes.append(f"also on those patches as {recipe.method.name} translates them into the targets")
        if recipe.mixes_densities:
            changes.append(mixed)
        yield f"For the recipe {label} we {again}, {' and '.join(changes)}."


def _tasks(results: Results) -> Iterator[str]:
    paired, unet, resnet = results.study.paired, results.study.segmentation, results.study.classification
    if results.task_methods("paired"):
        yield (
            f"We registered each {results.source} image onto its pair by an affine map, and compared up to "
            f"{paired.patches} tissue patches of {paired.patch_px} px per pair."
        )
    alike = "We only turned and flipped the patches, and scored held-out images normalised alike."
    if results.task_methods("segmentation"):
        yield (
            f"On each normalisation we trained {counted(unet.seeds, 'U-Net')} ({unet.levels} levels "
            f"from {unet.width} filters) on {unet.patches:,} patches of {unet.patch_px} px for "
            f"{schedule(dict(unet))}. {alike}"
        )
    if results.task_methods("classification"):
        yield (
            f"On each normalisation we trained {counted(resnet.seeds, 'ResNet34')} ({resnet.width} "
            f"first filters, {len(results.labels)} classes) from scratch for "
            f"{schedule(dict(resnet))}. {alike}"
        )


def _pixelcnns(pixelcnn: PixelCNNSettings, stains: str) -> str:
    return (
        f"For each of {stains} a PixelCNN++ ({pixelcnn.width} filters, "
        f"{counted(pixelcnn.blocks, 'block')} per scale, {pixelcnn.mixtures} mixtures) learnt "
        f"{pixelcnn.tile_px} px tiles for {schedule(dict(pixelcnn))}."
    )


def methods_paragraph(results: Results) -> str:
    def stains_with(kind: str) -> str:
        return ", ".join(results.models.loc[results.models["kind"] == kind, "stains"].unique())

    sentences, models = [_data(results)], "segmenter" if results.study.segmenters else "U-Net"
    if folds := results.study.folds:
        sentences.append(
            f"We dealt the patients into {folds} folds, balanced over the stains, trained every model once "
            "per fold "
            "on the other folds less some validation patients, and pooled the counts of all folds' test "
            "patients."
        )
    if names := results.study.unet.class_names:
        sentences.append(
            f"The classes were {', '.join(names)}. Where outlines overlapped, the smaller counted. Each "
            "class got as many training patches, and we averaged F1 over the classes."
        )
    if stains := stains_with("unet"):
        sentences.append(_unets(results.study.unet, stains))
    sentences += _segmenters(results)
    for own in results.study.outside_segmenters:
        sentences.append(
            f"The segmenter {own.name} had been trained elsewhere, on {own.stain}, and was not changed."
        )
    sentences += _translators(results)
    if stains := stains_with("pixelcnn"):
        sentences.append(_pixelcnns(results.study.pixelcnn, stains))
        sentences.append(
            f"Likelihoods are of up to {results.study.evaluation.tiles:,} tiles per stain and split, "
            "where Vasiljević et al. (2022) extracted 1,280,000 per stain."
        )
    sentences += _adaptation(results)
    sentences += _tasks(results)
    if results.models["validation_loss"].notna().any():
        sentences.append("Models with a validation loss kept their best epoch, and the others their last.")
    if not results.scores.empty:
        sentences.append(
            f"We scored every translator seed with every {models} seed on whole images, translating "
            "windows of the translator's training size, and pooled the pixel counts over the images. "
            f"{UNSCORED_BACKGROUND}"
        )
        sentences += _seams(results)
    elif not results.segmenter_scores.empty:
        sentences.append(UNSCORED_BACKGROUND)
    sentences += _fields(results)
    if not results.all_scores.empty:
        sentences.append(
            f"The 95% intervals add in squares a jackknife t margin for each of patients, {models} seeds and "
            "translator seeds. Where a model has one seed, they hold for that trained model only."
        )
    return " ".join(sentences)
