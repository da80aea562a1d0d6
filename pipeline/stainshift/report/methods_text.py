"""The methods section for a manuscript, filled from the settings that the study ran with."""

import math
from collections.abc import Iterable, Iterator

from stainshift.cohort.sheet import UNKNOWN_PATIENT
from stainshift.config.adaptation import CONTROL_RECIPE, possible_recipes
from stainshift.config.methods.colouring import RestainNetSettings
from stainshift.config.methods.cyclegan import CycleGANSettings
from stainshift.config.models import PixelCNNSettings, UNetSettings
from stainshift.core.wording import counted, in_words, schedule
from stainshift.report import references
from stainshift.report.comparison import comparisons
from stainshift.report.references import Bibliography
from stainshift.report.results import Results

SPLIT_PURPOSES = {
    "train": "training",
    "val": "validation",
    "test": "testing",
    "adapt": "both training the translators, without their annotations, and scoring",
}
UNSCORED_BACKGROUND = (
    "Background outside the tissue mask was not scored, so false positives there were not counted."
)


def _each_of(stains: Iterable[str]) -> str:
    """Empty if there are none."""
    names = list(stains)
    return f"each of {in_words(names)}" if len(names) > 1 else "".join(names)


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
        f"We used {counted(len(samples), 'synthetic image' if results.study.phantom else 'image')} of "
        f"{in_words(results.stains)} from {people}, at {results.study.mpp:g} µm per pixel. Tissue was told "
        f"from glass by {rule[results.study.tissue.rule]}."
    )


def _splits(results: Results) -> str:
    if folds := results.study.folds:
        return (
            f"We used {folds}-fold cross-validation by patient, with the folds balanced over the stains. "
            "Every model was trained once per fold on the other folds, less some validation patients, and "
            "the results of all folds' test patients were pooled."
        )
    parts = []
    for split, name in SPLIT_PURPOSES.items():
        samples = [s for s in results.samples.values() if s.split == split and s.stain in results.stains]
        patients = {sample.patient for sample in samples}
        whose = "" if UNKNOWN_PATIENT in patients else f" of {counted(len(patients), 'patient')}"
        if samples:
            parts.append(f"{counted(len(samples), 'image')}{whose} for {name}")
    if results.study.allow_patient_overlap or any(
        s.patient == UNKNOWN_PATIENT for s in results.samples.values()
    ):
        return f"We used {in_words(parts)}. A patient may be in more than one of these sets."
    return f"The images were split by patient, into {in_words(parts)}."


def _aim(results: Results) -> Iterator[str]:
    if not results.all_scores.empty:
        yield f"We segmented {results.structure}."
    if names := results.study.unet.class_names:
        yield (
            f"The classes were {in_words(names)}. Where outlines overlapped, the smaller counted. Each "
            "class got as many training patches, and we averaged F1 over the classes."
        )


def _unets(unet: UNetSettings, stains: str, sources: Bibliography) -> str:
    return (
        f"For {stains} we trained {counted(unet.seeds, 'U-Net')}"
        f"{sources.cite(references.UNET)} with {unet.levels} "
        f"levels ({unet.width} filters in the first, {'padded' if unet.padded else 'unpadded'}, "
        f"{'with' if unet.batch_norm else 'without'} batch norm) on {unet.patch_px} px patches, one "
        f"on each object and {unet.tissue_per_object} times as many on other tissue, for "
        f"{schedule(dict(unet))}. Each augmentation had probability {unet.augment_probability:g}. The stain "
        "augmentation used one H&E-DAB matrix for every stain, and also changed the glass."
    )


