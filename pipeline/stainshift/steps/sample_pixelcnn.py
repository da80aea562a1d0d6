"""Draw tiles from one stain's PixelCNN++."""

import torch

from stainshift.plan.jobs import GenerateJob
from stainshift.scoring.likelihood import generate, load_pixelcnn
from stainshift.slides.stack import write_stack
from stainshift.steps.support.context import Context
from stainshift.steps.support.device import device_for


def run(context: Context, job: GenerateJob) -> None:
    network = load_pixelcnn(context.plan.model_folder(job.pixelcnn), device_for(context))
    torch.manual_seed(0)
    tiles = generate(network, job.tiles).permute(0, 2, 3, 1).cpu().numpy()
    with write_stack(job.output, tiles.shape[1:]) as append:
        append(tiles)
