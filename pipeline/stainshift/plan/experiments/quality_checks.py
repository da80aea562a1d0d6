"""Planning what shows a translator's faults without labels: quality checks, galleries and varied dyes."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import cycle, islice, product

from stainshift.cohort.samples import Sample
from stainshift.cohort.sheet import Split
from stainshift.config.patches import PlacedPatches, Placement, UniformPatches
from stainshift.plan.graph import JobGraph
from stainshift.plan.jobs import DyesJob, GalleryJob, QualityCheck, QualityCheckJob, Translation

GALLERY_EXAMPLES = 3


def held_out(graph: JobGraph, stain: str) -> Split:
    """The split on which a stain is shown and gets its label-free scores."""
    splits: tuple[Split, ...] = ("test", "adapt", "val")
    return next((split for split in splits if graph.has(stain, split)), "train")


def shared_sample(graph: JobGraph, stain: str, split: Split | None = None) -> tuple[str, ...]:
    """The jobs that cut a stain's evaluation patches, which all label-free scores share."""
    settings = graph.study.evaluation
    request = UniformPatches(patch_px=settings.patch_px, count=settings.patches)
    return graph.patches(stain, (split or held_out(graph, stain),), request)


def _placed(graph: JobGraph, stain: str, on: Placement, count: int) -> tuple[str, ...]:
    request = PlacedPatches(patch_px=graph.study.evaluation.patch_px, count=count, on=on)
    return graph.patches(stain, (held_out(graph, stain),), request)


def glass_sample(graph: JobGraph, stain: str) -> tuple[str, ...]:
    """The jobs that cut patches of a stain's empty glass."""
    return _placed(graph, stain, "glass", graph.study.evaluation.glass_patches)


def _distinct(translations: Sequence[Translation]) -> list[Translation]:
    return list(
        {
            translation.model_dump_json(): translation for translation in translations if translation.model
        }.values()
    )


def add_quality_checks(graph: JobGraph, translations: Sequence[Translation]) -> None:
    by_model = defaultdict(list)
    for translation in _distinct(translations):
        by_model[translation.method, translation.model].append(translation)
    for served in by_model.values():
        _add_quality_check(graph, served)


def _round_trip(translations: list[Translation], source: str) -> tuple[Translation, Translation] | None:
    """A model's final translations from the source to a target and back, if it has both."""
    final = [translation for translation in translations if translation.epoch is None]
    for there, back in product(final, repeat=2):
        leaves_source = there.image_stain == source and there.model_stain != source
        returns = back.image_stain == there.model_stain and back.model_stain == source
        if leaves_source and returns:
            return there, back
    return None


def _for_classifier(graph: JobGraph, translation: Translation) -> tuple[tuple[str, ...], ...]:
    """Return the jobs that cut training tissue of both stains, or none unless two stains have some."""
    stains = dict.fromkeys((translation.image_stain, translation.model_stain))
    cut = [shared_sample(graph, stain, "train") or shared_sample(graph, stain, "adapt") for stain in stains]
    return tuple(cut) if len(cut) == 2 and all(cut) else ()


def _add_quality_check(graph: JobGraph, translations: list[Translation]) -> None:
    """Check a model in each of its directions. If it has both, take source patches there and back."""
    source, settings = graph.study.source, graph.study.evaluation
    checks = []
    for translation in translations:
        if tissue := shared_sample(graph, translation.image_stain):
            glass = glass_sample(graph, translation.image_stain)
            learnt = _for_classifier(graph, translation)
            real = shared_sample(graph, translation.model_stain) if learnt else ()
            checks.append(
                QualityCheck(translation=translation, tissue=tissue, glass=glass, real=real, learnt=learnt)
            )
    job = QualityCheckJob(probes=tuple(checks), round_trip=_round_trip(translations, source))
    if job.round_trip:
        count = settings.reconstructed_patches
        tissue = _placed(graph, source, "background", count) or shared_sample(graph, source)
        patches = {"objects": _placed(graph, source, "objects", count), "tissue": tissue}
        job = job.model_copy(update={"patches": patches})
    read: list[str] = []
    for check in checks:
        read += [*check.tissue, *check.glass]
    for names in job.patches.values():
        read += names
    untranslated = (name for check in checks for names in (check.real, *check.learnt) for name in names)
    graph.add_translating(job, translations, patches=read, needs=untranslated)


def add_dye_variations(graph: JobGraph, translations: Sequence[Translation]) -> None:
    """Add a job that varies the dyes for the first seed of each method that takes them as its input."""
    for translation in _distinct(translations):
        if "dye_factor" not in translation.options or translation.method_seed != 1:
            continue
        if patches := shared_sample(graph, translation.image_stain):
            job = DyesJob(translation=translation, patches=patches)
            graph.add_translating(job, [translation], patches=patches)


def _examples(graph: JobGraph, stain: str) -> list[Sample]:
    samples = graph.select(stain, held_out(graph, stain))
    with_objects = [sample for sample in samples if sample.objects]
    with_tissue = [sample for sample in samples if sample.tissue_fraction]
    return (with_objects or with_tissue)[:GALLERY_EXAMPLES]


def add_gallery(graph: JobGraph, job: GalleryJob) -> None:
    first = job.translations[0]
    inputs, references = _examples(graph, first.image_stain), _examples(graph, first.model_stain)
    samples: list[Sample] = []
    for pair in islice(zip(cycle(inputs), cycle(references), strict=False), GALLERY_EXAMPLES):
        samples += pair
    if samples and graph.is_first_fold:
        graph.add_translating(job, job.translations, samples, needs=job.segmenters)
