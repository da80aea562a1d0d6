"""The methods text on what was measured, and how."""

import math
from collections.abc import Iterator

from stainshift.config.model_recipes import PLAIN, Role
from stainshift.config.study import UNTRANSLATED
from stainshift.core.columns import DIRECTION
from stainshift.core.wording import counted, each_of, in_words, schedule
from stainshift.report.comparison import comparisons
from stainshift.report.ranking import rankings
from stainshift.report.references import MDS1, PIXELCNN, SEEING_BELIEVING, Bibliography
from stainshift.report.results import Results
from stainshift.scoring.ranking import LEAST_METHODS, SCORES


def _mds1(results: Results, bibliography: Bibliography) -> Iterator[str]:
    """Say which segmenters scored which translations. Adapted and named ones score none."""
    translated = [scored for scored in results.provenance.scored if scored.method != UNTRANSLATED]
    if translated:
        yield (
            "We judged a translation by how well a segmenter of the imitated stain then works on the whole "
            "image, which is known as multi-domain supervised evaluation or "
            f"MDS1{bibliography.cite(MDS1, SEEING_BELIEVING)}."
        )
    for stain in dict.fromkeys(scored.model_stain for scored in translated):
        into = [scored for scored in translated if scored.model_stain == stain]
        seeds = results.study.unet.seeds
        unets = f"each of the {seeds} U-Nets of {stain}" if seeds > 1 else f"the U-Net of {stain}"
        judges = dict.fromkeys(
            unets if scored.model_recipe == PLAIN else f"the segmenter {scored.model_recipe}"
            for scored in into
        )
        images = in_words(dict.fromkeys(scored.image_stain for scored in into))
        yield f"Translations of {images} to {stain} were scored with {in_words(judges)}."
    named = results.design.planned_segmenters["method"].unique()
    untranslated = [f"the {results.design.segmenters[name].noun} {name}" for name in named]
    if untranslated := untranslated + ["the adapted U-Nets"] * bool(results.design.recipes):
        yield f"We scored {in_words(untranslated)} on untranslated images only."


def _seams(results: Results) -> Iterator[str]:
    """Say where the seams between a translator's windows fall.

    Windows are laid evenly about a scored tile's centre, so an even number of them meet there.
    """
    unet = results.study.unet
    crossed: dict[str, list[str]] = {}
    with_unets = [
        way for way in results.design.all_directions if way.model_stain not in results.design.stand_ins
    ]
    for name in results.design.planned_methods(*with_unets):
        settings = results.design.method_settings.get(name)
        if settings and not settings.same_in_any_window and (window_px := settings.window_px):
            windows = math.ceil(unet.patch_px / window_px)
            if windows % 2 == 0:
                crossed.setdefault("the middle of every scored tile", []).append(results.titles[name])
            elif window_px < unet.scored_px:
                crossed.setdefault("every scored tile", []).append(results.titles[name])
    for place, names in crossed.items():
        yield f"With {in_words(names)}, a seam between translated patches crosses {place}."


def _over_seeds(results: Results) -> str:
    scores, cell = results.scores.rows, [*DIRECTION, "model_recipe", "method"]
    paired_up = scores[scores["role"] != Role.TASK]  # That task gives each U-Net one translator.
    translators = (paired_up.groupby(cell)["method_seed"].nunique() > 1).any()
    segmenters = (scores.groupby(cell)["model_seed"].nunique() > 1).any()
    if translators and segmenters:
        each = "pair of a translator's seed and a segmenter's"
    elif translators or segmenters:
        each = f"seed of a {'translator' if translators else 'segmenter'}"
    else:
        return "Each F1 rests on one seed of each model."
    return f"Where a training was repeated with several random seeds, we took the mean F1 over each {each}."


def _f1(results: Results) -> Iterator[str]:
    by_class = " It was computed for each class, and then averaged over them." * bool(results.class_views)
    yield (
        "The measure of a segmentation was the F1 score (Dice coefficient) of the pixels, 2TP / (2TP + FP + "
        f"FN), from counts that were pooled over the annotated images of a split.{by_class}"
    )
    yield _over_seeds(results)
    in_task = bool(results.design.task_methods("segmentation"))
    if in_task:
        yield "For the U-Nets that learnt from each method's images, glass was scored too."
    if not (results.scores.of_unets.empty and results.scores.of_segmenters.empty):
        yield (
            f"{'Otherwise, background' if in_task else 'Background'} outside the tissue mask was not scored, "
            "so false positives there were not counted. For object F1, a connected predicted region matched "
            "an annotated object if their intersection over union was above one half. Unmatched regions "
            "under a tenth of the mean training object were not counted."
        )


