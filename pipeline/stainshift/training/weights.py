"""Weights and checkpoints on the disk. Loading either runs no code from the file."""

import io
import logging
import pickle
import zipfile
from pathlib import Path
from typing import Any, TypeVar

import safetensors.torch
import torch
from torch import Tensor, nn

from stainshift.config.model_spec import ModelSpec
from stainshift.core.errors import Problem
from stainshift.core.files import write_bytes, write_text
from stainshift.store.models import EMPTY_HISTORY, FORMAT, ModelCard, StoredModel, require_known_format

Network = TypeVar("Network", bound=nn.Module)
log = logging.getLogger(__name__)


def copy_weights(network: nn.Module) -> dict[str, Tensor]:
    return {name: value.to("cpu", copy=True).contiguous() for name, value in network.state_dict().items()}


def save_weights(path: Path, weights: dict[str, Tensor]) -> None:
    # The library's own writer makes files that only their owner can read.
    write_bytes(path, safetensors.torch.save(weights))


def store_untrained(
    model: ModelSpec, weights: dict[str, Tensor], stored: StoredModel, seconds: float
) -> None:
    """Finish a model that takes no training step."""
    write_text(stored.history, EMPTY_HISTORY)
    save_weights(stored.weights, weights)
    card = ModelCard(
        model=model, steps=0, kept_epoch=0, validation_loss=None, seconds=round(seconds, 1), devices=()
    )
    write_text(stored.card_file, card.model_dump_json(indent=2))


def load_weights(network: Network, path: Path, device: torch.device) -> Network:
    """The network with these weights, ready for inference."""
    try:
        network.load_state_dict(safetensors.torch.load_file(path))
    except (safetensors.SafetensorError, RuntimeError) as error:
        raise Problem(
            f"{path} is damaged ({error}). Restore it from a backup, or delete it to train the model again."
        ) from None
    return network.to(device).eval().requires_grad_(False)


def save_checkpoint(stored: StoredModel, step: int, state: dict[str, Any]) -> None:
    """Write a checkpoint, and only then drop all but the one before it."""
    content = io.BytesIO()
    torch.save({"format": FORMAT, **state}, content)
    write_bytes(stored.checkpoint(step), content.getbuffer())
    earlier = [other for other in stored.checkpoint_steps() if other < step]
    for other in earlier[1:]:
        stored.checkpoint(other).unlink(missing_ok=True)


def newest_checkpoint(stored: StoredModel) -> dict[str, Any] | None:
    """The newest checkpoint that is whole."""
    for step in stored.checkpoint_steps():
        path = stored.checkpoint(step)
        try:
            with zipfile.ZipFile(path) as archive:
                if archive.testzip():  # torch does not compare the checksums that it writes.
                    raise zipfile.BadZipFile("wrong checksum")
            state = torch.load(path, map_location="cpu", weights_only=True)
        except (zipfile.BadZipFile, pickle.UnpicklingError) as error:
            log.warning("%s is damaged (%s). Going back to the checkpoint before it.", path, error)
            continue
        require_known_format(state["format"], path)
        return state
    return None
