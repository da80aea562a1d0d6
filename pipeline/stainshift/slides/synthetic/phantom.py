"""Synthetic kidney sections: tubules, nuclei, capillaries and glomeruli, stained by the Beer-Lambert law.

A glomerulus is made of the same four materials as the tubules around it, in about the same amounts. Only
their arrangement tells it apart, as in real tissue.
"""

from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

from stainshift.formats.pyramid import Pixels

MPP = 1.5
Field = NDArray[np.float64]
Mask = NDArray[np.bool_]

# The optical density in red, green and blue of cytoplasm, basement membrane, capillary wall and nucleus.
STAINS = {
    "PAS": [(0.13, 0.33, 0.16), (0.35, 1.15, 0.45), (0.22, 0.62, 0.28), (1.15, 1.25, 0.55)],
    "IHC": [(0.10, 0.08, 0.04), (0.22, 0.19, 0.09), (0.15, 0.13, 0.07), (0.80, 1.30, 1.80)],
    "Sirius Red": [(0.04, 0.10, 0.45), (0.12, 0.70, 0.75), (0.08, 0.35, 0.55), (0.25, 0.35, 0.70)],
    "Jones": [(0.10, 0.48, 0.22), (1.60, 1.70, 1.50), (0.70, 0.85, 0.70), (0.85, 1.10, 0.50)],
}
CYTOPLASM, MEMBRANE, CAPILLARY, NUCLEUS, LUMEN = range(5)
NUCLEUS_RADIUS_PX = 2.4
SECOND_MPP = MPP / 1.08
SECOND_WHITE = np.array([236, 240, 247])
# How much of the density in red, green and blue (rows) each channel of the second scanner picks up.
SECOND_SENSOR = np.array([[0.95, 0.05, 0], [0.28, 0.85, 0], [0, 0.05, 0.7]])


@dataclass(frozen=True)
class Patient:
    """What all of a patient's sections have in common."""

    tubule_px: float
    glomerulus_radius_px: float
    dye_uptake: Field
    """How strongly each material takes up dye, as a factor."""

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Patient":
        return cls(rng.uniform(30, 38), rng.uniform(42, 52), rng.uniform(0.85, 1.15, 4))


def rescanned(rgb: Pixels, rng: np.random.Generator) -> Pixels:
    """The same section through another scanner's sensor.

    That scanner's pixels have the size `SECOND_MPP`. It frames a little less of the section.
    """
    step, corner_px = SECOND_MPP / MPP, rng.uniform(2, 10, 2)
    size = int((len(rgb) - 12) / step)
    where = (np.indices((size, size)) + 0.5) * step + corner_px[::-1, None, None] - 0.5
    seen = np.dstack(
        [ndimage.map_coordinates(rgb[..., c].astype(float), where, mode="nearest") for c in range(3)]
    )
    density = -np.log(seen.clip(1) / 244) @ SECOND_SENSOR
    light = SECOND_WHITE * np.exp(-density) + rng.normal(0, 1, density.shape)
    return np.rint(light).clip(0, 255).astype(np.uint8)