def _choice(results: Results) -> Iterator[str]:
    for comparison in comparisons(results, results.design.directions(to_source=True)):
        stain, tried = comparison.direction.image_stain, len(comparison.candidates) - 1
        if comparison.translator and tried > 1:
            images = "validation images" if comparison.has_validation else "images on which it is reported"
            if comparison.has_validation and results.study.folds:
                images += " of all folds, whose patients other folds test"
            yield (
                f"For {stain}, we chose {results.titles[comparison.translator]} among {tried} methods by its "
                f"mean F1 on the {images}."
            )
        elif comparison.translator:
            yield f"For {stain}, only one translation method was tried."


def _tasks(results: Results) -> Iterator[str]:
    if results.design.task_methods("paired"):
        paired = results.study.paired
        yield (
            f"We registered held-out {results.source} images onto the other scans of their tissue by an "
            f"affine map. Those were compared with them, as they are and translated, on up to "
            f"{paired.patches} tissue patches of {paired.patch_px} px per pair. Each measure, such as SSIM, "
            "was computed per patch on 8-bit RGB, and then averaged."
        )
    if results.design.task_methods("classification"):
        yield (
            "The measures of a classification were its accuracy, and the means of F1 and of precision over "
            "the classes that occurred or were predicted."
        )


def _without_labels(results: Results) -> Iterator[str]:
    ranked, evaluation = rankings(results), results.study.evaluation
    for score in dict.fromkeys(ranking.score for ranking in ranked):
        ways = in_words(str(ranking.direction) for ranking in ranked if ranking.score == score)
        in_fold = " of the first fold" if results.study.folds else ""
        yield f"Without labels, we ranked the translators{in_fold} for {ways} by {SCORES[score].definition}."
    if any(ranking.field_splits for ranking in ranked):
        yield (
            f"A field was one window of the pretrained segmenter, and we took up to {evaluation.fields} per "
            "stain. We counted the objects that it found on only one of a field and its translation. We "
            "computed KID and the Fréchet distance on its encoder's features, not on Inception's."
        )
    correlations = [accuracy.correlation for ranking in ranked for accuracy in ranking.accuracies.values()]
    if correlations:
        yield "We tested such scores by Spearman's rank correlation r with held-out F1."
    if any(not math.isnan(correlation.low) for correlation in correlations):
        yield (
            f"With n ≥ {LEAST_METHODS} methods, counting no translation as one, its 95% interval was "
            "artanh r ± t √((1 + r² / 2) / (n − 3)) transformed back, where t has n − 1 degrees of freedom. "
            "Within the artanh, r was kept at least 12 / (n³ − n) from ±1, and the interval always held r."
        )


def _likelihoods(results: Results, bibliography: Bibliography) -> Iterator[str]:
    pixelcnn, stains = results.study.pixelcnn, results.models.of_kind("pixelcnn")["stains"].unique()
    if len(stains):
        in_fold = ", in the first fold only," if results.study.folds else ""
        decay = f"multiplied by {pixelcnn.decay:g} per {pixelcnn.decay_per}"
        yield (
            f"For {each_of(stains)}{in_fold} a PixelCNN++{bibliography.cite(PIXELCNN)} with {pixelcnn.width} "
            f"filters, {counted(pixelcnn.blocks, 'block')} per scale and {pixelcnn.mixtures} mixtures learnt "
            f"the {pixelcnn.tile_px} px tiles of {pixelcnn.patches:,} patches of {pixelcnn.patch_px} px for "
            f"{schedule(dict(pixelcnn), decay)}. Likelihoods are of up to "
            f"{results.study.evaluation.tiles:,} tiles per stain and split, where an earlier "
            f"study{bibliography.cite(SEEING_BELIEVING)} extracted 1,280,000 per stain."
        )


def evaluation_sentences(results: Results, bibliography: Bibliography) -> Iterator[str]:
    yield from _mds1(results, bibliography)
    yield from _seams(results)
    if not results.scores.rows.empty:
        yield from _f1(results)
        yield from _choice(results)
    yield from _tasks(results)
    yield from _without_labels(results)
    yield from _likelihoods(results, bibliography)
