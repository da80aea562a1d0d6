"""Making a labelled window look as if another lab had cut, stained and scanned it."""

import math

import torch
from torch import Tensor

from stainshift.networks.colour import DARKEST
from stainshift.training.augment import Drawn, RandomDraws, blur, draw_mixing, mix_densities, sampled

MOST_ZOOM, MOST_STRETCH = 0.3, 0.1
"""As logarithms."""
MOST_SHIFT = 0.25
"""As a share of the patch's side."""
GREY_SHARE = 0.1
GLASS_DENSITY = 0.02


def draw_any_lab(patches: int) -> Drawn:
    random = RandomDraws(patches, 0.5)
    angle = random.between(0, 2 * math.pi).flatten()
    turn = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], dim=1).view(-1, 2, 2)
    zoom, stretch = random.between(-MOST_ZOOM, MOST_ZOOM), random.between(-MOST_STRETCH, MOST_STRETCH)
    sides = torch.cat([(zoom + stretch).exp() * (2 * random.applies() - 1), (zoom - stretch).exp()], dim=1)
    shift = 2 * random.between(-MOST_SHIFT, MOST_SHIFT, 2)
    return draw_mixing(random, 1) | {
        "placement": torch.cat([turn * sides.view(-1, 1, 2), shift.view(-1, 2, 1)], dim=2),
        "dye_strengths": (random.between(-0.25, 0.25, 3) + random.between(-0.4, 0.4)).exp(),
        "dye_contrasts": (random.between(-0.3, 0.3, 3) + random.between(-0.4, 0.4)).exp(),
        "tint_to_density": random.maybe(-1.2, 1.2, otherwise=0),
        "tint": random.maybe(-0.6, 0.6, otherwise=0, values=3),
        "lamp": random.between(0.9, 1.1),
        "grey": RandomDraws(patches, GREY_SHARE).applies(),
        "blur_px": random.maybe(0, 1.2, otherwise=0),
    }


def _placed(stored: Tensor, placement: Tensor, patch_px: int) -> tuple[Tensor, Tensor]:
    axis = (2 * torch.arange(patch_px, device=stored.device) + 1 - patch_px) / patch_px
    x, y = torch.meshgrid(axis, axis, indexing="xy")
    points = torch.stack([x, y, torch.ones_like(x)], dim=2)
    return sampled(stored, points @ placement.mT[:, None] * (patch_px / stored.shape[-1]))


def _restained(rgb: Tensor, drawn: Drawn) -> Tensor:
    """Change how dense each colour is, how far dense parts stand out, and which dye is the darker."""
    densities = -rgb.clamp(DARKEST, 1).log()
    usual = densities.mean(dim=(2, 3), keepdim=True) + GLASS_DENSITY
    densities = drawn["dye_strengths"] * usual * (densities / usual) ** drawn["dye_contrasts"]
    red, green, _ = densities.split(1, dim=1)
    tint = (drawn["tint"] - drawn["tint"].mean(dim=1, keepdim=True)) * densities.mean(dim=1, keepdim=True)
    return torch.exp(-(densities + drawn["tint_to_density"] * (green - red) + tint).clamp(min=0))


def as_in_any_lab(stored: Tensor, drawn: Drawn, patch_px: int) -> tuple[Tensor, Tensor]:
    """Return RGB in [0, 1] and the further channels of (N, C, S, S) uint8, on a patch within each window."""
    rgb, targets = _placed(stored, drawn["placement"], patch_px)
    rgb = mix_densities(_restained(rgb, drawn), drawn) * drawn["lamp"]
    rgb = torch.where(drawn["grey"], rgb.mean(dim=1, keepdim=True), rgb)
    return blur(rgb, drawn).clamp(0, 1), targets
