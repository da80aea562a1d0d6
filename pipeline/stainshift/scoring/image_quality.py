"""How close an image is to a reference. Both are (H, W, 3) uint8.

A measure that is undefined for its input, such as a relative error from black, is NaN.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.metrics import structural_similarity

from stainshift.scoring.fsim import block_mean, fsim

Image = NDArray[np.uint8]
Field = NDArray[np.float64]
SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)
MS_SSIM_LEAST_PX = 176
UQI_PX = 8


def ssim(reference: Image, image: Image) -> float:
    """SSIM with the Gaussian window of Wang et al. (2004), averaged over the channels."""
    window = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
    return float(structural_similarity(reference, image, data_range=255, channel_axis=2, **window))


def psnr(reference: Image, image: Image) -> float:
    """PSNR in decibels. Identical images score as if one value were off by one, so means stay finite."""
    squared_error = np.square(reference.astype(float) - image).sum()
    return 10 * math.log10(255**2 * reference.size / max(squared_error, 1))


def _moments(x: Field, y: Field, mean: Callable[[Field], Field]) -> tuple[Field, Field, Field, Field]:
    """In each window: twice the means' product, the sum of their squares, and the same for the spreads."""
    mean_x, mean_y = mean(x), mean(y)
    product, squares = 2 * mean_x * mean_y, mean_x**2 + mean_y**2
    return product, squares, 2 * mean(x * y) - product, mean(x * x + y * y) - squares


def ms_ssim(reference: Image, image: Image) -> float:
    """Multi-scale SSIM, over the five scales of Wang et al. (2003). Negative terms count as zero."""
    if min(reference.shape[:2]) < MS_SSIM_LEAST_PX:
        return math.nan

    def gaussian(field: Field) -> Field:
        return ndimage.gaussian_filter(field, 1.5, radius=5, axes=(0, 1))[5:-5, 5:-5]

    x, y = reference / 255, image / 255
    terms = []
    for scale in range(len(SCALE_WEIGHTS)):
        product, squares, covariance, variances = _moments(x, y, gaussian)
        similarity = (covariance + 0.03**2) / (variances + 0.03**2)
        if scale == len(SCALE_WEIGHTS) - 1:
            similarity *= (product + 0.01**2) / (squares + 0.01**2)
        terms.append(max(similarity.mean(), 0))
        x, y = (block_mean(field, 2) for field in (x, y))
    return float(np.prod(np.power(terms, SCALE_WEIGHTS)))


def _ratio(above: Field, below: Field) -> Field:
    """`above / below`, and 1 where `below` vanishes: two windows that are both flat or black agree."""
    return np.divide(above, below, out=np.ones_like(above), where=below > 1e-6)


def _box(field: Field) -> Field:
    return ndimage.uniform_filter(field, UQI_PX, axes=(0, 1))


def uqi(reference: Image, image: Image) -> float:
    """The universal quality index (Wang and Bovik 2002), over every 8 px window of each channel."""
    product, squares, covariance, variances = _moments(reference.astype(float), image.astype(float), _box)
    return float((_ratio(product, squares) * _ratio(covariance, variances))[4:-3, 4:-3].mean())


def _relative_errors(reference: Image, image: Image) -> dict[str, float]:
    """ERGAS (Wald 2002) for equal resolutions, and RASE, both in per cent."""
    means = reference.mean(axis=(0, 1))
    errors = np.square(reference.astype(float) - image).mean(axis=(0, 1))
    return {
        "ergas": 100 * math.sqrt((errors / means**2).mean()) if means.all() else math.nan,
        "rase": 100 * math.sqrt(errors.mean()) / means.mean() if means.any() else math.nan,
    }


def as_published(reference: Image, image: Image) -> dict[str, float]:
    """ERGAS, RASE and UQI by the formulas of sewar 0.4.5, which fit Table I of Zhao et al.

    They take local means for local sums, so ERGAS and RASE gain a factor of 64 and UQI hardly sees
    structure. Their means also run across the channels, and ERGAS assumes a ratio of resolutions of 4.
    """
    x, y = reference.astype(float), image.astype(float)
    area = UQI_PX**2
    inside = np.s_[4:-4, 4:-4]
    errors = _box((x - y) ** 2)[inside].clip(min=0)
    means = ndimage.uniform_filter(x, UQI_PX)[inside] / area
    product, squares, covariance, variances = (field[inside] for field in _moments(x, y, _box))
    structure = _ratio(area * covariance + (area - 1) * product, area * variances + (area - 1) * squares)
    scores = {"ergas": math.nan, "rase": math.nan, "uqi": (_ratio(product, squares) * structure).mean()}
    if means.min() > 1e-9:
        scores["ergas"] = 400 * np.sqrt((errors / means**2).sum(axis=2)).mean()
        scores["rase"] = 100 * (np.sqrt(errors.mean(axis=2)) / means.mean(axis=2)).mean()
    return {f"{name}_as_published": float(value) for name, value in scores.items()}


def all_measures(reference: Image, image: Image) -> dict[str, float]:
    mse = float(np.square(reference.astype(float) - image).mean())
    measures = {"fsim": fsim, "psnr": psnr, "uqi": uqi, "ssim": ssim, "ms_ssim": ms_ssim}
    found = {name: measure(reference, image) for name, measure in measures.items()}
    errors = {"mse": mse, "rmse": math.sqrt(mse)} | _relative_errors(reference, image)
    return found | errors | as_published(reference, image)
