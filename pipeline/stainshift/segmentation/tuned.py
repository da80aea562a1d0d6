"""A segmenter of a pretrained encoder whose last blocks are tuned, and a decoder that sees pixels."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from stainshift.config.segmenters.tuned import TunedSettings
from stainshift.core.hashing import KEY_LENGTH
from stainshift.networks.decoder import Decoder
from stainshift.networks.encoder import Encoder, load_encoder
from stainshift.networks.precision import fast_convolutions
from stainshift.segmentation.familiarity import Familiarity
from stainshift.segmentation.interface import Maps, Output, Segmenter
from stainshift.store.models import StoredModel
from stainshift.training.weights import load_weights


class Seen(NamedTuple):
    fine: Tensor
    """(N, classes + 1, H, W): the logits of the classes, and last that of lying in an object's core."""
    coarse: Tensor
    """The same from the tokens alone."""
    general: Tensor
    """(N, width, rows, columns): the features of the earlier of the two blocks, which tuning changes less."""


def _by_content(block: nn.Module) -> nn.ParameterDict:
    """Return a pretrained block's parameters, each named by the hash of its values.

    `transformers` renames and reorders its modules from one version to the next, and stored models must open
    in all of them. Equal parameters are told apart by their order.
    """
    named, seen = {}, Counter[str]()
    for parameter in block.parameters():
        content = b"" if parameter.is_meta else parameter.detach().cpu().numpy().tobytes()
        name = hashlib.sha256(content).hexdigest()[:KEY_LENGTH]
        named[f"{name}-{seen[name]}"] = parameter
        seen[name] += 1
    return nn.ParameterDict(sorted(named.items()))


class TunedSegmenter(Segmenter):
    """Its weights are only those that learn. The rest of the encoder is kept beside them, as it came."""

    window_per_core = True

    def __init__(self, settings: TunedSettings, encoder: Encoder) -> None:
        super().__init__()
        facts = settings.frozen_encoder
        self.window_px, self.scored_px = settings.window_px, settings.scored_px
        self.mpp, self.token_px, self.encoder_width = settings.mpp, facts.token_px, facts.width
        encoder.use_quickest_attention()
        self._features = encoder.features
        self.blocks = nn.ModuleList(map(_by_content, encoder.last_blocks(settings.tuned_blocks)))
        self.blocks.requires_grad_(True)
        self.decoder = Decoder(facts.features, settings.width, settings.outputs + 1)
        self.familiarity = Familiarity(facts.width)

    def see(self, rgb: Tensor, feature_weights: Tensor | float = 1) -> Seen:
        features = self._features(rgb)
        with fast_convolutions(rgb.device):
            fine, coarse = self.decoder(rgb, features * feature_weights)
        return Seen(fine, coarse, features[:, : self.encoder_width])

    def with_features(self, rgb: Tensor) -> Output:
        seen = self.see(rgb)
        return Output(seen.fine[:, :-1], seen.general)

    def forward(self, rgb: Tensor) -> Tensor:
        return self.with_features(rgb).logits

    def _maps(self, rgb: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        seen = self.see(rgb)
        return seen.fine[:, :-1], seen.fine[:, -1:], self.familiarity(seen.general, self.token_px)

    @classmethod
    def maps_of_all(cls, seeds: Sequence[Self], rgb: Tensor) -> Maps:
        return Maps(*map(torch.stack, zip(*(seed._maps(rgb) for seed in seeds), strict=True)))


def load(settings: TunedSettings, stored: StoredModel, device: torch.device) -> TunedSegmenter:
    encoder = load_encoder(stored.encoder_folder, settings.frozen_encoder, device)
    segmenter = load_weights(TunedSegmenter(settings, encoder), stored.weights, device)
    encoder.use_quick_layers()
    return segmenter
