"""An exported network as a segmenter."""

from pathlib import Path

import torch
from torch import Tensor

from stainshift.config.outside import OnnxSegmenterSettings
from stainshift.networks.onnx import OnnxNetwork, class_logits
from stainshift.segmentation.interface import Segmenter
from stainshift.store.models import StoredModel


class OnnxSegmenter(Segmenter):
    def __init__(self, settings: OnnxSegmenterSettings, network: OnnxNetwork, device: torch.device) -> None:
        super().__init__()
        assert settings.facts is not None
        self.settings, self.network, self._device = settings, network, device
        self.window_px, self.scored_px = settings.patch_px, settings.scored_px or settings.facts.output_px

    @property
    def device(self) -> torch.device:
        return self._device

    def forward(self, rgb: Tensor) -> Tensor:
        logits = class_logits(self.network(rgb.cpu().numpy()), self.settings)
        return torch.from_numpy(logits).to(rgb.device)


def load(settings: OnnxSegmenterSettings, stored: StoredModel, device: torch.device) -> OnnxSegmenter:
    gpu = (device.index or 0) if device.type == "cuda" else None
    path = stored.onnx_folder / Path(settings.file).name
    return OnnxSegmenter(
        settings, OnnxNetwork(path, settings, threads=torch.get_num_threads(), gpu=gpu), device
    )
