"""Cut a tuned segmenter's training windows, with their labels, their objects' cores and their weights."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from stainshift.config.patches import channels
from stainshift.core.hashing import seed_from
from stainshift.plan.jobs import CutWindowsJob
from stainshift.slides.patches import cut, moved_inside
from stainshift.slides.stack import write_stack
from stainshift.slides.training_windows import ObjectTargets, window_centres
from stainshift.steps.support.context import Context
from stainshift.steps.support.inputs import Opened, open_samples
from stainshift.store.job_progress import noting_progress

MOST_SHIFT = 1 / 8
"""How far from a window's centre its object may lie, as a share of the side. Training moves it further."""


def _windows(opened: Opened, job: CutWindowsJob, image: int) -> Iterator[NDArray[np.uint8]]:
    """Yield an image's windows, each (S, S, 6): RGB, labels, cores and weights."""
    assert opened.annotation is not None
    view, annotation, side = opened.view.slide.at(job.mpp), opened.annotation, job.request.patch_px
    targets = ObjectTargets(view, annotation, job.mean_object_um2)
    centres = window_centres(
        view,
        opened.tissue,
        annotation,
        on_objects=job.on_objects[image],
        on_tissue=job.on_tissue[image],
        shift_px=MOST_SHIFT * side,
        rng=np.random.default_rng(seed_from(opened.sample.image.fingerprint, side)),
        favour_small=True,
    )
    for window in moved_inside(view, np.reshape(centres, (-1, 2)), side // 2):
        wide = window.widened(side)
        yield np.dstack([cut(view, wide, annotation), targets.within(wide)])


def run(context: Context, job: CutWindowsJob) -> None:
    side, images = job.request.patch_px, enumerate(open_samples(context.plan, job))
    windows = (window for image, opened in images for window in _windows(opened, job, image))
    with write_stack(job.output, (side, side, channels(job.request))) as append:
        for window in noting_progress(windows, job.windows, job.output):
            append(window)
