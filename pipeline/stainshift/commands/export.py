"""`stainshift export`: a study's training patches as image folders, for translators that train elsewhere."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any

import pandas as pd
from PIL import Image

from stainshift.cohort.folds import in_fold
from stainshift.config.methods.cyclegan import CycleGANSettings
from stainshift.config.patches import UniformPatches
from stainshift.config.presets import preset_values
from stainshift.core.csv_files import write_csv
from stainshift.core.errors import Problem
from stainshift.core.files import PARTIAL_PREFIX
from stainshift.core.hashing import slug
from stainshift.launch.check import check
from stainshift.plan.graph import JobGraph
from stainshift.plan.jobs import PatchesJob
from stainshift.plan.plan import Plan
from stainshift.slides.tissue.mask import find_tissue, overview
from stainshift.steps.cut_patches import windows_of
from stainshift.steps.support.inputs import Opened, open_slide


def _request(plan: Plan, patch_px: int | None, patches: int | None) -> UniformPatches:
    """By default, that of the study's first CycleGAN or else of its preset's."""
    own = (m.settings for m in plan.study.all_methods if isinstance(m.settings, CycleGANSettings))
    settings = next(own, None) or CycleGANSettings(**preset_values(plan.study.preset).get("cyclegan", {}))
    return UniformPatches(patch_px=patch_px or settings.patch_px, count=patches or settings.patches)


def _write_patches(
    graph: JobGraph, stain: str, request: UniformPatches, folder: Path
) -> Iterator[dict[str, Any]]:
    """Yields a row for each."""
    study, number = graph.study, 0
    folder.mkdir(parents=True)
    for job in (graph.jobs[name] for name in graph.patches(stain, ("train", "adapt"), request)):
        assert isinstance(job, PatchesJob)
        for sample, count in zip(map(graph.samples.__getitem__, job.samples), job.counts, strict=True):
            slide = open_slide(sample)
            view, tissue = slide.at(study.mpp), find_tissue(overview(slide), study.tissue)
            for window in windows_of(Opened(sample, view, tissue, None), request, count):
                number += 1
                name = f"{number:06}.png"
                Image.fromarray(view.read(window)).save(folder / name, compress_level=3)
                yield (
                    {"file": name}
                    | sample.model_dump(include={"sample", "patient", "stain", "split"})
                    | {"image": sample.image.path, "x": window.x, "y": window.y, "patch_px": window.width}
                    | {"mpp": study.mpp, "image_mpp": sample.mpp}
                )


def _export(plan: Plan, request: UniformPatches, output: Path, fold: int | None) -> list[dict[str, Any]]:
    samples = [in_fold(own, fold, plan.validation[fold]) if fold else own for own in plan.samples.values()]
    graph, source, rows = JobGraph(plan.study, samples, fold), plan.study.source, []
    targets = [stain for stain in plan.targets if graph.patches(stain, ("train", "adapt"), request)]
    if not targets or not graph.patches(source, ("train", "adapt"), request):
        raise Problem(f"{source} and a target both need tissue in the train or adapt split.")
    first: Path | None = None
    of_source: list[dict[str, Any]] = []
    for number, target in enumerate(targets, 1):
        pair = Path(slug(source, "to", target))
        pair = pair.with_name(f"{pair.name}-{number}") if (output / pair).exists() else pair
        if first is None:
            first = output / pair / "trainA"
            of_source = list(_write_patches(graph, source, request, first))
        else:
            shutil.copytree(first, output / pair / "trainA", copy_function=os.link)
        of_target = _write_patches(graph, target, request, output / pair / "trainB")
        for side, own in (("trainA", of_source), ("trainB", of_target)):
            rows += [row | {"file": str(pair / side / row["file"])} for row in own]
    return rows


def export_patches(study_file: Path, output: Path, *, patch_px: int | None, patches: int | None) -> int:
    """Returns the number of files. The folder appears whole or not at all."""
    output = output.resolve()
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise Problem(f"{output} exists and is not an empty folder. Choose another name.")
    checked = check(study_file)
    plan, partial = checked.require_plan(), output.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex[:8]}")
    try:
        with chdir(checked.study_file.parent):
            request, rows = _request(plan, patch_px, patches), []
            for fold in plan.validation or [None]:
                inside = Path(f"fold{fold}" if fold else "")
                own = _export(plan, request, partial / inside, fold)
                rows += [row | {"file": str(inside / row["file"]), "fold": fold} for row in own]
        write_csv(partial / "patches.csv", pd.DataFrame(rows))
        partial.rename(output)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return len(rows)
