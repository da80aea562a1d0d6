"""Measure bits per dimension under one stain's PixelCNN++, for real or translated tiles."""

from stainshift.core.files import write_text
from stainshift.plan.jobs import LikelihoodJob
from stainshift.scoring.likelihood import load_pixelcnn, spread_indices, tile_bits
from stainshift.steps.support.context import Context
from stainshift.steps.support.device import device_for
from stainshift.training.patches import Patches


def run(context: Context, job: LikelihoodJob) -> None:
    plan = context.plan
    network = load_pixelcnn(plan.model_folder(job.pixelcnn), device_for(context))
    lines = ["set,patch,tile,bits_per_dim"]
    for number, patch_set in enumerate(job.sets):
        tiles = Patches(plan.outputs(patch_set.shown), network.settings.tile_px)
        indices = spread_indices(len(tiles), job.tiles)
        for index, bits in zip(indices, tile_bits(network, tiles, indices), strict=True):
            patch, tile = divmod(index, tiles.across**2)
            lines.append(f"{number},{patch},{tile},{bits:.5f}")
    write_text(job.output, "\n".join(lines) + "\n")
