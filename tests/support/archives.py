"""Small slides whose objects are known, and a stored segmenter that finds just those."""

import json
import os

import numpy as np
import shapely

from exported import dark_is_object
from lab import Lab
from pictures import tissue, write_geojson, write_tiff
from stainshift.launch.freezing import launch_study
from stainshift.plan.plan import PLAN_VARIABLE

DARK = {"name": "dark", "file": "dark.onnx", "stain": "PAS", "patch_px": 64}
SIDE_PX = 30


def squares(count):
    return [shapely.box(x, 40, x + SIDE_PX, 40 + SIDE_PX) for x in range(20, 20 + 40 * count, 40)]


def picture(count, seed=0):
    """Pale tissue on glass, with so many dark squares."""
    pixels = np.full((128, 192, 3), 243, np.uint8)
    pixels[12:-12, 8:-8] = tissue(104, 176, colour=(225, 160, 200), contrast=0.03, seed=seed)
    for left, top, right, bottom in np.int64(shapely.bounds(squares(count)).reshape(-1, 4)):
        pixels[top:bottom, left:right, 0] = 90
    return pixels


def write_slide(path, count, mpp=2, seed=0):
    """All have the same size and date, as after unpacking."""
    path.parent.mkdir(parents=True, exist_ok=True)
    os.utime(write_tiff(path, [picture(count, seed)], mpp=(mpp, mpp)), (1e9, 1e9))
    return path


def small_study(folder):
    """One stain, whose slide `k1` has one object, `k2` two and so on."""
    lab, rows = Lab(folder), []
    for count, split in enumerate(["train", "test", "test"], 1):
        write_slide(folder / f"k{count}.tif", count, seed=count)
        write_geojson(folder / f"k{count}.geojson", *squares(count))
        files = {"image": f"k{count}.tif", "annotation": f"k{count}.geojson"}
        rows.append(files | {"sample": f"k{count}", "patient": f"P{count}", "stain": "PAS", "split": split})
    lab.rows = rows
    dark_is_object(folder / "dark.onnx")
    return lab.write(mpp=2, methods=[], segmenters=[DARK], unet={"stains": []}, pixelcnn={"stains": []})


def stored_segmenter(lab):
    """The launch of a study stores its exported network, as `run -n` does."""
    launch_study(lab.file)
    del os.environ[PLAN_VARIABLE]
    return lab.model("dark-PAS")


def outlines_in(path):
    return len(json.loads(path.read_text())["features"])


def correct(path, keep=1):
    """As QuPath saves it after a pathologist has deleted outlines. Returns the file's content."""
    features = json.loads(path.read_text())["features"][:keep]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}, indent=2))
    return path.read_bytes()
