"""What the settings of all translation methods share. The built-in methods are in `methods/`."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from stainshift.config.models import ModelSettings
from stainshift.config.models import Presets as Presets
from stainshift.core.wording import counted, schedule


class MethodSettings(ModelSettings):
    """A translation method. `registry.register` gives it a section of the study file, and its names."""

    rule_name = "train_translator"
    summary = "Your own method."
    variant_titles: ClassVar[dict[str, str]] = {}
    """What the report calls those of its `named_variants` that are not named as its `kind`."""
    at_test_time: ClassVar[set[str]] = set()
    """The settings that change how a trained model is applied. They belong in `not_in_key` too."""
    fitted_per_slide: ClassVar[bool] = False
    """Whether it needs statistics of each image that it translates."""
    same_in_any_window: ClassVar[bool] = False
    """Whether a pixel's translation is the same wherever its window lies."""
    seamless_surplus: ClassVar[int] = 4
    """How many times a pixel of a whole slide goes through it, at most."""
    seeds: PositiveInt = 3
    """How often each training is repeated, from another random start. More give surer results."""

    @classmethod
    def named_variants(cls) -> dict[str, dict[str, Any]]:
        """Return the names that `methods` may list, each with the settings that it stands for."""
        return {cls.stated_kind(): {}}

    @classmethod
    def title_for(cls, name: str) -> str:
        """Return what the report calls the method of this name. A name that the user gave stays as it is."""
        if name not in cls.named_variants():
            return name
        return cls.title if name == cls.stated_kind() else cls.variant_titles.get(name, name)

    @property
    def window_px(self) -> int | None:
        """The side of the windows that it translates, between which there may be seams."""
        return None

    def described(self) -> str:
        """Return what follows "we" in the report's methods paragraph."""
        return f"trained {self.title} models with {counted(self.seeds, 'seed')}"

    def taught_by(self) -> str | None:
        """Return the method whose translations it learns from. Its recipe gets those and the real patches."""
        return None

    def seed_for(self, pupil_seed: int) -> int:
        """Return the seed that teaches another model's seed. Its seeds take turns."""
        return (pupil_seed - 1) % self.seeds + 1

    def snapshots(self) -> range:
        """Return the epochs before the last whose weights are stored."""
        return range(0)

    def stains_for(self, source: str, target: str, destination: str) -> tuple[str, ...]:
        """Return the stains that train the translator into `destination`, which is the source or target."""
        return (destination,)

    def destinations(self, stains: tuple[str, ...]) -> tuple[str, ...]:
        """Return the stains into which a model of these stains translates, which are the first of them."""
        return stains


class AdversarialSettings(MethodSettings):
    """What the methods with a PatchGAN discriminator share."""

    patch_px: PositiveInt
    discriminator_width: PositiveInt = 64
    """Filters in the discriminator's first layer."""
    discriminator_layers: Annotated[int, Field(ge=1, le=6)] = 3
    """The depth of the discriminator, the network that tells real from translated. Each layer halves the
    image."""
    patches: PositiveInt = 10_000
    """Training patches per stain. An epoch is one pass over them."""
    epochs: PositiveInt = 50
    """The length of the training, in passes over the training patches."""
    learning_rate: PositiveFloat = 2e-4
    """The learning rate at the start: how far the optimiser, Adam, moves the weights in a step."""

    @property
    def window_px(self) -> int:
        return self.patch_px

    def _trained(self, network: str, decay: str = "") -> str:
        return (
            f"trained {network} on {self.patches:,} patches of {self.patch_px} px per stain, "
            f"for {schedule(dict(self), decay)}, with {counted(self.seeds, 'seed')}"
        )

    @model_validator(mode="after")
    def _fits_the_discriminator(self) -> Self:
        if self.patch_px < (least := 3 * 2**self.discriminator_layers):
            raise ValueError(f"patch_px must be at least {least} for this many discriminator_layers")
        return self
