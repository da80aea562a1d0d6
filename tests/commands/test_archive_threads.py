"""An archive's images are worked on side by side."""

import threading
from itertools import repeat
from pathlib import Path

import pytest
import torch

from archives import small_study, stored_segmenter, write_slide
from lab import command
from stainshift.commands import archive_threads
from stainshift.commands.archive_images import Image
from stainshift.commands.archive_threads import images_at_once, side_by_side
from stainshift.translation.progress import with_progress

IMAGES = [Image(name, Path(f"{name}.png")) for name in "abcd"]


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.setattr(archive_threads, "model_kinds", dict)  # Other tests leave their plugins behind.
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(1)


def test_each_core_takes_a_small_image_and_results_keep_their_order():
    together = threading.Barrier(3, timeout=60)

    def work(image):
        together.wait()
        return image.name, torch.get_num_threads()

    with side_by_side(work, IMAGES[:3]) as results:
        assert list(results) == [("a", 1), ("b", 1), ("c", 1)]
    assert torch.get_num_threads() == 3


def test_memory_is_bounded_by_taking_two_slides_at_a_time():
    assert images_at_once([*IMAGES, Image("e", Path("e.svs"))]) == 2


def test_an_interruption_stops_the_slides_at_work():
    class Endless(list):
        def __iter__(self):
            return repeat(None)

    started = threading.Event()

    def work(image):
        with with_progress(Endless(), "Working") as blocks:
            for _ in blocks:
                started.set()

    with pytest.raises(KeyboardInterrupt), side_by_side(work, IMAGES):
        assert started.wait(60)
        raise KeyboardInterrupt


def test_the_outputs_are_those_of_one_image_after_the_other(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = stored_segmenter(small_study(tmp_path))
    for count in range(1, 5):
        write_slide(tmp_path / f"archive/{count}.tif", count, seed=count)
    Path("archive/2b.tif").write_text("no image")
    written = []
    for cores in (3, 1):
        torch.set_num_threads(cores)
        assert "of 4 of 5" in command("segment", model, "archive", "-o", f"on{cores}", status=1).output
        written.append({path.name: path.read_bytes() for path in Path(f"on{cores}").glob("[!.]*")})
    assert written[0] == written[1] and len(written[0]) == 7