class Section:
    """The amount of each material at each pixel of one square section."""

    def __init__(self, patient: Patient, size_px: int, rng: np.random.Generator) -> None:
        self.patient, self.size_px, self.rng = patient, size_px, rng
        self.y, self.x = np.indices((size_px, size_px)) + 0.5
        self.materials = np.zeros((size_px, size_px, 4))
        self.glomeruli: list[shapely.Polygon] = []
        biopsy = self._blob(size_px / 2, size_px / 2, 0.45 * size_px, roughness=0.04)
        in_tubules = self._draw_tubules()
        in_glomeruli = self._draw_glomeruli(biopsy)
        in_biopsy = shapely.contains_xy(biopsy, self.x, self.y)
        self.in_tubules = in_tubules & in_biopsy & ~in_glomeruli
        self.materials *= in_biopsy[..., None]
        self.materials *= (1 + 0.12 * self._noise(1.2) + 0.06 * self._noise(40))[..., None]

    def _noise(self, grain_px: float) -> Field:
        cells = self.rng.standard_normal((int(self.size_px / grain_px) + 2,) * 2)
        return ndimage.map_coordinates(cells, [self.y / grain_px, self.x / grain_px], order=1)

    def _blob(self, x: float, y: float, radius_px: float, *, roughness: float) -> shapely.Polygon:
        angle = np.linspace(0, 2 * np.pi, 96, endpoint=False)
        waves = [np.cos(n * angle + self.rng.uniform(0, 2 * np.pi)) * 2 / n for n in (2, 3, 5)]
        radius = radius_px * (1 + roughness * np.sum(waves, axis=0))
        return shapely.Polygon(np.stack([x + radius * np.cos(angle), y + radius * np.sin(angle)], 1).round(1))

    def _cells(self, spacing_px: float, where: Mask) -> tuple[Field, Field, Field]:
        """A wavy Voronoi pattern: each pixel's distance to a border and to a junction, and its cell's lot."""
        steps = np.arange(-1, self.size_px / spacing_px + 1)
        sites = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
        sites = (sites + self.rng.uniform(0.1, 0.9, sites.shape)) * spacing_px
        warped = [(axis + 0.1 * spacing_px * self._noise(spacing_px))[where] for axis in (self.x, self.y)]
        distance, nearest = map(np.asarray, KDTree(sites).query(np.stack(warped, axis=1), k=3))
        border, junction = (distance[:, 1:] - distance[:, :1]).T / 2
        # Blending in the second neighbour rounds the corners of the cells.
        rounded = border - 0.12 * spacing_px * np.exp(-junction / (0.1 * spacing_px))
        return rounded, junction, self.rng.random(len(sites))[nearest[:, 0]]

    def _add_nuclei(self, seats: Mask, share: float) -> None:
        centres = seats & (self.rng.random(seats.shape) < share)
        nuclei = ndimage.distance_transform_edt(~centres) < NUCLEUS_RADIUS_PX
        self.materials[nuclei] = np.eye(4)[NUCLEUS]

    def _draw_tubules(self) -> Mask:
        shape = self.x.shape
        depth, _, lot = (f.reshape(shape) for f in self._cells(self.patient.tubule_px, np.ones(shape, bool)))
        wall_px = 5.5 + 5 * lot
        self.materials[(depth >= 1) & (depth < wall_px), CYTOPLASM] = 1
        self.materials[(depth >= -0.6) & (depth < 1), MEMBRANE] = 1
        self.materials[(depth >= -2.8) & (depth < -0.6), CAPILLARY] = 1
        self._add_nuclei((depth > 3) & (depth < 5), 0.028)
        return depth >= 1

    def _draw_glomeruli(self, biopsy: shapely.Polygon) -> Mask:
        for _ in range(self.size_px**2 // 6000):
            x, y = self.rng.uniform(0, self.size_px, 2)
            radius_px = self.patient.glomerulus_radius_px * self.rng.uniform(0.75, 1.2)
            outline = self._blob(x, y, radius_px, roughness=0.07)
            if biopsy.contains(outline) and all(outline.distance(other) > 55 for other in self.glomeruli):
                self.glomeruli.append(outline)
        inside = shapely.contains_xy(shapely.MultiPolygon(self.glomeruli), self.x, self.y)
        depth = ndimage.distance_transform_edt(inside)
        tuft = depth > 4.5 + 1.5 * self._noise(14)
        tuft &= inside
        loop_depth, _, lot = self._cells(12, tuft)
        layers = [loop_depth < 0.15, loop_depth < 0.65, (loop_depth < 1.6) | (lot < 0.36)]
        material = np.select(layers, [MEMBRANE, CAPILLARY, CYTOPLASM], default=LUMEN)
        self.materials[inside] = 0
        self.materials[tuft] = np.eye(5, 4)[material]
        self.materials[inside & (depth < 2), MEMBRANE] = 1
        self._add_nuclei(tuft & (depth > 7), 0.0065)
        return inside

    def stained(self, stain: str) -> Pixels:
        """The section as a scanner would see it."""
        density = np.array(STAINS[stain]) * self.patient.dye_uptake[:, None] * self.rng.uniform(0.94, 1.06, 3)
        light = ndimage.gaussian_filter(np.exp(-self.materials @ density), (0.7, 0.7, 0))
        return np.rint(244 * light + self.rng.normal(0, 1, light.shape)).clip(0, 255).astype(np.uint8)
