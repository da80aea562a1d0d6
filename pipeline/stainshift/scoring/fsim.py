"""The feature similarity index of colour images, FSIMc (Zhang et al. 2011), with that paper's constants."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

Field = NDArray[np.float64]
YIQ = np.array([[0.299, 0.587, 0.114], [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]])
SCHARR = np.outer([3, 10, 3], [1, 0, -1]) / 16
WAVELENGTHS_PX = (6, 12, 24, 48)
ORIENTATIONS = 4
TINY = 1e-9


def block_mean(field: Field, side: int) -> Field:
    """(H, W, C) shrunk by a whole factor, without the rows and columns that are left over."""
    rows, columns = field.shape[0] // side, field.shape[1] // side
    return field[: rows * side, : columns * side].reshape(rows, side, columns, side, -1).mean(axis=(1, 3))


@lru_cache(maxsize=2)
def _filter_bank(height: int, width: int) -> tuple[Field, Field]:
    """Log-Gabor filters (orientations, scales, H, W), and each orientation's gain on white noise.

    The gain takes the noise's mean square under the finest filter to that of the energy over all scales.
    """
    down, across = (fft.fftfreq(size) * size / (size - size % 2) for size in (height, width))
    frequency = down[:, None] + 1j * across
    radius = np.maximum(np.abs(frequency), TINY)
    spread = np.log(radius * np.reshape(WAVELENGTHS_PX, (-1, 1, 1))) / math.log(0.55)
    rings = np.exp(-(spread**2) / 2) / (1 + (radius / 0.45) ** 30)
    turns = np.exp(1j * math.pi * np.arange(ORIENTATIONS) / ORIENTATIONS)[:, None, None]
    fans = np.exp(-((np.angle(frequency * turns) * 1.2 * ORIENTATIONS / math.pi) ** 2) / 2)
    filters = fans[:, None] * rings
    kernels = fft.ifft2(filters.sum(axis=1), norm="ortho").real
    return filters, (kernels**2).sum(axis=(1, 2)) / (filters[:, 0] ** 2).sum(axis=(1, 2))


def _phase_congruency(luminance: Field) -> Field:
    """Kovesi's measure: how far the scales agree in phase, beyond what noise would give."""
    filters, noise_gain = _filter_bank(*luminance.shape)
    responses = fft.ifft2(fft.fft2(luminance) * filters)
    total = responses.sum(axis=1, keepdims=True)
    turned = responses * total.conj() / (np.abs(total) + TINY)
    energy = (turned.real - np.abs(turned.imag)).sum(axis=1)
    amplitudes = np.abs(responses)
    rayleigh = np.sqrt(noise_gain * np.median(amplitudes[:, 0] ** 2, axis=(1, 2)) / math.log(2))
    threshold = rayleigh * (math.sqrt(math.pi / 2) + 2 * math.sqrt(2 - math.pi / 2)) / 1.7
    above = (energy - threshold[:, None, None]).clip(min=0)
    return (above.sum(axis=0) + TINY) / (amplitudes.sum(axis=(0, 1)) + TINY)


def _features(rgb: NDArray[np.uint8]) -> Field:
    """Phase congruency, gradient, and the two chrominances."""
    side = max(1, round(min(rgb.shape[:2]) / 256))
    luminance, *chrominances = np.moveaxis(block_mean(rgb @ YIQ.T, side), 2, 0)
    gradient = np.hypot(*(ndimage.convolve(luminance, k, mode="constant") for k in (SCHARR, SCHARR.T)))
    return np.stack([_phase_congruency(luminance), gradient, *chrominances])


def fsim(reference: NDArray[np.uint8], image: NDArray[np.uint8]) -> float:
    x, y = _features(reference), _features(image)
    constants = np.reshape([0.85, 160, 200, 200], (4, 1, 1))
    phase, gradient, *colour = (2 * x * y + constants) / (x**2 + y**2 + constants)
    similarity = phase * gradient * np.abs(np.prod(colour, axis=0)) ** 0.03
    return float(np.average(similarity, weights=np.maximum(x[0], y[0])))
