"""Planted bad translators are flagged, and good ones are not."""

import numpy as np
import pytest
from PIL import Image

from normalisers import CLASSICAL, applied, normaliser_to, statistics_of
from pictures import tissue
from stainshift.scoring import quality_checks
from stainshift.scoring.image_quality import psnr, ssim
from stainshift.scoring.probe import worst_on_tissue
from stainshift.slides.synthetic.phantom import Patient, Section

SIDE = 48


def tiles(image):
    return np.stack(
        [image[y : y + SIDE, x : x + SIDE] for y in range(0, 384, SIDE) for x in range(0, 384, SIDE)]
    )


@pytest.fixture(scope="module")
def section():
    """One phantom section in several stains, as patches, and where its glass is."""
    rng = np.random.default_rng(0)
    drawn = Section(Patient.draw(rng), 384, rng)
    stains = {stain: tiles(drawn.stained(stain)) for stain in ("PAS", "IHC", "Sirius Red", "Jones")}
    return stains, tiles(drawn.materials.sum(axis=2) == 0)


def measures_of(real, translated, glass):
    inside = glass.mean(axis=(1, 2)) < 0.5
    on_glass = quality_checks.on_glass(real[~inside], translated[~inside], glass[~inside], translated[inside])
    return quality_checks.on_tissue(real[inside], translated[inside]) | on_glass


def flags_of(real, translated, glass):
    return quality_checks.flags(measures_of(real, translated, glass))


