"""The U-Net's augmentations (first paper, Appendix A.2), each drawn per patch.

They run on the patches' device. All random numbers but the fields of noise are drawn on the CPU, so that a
seed means the same choices everywhere.
"""

import math
from dataclasses import dataclass

import torch
from kornia.color import rgb_to_grayscale
from torch import Tensor
from torch.nn import functional as F

from stainshift.networks.colour import DARKEST, from_dyes, to_dyes
from stainshift.training.devices import send

PAPER_PATCH_PX = 508
ELASTIC_SIGMA_PX = 10
ELASTIC_ALPHA_PX = 100


@dataclass(frozen=True)
class Dice:
    """Random numbers for a batch. A patch that skips an augmentation gets the value that changes nothing."""

    patches: int
    probability: float
    device: torch.device

    def chosen(self) -> Tensor:
        """(N, 1, 1, 1) bool."""
        return send(torch.rand(self.patches, 1, 1, 1) < self.probability, self.device)

    def between(self, low: float, high: float, values: int = 1) -> Tensor:
        """(N, values, 1, 1)."""
        return send(torch.empty(self.patches, values, 1, 1).uniform_(low, high), self.device)

    def maybe(self, low: float, high: float, *, otherwise: float, values: int = 1) -> Tensor:
        return torch.where(self.chosen(), self.between(low, high, values), otherwise)


def _smoothed(images: Tensor, sigma_px: Tensor, reach_px: int) -> Tensor:
    """A Gaussian blur of (N, C, S, S) with mirrored edges. `sigma_px` is (N or 1, 1, 1, 1).

    As two matrix products it is many times quicker than as a convolution of so few channels.
    """
    size, offsets = images.shape[-1], torch.arange(-reach_px, reach_px + 1, device=images.device)
    weights = (-((offsets / sigma_px) ** 2) / 2).clamp(min=-30).softmax(dim=-1).expand(-1, 1, size, -1)
    columns = (
        size - 1 - (size - 1 - (torch.arange(size, device=images.device)[:, None] + offsets).abs()).abs()
    )
    matrix = weights.new_zeros(len(weights), 1, size, size).scatter_add_(
        3, columns.expand_as(weights), weights
    )
    return matrix @ images @ matrix.mT


def elastic_offsets(dice: Dice, patch_px: int) -> Tensor:
    """Smoothed uniform noise (Simard et al. 2003) as (N, 2, H, W) offsets in pixels.

    Smoothing noise by sigma shrinks it by sigma, so offsets scale with the patch if alpha scales with
    its square.
    """
    scale = patch_px / PAPER_PATCH_PX
    sigma = ELASTIC_SIGMA_PX * scale
    noise = torch.empty(dice.patches, 2, patch_px, patch_px, device=dice.device).uniform_(-1, 1)
    smooth = _smoothed(noise, noise.new_full((1, 1, 1, 1), sigma), math.ceil(3 * sigma))
    return smooth * ELASTIC_ALPHA_PX * scale**2 * dice.chosen()


def deform(stored: Tensor, dice: Dice, *, patch_px: int, shift_px: int) -> tuple[Tensor, Tensor]:
    """Elastic deformation, flips, magnification, rotation and shift, in one resampling.

    `stored` is (N, 4, S, S) uint8, RGB and label, with a margin around the patch. Returns RGB
    (N, 3, P, P) in [0, 1] and labels (N, P, P).
    """
    axis = torch.arange(patch_px, device=stored.device) - (patch_px - 1) / 2
    xy = torch.stack(torch.meshgrid(axis, axis, indexing="xy")) + elastic_offsets(dice, patch_px)
    flips = torch.where(torch.cat([dice.chosen(), dice.chosen()], dim=1), -1, 1)
    x, y = (xy * flips / dice.maybe(0.8, 1.2, otherwise=1)).split(1, dim=1)
    angle = dice.maybe(0, math.pi, otherwise=0)
    xy = torch.cat([x * angle.cos() - y * angle.sin(), x * angle.sin() + y * angle.cos()], dim=1)
    xy = xy + dice.maybe(-shift_px, shift_px, otherwise=0, values=2).round()

    grid = xy.permute(0, 2, 3, 1) * (2 / stored.shape[-1])
    rgb, labels = (
        F.grid_sample(part, grid, mode=mode, padding_mode="reflection", align_corners=False)
        for part, mode in zip(stored.float().split(3, dim=1), ("bilinear", "nearest"), strict=True)
    )
    return rgb / 255, labels[:, 0].long()


def vary_stain(rgb: Tensor, dice: Dice) -> Tensor:
    """Scale and offset each dye (Tellez et al. 2018)."""
    dyes = to_dyes(rgb) * (1 + dice.between(-0.25, 0.25, 3)) + dice.between(-0.05, 0.05, 3)
    return torch.where(dice.chosen(), from_dyes(dyes), rgb)


def blur(rgb: Tensor, dice: Dice) -> Tensor:
    sigma_px = dice.maybe(0, 1, otherwise=0)
    return _smoothed(rgb, sigma_px.clamp(min=0.1), 3)


def add_noise(rgb: Tensor, dice: Dice) -> Tensor:
    return rgb + torch.randn(rgb.shape, device=rgb.device) * dice.maybe(0, 2.55 / 255, otherwise=0)


def vary_brightness(rgb: Tensor, dice: Dice) -> Tensor:
    return rgb * dice.maybe(0.9, 1.1, otherwise=1)


def vary_colour(rgb: Tensor, dice: Dice) -> Tensor:
    return torch.lerp(rgb_to_grayscale(rgb), rgb, dice.maybe(0.9, 1.1, otherwise=1))


def vary_contrast(rgb: Tensor, dice: Dice) -> Tensor:
    grey = rgb_to_grayscale(rgb).mean(dim=(2, 3), keepdim=True)
    return torch.lerp(grey, rgb, dice.maybe(0.9, 1.1, otherwise=1))


PHOTOMETRIC = (vary_stain, blur, add_noise, vary_brightness, vary_colour, vary_contrast)


def mix_densities(rgb: Tensor, dice: Dice, strength: float) -> Tensor:
    """Imitate any other stain: each channel's optical density becomes a random blend of all three.

    Glass has no density and stays bright. Within tissue, the contrast between two dyes may reverse.
    """
    blend = dice.between(-strength, strength, 9).view(-1, 3, 3)
    blend = blend - blend.mean(dim=2, keepdim=True) + 1 / 3
    gains = (dice.between(-0.5, 0.5, 3) + dice.between(-0.5, 0.5)).exp()
    densities = gains * torch.einsum("ndc,nchw->ndhw", blend, -rgb.clamp(min=DARKEST).log())
    return torch.where(dice.chosen(), torch.exp(-densities.clamp(min=0)), rgb)


def turn_and_flip(stored: Tensor) -> Tensor:
    """Each square patch of (N, C, S, S) in one of its eight orientations. No value changes."""
    for change in (lambda x: x.flip(2), lambda x: x.flip(3), lambda x: x.transpose(2, 3)):
        stored = torch.where(Dice(len(stored), 0.5, stored.device).chosen(), change(stored), stored)
    return stored


def augment(stored: Tensor, *, patch_px: int, shift_px: int, probability: float) -> tuple[Tensor, Tensor]:
    """All augmentations; shapes as for `deform`."""
    dice = Dice(len(stored), probability, stored.device)
    rgb, labels = deform(stored, dice, patch_px=patch_px, shift_px=shift_px)
    for change in PHOTOMETRIC:
        rgb = change(rgb, dice).clamp(0, 1)
    return rgb, labels
