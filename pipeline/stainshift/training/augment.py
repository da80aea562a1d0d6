"""The U-Net's augmentations (Vasiljević et al. 2022, Appendix A.2), each drawn per patch.

A function `draw_…` draws the random numbers, and the others apply them on the patches' device. All random
numbers but the fields of noise are drawn on the CPU, so that a seed means the same draws everywhere.
The order of the draws decides a seed's weights, and must not change.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from stainshift.networks.colour import DARKEST, from_dyes, to_dyes, to_grey

PAPER_PATCH_PX = 508
ELASTIC_SIGMA_PX = 10
ELASTIC_ALPHA_PX = 100
Drawn = dict[str, Tensor]


@dataclass(frozen=True)
class RandomDraws:
    """Random numbers for a batch. A patch that skips an augmentation gets the value that changes nothing."""

    patches: int
    probability: float

    def applies(self, values: int = 1) -> Tensor:
        """Whether an augmentation applies to each patch, as (N, values, 1, 1) bool."""
        return torch.cat([torch.rand(self.patches, 1, 1, 1) for _ in range(values)], dim=1) < self.probability

    def between(self, low: float, high: float, values: int = 1) -> Tensor:
        """Uniform random numbers, (N, values, 1, 1)."""
        return torch.empty(self.patches, values, 1, 1).uniform_(low, high)

    def maybe(self, low: float, high: float, *, otherwise: float, values: int = 1) -> Tensor:
        """Uniform random numbers for the patches to which the augmentation applies, else `otherwise`."""
        return torch.where(self.applies(), self.between(low, high, values), otherwise)


def draw_augmentations(random: RandomDraws, device: torch.device, *, patch_px: int, shift_px: int) -> Drawn:
    return {
        "elastic_noise": torch.empty(random.patches, 2, patch_px, patch_px, device=device).uniform_(-1, 1),
        "elastic": random.applies(),
        "flipped": random.applies(2),
        "magnification": random.maybe(0.8, 1.2, otherwise=1),
        "angle": random.maybe(0, math.pi, otherwise=0),
        "shift_px": random.maybe(-shift_px, shift_px, otherwise=0, values=2).round(),
        "dye_gains": 1 + random.between(-0.25, 0.25, 3),
        "dye_offsets": random.between(-0.05, 0.05, 3),
        "restained": random.applies(),
        "blur_px": random.maybe(0, 1, otherwise=0),
        "noise": torch.randn(random.patches, 3, patch_px, patch_px, device=device),
        "noise_level": random.maybe(0, 2.55 / 255, otherwise=0),
        "brightness": random.maybe(0.9, 1.1, otherwise=1),
        "saturation": random.maybe(0.9, 1.1, otherwise=1),
        "contrast": random.maybe(0.9, 1.1, otherwise=1),
    }


def _smoothed(images: Tensor, sigma_px: Tensor, reach_px: int) -> Tensor:
    """A Gaussian blur of (N, C, S, S) with mirrored edges. `sigma_px` is (N or 1, 1, 1, 1).

    As two matrix products it is many times quicker than as a convolution of so few channels.
    """
    size = images.shape[-1]
    offsets = torch.arange(-reach_px, reach_px + 1, device=images.device)
    weights = (-((offsets / sigma_px) ** 2) / 2).clamp(min=-30).softmax(dim=-1).expand(-1, 1, size, -1)
    neighbours = torch.arange(size, device=images.device)[:, None] + offsets
    last = size - 1
    columns = last - (last - neighbours.abs()).abs()  # Mirrored at both edges.
    matrix = weights.new_zeros(len(weights), 1, size, size).scatter_add_(
        3, columns.expand_as(weights), weights
    )
    return matrix @ images @ matrix.mT


def elastic_offsets(drawn: Drawn) -> Tensor:
    """Smoothed uniform noise (Simard et al. 2003) as (N, 2, H, W) offsets in pixels.

    Smoothing noise by sigma shrinks it by sigma, so offsets scale with the patch if alpha scales with
    its square.
    """
    noise = drawn["elastic_noise"]
    scale = noise.shape[-1] / PAPER_PATCH_PX
    sigma = ELASTIC_SIGMA_PX * scale
    smooth = _smoothed(noise, noise.new_full((1, 1, 1, 1), sigma), math.ceil(3 * sigma))
    return smooth * ELASTIC_ALPHA_PX * scale**2 * drawn["elastic"]


def sampled(stored: Tensor, grid: Tensor) -> tuple[Tensor, Tensor]:
    """Return RGB in [0, 1] at the grid's points, and the nearest values of up to three further channels."""
    rgb, targets = (
        F.grid_sample(part, grid, mode=mode, padding_mode="reflection", align_corners=False)
        for part, mode in zip(stored.float().split(3, dim=1), ("bilinear", "nearest"), strict=True)
    )
    return rgb / 255, targets


