"""How much a predicted region looks like one whole object, so that a picture of one can be chosen."""

from skimage.measure import regionprops

from stainshift.slides.tissue.mask import Mask

CUT_OFF = 0.25
"""The weight of a region that reaches the edge of its field."""


def object_likeness(mask: Mask, typical_px: float) -> float:
    """Return up to 1 for a compact region of the typical area that lies within the (H, W) field.

    The largest region is as a rule a segmenter's error: a sheet of several objects, or none at all.
    """
    (region,) = regionprops(mask.astype("uint8"))
    ratio = region.area / max(typical_px, 1)
    is_cut_off = mask[[0, -1]].any() or mask[:, [0, -1]].any()
    return float(min(ratio, 1 / ratio) * region.solidity**2 * (CUT_OFF if is_cut_off else 1))
