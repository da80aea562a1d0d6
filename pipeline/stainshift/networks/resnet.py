"""ResNet34 (He et al. 2016)."""

from torch import Tensor, nn

from stainshift.networks.compiling import compiled_part
from stainshift.networks.precision import fast_convolutions
from stainshift.networks.tensors import channels_last

BLOCKS = (3, 4, 6, 3)


def _normed(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)
    nn.init.kaiming_normal_(conv.weight, mode="fan_out", nonlinearity="relu")
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


class Block(nn.Module):
    """A residual block. One that widens the channels also halves the image.

    Its shortcut takes every second pixel itself. Given that stride, a 1 × 1 convolution of few channels
    corrupts memory and gradients on a CPU (https://github.com/uxlfoundation/oneDNN/issues/6035).
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.stride = stride = 1 if inputs == outputs else 2
        self.body = nn.Sequential(
            _normed(inputs, outputs, 3, stride), nn.ReLU(inplace=True), _normed(outputs, outputs, 3)
        )
        self.shortcut = nn.Identity() if stride == 1 else _normed(inputs, outputs, 1)

    @compiled_part
    def forward(self, x: Tensor) -> Tensor:
        return (self.shortcut(x[..., :: self.stride, :: self.stride]) + self.body(x)).relu()


class ResNet34(nn.Module):
    """(N, 3, H, W) in [0, 1] to (N, classes) logits."""

    def __init__(self, *, classes: int, width: int) -> None:
        super().__init__()
        widths = [width * 2**stage for stage, count in enumerate(BLOCKS) for _ in range(count)]
        self.features = nn.Sequential(
            _normed(3, width, 7, 2),
            nn.ReLU(inplace=True),
            nn.MaxPool2d(3, 2, padding=1),
            *map(Block, [width, *widths], widths),
        )
        self.head = nn.Linear(widths[-1], classes)

    def forward(self, rgb: Tensor) -> Tensor:
        with fast_convolutions(rgb.device):
            features = self.features(channels_last(2 * rgb - 1))
        return self.head(features.float().mean(dim=(2, 3)))
