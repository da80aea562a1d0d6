"""Training the re-stainer to give back real patches of its destination stain. It sees no other stain."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from stainshift.config.methods.restainer import RestainerSettings
from stainshift.networks.encoder import encoder_or_stand_in
from stainshift.networks.painter import destained, detail, lamp
from stainshift.training.augment import RandomDraws, draw_orientations, turn_and_flip
from stainshift.training.patches import batch_indices
from stainshift.training.recipe import Batch, Losses, Recipe, TrainingData, adam, descend
from stainshift.translation.methods.restainer import Restainer

RUNS = 24
"""Patches are stored image by image, so each of so many runs of them comes from about one image."""
TINT_SCALE = 5
BLIND_SHARE = 0.12
"""The share of the patches that get no tokens. Translating needs to know what the tokens add."""
CONTRAST_WEIGHT = 3
WARM_UP_STEPS = 30


def _contrasts(rgb: Tensor) -> Tensor:
    """Return the local deviation of brightness and of two colours, at a fine and a coarse scale."""
    grey, (red, green, blue) = rgb.mean(dim=1, keepdim=True), rgb.split(1, dim=1)
    planes = torch.cat([grey, red - blue, green - grey], dim=1)
    details = torch.cat([detail(planes, cell_px) for cell_px in (2, 8)], dim=1)
    return (F.avg_pool2d(details**2, 16) + 1e-5).sqrt()


def _transmitted(stored: Tensor) -> Tensor:
    rgb = stored / 255
    return rgb / lamp(rgb)


def _tints(colours: Tensor, runs: Tensor) -> Tensor:
    """Return how the colour of each patch's run departs from that of the most usual run."""
    members = (runs[:, None] == runs).float()
    of_runs = members @ colours / members.sum(dim=1, keepdim=True)
    departures = (of_runs - of_runs.median(dim=0).values).abs().sum(dim=1)
    return TINT_SCALE * (of_runs - of_runs[departures.argmin(keepdim=True)])[..., None, None]


class RestainerTraining(Recipe):
    nearest: Tensor
    """(patches, rows, columns, neighbours): the exemplars that stand for each token."""
    tints: Tensor

    def __init__(
        self, settings: RestainerSettings, data: TrainingData, seed: int, device: torch.device
    ) -> None:
        super().__init__(data, seed, device)
        self.settings, self.epochs = settings, settings.epochs
        self.steps_per_epoch = math.ceil(settings.patches / settings.batch_size)
        encoder = encoder_or_stand_in(data.encoder, settings.frozen_encoder, device)
        self.restainer = Restainer(settings, encoder).to(device)
        self._describe_patches()
        self.optimisers = [adam(self.restainer.parameters(), betas=(0.9, 0.99))]

    def _describe_patches(self) -> None:
        """Choose the exemplars, and match each patch with those of other images, as in translating."""
        encoded, shades, colours = [], [], []
        for stored in self.data.train[0].batches(self.settings.batch_size, self.device):
            transmitted = _transmitted(stored)
            encoded.append(self.restainer.tokens(transmitted).half())
            shades.append(self.restainer.shades_of(transmitted).mean(dim=1))
            colours.append(transmitted.flatten(2).median(dim=2).values)
        tokens = torch.cat(encoded)
        runs = torch.arange(len(tokens), device=self.device) * RUNS // len(tokens)
        count = tokens[..., 0].numel()
        chosen = torch.randperm(max(count, self.settings.exemplars))[: self.settings.exemplars] % count
        chosen = chosen.to(self.device)
        self.restainer.exemplars.copy_(tokens.flatten(0, 2)[chosen])
        self.restainer.shades.copy_(torch.cat(shades).flatten()[chosen])
        of_exemplars = runs[chosen // self.settings.patch_tokens**2]
        nearest = [
            self.restainer.nearest(batch, handicap=2.0 * ((run - of_exemplars).abs() <= 1))
            for batch, run in zip(tokens.split(16), runs[:, None, None, None].split(16), strict=True)
        ]
        self.register_buffer("nearest", torch.cat(nearest))
        self.register_buffer("tints", _tints(torch.cat(colours), runs))

    def learning_rate(self, step: int) -> float:
        return self.settings.learning_rate * min(1, (step + 1) / WARM_UP_STEPS) * self.cosine_share(step)

    def read(self, step: int) -> Batch:
        indices = batch_indices(
            len(self.nearest), step=step, batch_size=self.settings.batch_size, seed=self.seed
        )
        return {"stored": self.data.train[0].read(indices, self.device), "indices": torch.tensor(indices)}

    def draw(self, step: int) -> Batch:
        patches = self.settings.batch_size
        return draw_orientations(patches) | {"blind": RandomDraws(patches, BLIND_SHARE).applies()}

    def update(self, batch: Batch) -> Losses:
        real = _transmitted(turn_and_flip(batch["stored"], batch))
        tokens = turn_and_flip(self.restainer.recalled(self.nearest[batch["indices"]]), batch)
        structure, tints = destained(real.mean(dim=1, keepdim=True)), self.tints[batch["indices"]]
        painted = self.restainer.painter(structure, tokens * ~batch["blind"], tints)
        colour, contrast = F.l1_loss(painted, real), F.l1_loss(_contrasts(painted), _contrasts(real))
        descend(self.optimisers[0], colour + CONTRAST_WEIGHT * contrast)
        return {"colour": colour, "contrast": contrast}

    def product(self) -> nn.Module:
        return self.restainer
