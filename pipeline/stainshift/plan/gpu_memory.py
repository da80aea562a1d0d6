"""How much of a GPU a job needs, judged from its networks' settings alone, so that planning needs no torch.

The figures are upper bounds for float32. They decide only which jobs share a GPU on a workstation.
"""

from stainshift.config.models import ModelSettings
from stainshift.config.patches import EncoderFacts
from stainshift.config.segmenters.tuned import TunedSettings
from stainshift.plan.jobs import EncodeJob, Job, SlideJob, TrainJob
from stainshift.plan.plan import Plan

INFERENCE_PX = 8 * 512**2
"""The most pixels that a GPU is given at a time for inference, unless a single window is larger."""
PROCESS_MB = 2000
"""CUDA's own needs in each process, and cuDNN's working space."""
BUSY_TRAINING_MB = 1000
"""A training with more activations than this keeps a GPU busy, so sharing would only slow it."""
MB_PER_VALUE = 4e-6


def _encoder_mb(facts: EncoderFacts) -> float:
    """Return the memory of its weights, and of the outputs of all blocks for a batch."""
    values = facts.blocks * facts.width * (12 * facts.width + 4 * INFERENCE_PX / facts.token_px**2)
    return values * MB_PER_VALUE


def _weights_mb(settings: ModelSettings) -> float:
    if settings.frozen_encoder:
        return _encoder_mb(settings.frozen_encoder)
    widest = getattr(settings, "width", 0) * 2 ** (getattr(settings, "levels", 4) - 1)
    return 80 * widest**2 * MB_PER_VALUE


def _features_mb(settings: ModelSettings, pixels: int) -> float:
    """Return the memory of one layer's output at full resolution."""
    return pixels * getattr(settings, "width", 3) * MB_PER_VALUE


def _activations_mb(settings: ModelSettings) -> float:
    """Return the memory of the layers' outputs that a training step keeps for the gradient."""
    pixels = getattr(settings, "batch_size", 1) * settings.input_px**2
    if isinstance(settings, TunedSettings):
        facts = settings.frozen_encoder
        block_mb = 16 * facts.width * pixels / facts.token_px**2 * MB_PER_VALUE
        return settings.tuned_blocks * block_mb + 5 * _features_mb(settings, pixels)
    return (40 + 90 * getattr(settings, "blocks", 0)) * _features_mb(settings, pixels)


def _training_mb(settings: ModelSettings) -> float | None:
    activations = _activations_mb(settings)
    copies_of_weights = 8  # Gradients, Adam's moments, and the state that a warm-up is rolled back to.
    return None if activations > BUSY_TRAINING_MB else activations + copies_of_weights * _weights_mb(settings)


def _inference_mb(networks: list[ModelSettings]) -> float:
    layers_alive = 12
    features = (_features_mb(network, max(INFERENCE_PX, network.input_px**2)) for network in networks)
    return layers_alive * max(features, default=0) + sum(map(_weights_mb, networks))


def needed_mb(plan: Plan, job: Job) -> float | None:
    """Return the memory that a job needs, or None if it should have whole GPUs."""
    if isinstance(job, SlideJob):
        return None
    if isinstance(job, TrainJob):
        mb = _training_mb(job.model.settings)
    elif isinstance(job, EncodeJob):
        mb = _encoder_mb(job.encoder)
    else:
        mb = _inference_mb([training.model.settings for training in plan.all_of(TrainJob, job.inputs)])
    return None if mb is None else PROCESS_MB + mb
