"""The methods text on the models that segment or classify."""

from collections.abc import Iterable, Iterator

from stainshift.config.model_recipes import CONTROL_RECIPE, possible_recipes
from stainshift.config.models import BaseUNetSettings
from stainshift.config.segmenter import EncoderSettings
from stainshift.core.wording import COSINE, counted, each_of, in_words, schedule
from stainshift.report.references import RESNET, UNET, Bibliography
from stainshift.report.results import Results


def _networks(unet: BaseUNetSettings, bibliography: Bibliography) -> str:
    return (
        f"{counted(unet.seeds, 'U-Net')}{bibliography.cite(UNET)} with {unet.levels} levels ({unet.width} "
        f"filters in the first, {'padded' if unet.padded else 'unpadded'}, "
        f"{'with' if unet.batch_norm else 'without'} batch norm)"
    )


def _training(unet: BaseUNetSettings) -> str:
    return f"by cross-entropy for {schedule(dict(unet), COSINE if unet.cosine_decay else '')}"


def _unets(results: Results, bibliography: Bibliography) -> Iterator[str]:
    unet, stains = results.study.unet, results.models.of_kind("unet")["stains"].unique()
    if not len(stains):
        return
    on_objects = "equally many on the objects of each class" if unet.class_names else "one on each object"
    yield (
        f"For {each_of(stains)} we trained {_networks(unet, bibliography)} on {unet.patch_px} px patches, "
        f"{on_objects} and {unet.tissue_per_object} times as many on other tissue, {_training(unet)}."
    )
    if unet.augment_probability:
        yield (
            "Elastic deformation, rotation, shift, magnification, flips, noise, blur, and changes of "
            f"brightness, colour, contrast and stain each had probability {unet.augment_probability:g}. The "
            "stain augmentation used one H&E-DAB matrix for every stain, and also changed the glass."
        )


def _adapted_unets(results: Results) -> Iterator[str]:
    settings, recipes = results.study.adaptation, possible_recipes(results.study)
    again = f"trained each {results.source} U-Net for as long again on its patches"
    for label in results.models.of_kind("adapted")["method"].unique():
        recipe, changes = recipes[label], []
        if recipe.method:
            changes.append(
                f"each taken as it was or as {results.titles[recipe.method.name]} translates it into one of "
                "the other stains, all with equal chance"
            )
        if recipe.mixes_densities:
            changes.append(
                f"with a share of {settings.mixing_probability:g} of them given a random mix of their "
                f"optical densities (strength {settings.mixing:g})"
            )
        if recipe == CONTROL_RECIPE:
            yield f"As a control for adaptation we {again}, without recolouring them."
        else:
            yield f"To adapt it to the other stains we {again}, {', and '.join(changes)}."


def _resolutions(mpps: Iterable[float]) -> str:
    return f"at {' or, by fold, '.join(f'{mpp:g}' for mpp in dict.fromkeys(mpps))} µm per pixel"


def _named_segmenters(results: Results, bibliography: Bibliography) -> Iterator[str]:
    for name, settings in results.design.segmenters.items():
        trained = results.models.of_recipe(name)
        if trained.empty:
            continue
        stains = each_of(
            f"{stain} ({_resolutions(mpps)})" for stain, mpps in trained.groupby("stains", sort=False)["mpp"]
        )
        if learnt := results.design.pooled.get(name):
            stains = f"{in_words(learnt)}{' together' * (len(learnt) > 1)} ({_resolutions(trained['mpp'])})"
        yield f"For the {settings.noun} {name} we {settings.described(stains, bibliography.cite)}."
        if learnt and len(learnt) > 1 and isinstance(settings, EncoderSettings):
            yield "A stain's share of the patches followed the square root of its objects and tissue."


def _task_models(results: Results, bibliography: Bibliography) -> Iterator[str]:
    unet, resnet = results.study.segmentation, results.study.classification
    on_each = (
        f"On the images as they are, and after each method's translation to {results.source}, we trained"
    )
    alike = "We only turned and flipped the patches, and scored held-out images that were treated alike."
    if results.design.task_methods("segmentation"):
        yield (
            f"{on_each} {_networks(unet, bibliography)} on {unet.patches:,} patches of {unet.patch_px} px, "
            f"{_training(unet)}. {alike}"
        )
    if results.design.task_methods("classification"):
        yield (
            f"{on_each} {counted(resnet.seeds, 'ResNet34')}{bibliography.cite(RESNET)} with {resnet.width} "
            f"first filters from scratch, to tell {in_words(results.cohort.labels)} apart by an "
            f"image's centre, by cross-entropy for {schedule(dict(resnet), COSINE)}. {alike}"
        )


def _kept_epochs(results: Results) -> Iterator[str]:
    validated = results.models.rows.dropna(subset="validation_loss")["kind"]
    if len(validated):
        by_f1 = " (a ResNet34 that with the highest F1)" if (validated == "classification").any() else ""
        yield (
            f"A model with validation patches kept the epoch with the least loss on them{by_f1}, and any "
            "other its last."
        )


def segmenter_sentences(results: Results, bibliography: Bibliography) -> Iterator[str]:
    yield from _unets(results, bibliography)
    yield from _adapted_unets(results)
    yield from _named_segmenters(results, bibliography)
    for given in results.study.outside_segmenters:
        yield f"The segmenter {given.name} had been trained elsewhere, on {given.stain}, and was not changed."
    yield from _task_models(results, bibliography)
    yield from _kept_epochs(results)
