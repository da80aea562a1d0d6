"""Planning the label-free looks at translators: checks, galleries and varied dyes."""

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
    settings = graph.study.evaluation
    request = UniformPatches(patch_px=settings.patch_px, count=settings.patches)
    return graph.patches(stain, (split or held_out(graph, stain),), request)


def _placed(graph: JobGraph, stain: str, on: Placement, count: int) -> tuple[str, ...]:
    request = PlacedPatches(patch_px=graph.study.evaluation.patch_px, count=count, on=on)
    return graph.patches(stain, (held_out(graph, stain),), request)


def glass_sample(graph: JobGraph, stain: str) -> tuple[str, ...]:
    return _placed(graph, stain, "glass", graph.study.evaluation.glass_patches)


def _distinct(translations: Sequence[Translation]) -> list[Translation]:
    return list({t.model_dump_json(): t for t in translations if t.model}.values())


def add_quality_checks(graph: JobGraph, translations: Sequence[Translation]) -> None:
    by_model = defaultdict(list)
    for t in _distinct(translations):
        by_model[t.method, t.model].append(t)
    for served in by_model.values():
        _probe(graph, served)


def _round_trip(translations: list[Translation], source: str) -> tuple[Translation, Translation] | None:
    for there, back in product([t for t in translations if t.epoch is None], repeat=2):
        target = there.model_stain
        if there.image_stain == back.model_stain == source and back.image_stain == target != source:
            return there, back
    return None


def _probe(graph: JobGraph, translations: list[Translation]) -> None:
    """Check a model in each of its directions. If it has both, take source patches there and back."""
    source, settings = graph.study.source, graph.study.evaluation
    probes = tuple(
        QualityCheck(translation=t, tissue=tissue, glass=glass_sample(graph, t.image_stain))
        for t in translations
        if (tissue := shared_sample(graph, t.image_stain))
    )
    job = QualityCheckJob(probes=probes, round_trip=_round_trip(translations, source))
    if job.round_trip:
        count = settings.reconstructed_patches
        tissue = _placed(graph, source, "background", count) or shared_sample(graph, source)
        patches = {"objects": _placed(graph, source, "objects", count), "tissue": tissue}
        job = job.model_copy(update={"patches": patches})
    read = [*(names for probe in probes for names in (probe.tissue, probe.glass)), *job.patches.values()]
    graph.add_translating(job, translations, patches=[name for names in read for name in names])


def add_dye_variations(graph: JobGraph, translations: Sequence[Translation]) -> None:
    """For the first seed of each method that takes dyes as its input."""
    for t in _distinct(translations):
        if (
            "dye_factor" in t.options
            and t.method_seed == 1
            and (patches := shared_sample(graph, t.image_stain))
        ):
            graph.add_translating(DyesJob(translation=t, patches=patches), [t], patches=patches)


def _examples(graph: JobGraph, stain: str) -> list[Sample]:
    samples = graph.select(stain, held_out(graph, stain))
    worth_showing = [s for s in samples if s.objects] or [s for s in samples if s.tissue_fraction]
    return worth_showing[:GALLERY_EXAMPLES]


def add_gallery(graph: JobGraph, job: GalleryJob) -> None:
    stains = job.translations[0].image_stain, job.translations[0].model_stain
    pairs = zip(*(cycle(_examples(graph, stain)) for stain in stains), strict=False)
    if samples := [sample for pair in islice(pairs, GALLERY_EXAMPLES) for sample in pair]:
        graph.add_translating(job, job.translations, samples, needs=job.segmenters)
