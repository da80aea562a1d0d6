"""Tissue of two known dyes, and classical normalisers fitted to it."""

from functools import partial

import numpy as np
import torch

from stainshift.config.model_spec import ModelSpec
from stainshift.config.registry import method_kinds
from stainshift.store.models import StoredModel
from stainshift.translation.classical import fit_reference, statistics_for
from stainshift.translation.interface import SlideInfo, load_translator

CLASSICAL = "reinhard", "macenko", "vahadane"
DYES = np.array([[0.65, 0.70, 0.29], [0.21, 0.90, 0.38]])
OTHER_DYES = np.array([[0.52, 0.76, 0.39], [0.16, 0.80, 0.58]])


def two_dyes(dyes, strength=1, seed=0):
    """(96, 96, 3). As in tissue, most pixels are mostly one dye."""
    rng = np.random.default_rng(seed)
    amounts = rng.dirichlet([0.25, 0.25], (96, 96)) * rng.uniform(0.6, 1.8, (96, 96, 1)) * strength
    unit = dyes / np.linalg.norm(dyes, axis=1, keepdims=True)
    return np.rint(256 * np.exp(-amounts @ unit) - 1).astype(np.uint8)


def statistics_of(kind, rgb):
    return statistics_for(kind).fit(torch.tensor(rgb).flatten(0, 1)).tolist()


def for_image(normaliser, statistics):
    return normaliser.for_slide(SlideInfo("image", 1, statistics))


def normaliser_to(kind, reference, folder):
    """From an image's statistics to its translator."""
    model = ModelSpec(name=kind, key="0" * 12, settings=method_kinds()[kind](), seed=1, stains=("A",), mpp=1)
    stored = StoredModel(folder / "model")
    fit_reference(model, np.dstack([reference, np.ones_like(reference[..., 0])])[None], stored)
    return partial(for_image, load_translator(stored.folder, 0, torch.device("cpu")))


def applied(translator, rgb):
    return translator(torch.tensor(rgb).permute(2, 0, 1)[None])[0].permute(1, 2, 0).numpy()
