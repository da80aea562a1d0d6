"""The recipe of the ResNet34 that learns from normalised images (Zhao et al., section IV-D)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from stainshift.config.tasks import ClassifierSettings
from stainshift.core.class_scores import confusion, macro_scores
from stainshift.networks.resnet import ResNet34
from stainshift.training.augment import draw_orientations, turn_and_flip
from stainshift.training.patches import Patches, batch_indices
from stainshift.training.recipe import Batch, Losses, Recipe, TrainingData, adam, descend


def classifier(settings: ClassifierSettings) -> ResNet34:
    return ResNet34(classes=len(settings.labels or ()), width=settings.width)


def _classes(stored: Tensor) -> Tensor:
    return stored[:, 3, 0, 0].long()


class ClassifierTraining(Recipe):
    def __init__(
        self, settings: ClassifierSettings, data: TrainingData, seed: int, device: torch.device
    ) -> None:
        super().__init__(data, seed, device)
        self.settings = settings
        self.epochs = settings.epochs
        self.steps_per_epoch = settings.steps_per_epoch or math.ceil(len(data.train[0]) / settings.batch_size)
        self.classifier = classifier(settings).to(device)
        self.optimisers = [adam(self.classifier.parameters())]

    def learning_rate(self, step: int) -> float:
        return self.settings.learning_rate * self.cosine_share(step)

    def read(self, step: int) -> Batch:
        patches = self.data.train[0]
        indices = batch_indices(len(patches), step=step, batch_size=self.settings.batch_size, seed=self.seed)
        return {"stored": patches.read(indices, self.device)}

    def draw(self, step: int) -> Batch:
        return draw_orientations(self.settings.batch_size)

    def update(self, batch: Batch) -> Losses:
        stored = turn_and_flip(batch["stored"], batch)
        loss = F.cross_entropy(self.classifier(stored[:, :3] / 255), _classes(stored))
        descend(self.optimisers[0], loss)
        return {"cross_entropy": loss}

    def validation_loss(self, patches: Patches) -> float:
        """One minus the macro F1."""
        true, predicted = [], []
        for stored in patches.batches(self.settings.batch_size, self.device):
            true += _classes(stored).tolist()
            predicted += self.classifier(stored[:, :3] / 255).argmax(dim=1).tolist()
        return 1 - macro_scores(confusion(true, predicted, self.classifier.head.out_features))["f1"]

    def product(self) -> nn.Module:
        return self.classifier
