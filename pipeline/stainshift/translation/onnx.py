"""An exported network as a translator."""

from pathlib import Path

import torch
from torch import Tensor

from stainshift.config.outside import OnnxTranslatorSettings
from stainshift.networks.onnx import OnnxNetwork
from stainshift.networks.tensors import resized
from stainshift.store.models import StoredModel
from stainshift.translation.blended import FixedWindows
from stainshift.translation.interface import Translator


class Exported(FixedWindows):
    """It states its resolution, so images of another are resampled for it."""

    def zoomed(self, zoom: float) -> "Exported":
        side_px = round(self.window_px / zoom)
        return Exported(side_px, lambda rgb: resized(self.apply(resized(rgb, self.window_px)), side_px))


def load(
    settings: OnnxTranslatorSettings, weights: Path, destination: int, device: torch.device
) -> Translator:
    path = StoredModel(weights.parent).onnx_folder / Path(settings.file).name
    gpu = (device.index or 0) if device.type == "cuda" else None
    network = OnnxNetwork(path, settings, threads=torch.get_num_threads(), gpu=gpu)

    facts = settings.facts
    assert facts is not None

    def apply(rgb: Tensor) -> Tensor:
        output = network(rgb.cpu().numpy(), facts.output_number)
        return torch.from_numpy(network.as_rgb(output, facts.output_range)).to(rgb.device)

    return Exported(settings.patch_px, apply)
