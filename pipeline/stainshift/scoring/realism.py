"""How far two sets of features lie apart. On an encoder's features, these are not Inception's KID and FID."""

import numpy as np
from numpy.typing import NDArray

Features = NDArray[np.floating]
"""(N, channels)."""
MOST_VECTORS = 3000


def _thinned(features: Features) -> Features:
    return features[:: len(features) // MOST_VECTORS + 1].astype(np.float64)


def kernel_distance(real: Features, translated: Features) -> float:
    """KID: the unbiased squared maximum mean discrepancy, with a cubic kernel (Bińkowski et al. 2018)."""
    if min(len(real), len(translated)) < 2:
        return np.nan
    real, translated = _thinned(real), _thinned(translated)

    def kernel(first: Features, second: Features) -> Features:
        return (first @ second.T / first.shape[1] + 1) ** 3

    def within(features: Features) -> float:
        values = kernel(features, features)
        return (values.sum() - values.trace()) / (len(features) * (len(features) - 1))

    return float(within(real) + within(translated) - 2 * kernel(real, translated).mean())


def frechet_distance(real: Features, translated: Features) -> float:
    """Between Gaussians that are fitted to the two (Heusel et al. 2017). It falls as the sets grow."""
    if min(len(real), len(translated)) < 2:
        return np.nan
    real, translated = _thinned(real), _thinned(translated)
    first, second = ((own - own.mean(axis=0)) / np.sqrt(len(own) - 1) for own in (real, translated))
    # Each covariance is RᵀR, with R from a QR decomposition. This is the trace of the root of their product.
    roots = np.linalg.qr(first).R, np.linalg.qr(second).R
    shared = np.linalg.svdvals(roots[0] @ roots[1].T).sum()
    shift = np.sum((real.mean(axis=0) - translated.mean(axis=0)) ** 2)
    return float(max(0, shift + np.sum(first**2) + np.sum(second**2) - 2 * shared))
