"""How like its training tissue a segmenter finds other tissue, by the Mahalanobis distance of features."""

from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn import functional as F

STEP_SHARE = 0.02
"""A step's share in the running moments, which thus describe the end of the training."""
SHRINKAGE = 0.1
"""Of the mean variance, added in every direction, so that none counts without limit."""
FAMILIAR, FOREIGN = 1.5, 2.3
"""Between these multiples of the training's mean squared distance, familiarity falls from 1 to 0.

The same organ from other labs lies below the first, and another organ mostly above it.
"""
AROUND_TOKENS = 7


class Familiarity(nn.Module):
    steps: Tensor
    mean: Tensor
    products: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("steps", torch.zeros(()))
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("products", torch.zeros(width, width))

    def learn(self, features: Tensor) -> None:
        """Add a training step's (N, width, rows, columns) to the running moments."""
        tokens = features.movedim(1, -1).flatten(0, 2)
        share = (1 / self.steps.add_(1)).clamp(min=STEP_SHARE)
        self.mean.lerp_(tokens.mean(dim=0), share)
        self.products.lerp_(tokens.T @ tokens / len(tokens), share)

    @cached_property
    def _whitening(self) -> Tensor:
        """The matrix after which the training's tokens have a mean squared length of one."""
        variances, directions = torch.linalg.eigh((self.products - self.mean.outer(self.mean)).cpu())
        widened = variances + SHRINKAGE * variances.mean()
        return (directions / (widened * (variances / widened).sum()).sqrt()).to(self.mean.device)

    def forward(self, features: Tensor, token_px: int) -> Tensor:
        """Return (N, 1, H, W) from 0 to 1, for the pixels of these tokens."""
        distance = ((features.movedim(1, -1) - self.mean) @ self._whitening).square().sum(dim=-1)
        around = F.avg_pool2d(
            distance[:, None], AROUND_TOKENS, 1, AROUND_TOKENS // 2, count_include_pad=False
        )
        familiarity = ((FOREIGN - around) / (FOREIGN - FAMILIAR)).clamp(0, 1)
        return F.interpolate(familiarity, scale_factor=token_px, mode="bilinear")
