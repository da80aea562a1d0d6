import re
import subprocess
import sys

import numpy as np
import pytest
import shapely
from PIL import Image

import stainshift
from lab import ROOT, STORED, command
from pictures import tissue, write_tiff


def test_importing_it_imports_nothing_slow():
    script = "import sys, stainshift; print(stainshift.__version__, {'torch', 'numpy', 'pydantic'} & {*sys.modules})"
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert printed == f"{stainshift.__version__} set()\n"
    assert command("--version").output == f"stainshift {stainshift.__version__}\n"
    assert f"version: {stainshift.__version__}\n" in (ROOT / "CITATION.cff").read_text()


def test_an_array_reads_as_its_file_does(tmp_path):
    pixels = tissue(90, 120)
    file = write_tiff(tmp_path / "a.tif", [pixels])
    slides = [stainshift.open_slide(image, 2, image_mpp=1) for image in (pixels, file)]
    assert slides[0].read().shape == (45, 60, 3)
    np.testing.assert_array_equal(*(slide.read(-3, 5, 40, 50) for slide in slides))


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.zeros((8, 8, 3)), {"image_mpp": 1}, "array of uint8"),
        (np.zeros((8, 8, 3), np.uint8), {}, "Give its µm per pixel as image_mpp"),
        ("absent.svs", {}, "is missing"),
    ],
)
def test_a_wrong_image_is_explained(image, options, message):
    with pytest.raises(stainshift.Problem, match=message):
        stainshift.open_slide(image, **options)


def test_the_manuals_example_runs_on_a_stored_study_and_agrees_with_the_commands(old_study, monkeypatch):
    monkeypatch.chdir(old_study.folder)
    (code,) = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/python.md").read_text())
    for name, pattern in (("TRANSLATOR", "cyclegan-*"), ("SEGMENTER", "unet-PAS-*")):
        code = code.replace(f"models/{name}", str(next(old_study.folder.glob(f"models/{pattern}"))))
    pixels = stainshift.open_slide("slides/phantom-test1-IHC.png", image_mpp=3).read()
    image, found = "new.tif", {}
    Image.fromarray(pixels).save(image, resolution=1e4 / 3, resolution_unit=3)
    exec(code.replace("new.svs", str(image)), found)

    command("translate", found["translator"].folder, image, "--to", "PAS", "-o", "again.tif")
    written = stainshift.open_slide("again.tif").read()
    np.testing.assert_array_equal(stainshift.open_slide("as-PAS.tif").read(), written)
    np.testing.assert_array_equal(found["translator"].translate(found["slide"], to="PAS"), written)
    mask, outlines = found["segmenter"].segment(found["slide"]), found["segmenter"].outline(found["slide"])
    assert sum(shapely.area(outlines["Predicted"])) == pytest.approx(mask.sum()) and mask.any()
    assert found["outlines"] != outlines


def test_stored_results_are_read_whole():
    results = stainshift.read_results(STORED / "study-1/study.yaml")
    assert list(results) == ["scores"]
    assert len(results["scores"]) == len((STORED / "study-1/results/scores.csv").read_text().splitlines()) - 1
