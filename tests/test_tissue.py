import numpy as np
import pytest
import shapely

from pictures import slide_of, tissue
from stainshift.slides.annotations import Annotation
from stainshift.slides.patches import background_windows, cut, object_windows, uniform_windows
from stainshift.slides.tissue import Tissue, find_tissue, overview
from stainshift.study.labels import IGNORED, OBJECT
from stainshift.study.settings import TissueSettings

Y, X = np.indices((300, 400))
DISC = np.hypot(X - 230, Y - 140) < 100
LIGHTING = {
    "white": 1,
    "grey": 0.65,
    "vignetted": (1 - 0.35 * (np.hypot(X - 200, Y - 150) / 250) ** 2)[..., None],
    "yellowish": np.array([0.95, 0.92, 0.8]),
}
TISSUES = {"dark": ((150, 80, 140), 0.15), "pale IHC": ((226, 228, 236), 0.03)}


def mask_of(folder, pixels, **settings):
    slide = slide_of(folder, np.clip(pixels, 0, 255).astype(np.uint8), mpp=4)
    return find_tissue(overview(slide), TissueSettings(**settings)).mask


@pytest.mark.parametrize("stain", TISSUES)
@pytest.mark.parametrize("lighting", LIGHTING)
def test_tissue_is_told_from_glass(stain, lighting, tmp_path):
    pixels = np.where(DISC[..., None], tissue(300, 400, *TISSUES[stain]), 245) * LIGHTING[lighting]
    mask = mask_of(tmp_path, pixels + np.random.default_rng(0).normal(0, 1, pixels.shape))
    assert mask[DISC].mean() > 0.98
    assert mask[~DISC].mean() < 0.03


@pytest.mark.parametrize("stain", TISSUES)
def test_a_field_without_glass_is_all_tissue_except_by_the_papers_rule(stain, tmp_path):
    field = tissue(300, 400, *TISSUES[stain])
    assert mask_of(tmp_path, field).all()
    assert mask_of(tmp_path, field * np.where(DISC, 0.7, 1)[..., None], rule="mean").mean() < 0.5


@pytest.mark.parametrize("level", [255, 200])
def test_empty_glass_has_no_tissue(level, tmp_path):
    assert not mask_of(tmp_path, np.full((300, 400, 3), level)).any()


def centres(windows):
    return np.array([(w.x + w.width / 2, w.y + w.height / 2) for w in windows])


def test_patches_are_uniform_over_the_tissue(tmp_path):
    view, mask = slide_of(tmp_path, tissue(300, 400)).at(1), np.zeros((30, 40), bool)
    mask[5:25, 5:10] = mask[5:25, 20:35] = True
    windows = uniform_windows(view, Tissue(mask, 10), patch_px=32, count=2000, rng=np.random.default_rng(0))
    x, y = centres(windows).T
    assert (((x >= 50) & (x <= 100) | (x >= 200) & (x <= 350)) & (y >= 50) & (y <= 250)).all()
    assert ((x < 150).mean(), (y < 150).mean()) == pytest.approx((0.25, 0.5), abs=0.03)


def test_unet_patches_are_centred_on_objects_or_on_annotated_tissue_outside_them(tmp_path):
    view, everywhere = slide_of(tmp_path, tissue(300, 400)).at(2), Tissue(np.ones((30, 40), bool), 10)
    objects = [shapely.box(40, 40, 120, 120), shapely.box(300, 40, 340, 80)]
    annotation = Annotation(objects, [shapely.box(0, 0, 200, 300)], [shapely.box(0, 200, 200, 300)])
    (on_object,) = object_windows(view, annotation, patch_px=160)
    assert centres([on_object]).tolist() == [[40, 40]]
    labels = cut(view, on_object, annotation)[..., 3]
    assert (labels[80, 80], labels[80, 150], labels[150, 80]) == (OBJECT, IGNORED, IGNORED)

    rng = np.random.default_rng(0)
    points = 2 * centres(background_windows(view, everywhere, annotation, patch_px=16, count=500, rng=rng))
    allowed = (shapely.box(0, 0, 200, 200) - objects[0]).buffer(1.5)
    assert len(points) == 500
    assert shapely.contains_xy(allowed, *points.T).all()