@pytest.mark.parametrize(
    ("measure", "spoil"),
    [
        ("brightness_correlation", lambda patch: 255 - patch),
        ("spread_kept", lambda patch: patch // 16),
        ("structure_kept", lambda patch: patch[::-1, ::-1]),
        ("patches_erased", lambda patch: with_blobs(patch[None], 255, radius=12)[0]),
    ],
)
def test_the_picture_of_a_failure_is_the_patch_that_has_it(measure, spoil, section):
    stains, glass = section
    inside = glass.mean(axis=(1, 2)) < 0.1
    real, translated = stains["PAS"][inside], stains["Sirius Red"][inside].copy()
    translated[1] = spoil(translated[1])
    assert worst_on_tissue(measure, real, translated) == 1


def with_blobs(patches, colour, radius=8):
    y, x = np.indices(patches.shape[1:3]) - patches.shape[1] // 2
    return np.where((np.hypot(x, y) < radius)[..., None], np.uint8(colour), patches)


def with_checkerboard(patches, glass, square_px):
    squares = (np.indices(patches.shape[1:3]) // square_px).sum(axis=0) % 2
    return (patches + (glass * (12 * squares - 6))[..., None]).clip(0, 255).astype(np.uint8)


def noise_like(patches):
    return np.random.default_rng(0).integers(256, size=patches.shape, dtype=np.uint8)


def test_a_true_restaining_passes_in_every_direction(section):
    stains, glass = section
    assert not [
        flag for real in stains.values() for other in stains.values() for flag in flags_of(real, other, glass)
    ]


PLANTED = {
    "inverting": (lambda good, glass: 255 - good, "inverts brightness"),
    "grey": (lambda good, glass: np.full_like(good, 200), "collapses to one colour"),
    "flat per patch": (lambda good, glass: good[:, :1, :1] + np.zeros_like(good), "collapses to one colour"),
    "pink": (lambda good, glass: np.zeros_like(good) + np.uint8([220, 120, 190]), "collapses to one colour"),
    "one pattern": (lambda good, glass: np.zeros_like(good) + tissue(SIDE, SIDE), "collapses to one colour"),
    "noise": (lambda good, glass: noise_like(good), "loses the structure"),
    "noise on tissue": (
        lambda good, glass: np.where(glass[..., None], good, noise_like(good)),
        "loses the structure",
    ),
    "other tissue": (lambda good, glass: np.roll(good, 3, axis=0), "loses the structure"),
    "white blobs": (lambda good, glass: with_blobs(good, 255), "erases tissue"),
    "off-white blobs": (lambda good, glass: with_blobs(good, 235), "erases tissue"),
    "black blobs": (lambda good, glass: with_blobs(good, 0), "erases tissue"),
    "dark grey glass": (lambda good, glass: np.where(glass[..., None], np.uint8(90), good), "darkens glass"),
}
TEXTURE = ["adds texture or colour to glass"]
HARMLESS = {
    "checkerboard": (lambda good, glass: with_checkerboard(good, glass, 1), TEXTURE),
    "coarse checkerboard": (lambda good, glass: with_checkerboard(good, glass, 2), TEXTURE),
    "grey grain on glass": (
        lambda good, glass: np.where(glass[..., None], tissue(SIDE, SIDE, (225, 225, 225), 0.04), good),
        TEXTURE,
    ),
    "painting": (
        lambda good, glass: np.where(glass[..., None], good[27], good),
        ["makes glass look like tissue"],
    ),
    "less exposure": (lambda good, glass: (0.7 * good).astype(np.uint8), []),
}


@pytest.mark.parametrize("name", PLANTED)
def test_what_destroys_tissue_fails(name, section):
    (stains, glass), (spoil, wanted) = section, PLANTED[name]
    assert wanted in flags_of(stains["IHC"], spoil(stains["PAS"], glass), glass)


@pytest.mark.parametrize("name", HARMLESS)
def test_what_is_harmless_is_at_most_a_note(name, section):
    (stains, glass), (alter, wanted) = section, HARMLESS[name]
    measured = measures_of(stains["IHC"], alter(stains["PAS"], glass), glass)
    assert (quality_checks.flags(measured), quality_checks.notes(measured)) == ([], wanted)


def test_glass_that_is_darker_than_a_pale_stain_fails(section):
    stains, glass = section
    greyed = np.where(glass[..., None], np.uint8(160), stains["IHC"])
    assert flags_of(stains["PAS"], greyed, glass)[-1] == "darkens glass"


def test_evening_out_the_exposures_does_not_count_as_darkening_glass(section):
    stains, glass = section
    dim = stains["PAS"] // 2
    mixed = np.where(np.arange(len(dim))[:, None, None, None] % 2, stains["PAS"], dim - 2)
    assert flags_of(mixed, dim, glass) == []


def test_a_small_blob_in_large_patches_fails():
    real = np.stack([tissue(256, 256, seed=seed) for seed in range(3)])
    assert quality_checks.flags(quality_checks.on_tissue(real, with_blobs(real, 255, radius=12))) == [
        "erases tissue"
    ]


def test_the_mean_change_shows_a_translator_that_does_nothing(section):
    stains, glass = section
    real = stains["PAS"].clip(20, 235)
    assert quality_checks.mean_change(
        real, real - np.uint8([9, 0, 0]) + np.uint8([0, 6, 0])
    ) == pytest.approx(5)
    assert quality_checks.notes(measures_of(real, real + 1, glass)) == ["changes almost nothing"]


def test_without_glass_the_glass_checks_are_missing_rather_than_passed(section):
    patches = section[0]["PAS"]
    measured = quality_checks.on_glass(patches, patches, np.zeros(patches.shape[:3], bool), patches)
    assert np.isnan([measured[name] for name in quality_checks.GLASS_MEASURES]).all()


@pytest.mark.parametrize("kind", CLASSICAL)
def test_real_kidney_passes_when_normalised_and_fails_with_blobs(kind, data, tmp_path):
    def fields(stain):
        paths = sorted(data.glob(f"kidney/images/*_{stain}_1.jpg"))[:6]
        return [np.asarray(Image.open(path).reduce(6))[:144, :144] for path in paths]

    normaliser = normaliser_to(kind, np.vstack(fields("Masson")[:2])[72:216], tmp_path)
    real = np.stack(fields("PASM"))
    translated = np.stack([applied(normaliser(statistics_of(kind, field)), field) for field in real])
    assert quality_checks.flags(quality_checks.on_tissue(real, translated)) == []
    assert "erases tissue" in quality_checks.flags(
        quality_checks.on_tissue(real, with_blobs(translated, 255))
    )


def test_an_invented_structure_is_found_where_it_is(section):
    real, good = (section[0][stain][27] for stain in ("IHC", "PAS"))
    spoilt = good.copy()
    spoilt[30:38, 8:16] = 40, 10, 60
    score, x, y = quality_checks.invention(real, spoilt)
    assert (x, y) == pytest.approx((12, 34), abs=4)
    assert score > 3 * quality_checks.invention(real, good)[0]


def from_the_border(real, translated):
    _, x, y = quality_checks.invention(real, translated)
    return min(x, y, len(real) - 1 - x, len(real) - 1 - y)


def test_a_good_translations_places_do_not_gather_at_the_border(section):
    distances = np.array(list(map(from_the_border, section[0]["IHC"], section[0]["PAS"])))
    assert distances.min() > 0
    assert (distances < 4).mean() < 1 - (SIDE - 8) ** 2 / SIDE**2


@pytest.mark.parametrize(("zoom", "frame_px"), [(1, 1), (1, 2), (1, 4), (8, 3), (8, 16)])
@pytest.mark.parametrize("corner", [(20, 20), (0, 24), (40, 40)])
def test_a_frame_is_no_invention_and_hides_none_even_at_the_border(section, zoom, frame_px, corner):
    real, spoilt = (section[0][stain][27].repeat(zoom, 0).repeat(zoom, 1) for stain in ("IHC", "PAS"))
    top, left = (zoom * start for start in corner)
    spoilt[top : top + 8 * zoom, left : left + 8 * zoom] = 40, 10, 60
    inner = spoilt[frame_px:-frame_px, frame_px:-frame_px]
    _, x, y = quality_checks.invention(real, np.pad(inner, [(frame_px,) * 2] * 2 + [(0, 0)]))
    assert (x, y) == pytest.approx((left + 4 * zoom, top + 4 * zoom), abs=4 * zoom)
    assert min(x, y, len(real) - 1 - x, len(real) - 1 - y) >= frame_px


def test_ssim_and_psnr_match_worked_examples():
    flat = np.full((32, 32, 3), 100, np.uint8)
    assert psnr(flat, flat + 10) == pytest.approx(20 * np.log10(25.5))
    assert ssim(flat, flat + 50) == pytest.approx((2 * 100 * 150 + 2.55**2) / (100**2 + 150**2 + 2.55**2))
    assert ssim(tissue(32, 32), tissue(32, 32)) == pytest.approx(1)
    assert abs(ssim(tissue(64, 64), tissue(64, 64, seed=1))) < 0.25
    assert 80 < psnr(flat, flat) < np.inf
