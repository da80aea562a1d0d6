import builtins
import pydoc
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import shapely
from PIL import Image
from safetensors.torch import load_file, save_file

import stainshift
from archives import correct
from lab import ROOT, STORED, command
from pictures import save, tissue, write_tiff
from stainshift.api import progress
from stainshift.translation.progress import with_progress

SNAPSHOT = "snapshots/epoch-1.safetensors"


def test_importing_it_imports_nothing_slow():
    script = "import sys, stainshift; dir(stainshift); stainshift.run_study; print(stainshift.__version__, {'torch', 'numpy', 'pydantic'} & {*sys.modules})"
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
    (old_study.folder / "results-0.1").rename("results")
    code = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/python.md").read_text())[0]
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


@pytest.fixture
def models(old_study):
    """A stored translator, and a stored segmenter that still finds objects after it."""
    translator = next(STORED.glob("study-2/folds/models/cyclegan-residual-*-fold1-*"))
    translator = shutil.copytree(translator, old_study.folder / "models" / translator.name)
    segmenter = next(old_study.folder.glob("models/unet-PAS-*"))
    return stainshift.load_model(translator), stainshift.load_model(segmenter)


def write_snapshot(translator):
    weights = load_file(translator.folder / "weights.safetensors")
    (translator.folder / SNAPSHOT).parent.mkdir(exist_ok=True)
    save_file({name: tensor + 0.002 for name, tensor in weights.items()}, translator.folder / SNAPSHOT)


@pytest.mark.parametrize("spelt", [str, Path])
def test_a_path_is_read_at_its_files_pixel_size(models, tmp_path, spelt):
    translator, segmenter = models
    pixels = stainshift.open_slide(STORED / "study-1/slides/phantom-test1-PAS.png", image_mpp=3).read()
    fine = spelt(write_tiff(tmp_path / "fine.tif", [pixels.repeat(2, 0).repeat(2, 1)], mpp=(1.5, 1.5)))
    slide = stainshift.open_slide(fine)
    assert segmenter.segment(fine).shape == pixels.shape[:2]
    np.testing.assert_array_equal(segmenter.segment(fine), segmenter.segment(slide))
    assert segmenter.outline(fine) == segmenter.outline(slide)
    translator.write_translation(fine, "IHC", tmp_path / "out.tif")
    written = stainshift.open_slide(tmp_path / "out.tif").read()
    np.testing.assert_array_equal(translator.translate(fine, "IHC"), written)
    with pytest.raises(stainshift.Problem, match="has no pixel size"):
        segmenter.segment(spelt(save(tmp_path / "bare.png", pixels)))


def test_a_snapshot_translates_wherever_it_is_passed(models):
    finished, segmenter = models
    write_snapshot(finished)
    snapshot = stainshift.load_model(finished.folder, epoch=1)
    twin = shutil.copytree(finished.folder, finished.folder.with_name("twin"))
    shutil.copy(finished.folder / SNAPSHOT, twin / "weights.safetensors")
    pixels = stainshift.open_slide(STORED / "study-1/slides/phantom-test1-IHC.png", image_mpp=3).read()
    expected = segmenter.segment(pixels, through=stainshift.load_model(twin))
    assert expected.sum() > 1000 and (expected != segmenter.segment(pixels, through=finished)).sum() > 100
    np.testing.assert_array_equal(segmenter.segment(pixels, through=snapshot), expected)
    assert segmenter.outline(pixels, snapshot) == segmenter.outline(pixels, stainshift.load_model(twin))


@pytest.mark.parametrize(("which", "epoch"), [(0, 0), (0, 7), (1, 1)])
def test_a_snapshot_that_is_not_there_is_refused(models, which, epoch):
    with pytest.raises(stainshift.Problem, match=f"snapshot of epoch {epoch}"):
        stainshift.load_model(models[which].folder, epoch=epoch)


def test_stored_results_are_read_whole():
    results = stainshift.read_results(STORED / "study-1/study.yaml")
    assert list(results) == ["scores"]
    assert len(results["scores"]) == len((STORED / "study-1/results/scores.csv").read_text().splitlines()) - 1


def test_a_loop_over_patches_loads_each_network_once(old_study, models):
    (translator, segmenter), patch = models, np.full((32, 32, 3), 200, np.uint8)
    first = translator.translate(patch, "PAS"), segmenter.segment(patch)
    for weights in old_study.folder.glob("models/*/weights.safetensors"):
        weights.unlink()
    np.testing.assert_array_equal(translator.translate(patch, "PAS"), first[0])
    np.testing.assert_array_equal(segmenter.segment(patch), first[1])