def _segmenters(results: Results, sources: Bibliography) -> Iterator[str]:
    trained = results.models[results.models["kind"] == "pretrained"]
    for name, settings in results.segmenters.items():
        own = trained[trained["method"] == name].drop_duplicates("stains")
        if own.empty:
            continue
        stains = _each_of(
            f"{row['stains']} (at {row['mpp']:g} µm per pixel)" for row in own.to_dict("records")
        )
        first, last = settings.facts.read_blocks
        paper = sources.cite(references.DINOV2) if settings.encoder.startswith("facebook/dinov2") else ""
        yield (
            f"As a pretrained segmenter we kept the vision transformer {settings.encoder}{paper} frozen, and "
            f"trained a head of three convolutions ({settings.width} filters) on the features of its blocks "
            f"{first} and {last}. For {stains} we trained {counted(settings.seeds, 'head')} on "
            f"{settings.windows:,} patches of {settings.window_px} px, half of them on objects, for "
            f"{schedule(dict(settings))}. They were applied to untranslated images."
        )


def _fields(results: Results) -> Iterator[str]:
    if results.segmenters and results.label_free["field_splits"].notna().any():
        yield (
            f"On up to {counted(results.study.evaluation.fields, 'field')} per stain, each one window of the "
            "pretrained segmenter, we ranked the translators by the F1 between its outlines on the real "
            "field and the U-Nets' on the translation, and counted the objects that it found on only one of "
            "the two. We computed KID and the Fréchet distance on its encoder's features, not on Inception's."
        )


def _translators(results: Results, sources: Bibliography) -> Iterator[str]:
    """Methods that differ only in their norm share a sentence."""
    alike: dict[tuple[str, str], list[str]] = {}
    for method in results.used_methods:
        settings, title = method.settings, results.title(method.name)
        sentence = (
            f"took a {settings.title} model from another study" if method.borrowed else settings.described()
        )
        if method.teacher:
            sentence = sentence.replace(
                method.teacher.name, method.teacher.settings.title_for(method.teacher.name)
            )
        if isinstance(settings, CycleGANSettings) and title == method.name:
            per_image = ", per-image statistics at test time" if settings.batch_statistics == "image" else ""
            title = f"{title} (norm: {settings.norm}{per_image})"
        alike.setdefault((sentence, sources.cite(settings.citation)), []).append(title)
    for (sentence, citation), titles in alike.items():
        yield f"For {in_words(titles)} we {sentence}{citation}."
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
        if settings and not settings.same_in_any_window and (window_px := settings.window_px):
            windows = math.ceil(unet.patch_px / window_px)
            if windows % 2 == 0:
                crossed.setdefault("the middle of every scored tile", []).append(results.title(name))
            elif window_px < unet.scored_px:
                crossed.setdefault("every scored tile", []).append(results.title(name))
    for place, names in crossed.items():
        yield f"With {in_words(names)}, a seam between translated patches crosses {place}."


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
            yield f"As a control for adaptation we {again}, on the same patches as before."
            continue
        changes = []
        if recipe.method:
            changes.append(f"also on those patches as {results.title(recipe.method.name)} translates them")
        if recipe.mixes_densities:
            changes.append(mixed)
        yield f"To adapt them to the other stains we {again}, {' and '.join(changes)}."


def _tasks(results: Results, sources: Bibliography) -> Iterator[str]:
    paired, unet, resnet = results.study.paired, results.study.segmentation, results.study.classification
    if results.task_methods("paired"):
        yield (
            f"We registered each {results.source} image onto its pair by an affine map, and compared up to "
            f"{paired.patches} tissue patches of {paired.patch_px} px per pair."
        )
    alike = "We only turned and flipped the patches, and scored held-out images normalised alike."
    if results.task_methods("segmentation"):
        yield (
            f"On each normalisation we trained {counted(unet.seeds, 'U-Net')}"
            f"{sources.cite(references.UNET)} with "
            f"{unet.levels} levels ({unet.width} filters in the first) on {unet.patches:,} patches of "
            f"{unet.patch_px} px for {schedule(dict(unet))}. {alike}"
        )
    if results.task_methods("classification"):
        yield (
            f"On each normalisation we trained {counted(resnet.seeds, 'ResNet34')}"
            f"{sources.cite(references.RESNET)} with "
            f"{resnet.width} first filters and {len(results.labels)} classes from scratch for "
            f"{schedule(dict(resnet))}. {alike}"
        )


