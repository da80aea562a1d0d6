"""How seamless whole-slide translation is, with the trained models of a study.

    python benchmarks/seams.py STUDY.yaml METHOD [SPLIT]

For the method's first seed, both ways, it compares whole-slide translation with MDS1's windows. Blocks
are only two windows wide here, so that small images have borders too.
"""

import copy
import os
import sys
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import torch

from stainshift.launch.freezing import launch_study
from stainshift.plan.jobs import ScoreJob
from stainshift.scoring.mds1 import count_errors
from stainshift.segmentation.interface import load_segmenter
from stainshift.slides.slide import Window
from stainshift.steps.support.context import Context
from stainshift.steps.support.inputs import Opened, open_samples
from stainshift.steps.support.job_translator import JobTranslator
from stainshift.translation.interface import Place, Translator
from stainshift.translation.whole_slide import for_blocks, translated_blocks

STRIDE_PX = 4
"""The generator's stride. A grid that is out of step with it shifts the network's own checkerboard."""


def whole(opened: Opened, translator: Translator, device: torch.device, shift_px: int) -> np.ndarray:
    view, size = opened.view, 2 * translator.window_px
    translator = for_blocks(translator, size)
    rows = []
    for y in range(-shift_px, view.height, size):
        blocks = [Window(x, y, size, size) for x in range(-shift_px, view.width, size)]
        rows.append(np.hstack(list(translated_blocks(view, opened.tissue, translator, blocks, device))))
    return np.vstack(rows)[shift_px:, shift_px:][: view.height, : view.width]


def by_window(opened: Opened, translator: Translator, device: torch.device, shift_px: int) -> np.ndarray:
    view = opened.view
    size = translator.covering_px(max(view.width, view.height) + shift_px)
    pixels = torch.tensor(view.read(Window(-shift_px, -shift_px, size, size)), device=device)
    translated = translator.translate(pixels.permute(2, 0, 1)[None], [Place(-shift_px, -shift_px)])
    made = translated[0].permute(1, 2, 0).cpu().numpy()
    return made[shift_px:, shift_px:][: view.height, : view.width]


def read_from(rgb: np.ndarray, window: Window) -> np.ndarray:
    return rgb[np.ix_(*window.mirrored(rgb.shape[1], len(rgb))[::-1])]


def steps(rgb: np.ndarray, tissue: np.ndarray, period_px: int) -> np.ndarray:
    """Within tissue, the sum and count of colour steps across the borders, and then of all others."""
    sums = np.zeros(4)
    for pixels, mask in ((rgb, tissue), (rgb.swapaxes(0, 1), tissue.T)):
        step, inside = abs(np.diff(pixels.astype(float), axis=0)).mean(axis=2), mask[1:] & mask[:-1]
        border = (np.arange(1, len(pixels)) % period_px == 0)[:, None]
        on_borders, elsewhere = step[inside & border], step[inside & ~border]
        sums += [on_borders.sum(), len(on_borders), elsewhere.sum(), len(elsewhere)]
    return sums


def main(study: str, method: str, split: str = "test") -> None:
    launch = launch_study(Path(study))
    os.chdir(launch.study_file.parent)
    plan, sums = launch.plan, defaultdict(lambda: defaultdict(int))
    for job in plan.all_of(ScoreJob):
        translation = job.translation
        if (translation.method, translation.method_seed, translation.epoch) != (method, 1, None):
            continue
        job_translator = JobTranslator(Context(launch, "local", 1), job, translation)
        unets = [load_segmenter(plan.model_folder(name), job_translator.device) for name in job.segmenters]
        for opened in (each for each in open_samples(plan, job) if each.sample.split == split):
            view, translator = opened.view, job_translator.on(opened.sample)
            tissue = opened.tissue.within(view, Window(0, 0, view.width, view.height))
            shift_px = 3 * translator.window_px // 5 // STRIDE_PX * STRIDE_PX
            for name, translate in (("by window", by_window), ("whole slide", whole)):
                first, second = (
                    translate(opened, translator, job_translator.device, s) for s in (0, shift_px)
                )
                found = sums[translation.image_stain, name]
                found["steps"] += steps(first, tissue, translator.window_px)
                found["grids"] += np.array(
                    [abs(first - second.astype(float))[tissue].mean(axis=1).sum(), tissue.sum()]
                )
                written = copy.copy(view)
                written.read = partial(read_from, first)
                seen, through = (view, translator) if translate is by_window else (written, None)
                found["counts"] += count_errors(
                    seen, opened.tissue, opened.annotation, unets, through
                ).pixels[0]
    for (stain, name), found in sums.items():
        border, borders, other, others = found["steps"]
        tp, fp, fn, _ = found["counts"].T
        print(
            f"{stain}, {name:12} step at borders {border / borders / (other / others):.2f} × the others, "
            f"two grids differ by {np.divide(*found['grids']):.2f} levels, "
            f"F1 {np.mean(2 * tp / (2 * tp + fp + fn)):.3f}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
