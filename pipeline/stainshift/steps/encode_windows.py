"""Cut a pretrained segmenter's training windows, and store its encoder's features with their labels."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray

from stainshift.config.patches import channels
from stainshift.core.hashing import seed_from
from stainshift.networks.encoder import load_encoder
from stainshift.plan.jobs import EncodeJob
from stainshift.segmentation.pretrained_training import encoded_window
from stainshift.segmentation.windows import window_inside
from stainshift.slides.patches import cut
from stainshift.slides.stack import write_stack
from stainshift.slides.training_windows import window_centres
from stainshift.steps.support.context import Context
from stainshift.steps.support.device import device_for
from stainshift.steps.support.inputs import Opened, open_samples
from stainshift.store.encoders import encoder_folder
from stainshift.store.job_progress import noting_progress

MOST_SHIFT = 1 / 3
"""How far from a window's centre its object may lie, as a share of the window's side."""


def _labelled_windows(opened: Opened, job: EncodeJob, image: int) -> Iterator[NDArray[np.uint8]]:
    """(H, W, 4): RGB and labels, turned and flipped at random."""
    assert opened.annotation is not None
    view, annotation = opened.view.slide.at(job.mpp), opened.annotation
    window_px = job.request.patch_px * job.request.token_px
    rng = np.random.default_rng(seed_from(opened.sample.image.fingerprint, window_px))
    centres = window_centres(
        view,
        opened.tissue,
        annotation,
        on_objects=job.on_objects[image],
        on_tissue=job.on_tissue[image],
        shift_px=MOST_SHIFT * window_px,
        rng=rng,
    )
    for x, y in centres:
        pixels = cut(view, window_inside(view, x, y, window_px, job.request.token_px), annotation)
        pixels = np.rot90(pixels, int(rng.integers(4)))
        yield np.ascontiguousarray(pixels[::-1] if rng.random() < 0.5 else pixels)


def run(context: Context, job: EncodeJob) -> None:
    device, side = device_for(context), job.request.patch_px
    encoder = load_encoder(encoder_folder(job.encoder), job.encoder, device)
    images = enumerate(open_samples(context.plan, job))
    windows = (pixels for image, opened in images for pixels in _labelled_windows(opened, job, image))
    with write_stack(job.output, (side, side, channels(job.request))) as append:
        for pixels in noting_progress(windows, job.windows, job.output):
            window = torch.from_numpy(pixels).permute(2, 0, 1)
            (features,) = encoder(window[None, :3].to(device) / 255).cpu()
            append(encoded_window(features, window[3], side).numpy())
