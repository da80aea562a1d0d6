"""Time per cm² of tissue, and peak memory, of segmenting a 100,000 × 80,000 slide of 0.25 µm per pixel.

    python benchmarks/archive.py MODEL_DIR [MODEL_DIR ...]

The slide is synthetic, and needs 3 GB in the temporary folder. It fails if a model passes 2 GB.
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
from measuring import measure
from stand_ins import write_slide

MOST_MB = 2000


def main(folder: Path, models: list[Path]) -> bool:
    write_slide(folder / "slide.tif", 100_000, 80_000, mpp=0.25, seed=0)
    peaks = []
    for model in models:
        seconds, peak_mb = measure(folder, "stainshift", "segment", str(model), "slide.tif", "-o", "found")
        tissue_cm2 = pd.read_csv(folder / "found/slides.csv")["tissue_mm2"][0] / 100
        print(f"{model.name}: {seconds / tissue_cm2:.0f} s per cm² of {tissue_cm2:.1f}, {peak_mb:.0f} MB")
        peaks.append(peak_mb)
    return max(peaks) < MOST_MB


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if main(Path(scratch), [Path(name).absolute() for name in sys.argv[1:]]) else "Over 2 GB.")
