"""The training of RestainNet and STST: a U-Net learns adversarially to restore one stain's colours."""

import math

import torch
from torch import Tensor, nn

from stainshift.config.methods.colouring import ColouringSettings
from stainshift.networks.gan import Discriminator, log_loss
from stainshift.training.patches import Patches, batch_indices
from stainshift.training.recipe import Batch, Losses, Recipe, TrainingData, adam, descend, frozen


class Colouring(Recipe):
    def __init__(
        self,
        settings: ColouringSettings,
        data: TrainingData,
        seed: int,
        device: torch.device,
        *,
        network: nn.Module,
        discriminator_channels: int,
        adversarial_weight: float,
    ) -> None:
        super().__init__(data, seed, device)
        self.schedule, self.adversarial_weight = settings, adversarial_weight
        self.epochs = settings.epochs
        self.steps_per_epoch = math.ceil(settings.patches / settings.batch_size)
        self.restainer = network
        self.discriminator = Discriminator(
            width=settings.discriminator_width,
            layers=settings.discriminator_layers,
            norm="instance",
            channels=discriminator_channels,
        )
        self.to(device)
        self.optimisers = [
            adam(network.parameters(), betas=(0.5, 0.999)) for network in (self.restainer, self.discriminator)
        ]

    def reconstruction(self, rgb: Tensor, made: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """The weighted loss of the network's output for these images, and its parts."""
        raise NotImplementedError

    def discriminator_inputs(self, rgb: Tensor, made: Tensor) -> tuple[Tensor, Tensor]:
        """What the discriminator sees of the real images, and of the network's output."""
        raise NotImplementedError

    def learning_rate(self, step: int) -> float:
        decays = step // (self.steps_per_epoch * self.schedule.decay_epochs)
        return self.schedule.learning_rate * self.schedule.decay**decays

    def read(self, step: int) -> Batch:
        patches = self.data.train[0]
        indices = batch_indices(len(patches), step=step, batch_size=self.schedule.batch_size, seed=self.seed)
        return {"stored": patches.read(indices, self.device)}

    def update(self, batch: Batch) -> Losses:
        rgb = batch["stored"] / 255
        discriminator = self.discriminator
        made = self.restainer(rgb)
        weighted, losses = self.reconstruction(rgb, made)
        real, fake = self.discriminator_inputs(rgb, made)
        with frozen(discriminator):
            adversarial = log_loss(discriminator(fake), 1)
        descend(self.optimisers[0], weighted + self.adversarial_weight * adversarial)

        discriminator_loss = (
            log_loss(discriminator(real), 1) + log_loss(discriminator(fake.detach()), 0)
        ) / 2
        descend(self.optimisers[1], discriminator_loss)
        return {**losses, "adversarial": adversarial, "discriminator": discriminator_loss}

    def validation_loss(self, patches: Patches) -> float:
        """The mean reconstruction loss. The adversarial term would change with the discriminator."""
        batches = (stored / 255 for stored in patches.batches(self.schedule.batch_size, self.device))
        total = sum(len(rgb) * float(self.reconstruction(rgb, self.restainer(rgb))[0]) for rgb in batches)
        return total / len(patches)

    def product(self) -> nn.Module:
        return self.restainer