def test_dir_and_help_show_the_interface_that_the_manual_describes():
    assert set(dir(stainshift)) == {*stainshift.__all__, "__version__"}
    helped, manual = pydoc.plain(pydoc.render_doc(stainshift)), (ROOT / "docs/python.md").read_text()
    for name in stainshift.__all__:
        assert getattr(stainshift, name).__doc__.splitlines()[0] in helped and f"`{name}" in manual
    assert "write_outlines(self, slide" in helped


@pytest.fixture
def slide_file(tmp_path):
    """Tissue of several tiles, beside glass."""
    pixels = stainshift.open_slide(STORED / "study-1/slides/phantom-test1-IHC.png", image_mpp=3).read()
    with_glass = np.pad(pixels, ((0, 7), (0, 150), (0, 0)), constant_values=245)
    return write_tiff(tmp_path / "slide.tif", [with_glass], mpp=(3, 3))


def test_probabilities_sum_to_one_and_the_likeliest_class_is_the_label(models, slide_file):
    translator, segmenter = models
    for through in (None, translator):
        probabilities, labels = (
            segmenter.probabilities(slide_file, through),
            segmenter.segment(slide_file, through),
        )
        assert (probabilities.shape, probabilities.dtype) == ((*labels.shape, 2), np.float32)
        np.testing.assert_allclose(probabilities.sum(axis=2), 1, atol=1e-5)
        np.testing.assert_array_equal(probabilities.argmax(axis=2), labels)
        assert labels.any() and len(np.unique(probabilities)) > 100
        assert (probabilities[:, -40:] == [1, 0]).all()
    with pytest.raises(stainshift.Problem, match="does not segment"):
        translator.probabilities(slide_file)


def test_outlines_are_written_as_the_command_writes_them(models, slide_file, tmp_path):
    (translator, segmenter), ours, theirs = models, tmp_path / "ours.geojson", tmp_path / "theirs.geojson"
    segmenter.write_outlines(slide_file, ours)
    plain = ours.read_bytes()
    assert "done already" in command("segment", segmenter.folder, slide_file, "-o", ours).output

    slide = stainshift.open_slide(slide_file, 9, image_mpp=3.3)
    segmenter.write_outlines(slide, ours, translator, label="Tuft", min_area_um2=0)
    options = "--mpp", 3.3, "--through", translator.folder, "--label", "Tuft", "--min-area", 0
    command("segment", segmenter.folder, slide_file, *options, "-o", theirs)
    assert ours.read_bytes() == theirs.read_bytes() != plain and b"Tuft" in ours.read_bytes()


def test_outlines_follow_a_snapshot(models, slide_file, tmp_path):
    (translator, segmenter), file = models, tmp_path / "out.geojson"
    write_snapshot(translator)
    segmenter.write_outlines(slide_file, file, translator)
    finished = file.read_bytes()
    segmenter.write_outlines(slide_file, file, stainshift.load_model(translator.folder, epoch=1))
    assert file.read_bytes() != finished


def test_writing_outlines_replaces_no_file_of_the_users(models, slide_file, tmp_path):
    segmenter, file, mine = models[1], tmp_path / "out.geojson", tmp_path / "mine.geojson"
    segmenter.write_outlines(slide_file, file)
    corrected = correct(file)
    segmenter.write_outlines(slide_file, file, min_area_um2=0)
    mine.write_text("mine")
    for image, output, message in (
        (slide_file, mine, "It is kept"),
        (slide_file, tmp_path / "out", "must end in a plain .geojson"),
        (tissue(64, 64), file, "Save the array"),
    ):
        with pytest.raises(stainshift.Problem, match=message):
            segmenter.write_outlines(image, output)
    assert (file.read_bytes(), mine.read_text()) == (corrected, "mine")


def test_only_a_long_call_shows_its_progress(models, slide_file, monkeypatch, capsys):
    monkeypatch.setattr(progress, "SILENT_SECONDS", 600)
    models[1].outline(slide_file)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(progress, "SILENT_SECONDS", 0)
    models[1].probabilities(slide_file)
    models[0].translate(slide_file, "PAS")
    assert re.fullmatch(r"(?s).*Segmenting .* 100%.*Translating .* 100%.*", capsys.readouterr().err)


class ZMQInteractiveShell:
    """By this name, rich knows a notebook."""


def test_a_notebook_gets_one_line_that_is_redrawn(monkeypatch, capsys):
    monkeypatch.setattr(builtins, "get_ipython", ZMQInteractiveShell, raising=False)
    monkeypatch.setattr(progress, "SILENT_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm-color")
    with progress.showing_progress("Working"), with_progress(range(2), "Working") as blocks:
        for block in blocks:
            time.sleep(1.2 * block)
    printed = capsys.readouterr().err
    assert "50%" in printed and "100%" in printed and printed.count("\n") == 1
