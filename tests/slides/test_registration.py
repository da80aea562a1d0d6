"""Registering two scans of one piece of tissue."""

import numpy as np
import pytest
from scipy import ndimage
from skimage.transform import AffineTransform

from pictures import save
from stainshift.config.patches import TissueSettings
from stainshift.slides.registration import Unregistered, register
from stainshift.slides.slide import Slide
from stainshift.slides.synthetic.phantom import Patient, Section
from stainshift.slides.tissue.mask import find_tissue, overview


def section(seed, size_px=384):
    rng = np.random.default_rng(seed)
    return Section(Patient.draw(rng), size_px, rng).stained("PAS")


@pytest.fixture(scope="module")
def scan():
    return section(0)


def rescan(rgb, transform, size):
    """Other colours, and what lay at (x, y) lies at `transform` of it."""
    x, y = transform.inverse(np.indices(size)[::-1].reshape(2, -1).T + 0.5).T.reshape(2, *size) - 0.5
    channels = [ndimage.map_coordinates(rgb[..., c].astype(float), [y, x], mode="nearest") for c in range(3)]
    return (255 * (np.dstack(channels).clip(0, 255) / 255) ** (1.4, 0.8, 1.1)).astype(np.uint8)


def registered(folder, first, second, second_mpp=2):
    fixed, moving = Slide(save(folder / "a.png", first), 2), Slide(save(folder / "b.png", second), second_mpp)
    tissue = find_tissue(overview(fixed), TissueSettings())
    return register(fixed.at(2), moving.at(2), tissue)[0], tissue


@pytest.mark.parametrize(
    ("change", "size"),
    [
        ({"scale": 1.08, "translation": (7.3, -11.6)}, (415, 430)),
        ({"scale": (0.93, 0.925), "rotation": 0.03, "translation": (-20.4, 5.2)}, (340, 330)),
        ({"rotation": np.pi, "translation": (380.5, 390.25)}, (384, 384)),
    ],
)
def test_a_known_map_is_recovered_to_within_half_a_pixel(scan, change, size, tmp_path):
    truth = AffineTransform(**change)
    overlay, _ = registered(tmp_path, scan, rescan(scan, truth, size))
    corners = np.array([[0, 0], [0, 384], [384, 0], [384, 384]])
    assert np.abs(AffineTransform(overlay.matrix)(2 * corners) / 2 - truth(corners)).max() < 0.5


def test_patches_show_the_same_tissue_when_the_pixel_sizes_differ(scan, tmp_path):
    finer = rescan(scan, AffineTransform(scale=1.5, translation=(-30.5, 12)), (560, 520))
    overlay, tissue = registered(tmp_path, scan, finer, second_mpp=2 / 1.5)
    windows = overlay.windows(tissue, 96, 96, 100)
    assert len(windows) >= 5
    same_place = rescan(scan, AffineTransform(), (384, 384))
    for window in windows:
        patch, part = overlay.patch(window)[0], np.s_[window.y : window.y + 96, window.x : window.x + 96]
        np.testing.assert_array_equal(patch[..., :3], scan[part])
        assert np.abs(patch[..., 3:].astype(int) - same_place[part]).mean() < 2.5


def test_an_image_larger_than_the_overview_is_refined_level_by_level(tmp_path):
    large = ndimage.zoom(section(1), (4, 4, 1), order=1)
    large = (
        large + ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 25, large.shape[:2]), 1)[..., None]
    ).clip(0, 255)
    large = large.astype(np.uint8)
    overlay, _ = registered(tmp_path, large, large[37:, 101:])
    np.testing.assert_allclose(overlay.matrix[:2], [[1, 0, -202], [0, 1, -74]], atol=0.2)


def test_a_patch_whose_tissue_differs_is_left_out(scan, tmp_path):
    folded = scan.copy()
    folded[96:192, 96:192] = section(1)[96:192, 96:192]
    overlay, tissue = registered(tmp_path, scan, folded)
    assert [(w.x, w.y) for w in overlay.windows(tissue, 96, 96, 100) if overlay.patch(w) is None] == [
        (96, 96)
    ]


@pytest.mark.parametrize("other", ["other tissue", "blank", "mirrored"])
def test_what_does_not_match_is_refused(scan, other, tmp_path):
    images = {"other tissue": section(1), "blank": np.full_like(scan, 240), "mirrored": scan[::-1].copy()}
    with pytest.raises(Unregistered):
        registered(tmp_path, scan, images[other])
