"""How far bfloat16 moves the scores of a finished study's models from those in float32.

    python benchmarks/number_formats.py STUDY.yaml

It covers the finished translators into the source, on the validation and test splits.
"""

import os
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from stainshift.launch.freezing import launch_study
from stainshift.networks.precision import OVERRIDE
from stainshift.plan.jobs import LikelihoodJob, ScoreJob
from stainshift.scoring.likelihood import load_pixelcnn, spread_indices, tile_bits
from stainshift.scoring.mds1 import count_errors
from stainshift.segmentation.interface import load_segmenter
from stainshift.steps.support.context import Context
from stainshift.steps.support.device import device_for
from stainshift.steps.support.inputs import open_samples
from stainshift.steps.support.job_translator import JobTranslator
from stainshift.training.patches import Patches


def f1_scores(context: Context) -> list[np.ndarray]:
    """The F1 of each U-Net, for each translator and split."""
    plan, counts = context.plan, defaultdict(int)
    for job in plan.all_of(ScoreJob):
        translation = job.translation
        if (job.recipe, translation.epoch, translation.model_stain) == ("plain", None, plan.study.source):
            job_translator = JobTranslator(context, job, translation)
            unets = [
                load_segmenter(plan.model_folder(name), job_translator.device) for name in job.segmenters
            ]
            for each in open_samples(plan, job):
                found = count_errors(
                    each.view, each.tissue, each.annotation, unets, job_translator.on(each.sample)
                )
                counts[translation.model_dump_json(), each.sample.split] += found.pixels[0]
    return [2 * tp / (2 * tp + fp + fn) for tp, fp, fn, _ in map(np.transpose, counts.values())]


def mean_bits(context: Context) -> list[float]:
    """The mean bits per dimension of each set of patches, which is translated anew."""
    plan, means = context.plan, []
    for job in plan.all_of(LikelihoodJob):
        network = load_pixelcnn(plan.model_folder(job.pixelcnn), device_for(context))
        for own in (own for own in job.sets if own.translation.model_stain == plan.study.source):
            job_translator = JobTranslator(context, plan.jobs[own.shown[0]], own.translation)
            tiles = Patches([job_translator.real_and_translated(own.real)[1]], network.settings.tile_px)
            means.append(float(tile_bits(network, tiles, spread_indices(len(tiles), job.tiles)).mean()))
    return means


if __name__ == "__main__":
    launch = launch_study(Path(sys.argv[1]))
    os.chdir(launch.study_file.parent)
    for name, measure in (("F1", f1_scores), ("Mean bits per dimension", mean_bits)):
        values = []
        for number_format in ("float32", "bfloat16"):
            os.environ[OVERRIDE] = number_format
            values.append(measure(Context(launch, "local", 1)))
        moved = np.subtract(*values).reshape(len(values[0]), -1)
        print(
            f"{name}, {len(moved)} cells: a mean moves by at most {abs(moved.mean(axis=1)).max():.4f}; "
            f"one seed by {abs(moved).mean():.4f} on average, and at most {abs(moved).max():.4f}"
        )
