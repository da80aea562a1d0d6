"""The normalisation layers that the first paper compares (section 3.2)."""

from torch import Tensor, nn

from stainshift.study.settings import Norm


class PixelNorm(nn.LayerNorm):
    """Layer norm over the channels of each pixel alone, as Keras has it by default."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.movedim(1, -1)).movedim(-1, 1)


def use_image_statistics(network: nn.Module) -> None:
    """Make trained batch norms use each image's own statistics, as in training with batches of one."""
    for name, layer in list(network.named_modules()):
        if isinstance(layer, nn.BatchNorm2d):
            own = nn.GroupNorm(layer.num_features, layer.num_features)
            own.weight, own.bias = layer.weight, layer.bias
            network.set_submodule(name, own)


def norm_layer(norm: Norm, channels: int) -> nn.Module:
    """All but `none` learn a scale and an offset per channel.

    Instance norm is group norm with a group per channel, and layer norm is group norm with one group.
    Batch norm uses its running statistics at test time.
    """
    match norm:
        case "none":
            return nn.Identity()
        case "batch":
            return nn.BatchNorm2d(channels)
        case "instance":
            return nn.GroupNorm(channels, channels)
        case "layer":
            return nn.GroupNorm(1, channels)
        case "layer-per-pixel":
            return PixelNorm(channels)
        case _:
            return nn.GroupNorm(int(norm.removeprefix("group")), channels)
