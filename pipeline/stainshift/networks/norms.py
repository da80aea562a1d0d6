"""The normalisation layers that the first paper compares (section 3.2)."""

from torch import nn

from stainshift.study.settings import Norm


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
        case _:
            return nn.GroupNorm(int(norm.removeprefix("group")), channels)
