"""Tables 2 to 5 of Vasiljević et al. 2022, Artificial Intelligence in Medicine 133:102420."""

from stainshift.config.study import UNTRANSLATED
from stainshift.report.directions import Direction

CITATION = "Vasiljević et al. 2022"
Score = tuple[float, float]
"""A mean and its deviation."""
TARGETS = "Jones H&E", "Sirius Red", "CD68", "CD34"
TO_PAS = {
    "instance": [(0.849, 0.017), (0.870, 0.009), (0.684, 0.043), (0.754, 0.008)],
    "batch": [(0.339, 0.059), (0.508, 0.041), (0.002, 0.001), (0.400, 0.067)],
    "layer": [(0.816, 0.014), (0.832, 0.005), (0.167, 0.046), (0.754, 0.024)],
    "group8": [(0.848, 0.011), (0.810, 0.006), (0.308, 0.101), (0.628, 0.040)],
    "group16": [(0.849, 0.011), (0.800, 0.036), (0.486, 0.060), (0.650, 0.039)],
    "group32": [(0.815, 0.007), (0.807, 0.017), (0.546, 0.049), (0.737, 0.015)],
    "none": [(0.770, 0.003), (0.730, 0.035), (0.250, 0.028), (0.747, 0.047)],
}
FROM_PAS = {
    "instance": [(0.891, 0.001), (0.744, 0.079), (0.630, 0.019), (0.641, 0.087)],
    "batch": [(0.134, 0.022), (0.002, 0.001), (0.133, 0.087), (0.049, 0.008)],
    "layer": [(0.879, 0.002), (0.172, 0.080), (0.459, 0.111), (0.524, 0.106)],
    "group8": [(0.873, 0.008), (0.470, 0.387), (0.444, 0.053), (0.373, 0.078)],
    "group16": [(0.876, 0.002), (0.118, 0.025), (0.423, 0.121), (0.503, 0.106)],
    "group32": [(0.883, 0.006), (0.320, 0.198), (0.577, 0.068), (0.377, 0.269)],
    "none": [(0.862, 0.009), (0.075, 0.055), (0.568, 0.078), (0.483, 0.115)],
}
BASELINES = {
    "PAS": (0.907, 0.009),
    "Jones H&E": (0.864, 0.011),
    "Sirius Red": (0.867, 0.016),
    "CD68": (0.853, 0.018),
    "CD34": (0.888, 0.015),
}
MEASURES = "f1", "precision", "recall"
AIDPATH = {
    UNTRANSLATED: [(0.183, 0.091), (0.229, 0.175), (0.385, 0.256)],
    "cyclegan-instance": [(0.351, 0.042), (0.819, 0.028), (0.226, 0.035)],
    "cyclegan-layer": [(0.504, 0.029), (0.806, 0.024), (0.370, 0.033)],
    "cyclegan-batch": [(0.532, 0.034), (0.434, 0.047), (0.738, 0.012)],
    "cyclegan-group8": [(0.223, 0.053), (0.680, 0.119), (0.135, 0.034)],
    "cyclegan-group16": [(0.236, 0.046), (0.633, 0.105), (0.148, 0.031)],
    "cyclegan-group32": [(0.282, 0.019), (0.775, 0.044), (0.174, 0.015)],
}


def _scores() -> dict[tuple[Direction, str, str], Score]:
    scores = {(Direction(stain, stain), UNTRANSLATED, "f1"): score for stain, score in BASELINES.items()}
    for norm in TO_PAS:
        for target, towards, back in zip(TARGETS, TO_PAS[norm], FROM_PAS[norm], strict=True):
            scores[Direction(target, "PAS"), f"cyclegan-{norm}", "f1"] = towards
            scores[Direction("PAS", target), f"cyclegan-{norm}", "f1"] = back
    for method, row in AIDPATH.items():
        for measure, score in zip(MEASURES, row, strict=True):
            scores[Direction("AIDPATH", "PAS"), method, measure] = score
    return scores


PUBLISHED = _scores()
"""By direction, method and measure."""
