"""PixelCNN++'s output distribution: a mixture of logistics over the 256 levels of each channel.

`parameters` is (N, 10 K, H, W): for each of K components a logit, three means, three log scales, and three
coefficients by which red shifts green, and red and green shift blue. Pixels are (N, 3, H, W) in [-1, 1].
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from stainshift.networks.compiling import compiled_part

PARAMETERS_PER_MIXTURE = 10
HALF_LEVEL = 1 / 255


def _unpack(parameters: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Logits (N, K, H, W), then means, log scales and coefficients, each (N, 3, K, H, W)."""
    parts = parameters.float().contiguous().unflatten(1, (PARAMETERS_PER_MIXTURE, -1))
    logits, means, log_scales, coefficients = parts.split([1, 3, 3, 3], dim=1)
    return logits[:, 0], means, log_scales.clamp(min=-7), coefficients.tanh()


def log_probability(parameters: Tensor, pixels: Tensor) -> Tensor:
    """The natural logarithm of each pixel's probability, (N, H, W)."""
    logits, means, log_scales, coefficients = _unpack(parameters)
    x = pixels[:, :, None]
    red, green = x[:, 0], x[:, 1]
    red_to_green, red_to_blue, green_to_blue = coefficients.unbind(1)
    shifts = [torch.zeros_like(logits), red_to_green * red, red_to_blue * red + green_to_blue * green]
    offset = x - means - torch.stack(shifts, dim=1)
    sharpness = torch.exp(-log_scales)
    below_upper_edge = F.logsigmoid(sharpness * (offset + HALF_LEVEL))
    above_lower_edge = F.logsigmoid(-sharpness * (offset - HALF_LEVEL))
    # s(a) - s(b) = s(a) s(-b) (1 - exp(b - a)) for the logistic s. Unlike the difference itself, this
    # product stays exact far out in the tails.
    inner = below_upper_edge + above_lower_edge + torch.log(-torch.expm1(-2 * HALF_LEVEL * sharpness))
    darkest, brightest = x < -1 + HALF_LEVEL, x > 1 - HALF_LEVEL
    per_channel = torch.where(darkest, below_upper_edge, torch.where(brightest, above_lower_edge, inner))
    return torch.logsumexp(per_channel.sum(dim=1) + logits.log_softmax(dim=1), dim=1)


@compiled_part
def bits_per_dimension(parameters: Tensor, pixels: Tensor) -> Tensor:
    """Each image's negative log-likelihood per colour value, (N,)."""
    return -log_probability(parameters, pixels).mean(dim=(1, 2)) / (3 * math.log(2))


def draw(parameters: Tensor) -> Tensor:
    """One random value for every pixel, on the 256 levels."""
    logits, *rest = _unpack(parameters)
    component = torch.distributions.Categorical(logits=logits.movedim(1, -1)).sample()
    index = component[:, None, None].expand(-1, 3, 1, -1, -1)
    means, log_scales, coefficients = (values.gather(2, index)[:, :, 0] for values in rest)
    free = means + log_scales.exp() * torch.logit(torch.rand_like(means), eps=1e-6)

    def on_a_level(value: Tensor) -> Tensor:
        return ((value.clamp(-1, 1) + 1) * 127.5).round() / 127.5 - 1

    red = on_a_level(free[:, 0])
    green = on_a_level(free[:, 1] + coefficients[:, 0] * red)
    blue = on_a_level(free[:, 2] + coefficients[:, 1] * red + coefficients[:, 2] * green)
    return torch.stack([red, green, blue], dim=1)
