"""An exported network as a translator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import torch
from torch import Tensor

from stainshift.config.outside import OnnxTranslatorSettings
from stainshift.networks.onnx import OnnxNetwork
from stainshift.networks.tensors import resized
from stainshift.store.models import StoredModel
from stainshift.translation.interface import Place, Translator, WindowTranslator


@dataclass
class Blended(Translator):
    """Windows that overlap by half and fade into each other, on a grid that is fixed to the slide."""

    window_px: int
    apply: Callable[[Tensor], Tensor]
    network_px: int

    def _square(self, image: Tensor, place: Place) -> Tensor:
        side, stride, size = self.network_px, self.network_px // 2, image.shape[-1]
        ramp = torch.minimum(torch.arange(1, side + 1), torch.arange(side, 0, -1)).to(image.device)
        total, weights = (
            torch.zeros(image.shape, device=image.device),
            torch.zeros(size, size, device=image.device),
        )

        def starts(origin: int) -> list[int]:
            return sorted({0, *range(-origin % stride, size - side, stride), size - side})

        for top, left in product(starts(place.y), starts(place.x)):
            rows, columns = slice(top, top + side), slice(left, left + side)
            total[:, rows, columns] += self.apply(image[None, :, rows, columns] / 255)[0] * ramp.outer(ramp)
            weights[rows, columns] += ramp.outer(ramp)
        return (255 * total / weights).round().clamp(0, 255).to(torch.uint8)

    def translate(self, images: Tensor, places: Sequence[Place]) -> Tensor:
        return torch.stack(list(map(self._square, images, places)))


class FixedWindows(WindowTranslator):
    """A network that takes one size only."""

    def seamless(self, size_px: int) -> Translator:
        return Blended(size_px, self.apply, self.window_px)

    def zoomed(self, zoom: float) -> "FixedWindows":
        side_px = round(self.window_px / zoom)
        return FixedWindows(side_px, lambda rgb: resized(self.apply(resized(rgb, self.window_px)), side_px))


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

    return FixedWindows(settings.patch_px, apply)
