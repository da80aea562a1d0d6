"""The re-stainer: it paints an image's structure as the most similar tissue of its own stain is coloured.

A pretrained encoder describes tissue much alike in every stain. Replacing its tokens by real ones of the
destination removes the rest of the difference, so the decoder gets from any stain what it got in training.
"""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from stainshift.config.methods.restainer import RestainerSettings
from stainshift.networks.encoder import Encoder, encoder_or_stand_in
from stainshift.networks.painter import Painter, destained, lamp, tissue_share
from stainshift.networks.precision import fast_convolutions
from stainshift.store.models import StoredModel
from stainshift.training.weights import load_weights
from stainshift.translation.blended import FixedWindows
from stainshift.translation.interface import Translator

NEIGHBOURS = 4
CHANNEL_PREFERENCE = 40


class Restainer(nn.Module):
    """(N, 3, patch_px, patch_px) RGB in [0, 1] to the same."""

    exemplars: Tensor
    """(count, features): tokens of real tissue in the destination stain."""
    shades: Tensor
    """(count,): how much brighter than its window each of them is."""

    def __init__(self, settings: RestainerSettings, encoder: Encoder) -> None:
        super().__init__()
        facts = settings.frozen_encoder
        self.emphasis = settings.emphasis
        self.window_tokens, self.encoder_px = settings.patch_tokens, settings.patch_tokens * facts.token_px
        encoder.use_quickest_attention()
        encoder.use_quick_layers()
        self._features = encoder.features
        self.painter = Painter(facts.features, settings.width)
        self.register_buffer("exemplars", torch.zeros(settings.exemplars, facts.features, dtype=torch.half))
        self.register_buffer("shades", torch.zeros(settings.exemplars))

    @torch.no_grad()
    def tokens(self, windows: Tensor) -> Tensor:
        """Return (N, rows, columns, features), less each window's mean, which tells of its stain."""
        scaled = F.interpolate(windows.clamp(0, 1), self.encoder_px, mode="bilinear", antialias=True)
        features = self._features(scaled)
        return (features - features.mean(dim=(2, 3), keepdim=True)).movedim(1, -1)

    def nearest(self, tokens: Tensor, handicap: Tensor | float = 0) -> Tensor:
        """Return the indices of each token's most similar exemplars, by cosine less `handicap`."""
        tokens, exemplars = (F.normalize(vectors.float(), dim=-1) for vectors in (tokens, self.exemplars))
        with fast_convolutions(tokens.device):
            cosines = tokens @ exemplars.T
        return (cosines.float() - handicap).topk(NEIGHBOURS).indices

    def recalled(self, nearest: Tensor) -> Tensor:
        """Return the mean of those exemplars, as (N, features, rows, columns)."""
        return self.exemplars[nearest].float().mean(dim=-2).movedim(-1, 1)

    def shades_of(self, windows: Tensor) -> Tensor:
        """Return how much brighter than its window each token is, by channel."""
        means = F.adaptive_avg_pool2d(windows, self.window_tokens)
        return means - means.mean(dim=(2, 3), keepdim=True)

    def _read(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        """Return each window's recalled tokens, and the weights of its channels in the grey that is painted.

        A channel weighs more if it is dark where the destination stain is. So a trichrome's blue membranes,
        which are dark only in the red channel, can turn black as they do in a silver stain.
        """
        nearest = self.nearest(self.tokens(windows))
        expected = self.shades[nearest].mean(dim=-1).flatten(1)[:, None]
        expected = expected - expected.mean(dim=2, keepdim=True)
        correlations = F.cosine_similarity(self.shades_of(windows).flatten(2), expected, dim=2)
        return self.recalled(nearest), (CHANNEL_PREFERENCE * correlations).softmax(dim=1)[..., None, None]

    def forward(self, rgb: Tensor) -> Tensor:
        exposure = lamp(rgb)
        transmitted = rgb / exposure
        tokens, channel_weights = self._read(transmitted)
        structure = destained((channel_weights * transmitted).sum(dim=1, keepdim=True))
        usual_tint = rgb.new_zeros(1, 3, 1, 1)
        blind, informed = (self.painter(structure, told, usual_tint) for told in (0 * tokens, tokens))
        painted = exposure * torch.lerp(blind, informed, self.emphasis)
        return torch.lerp(rgb, painted, tissue_share(transmitted)).clamp(0, 1)


def load(settings: RestainerSettings, weights: Path, destination: int, device: torch.device) -> Translator:
    folder = StoredModel(weights.parent).encoder_folder
    encoder = encoder_or_stand_in(folder, settings.frozen_encoder, device)
    return FixedWindows(settings.patch_px, load_weights(Restainer(settings, encoder), weights, device))
