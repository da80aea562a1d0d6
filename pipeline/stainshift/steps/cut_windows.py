"""Cut a tuned segmenter's training windows, with their labels, their objects' cores and their weights."""

import numpy as np

from stainshift.config.patches import channels
from stainshift.core.hashing import seed_from
from stainshift.plan.jobs import CutWindowsJob
from stainshift.slides.patches import cut, moved_inside
from stainshift.slides.stack import write_stack
from stainshift.slides.training_windows import ObjectTargets, window_centres
from stainshift.steps.support.context import Context
from stainshift.steps.support.inputs import open_samples

MOST_SHIFT = 1 / 8
"""How far from a window's centre its object may lie, as a share of the side. Training moves it further."""


def run(context: Context, job: CutWindowsJob) -> None:
    side = job.request.patch_px
    with write_stack(job.output, (side, side, channels(job.request))) as append:
        for image, opened in enumerate(open_samples(context.plan, job)):
            assert opened.annotation is not None
            view, annotation = opened.view.slide.at(job.mpp), opened.annotation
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
                append(np.dstack([cut(view, wide, annotation), targets.within(wide)]))
