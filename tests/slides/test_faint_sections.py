"""Sections that differ from the glass only by a step in brightness, and glass that is merely shaded."""

import numpy as np
import pytest
from scipy import ndimage

from pictures import facts_of, save, slide_of, tissue
from stainshift.config.patches import TissueSettings
from stainshift.slides.tissue.mask import find_tissue, overview

Y, X = np.indices((201, 301))
RADIUS = np.hypot(X - 170, Y - 95)
DISC, SPOT = RADIUS < 75, RADIUS < 12
VIGNETTE = 1 - 0.3 * (np.hypot(X - 150, Y - 100) / 180) ** 2


def scan(section, light=1.0, glass=242, depth=(10, 10, 10)):
    """A smooth section with one brown spot."""
    pixels = np.where(SPOT[..., None], tissue(*X.shape, (140, 90, 50)), glass - section[..., None] * depth)
    lit = ndimage.gaussian_filter(pixels * np.asarray(light)[..., None], (0.6, 0.6, 0))
    return np.rint(lit + np.random.default_rng(0).normal(0, 0.8, lit.shape)).clip(0, 255).astype(np.uint8)


def mask_of(folder, pixels):
    return find_tissue(overview(slide_of(folder, pixels, mpp=4)), TissueSettings()).mask


SECTIONS = {
    "grey": (DISC, {}),
    "bluish": (DISC, {"depth": (12, 11, 6)}),
    "on white": (DISC, {"glass": 255}),
    "under a dim lamp": (DISC, {"light": 0.75}),
    "vignetted": (DISC, {"light": VIGNETTE}),
    "cut by the edges": (np.hypot(X - 260, Y - 95) < 150, {}),
    "square": ((abs(X - 170) < 80) & (abs(Y - 95) < 60), {}),
    "in two pieces": (DISC | (np.hypot(X - 40, Y - 150) < 35), {}),
}


@pytest.mark.parametrize("name", SECTIONS)
def test_a_nearly_unstained_section_is_all_tissue(name, tmp_path):
    section, options = SECTIONS[name]
    mask = mask_of(tmp_path, scan(section, **options))
    assert mask[section].mean() > 0.97
    assert mask[~section].mean() < 0.05


SHADES = {
    "vignette": VIGNETTE,
    "soft shadow": 1 - 0.04 * ndimage.gaussian_filter(DISC.astype(float), 15),
    "stripes": 1 - 0.04 * (X // 80 % 2),
    "tiles": 1 - 0.04 * ((X // 40 + Y // 40) % 2),
    "coverslip": 1 - 0.04 * (X + Y / 6 > 100),
    "white fill": np.where(np.hypot(X // 16 * 16 - 162, Y // 16 * 16 - 87) < 80, 1, 1.1),
}


@pytest.mark.parametrize("name", SHADES)
def test_shaded_glass_is_no_tissue(name, tmp_path):
    assert not mask_of(tmp_path, scan(SPOT, SHADES[name]))[RADIUS > 18].any()


@pytest.mark.parametrize(
    ("pixels", "reading"),
    [(scan(DISC), "faint section"), (scan(DISC, depth=(14, 40, 20)), ""), (scan(SPOT, VIGNETTE), "")],
    ids=["faint", "stained", "shaded"],
)
def test_only_a_slide_whose_mask_needs_the_step_gets_another_key(pixels, reading, tmp_path):
    assert facts_of(save(tmp_path / "a.png", pixels), slide_mpp=4).image_reading == reading
