from collections import Counter

import numpy as np
import pytest
import shapely
from PIL import Image
from scipy import ndimage

from pictures import facts_of, save, slide_of, tissue
from stainshift.config.patches import TissueSettings
from stainshift.core.labels import IGNORED, OBJECT
from stainshift.slides.annotations.annotation import Annotation
from stainshift.slides.patches import background_windows, cut, object_windows, uniform_windows
from stainshift.slides.slide import Slide, Window
from stainshift.slides.tissue.mask import Tissue, find_tissue, overview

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
@pytest.mark.parametrize("rule", ["stained", "texture"])
def test_tissue_is_told_from_glass(rule, stain, lighting, tmp_path):
    pixels = np.where(DISC[..., None], tissue(300, 400, *TISSUES[stain]), 245) * LIGHTING[lighting]
    mask = mask_of(tmp_path, pixels + np.random.default_rng(0).normal(0, 1, pixels.shape), rule=rule)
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


def section(stain=TISSUES["dark"], glass=243):
    return np.where(DISC[..., None], tissue(300, 400, *stain), glass).astype(float)


def scanned(pixels):
    blurred = ndimage.gaussian_filter(pixels, (0.6, 0.6, 0))
    return blurred + np.random.default_rng(0).normal(0, 0.8, pixels.shape)


STROKE = abs(X - 60 - 15 * np.sin(Y / 40)) < 20
ARTEFACTS = {
    "green pen": (STROKE, (30, 130, 90)),
    "blue pen": (STROKE, (40, 70, 170)),
    "black pen": (STROKE, (50, 50, 55)),
    "red pen": (STROKE, (205, 45, 55)),
    "pen that touches the tissue": (abs(np.hypot(X - 230, Y - 140) - 115) < 15, (30, 130, 90)),
    "near-black border": ((X < 70) | (Y > 270), (14, 12, 15)),
    "coverslip edge": (abs(X - 50 - Y / 6) < 6, (110, 110, 112)),
}


@pytest.mark.parametrize("name", ARTEFACTS)
def test_ink_borders_and_coverslip_edges_are_not_tissue(name, tmp_path):
    place, colour = ARTEFACTS[name]
    streaks = 1 + 0.1 * np.sin(X / 6)[..., None]
    pixels = scanned(np.where((place & ~DISC)[..., None], colour * streaks, section()))
    mask = mask_of(tmp_path, pixels)
    assert mask[DISC].mean() > 0.94
    assert mask[place & ~DISC].mean() < 0.02
    assert mask_of(tmp_path, pixels, rule="texture")[place].mean() > 0.9


@pytest.mark.parametrize(
    "stain",
    [
        ((50, 80, 160), 0.15),
        ((45, 42, 50), 0.3),
        ((170, 40, 55), 0.15),
        ((220, 110, 190), 0),
        ((140, 90, 50), 0),
    ],
    ids=["trichrome", "silver", "muscle", "even eosin", "even DAB"],
)
def test_tissue_of_an_inks_colour_or_evenness_stays(stain, tmp_path):
    assert mask_of(tmp_path, scanned(section(stain)))[DISC].mean() > 0.99


def test_a_cast_within_the_tissue_and_a_thin_stained_strip_stay(tmp_path):
    pixels, cast, strip = section(), np.hypot(X - 230, Y - 140) < 40, abs(X - 50) < 6
    pixels[cast] = 40, 70, 170
    pixels[strip] = tissue(300, 400)[strip]
    assert mask_of(tmp_path, scanned(pixels))[cast | strip].all()


@pytest.mark.parametrize("glass", [241, 255])
def test_smooth_pale_tissue_is_kept(glass, tmp_path):
    pixels = scanned(section(((226, 227, 236), 0.012), glass))
    mask = mask_of(tmp_path, pixels)
    assert (mask[DISC].mean(), mask[~DISC].mean()) == pytest.approx((1, 0), abs=0.04)
    assert mask_of(tmp_path, pixels, rule="texture")[DISC].mean() < 0.5


def test_a_corner_of_glass_is_found_and_a_lumen_of_its_size_is_not(tmp_path):
    pixels, corner, lumen = tissue(300, 400).astype(float), X + Y < 45, np.hypot(X - 200, Y - 150) < 18
    pixels[corner | lumen] = 243
    mask = mask_of(tmp_path, scanned(pixels))
    assert mask[corner].mean() < 0.25
    assert mask[~corner].all()


def test_dim_glass_in_a_black_fill_is_brightfield(tmp_path):
    pixels = section() * 0.58 * (np.hypot(X - 230, Y - 140) < 125)[..., None]
    facts = facts_of(save(tmp_path / "a.png", pixels.astype(np.uint8)), slide_mpp=4)
    assert facts.tissue_fraction == pytest.approx(DISC.mean(), abs=0.015)


@pytest.mark.study
@pytest.mark.parametrize(
    ("images", "masks", "mpp", "most_whole"),
    [
        ("kidney/images", "kidney/masks/{}.png", 0.5, 40),
        ("aidpath/images", "aidpath/masks/{}.png", 0.5, 2),
        ("glas", "glas/{}_anno.png", 0.62, 145),
    ],
)
def test_real_masks_find_the_glass_and_keep_what_is_annotated(images, masks, mpp, most_whole, data):
    annotated_px, dropped_px, whole = 0, Counter(), Counter()
    for path in (data / images).glob("*.jpg"):
        slide = Slide(path, mpp)
        view = overview(slide)
        with Image.open(data / masks.format(path.stem)) as mask:
            annotated = np.asarray(mask.convert("L")) > 0
        annotated_px += annotated.sum()
        for rule in ("stained", "texture", "mean"):
            found = find_tissue(view, TissueSettings(rule=rule))
            inside = found.within(slide.at(mpp), Window(0, 0, slide.width, slide.height))
            dropped_px[rule] += (annotated & ~inside).sum()
            whole[rule] += int(found.mask.all())
    print(
        images,
        {rule: f"{px / annotated_px:.2%} dropped, {whole[rule]} whole" for rule, px in dropped_px.items()},
    )
    assert dropped_px["stained"] / annotated_px < 0.01
    assert whole["stained"] <= most_whole < whole["texture"]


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


def test_the_tissue_mask_does_not_depend_on_its_strips(cohort, monkeypatch):
    view = overview(Slide(cohort.folder / cohort.rows[0]["image"]))
    whole = find_tissue(view, TissueSettings()).mask
    monkeypatch.setattr("stainshift.slides.tissue.overview_filters.STRIP_PX", 10 * view.width)
    assert 0.2 < whole.mean() < 0.98
    np.testing.assert_array_equal(find_tissue(view, TissueSettings()).mask, whole)
