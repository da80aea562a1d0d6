"""The normalisation layers that Vasiljević et al. (2022) compare (section 3.2)."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from stainshift.config.models import Norm
from stainshift.networks.precision import own_precision
from stainshift.networks.tensors import channels_last


class PixelNorm(nn.LayerNorm):
    """Layer norm over the channels of each pixel alone, as Keras has it by default."""

    def forward(self, x: Tensor) -> Tensor:
        pixels = x.movedim(1, -1)
        if not x.is_cuda:
            return super().forward(pixels).movedim(-1, 1)
        # Autocast would widen the image to float32. The kernel sums in float32 anyway, but takes one format.
        weight, bias = self.weight.to(x.dtype), self.bias.to(x.dtype)
        with own_precision(x.device):
            return F.layer_norm(pixels, self.normalized_shape, weight, bias, self.eps).movedim(-1, 1)


def _group_means(values: Tensor, groups: int) -> Tensor:
    """Return (N, C, 1, 1) values with each replaced by the mean of its group of channels."""
    if groups == values.shape[1]:
        return values
    grouped = values.unflatten(1, (groups, -1))
    return grouped.mean(dim=2, keepdim=True).expand_as(grouped).flatten(1, 2)


class _ByChannelSums(torch.autograd.Function):
    """Group norm for a GPU's eager step. Images keep their layout and number format, and sums are float32.

    Each channel is summed apart, which fills a GPU even with one group and one image.
    """

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor, groups: int, eps: float) -> Tensor:
        variance, channel_mean = torch.var_mean(x.float(), dim=(2, 3), correction=0, keepdim=True)
        mean = _group_means(channel_mean, groups)
        inverse_sd = (_group_means(variance + (channel_mean - mean).square(), groups) + eps).rsqrt()
        context.save_for_backward(x, weight, mean, inverse_sd)
        context.groups = groups
        scale = weight.view(-1, 1, 1) * inverse_sd
        return torch.addcmul(bias.view(-1, 1, 1) - mean * scale, x, scale, out=torch.empty_like(x))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, mean, inverse_sd = context.saved_tensors
        gradient, centred, scale = gradients[0], x - mean, weight.view(-1, 1, 1) * inverse_sd
        of_bias = gradient.sum(dim=(2, 3), keepdim=True, dtype=torch.float32)
        of_weight = (centred * gradient).sum(dim=(2, 3), keepdim=True) * inverse_sd
        per_pixel = scale / -(x.shape[2] * x.shape[3])
        offset = _group_means(of_bias * per_pixel, context.groups)
        slope = _group_means(of_weight * per_pixel, context.groups) * inverse_sd
        through_moments = torch.addcmul(offset, centred, slope)
        of_x = torch.addcmul(through_moments, gradient, scale, out=torch.empty_like(x))
        return of_x, of_weight.sum(dim=0).flatten(), of_bias.sum(dim=0).flatten(), None, None


class _ByBatchNorm(torch.autograd.Function):
    """Group norm of one image, with a gradient made of batch norm's kernels."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor, groups: int, eps: float) -> Tensor:
        _, channels, height, width = x.shape
        y, *moments = torch.native_group_norm(x, weight, bias, 1, channels, height * width, groups, eps)
        context.save_for_backward(x, weight, *(m.repeat_interleave(channels // groups) for m in moments))
        context.groups = groups
        return y

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, mean, inverse_sd = context.saved_tensors
        gradient, groups = channels_last(gradients[0]), context.groups
        _, of_weight, of_bias = torch.ops.aten.native_batch_norm_backward(
            gradient, x, weight, None, None, mean, inverse_sd, True, 0, [False, True, True]
        )
        pooled = (torch.stack([of_weight, of_bias]) * weight).view(2, groups, -1).mean(dim=2)
        slope, offset = pooled.repeat_interleave(len(weight) // groups, dim=1) * -inverse_sd / x[0, 0].numel()
        of_x = F.batch_norm(x, mean, inverse_sd**-2, slope, offset, eps=1e-30)
        of_x.addcmul_(gradient, (weight * inverse_sd).to(x.dtype)[:, None, None])
        return of_x, of_weight, of_bias, None, None


class GroupNorm(nn.GroupNorm):
    """Group norm with quicker kernels.

    On a CPU, torch's own is many times slower than its batch norm for channels-last images. On a GPU, it
    turns them channels-first and, under autocast, into float32.
    """

    def from_channel_moments(self, x: Tensor) -> Tensor:
        """Group norm for the compiler: it stays channels-last, and fills a GPU even with one group.

        The sums are in float32 and about one of each channel's pixels, since a flat image's variance would
        otherwise be lost to rounding.
        """
        pivot = x[:, :, x.shape[2] // 2, x.shape[3] // 2, None, None].detach().float()
        centred = x - pivot
        shift = centred.mean(dim=(2, 3), keepdim=True)
        variance = (centred * centred).mean(dim=(2, 3), keepdim=True) - shift * shift
        if self.num_groups < self.num_channels:
            group_shift = _group_means(pivot + shift, self.num_groups) - pivot
            variance = _group_means(variance + (shift - group_shift) ** 2, self.num_groups)
            shift = group_shift
        scale = self.weight[:, None, None] * (variance.clamp(min=0) + self.eps).rsqrt()
        return (centred * scale + (self.bias[:, None, None] - shift * scale)).to(x.dtype)

    def from_channel_sums(self, x: Tensor) -> Tensor:
        """Return the group norm as a GPU's eager step computes it. Only `x` is kept for the gradient."""
        return _ByChannelSums.apply(x, self.weight, self.bias, self.num_groups, self.eps)

    def forward(self, x: Tensor) -> Tensor:
        if torch.compiler.is_compiling():
            return self.from_channel_moments(x)
        if x.is_cuda:
            return self.from_channel_sums(x)
        if not x.is_cpu or x[0, 0].numel() == 1:
            return super().forward(x)
        x = channels_last(x)
        return self._one(x) if len(x) == 1 else torch.cat([self._one(image) for image in x.split(1)])

    def _one(self, image: Tensor) -> Tensor:
        if self.num_groups == self.num_channels:
            return F.batch_norm(image, None, None, self.weight, self.bias, training=True, eps=self.eps)
        return _ByBatchNorm.apply(image, self.weight, self.bias, self.num_groups, self.eps)


def use_image_statistics(network: nn.Module) -> None:
    """Make trained batch norms use each image's own statistics, as in training with batches of one."""
    for name, layer in list(network.named_modules()):
        if isinstance(layer, nn.BatchNorm2d):
            own = GroupNorm(layer.num_features, layer.num_features)
            own.weight, own.bias = layer.weight, layer.bias
            network.set_submodule(name, own)


def norm_layer(norm: Norm, channels: int) -> nn.Module:
    """The layer of this norm. All but `none` learn a scale and an offset per channel.

    Instance norm is group norm with a group per channel, and layer norm is group norm with one group.
    Batch norm uses its running statistics at test time.
    """
    match norm:
        case "none":
            return nn.Identity()
        case "batch":
            return nn.BatchNorm2d(channels)
        case "instance":
            return GroupNorm(channels, channels)
        case "layer":
            return GroupNorm(1, channels)
        case "layer-per-pixel":
            return PixelNorm(channels)
        case _:
            return GroupNorm(int(norm.removeprefix("group")), channels)


class SlidingNorm(nn.Module):
    """A trained group norm that gives each pixel the statistics of the window around it.

    They are measured on a coarse grid and interpolated, so they change smoothly over an image of any size.
    """

    CELLS = 15

    def __init__(self, trained: nn.GroupNorm, window_px: int) -> None:
        super().__init__()
        self.trained = trained
        self.cell_px = max(1, round(window_px / self.CELLS))
        self.reach = round((window_px / self.cell_px - 1) / 2)

    def _local_mean(self, x: Tensor) -> Tensor:
        cells = F.avg_pool2d(x, self.cell_px, ceil_mode=True).unflatten(1, (self.trained.num_groups, -1))
        pooled = cells.mean(dim=2, keepdim=True).expand_as(cells).flatten(1, 2)
        size, reach = 2 * self.reach + 1, self.reach
        across = F.avg_pool2d(channels_last(pooled), (1, size), 1, (0, reach), count_include_pad=False)
        return F.avg_pool2d(across, (size, 1), 1, (reach, 0), count_include_pad=False)

    def forward(self, x: Tensor) -> Tensor:
        x, trained = x.float(), self.trained
        mean = self._local_mean(x)
        variance = (self._local_mean(x.square()) - mean.square()).clamp(min=0)
        scale = trained.weight[:, None, None] * (variance + trained.eps).rsqrt()
        offset = trained.bias[:, None, None] - mean * scale
        return self._per_pixel(offset, x).addcmul_(x, self._per_pixel(scale, x))

    def _per_pixel(self, cells: Tensor, image: Tensor) -> Tensor:
        enlarged = F.interpolate(cells, scale_factor=self.cell_px, mode="bilinear")
        return enlarged[..., : image.shape[-2], : image.shape[-1]]
