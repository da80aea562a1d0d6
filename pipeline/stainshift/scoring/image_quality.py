"""How close an image is to a reference. Both are (H, W, 3) uint8."""

import math

import numpy as np
from numpy.typing import NDArray
from skimage.metrics import structural_similarity

Image = NDArray[np.uint8]


def ssim(reference: Image, image: Image) -> float:
    """With the Gaussian window of Wang et al. (2004), averaged over the channels."""
    window = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
    return float(structural_similarity(reference, image, data_range=255, channel_axis=2, **window))


def psnr(reference: Image, image: Image) -> float:
    """In decibels. Identical images score as if one value were off by one, so that means stay finite."""
    squared_error = np.square(reference.astype(float) - image).sum()
    return 10 * math.log10(255**2 * reference.size / max(squared_error, 1))
