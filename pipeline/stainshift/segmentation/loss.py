"""The cross-entropy of a segmenter, also on images where only some classes were annotated."""

import torch
from torch import Tensor
from torch.nn import functional as F

from stainshift.core.labels import BACKGROUND, IGNORED, PERHAPS


def pixel_losses(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the cross-entropy of each pixel, which is 0 where it is ignored.

    A pixel that is background or `PERHAPS` some classes counts their probabilities together.
    """
    if logits.shape[1] == 2:
        return F.cross_entropy(logits, labels, ignore_index=IGNORED, reduction="none")
    classes, label = torch.arange(logits.shape[1], device=logits.device)[:, None, None], labels[:, None]
    has_its_bit = ((label - PERHAPS) * 2 >> classes) % 2 == 1
    possible = torch.where(label >= PERHAPS, has_its_bit | (classes == BACKGROUND), label == classes)
    likely = logits.float().log_softmax(dim=1).masked_fill(~possible, -torch.inf).logsumexp(dim=1)
    return -likely * (labels != IGNORED)


def cross_entropy(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Return the loss summed over the labelled pixels, and their number."""
    return pixel_losses(logits, labels).sum(), (labels != IGNORED).sum()
