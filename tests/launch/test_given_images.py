"""Translations that another tool has made, as `{name: NAME, images: DIR}`."""

import shutil

import numpy as np
import pytest
import torch
from PIL import Image

import stainshift
from exported import dark_is_object
from lab import command, counts_in_process, make
from stainshift.launch.check import check
from stainshift.launch.freezing import describe_launch
from stainshift.plan.jobs import ScoreJob, TranslateJob
from stainshift.steps.support.context import Context
from stainshift.steps.support.job_translator import JobTranslator
from stainshift.translation.interface import Place

HELD_OUT = "phantom-test1-IHC", "phantom-val1-IHC"


@pytest.fixture
def given(lab, monkeypatch):
    """Copies of the held-out IHC images, judged by a segmenter that needs no training."""
    monkeypatch.chdir(lab.folder)
    (lab.folder / "made/PAS").mkdir(parents=True)
    for sample in HELD_OUT:
        shutil.copy(f"slides/{sample}.tif", "made/PAS")
    dark_is_object(lab.folder / "dark.onnx")
    return lab.write(
        methods=[{"name": "mine", "images": "made"}],
        segmenters=[{"name": "dark", "file": "dark.onnx", "stain": "PAS", "patch_px": 64}],
        unet={"stains": []},
        pixelcnn={"stains": []},
    )


def replace(lab, sample, change, ending=".png"):
    (lab.folder / f"made/PAS/{sample}.tif").unlink()
    pixels = stainshift.open_slide(lab.folder / f"slides/{sample}.tif").read()
    change(Image.fromarray(pixels)).save(lab.folder / f"made/PAS/{sample}{ending}")


def test_copies_score_exactly_as_no_translation(given):
    counts = counts_in_process(given)
    assert counts["untranslated", "dark"].all()
    np.testing.assert_array_equal(counts["mine", "dark"], counts["untranslated", "dark"])


def test_each_stored_patch_is_read_from_its_own_place(given):
    replace(given, "phantom-test1-IHC", lambda image: image.point(lambda value: 255 - value))
    context = Context(describe_launch(check(given.amend(pixelcnn={"stains": ["PAS"]}).file)), "local", 0)
    (job,) = context.plan.all_of(TranslateJob)
    make(context, job.name)
    real = np.load(context.plan.jobs[job.patches[0]].output)
    made, wanted = np.load(job.output), 255 - real.astype(int)
    assert abs(made - wanted).mean() < 2 < 5 < abs(made - np.roll(wanted, 1, axis=1)).mean()


@pytest.mark.study
@pytest.mark.parametrize("side_px", [192, 251, 500])
def test_any_resolution_of_the_same_extent_lies_on_its_original(given, side_px):
    for sample in HELD_OUT:
        replace(given, sample, lambda image: image.resize((side_px, side_px), Image.Resampling.LANCZOS))
    counts = counts_in_process(given)
    np.testing.assert_allclose(counts["mine", "dark"], counts["untranslated", "dark"], rtol=0.05, atol=60)
    assert not any("resemble" in note for note in given.plan().notes)


@pytest.fixture
def odd_sized(given):
    """One original has 371 × 339 px, which few networks take. Returns its pixels."""
    file = given.folder / "slides/phantom-val1-IHC.tif"
    pixels = stainshift.open_slide(file).read(0, 0, 371, 339)
    Image.fromarray(pixels).save(file, resolution=1e4 / 1.5, resolution_unit=3)
    (given.folder / "made/PAS/phantom-val1-IHC.tif").unlink()
    return pixels


