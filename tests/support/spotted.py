"""A finished study of drawn images, whose segmenter marks whatever is dark. Nothing is trained."""

from contextlib import chdir

import shapely
from skimage.draw import disk

from exported import dark_is_object
from lab import Lab, run_in_process
from pictures import save, tissue, write_geojson
from stainshift.launch.check import check
from stainshift.launch.freezing import describe_launch
from stainshift.launch.job import run
from stainshift.steps.support.context import Context

WIDTH, HEIGHT, RADIUS = 320, 192, 14
SLIDES = {
    # The stain and split, then the numbers of found, missed and false objects.
    "perfect": ("HE", "test", 4, 0, 0),
    "fair": ("HE", "test", 3, 1, 0),
    "poor": ("HE", "test", 1, 3, 2),
    "chooser": ("HE", "val", 4, 0, 1),
    "home": ("PAS", "test", 3, 0, 0),
    "sure": ("Silver", "test", 3, 0, 0),
    "doubtful": ("Silver", "test", 2, 0, 0),
}
"""Silver has no annotations, and the spots of `doubtful` are only just dark enough."""


def centre(number):
    """The x and y of a slide's object: the found ones come first, then the missed and the false ones."""
    return 60 + 100 * (number % 3), 50 + 90 * (number // 3)


def spotted_study(folder):
    """Return the path of its report."""
    lab, rows = Lab(folder), []
    for seed, (name, (stain, split, found, missed, false)) in enumerate(SLIDES.items()):
        pixels = tissue(HEIGHT, WIDTH, colour=(225, 140, 190), contrast=0.025, seed=seed)
        for number in (*range(found), *range(found + missed, found + missed + false)):
            pixels[disk(centre(number)[::-1], RADIUS)] = (186 if name == "doubtful" else 90, 40, 110)
        row = {"image": save(folder / f"{name}.png", pixels).name, "mpp": 3, "annotation": ""}
        if stain != "Silver":
            discs = (shapely.Point(centre(number)).buffer(RADIUS) for number in range(found + missed))
            row["annotation"] = write_geojson(folder / f"{name}.geojson", *discs).name
        rows.append(row | {"sample": name, "patient": f"p{seed}", "stain": stain, "split": split})
    lab.rows = rows
    dark = {"name": "dark", "file": dark_is_object(folder / "dark.onnx").name, "stain": "PAS", "patch_px": 64}
    look = {"formats": ["png"], "dpi": 100, "structure": "spots"}
    run_in_process(lab.write(methods=[], segmenters=[dark], pixelcnn={"stains": []}, report=look))
    with chdir(folder):
        context = Context(describe_launch(check(lab.file)), "local", 0)
        for rule in context.plan.results:
            run(context, rule)
    return folder / "results/report.html"
