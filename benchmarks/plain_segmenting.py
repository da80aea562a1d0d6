"""`python -m plain_segmenting MODEL_DIR SLIDE -o FOLDER`: a tuned segmenter as a plain script applies it.

It reads with OpenSlide and runs the network as `transformers` builds it, with autocast where bfloat16 is
native. Its windows overlap as little as ours, and it skips those of glass. It writes a mask, and neither
outlines nor confidence.
"""

import sys
from pathlib import Path

import numpy as np
import openslide
import torch
from PIL import Image

from stainshift.networks.encoder import load_encoder
from stainshift.networks.precision import fast_convolutions
from stainshift.segmentation.tuned import TunedSegmenter
from stainshift.store.models import StoredModel
from stainshift.training.devices import choose_device
from stainshift.training.weights import load_weights

GLASS_LEVEL = 230


@torch.inference_mode()
def main(stored: StoredModel, slide: openslide.OpenSlide, folder: Path) -> None:
    settings, device = stored.card().model.settings, choose_device(gpu_required=False)
    encoder = load_encoder(stored.encoder_folder, settings.frozen_encoder, device)
    network = load_weights(TunedSegmenter(settings, encoder), stored.weights, device)
    encoder.network.set_attn_implementation("sdpa")
    window_px, step_px = settings.window_px, settings.scored_px
    rim_px, scale = (window_px - step_px) // 2, settings.mpp / float(slide.properties["openslide.mpp-x"])
    level = slide.get_best_level_for_downsample(1.02 * scale)
    read_px = round(window_px * scale / slide.level_downsamples[level])
    width, height = (int(side / scale) for side in slide.dimensions)
    mask = np.zeros((height + step_px, width + step_px), np.uint8)
    for y in range(0, height, step_px):
        for x in range(0, width, step_px):
            corner = round((x - rim_px) * scale), round((y - rim_px) * scale)
            region = slide.read_region(corner, level, (read_px, read_px)).convert("RGB")
            rgb = torch.tensor(np.asarray(region.resize((window_px, window_px))), device=device)
            if ((rgb > 0) & (rgb < GLASS_LEVEL)).any():
                with fast_convolutions(device):
                    labels = network(rgb.permute(2, 0, 1)[None] / 255)[0].max(dim=0).indices
                mask[y : y + step_px, x : x + step_px] = labels[rim_px:-rim_px, rim_px:-rim_px].cpu().numpy()
    folder.mkdir()
    Image.fromarray(mask[:height, :width]).save(folder / "mask.png")


if __name__ == "__main__":
    main(StoredModel(Path(sys.argv[1])), openslide.OpenSlide(sys.argv[2]), Path(sys.argv[4]))
