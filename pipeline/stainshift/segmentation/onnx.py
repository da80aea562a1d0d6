"""An exported network as a segmenter."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from stainshift.config.outside import OnnxSegmenterSettings
from stainshift.networks.onnx import OnnxNetwork
from stainshift.networks.onnx_classes import class_logits
from stainshift.networks.tensors import centre
from stainshift.segmentation.interface import Segmenter
from stainshift.store.models import StoredModel


class OnnxSegmenter(Segmenter):
    def __init__(self, settings: OnnxSegmenterSettings, network: OnnxNetwork, device: torch.device) -> None:
        super().__init__()
        assert settings.facts is not None
        self.settings, self.network, self._device = settings, network, device
        self.facts, self.window_px = settings.facts, settings.patch_px
        self.covered_px = min(self.facts.enlarged_px or self.facts.output_px, self.window_px)
        self.scored_px = settings.scored_px or self.covered_px

    @property
    def device(self) -> torch.device:
        return self._device

    def forward(self, rgb: Tensor) -> Tensor:
        output = self.network(rgb.cpu().numpy(), self.facts.output_number)
        logits = torch.from_numpy(class_logits(output, self.settings, self.facts)).to(rgb.device)
        if self.facts.enlarged_px:
            logits = F.interpolate(logits, self.facts.enlarged_px, mode="bilinear")
        return centre(logits, self.covered_px, self.covered_px)


def load(settings: OnnxSegmenterSettings, stored: StoredModel, device: torch.device) -> OnnxSegmenter:
    gpu = (device.index or 0) if device.type == "cuda" else None
    path = stored.onnx_folder / Path(settings.file).name
    return OnnxSegmenter(
        settings, OnnxNetwork(path, settings, threads=torch.get_num_threads(), gpu=gpu), device
    )