def restained(pixels):
    return Image.fromarray(pixels[..., ::-1] // 2 + 100)


@pytest.mark.study
def test_sides_that_were_resized_to_a_multiple_lie_on_the_original(given, odd_sized):
    file = given.folder / "made/PAS/phantom-val1-IHC.png"
    wanted = None
    for size in [(371, 339), (372, 340), (352, 320), (192, 160), (256, 256)]:
        restained(odd_sized).resize(size, Image.Resampling.LANCZOS).save(file)
        context = Context(describe_launch(check(given.file)), "local", 0)
        job = next(job for job in context.plan.all_of(ScoreJob) if job.translation.method == "mine")
        translator = JobTranslator(context, job, job.translation).on(context.plan.samples["phantom-val1-IHC"])
        seen = translator.translate(torch.zeros(1, 3, 169, 185), [Place(0, 0)])[0].float()
        wanted = seen if wanted is None else wanted
        errors = [(seen.roll(shift, (1, 2)) - wanted).abs().mean() for shift in [(0, 0), (0, 1), (1, 0)]]
        assert errors[0] < min(errors[1:]) / 3, size


def test_sides_that_were_cropped_or_padded_to_a_multiple_are_refused(given, odd_sized):
    made = [odd_sized[:336, :368], odd_sized[9:329, 9:361], odd_sized[:234, :256]]
    made += [
        np.pad(odd_sized, [(0, 5), (0, 5), (0, 0)]),
        np.pad(odd_sized, [(6, 7), (6, 7), (0, 0)], "reflect"),
    ]
    for pixels in made:
        restained(pixels).save(given.folder / "made/PAS/phantom-val1-IHC.png")
        assert "without cropping or padding" in given.problems(), pixels.shape


def test_check_lists_the_files_and_the_direction_without_a_folder(given):
    text = command("check", given.amend(unet={"stains": ["IHC"]}).file).output
    assert "made/PAS/phantom-test1-IHC.tif\n  made/PAS/phantom-val1-IHC.tif" in text
    assert "mine has no folder made/IHC, so it is left out for PAS → IHC." in text


@pytest.mark.parametrize("gone", ["made/PAS/phantom-val1-IHC.tif", "made"])
def test_missing_files_are_named_in_one_line(given, gone):
    given.plan()
    (given.folder / gone).rename(given.folder / "elsewhere")
    names = "phantom-val1-IHC" if gone.endswith("tif") else "phantom-test1-IHC, phantom-val1-IHC"
    assert given.problems() == f"mine lacks these images in made/PAS, each with any ending: {names}."


def test_files_that_are_away_with_their_slides_leave_the_plan_as_it_was(given):
    before = given.plan()
    for folder in ("made", "slides"):
        shutil.rmtree(given.folder / folder)
    assert given.plan().results == before.results


def test_two_files_for_one_image_are_a_question(given):
    Image.new("RGB", (384, 384)).save(given.folder / "made/PAS/phantom-val1-IHC.png")
    assert "are both translations of phantom-val1-IHC. Keep one." in given.problems()


def test_a_cropped_image_is_refused(given):
    replace(given, "phantom-val1-IHC", lambda image: image.crop((0, 0, 384, 352)))
    assert given.problems().startswith("mine: phantom-val1-IHC.png has 384 × 352 px, which is not the extent")


def test_a_crop_of_the_same_shape_is_refused_by_its_stated_pixel_size(given):
    pixels = Image.fromarray(stainshift.open_slide("slides/phantom-val1-IHC.tif").read(0, 0, 300, 300))
    pixels.save("made/PAS/phantom-val1-IHC.tif", resolution=1e4 / 1.5, resolution_unit=3)
    assert "300 × 300 px of 1.5 µm, which is not the extent" in given.problems()


@pytest.mark.parametrize(
    "change",
    [lambda image: image.transpose(Image.Transpose.FLIP_TOP_BOTTOM), lambda image: image.point([200] * 768)],
)
def test_one_that_is_unlike_its_original_is_named(given, change):
    replace(given, "phantom-val1-IHC", change)
    assert [note for note in given.plan().notes if "resemble" in note] == [
        "made/PAS/phantom-val1-IHC.png does not resemble its original. It is scored, and marked as failed."
    ]


def test_replacing_a_file_reruns_only_the_jobs_that_read_it(given):
    before = given.plan()
    (given.folder / "made").rename(given.folder / "renamed")
    assert (
        given.amend(methods=[{"name": "mine", "images": "renamed"}]).plan().jobs.keys() == before.jobs.keys()
    )
    (given.folder / "renamed").rename(given.folder / "made")
    replace(given, "phantom-val1-IHC", lambda image: image.point(lambda value: 0.9 * value))
    after = given.amend(methods=[{"name": "mine", "images": "made"}]).plan()
    (changed,) = (after.jobs[name] for name in after.jobs.keys() - before.jobs.keys())
    assert isinstance(changed, ScoreJob) and changed.translation.method == "mine"


def test_a_model_that_learns_from_given_images_follows_their_content(given):
    (given.folder / "made/IHC").mkdir()
    for sample in ("phantom-train1-PAS", "phantom-test1-PAS"):
        shutil.copy(f"slides/{sample}.tif", "made/IHC")
    before = given.amend(unet={"stains": ["PAS"]}, adaptation={"recipes": ["translated"]}).model_keys()
    shutil.copy("slides/phantom-train1-IHC.tif", "made/IHC/phantom-train1-PAS.tif")
    after = given.model_keys()
    assert [name for name in before if before[name] != after[name]] == ["adapted-translated-mine-PAS-seed1"]