def _pixelcnns(pixelcnn: PixelCNNSettings, stains: str, sources: Bibliography) -> str:
    return (
        f"For {stains} a PixelCNN++{sources.cite(references.PIXELCNN)} with {pixelcnn.width} filters, "
        f"{counted(pixelcnn.blocks, 'block')} per scale and {pixelcnn.mixtures} mixtures learnt "
        f"{pixelcnn.tile_px} px tiles for {schedule(dict(pixelcnn))}."
    )


def _stains_with(results: Results, kind: str) -> str:
    return _each_of(results.models.loc[results.models["kind"] == kind, "stains"].unique())


def _models(results: Results, sources: Bibliography) -> Iterator[str]:
    if stains := _stains_with(results, "unet"):
        yield _unets(results.study.unet, stains, sources)
    yield from _adaptation(results)
    yield from _segmenters(results, sources)
    for own in results.study.outside_segmenters:
        yield f"The segmenter {own.name} had been trained elsewhere, on {own.stain}, and was not changed."
    yield from _tasks(results, sources)
    if results.models["validation_loss"].notna().any():
        yield "Models with a validation loss kept their best epoch, and the others their last."


def _choice(results: Results) -> Iterator[str]:
    for comparison in comparisons(results, results.directions(to_source=True)):
        if comparison.translator and len(comparison.candidates) > 2:
            images = "validation images" if comparison.has_validation else "images on which it is reported"
            yield (
                f"For {comparison.direction.image_stain}, we chose {results.title(comparison.translator)} "
                f"among {len(comparison.candidates) - 1} methods by its mean F1 on the {images}."
            )
        elif comparison.translator:
            yield f"For {comparison.direction.image_stain}, only one translation method was tried."


def _evaluation(results: Results, sources: Bibliography) -> Iterator[str]:
    if not results.planned.empty:
        yield (
            "We judged a translation by how well a segmenter of the imitated stain then works on it, which "
            f"is known as multi-domain supervised evaluation or MDS1"
            f"{sources.cite(references.MDS1, references.SEEING_BELIEVING)}. "
            "Every "
            "trained translator was scored with every trained segmenter on whole images."
        )
        yield from _seams(results)
    if not results.all_scores.empty:
        yield (
            "The measure was the F1 score (Dice coefficient) of the pixels, pooled over the images and "
            "averaged over repeated trainings with different random seeds."
        )
        if not (results.scores.empty and results.segmenter_scores.empty):
            yield UNSCORED_BACKGROUND
        yield from _choice(results)
        yield (
            "For 95% intervals, we added in squares a jackknife t margin for each of patients, segmenter "
            "seeds and translator seeds. Where a model has one seed, they hold for that trained model only."
        )
        if results.study.folds:
            yield "The patients' margin was widened because the folds share training patients."
    yield from _fields(results)
    if stains := _stains_with(results, "pixelcnn"):
        yield _pixelcnns(results.study.pixelcnn, stains, sources)
        yield (
            f"Likelihoods are of up to {results.study.evaluation.tiles:,} tiles per stain and split, "
            "where Vasiljević et al. (2022) extracted 1,280,000 per stain."
        )


def _software(results: Results, sources: Bibliography) -> str:
    version = results.provenance.packages.get("stainshift", "")
    return (
        f"The study was run with stainshift {version}".strip()
        + f" and Snakemake{sources.cite(references.SNAKEMAKE)}."
    )


def methods_text(results: Results, sources: Bibliography | None = None) -> list[str]:
    """Paragraphs on the data, the segmenters, the translators and the evaluation."""
    sources = sources or Bibliography()
    paragraphs = (
        [_data(results), _splits(results), *_aim(results)],
        _models(results, sources),
        _translators(results, sources),
        [*_evaluation(results, sources), _software(results, sources)],
    )
    return [text for sentences in paragraphs if (text := " ".join(sentences))]
