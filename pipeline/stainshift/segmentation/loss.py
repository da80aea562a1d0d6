"""The cross-entropy of a segmenter, also on images where only some classes were annotated."""

import torch
from torch import Tensor
from torch.nn import functional as F

from stainshift.core.labels import BACKGROUND, IGNORED, PERHAPS


def cross_entropy(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """The loss summed over the labelled pixels, and their number.

    A pixel that is background or `PERHAPS` some classes counts their probabilities together.
    """
    counted = labels != IGNORED
    if logits.shape[1] == 2:
        return F.cross_entropy(logits, labels, ignore_index=IGNORED, reduction="sum"), counted.sum()
    classes, label = torch.arange(logits.shape[1], device=logits.device)[:, None, None], labels[:, None]
    has_its_bit = ((label - PERHAPS) * 2 >> classes) % 2 == 1
    possible = torch.where(label >= PERHAPS, has_its_bit | (classes == BACKGROUND), label == classes)
    likely = logits.float().log_softmax(dim=1).masked_fill(~possible, -torch.inf).logsumexp(dim=1)
    return -(likely * counted).sum(), counted.sum()