def deform(stored: Tensor, drawn: Drawn) -> tuple[Tensor, Tensor]:
    """Elastic deformation, flips, magnification, rotation and shift, in one resampling.

    `stored` is (N, 4, S, S) uint8, RGB and label, with a margin around the patch. Returns RGB
    (N, 3, P, P) in [0, 1] and labels (N, P, P).
    """
    offsets = elastic_offsets(drawn)
    patch_px = offsets.shape[-1]
    axis = torch.arange(patch_px, device=stored.device) - (patch_px - 1) / 2
    xy = torch.stack(torch.meshgrid(axis, axis, indexing="xy")) + offsets
    x, y = (torch.where(drawn["flipped"], -xy, xy) / drawn["magnification"]).split(1, dim=1)
    cos, sin = drawn["angle"].cos(), drawn["angle"].sin()
    xy = torch.cat([x * cos - y * sin, x * sin + y * cos], dim=1) + drawn["shift_px"]

    rgb, labels = sampled(stored, xy.permute(0, 2, 3, 1) * (2 / stored.shape[-1]))
    return rgb, labels[:, 0].long()


def vary_stain(rgb: Tensor, drawn: Drawn) -> Tensor:
    """Scale and offset each dye (Tellez et al. 2018)."""
    dyes = to_dyes(rgb) * drawn["dye_gains"] + drawn["dye_offsets"]
    return torch.where(drawn["restained"], from_dyes(dyes), rgb)


def blur(rgb: Tensor, drawn: Drawn) -> Tensor:
    return _smoothed(rgb, drawn["blur_px"].clamp(min=0.1), 3)


def add_noise(rgb: Tensor, drawn: Drawn) -> Tensor:
    return rgb + drawn["noise"] * drawn["noise_level"]


def vary_brightness(rgb: Tensor, drawn: Drawn) -> Tensor:
    return rgb * drawn["brightness"]


def vary_colour(rgb: Tensor, drawn: Drawn) -> Tensor:
    return torch.lerp(to_grey(rgb), rgb, drawn["saturation"])


def vary_contrast(rgb: Tensor, drawn: Drawn) -> Tensor:
    return torch.lerp(to_grey(rgb).mean(dim=(2, 3), keepdim=True), rgb, drawn["contrast"])


PHOTOMETRIC = (vary_stain, blur, add_noise, vary_brightness, vary_colour, vary_contrast)


def augment(stored: Tensor, drawn: Drawn) -> tuple[Tensor, Tensor]:
    """Apply all that `draw_augmentations` drew. The shapes are as for `deform`."""
    rgb, labels = deform(stored, drawn)
    for change in PHOTOMETRIC:
        rgb = change(rgb, drawn).clamp(0, 1)
    return rgb, labels


def draw_mixing(random: RandomDraws, strength: float) -> Drawn:
    blend = random.between(-strength, strength, 9).view(-1, 3, 3)
    return {
        "density_blend": blend - blend.mean(dim=2, keepdim=True) + 1 / 3,
        "density_gains": (random.between(-0.5, 0.5, 3) + random.between(-0.5, 0.5)).exp(),
        "mixed": random.applies(),
    }


def mix_densities(rgb: Tensor, drawn: Drawn) -> Tensor:
    """Imitate any other stain: each channel's optical density becomes a random blend of all three.

    Glass has no density and stays bright. Within tissue, the contrast between two dyes may reverse.
    """
    blended = torch.einsum("ndc,nchw->ndhw", drawn["density_blend"], -rgb.clamp(min=DARKEST).log())
    return torch.where(drawn["mixed"], torch.exp(-(drawn["density_gains"] * blended).clamp(min=0)), rgb)


def draw_feature_dropout(patches: int, features: int, dropout: float) -> Drawn:
    """Draw the weights that hide whole features of an encoder, and scale the others up."""
    kept = 1 - dropout
    return {"feature_weights": (torch.rand(patches, features, 1, 1) < kept) / kept}


def draw_orientations(patches: int) -> Drawn:
    return {"orientation": RandomDraws(patches, 0.5).applies(3)}


def turn_and_flip(stored: Tensor, drawn: Drawn) -> Tensor:
    """Each square patch of (N, C, S, S) in one of its eight orientations. No value changes."""
    upside_down, mirrored, transposed = drawn["orientation"].split(1, dim=1)
    stored = torch.where(upside_down, stored.flip(2), stored)
    stored = torch.where(mirrored, stored.flip(3), stored)
    return torch.where(transposed, stored.transpose(2, 3), stored)
