"""Running `segment` and `translate` again: nothing is stale, and nothing of the user's is lost."""

import random
import shutil
from pathlib import Path

import pytest
import shapely
import tifffile

from archives import (
    SIDE_PX,
    correct,
    outlines_in,
    picture,
    small_study,
    squares,
    stored_segmenter,
    write_slide,
)
from lab import STORED, command
from pictures import save, write_geojson
from stainshift.core.csv_files import read_csv

OBJECT_UM2 = (2 * SIDE_PX) ** 2


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return stored_segmenter(small_study(tmp_path_factory.mktemp("study")))


@pytest.fixture(autouse=True)
def archive(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_slide(Path("archive/a.tif"), 2)
    write_slide(Path("archive/b.tif"), 3)


@pytest.fixture
def segment(model):
    return lambda *words, to="found", status=0: (
        command("segment", model, *words, "-o", to, status=status).output
    )


def counts(folder="found"):
    return read_csv(Path(folder, "slides.csv")).set_index("sample")["objects"].to_dict()


def write_sheet(images):
    Path("sheet.csv").write_text("sample,image\n" + "".join(f"{s},{path}\n" for s, path in images.items()))


def unpack_in_one_instant(slides):
    """Gives both slides one change time too. The clock of a file system ticks every few milliseconds."""
    for _ in range(1000):
        for path in slides:
            path.chmod(0o644)
        if len({path.stat().st_ctime_ns for path in slides}) == 1:
            return


@pytest.mark.parametrize("names", [("P1", "P2"), ("a", "b")])
def test_each_sample_follows_its_image_when_two_rows_are_swapped(names, segment):
    unpack_in_one_instant(list(Path("archive").iterdir()))
    write_sheet(dict(zip(names, ["archive/a.tif", "archive/b.tif"], strict=True)))
    segment("sheet.csv")
    write_sheet(dict(zip(names, ["archive/b.tif", "archive/a.tif"], strict=True)))
    segment("sheet.csv")
    assert [outlines_in(Path(f"found/{name}.geojson")) for name in names] == [3, 2]
    assert counts() == dict(zip(names, [3, 2], strict=True))


def test_each_sample_follows_its_image_when_two_folders_are_swapped(segment):
    slides = [write_slide(Path(f"cases/P{count}/scan.tif"), count) for count in (1, 2)]
    unpack_in_one_instant(slides)
    segment("cases")
    for old, new in (("P1", "aside"), ("P2", "P1"), ("aside", "P2")):
        Path("cases", old).rename(f"cases/{new}")
    segment("cases")
    assert counts() == {"P1/scan": 2, "P2/scan": 1}


def test_a_correction_is_kept_and_measured(segment):
    segment("archive")
    corrected = correct(Path("found/b.geojson"))
    for words in (["archive"], ["archive", "--min-area", 5], ["archive/b.tif"]):
        assert "b kept as you edited it" in segment(*words)
        assert Path("found/b.geojson").read_bytes() == corrected
        row = read_csv(Path("found/slides.csv")).iloc[-1]
        assert (row["objects"], row["object_area_um2"], row["edited"]) == (1, OBJECT_UM2, True)


@pytest.mark.parametrize(
    ("outlines", "objects"),
    [
        (squares(2) + squares(2), 2),
        ([*squares(2), shapely.box(22, 42, 48, 68)], 2),
        ([shapely.MultiPolygon(squares(3))], 3),
    ],
)
def test_each_corrected_object_counts_once(outlines, objects, segment):
    segment("archive/b.tif")
    write_geojson(Path("found/b.geojson"), *((shape, "glomerulus") for shape in outlines))
    segment("archive/b.tif")
    (row,) = read_csv(Path("found/slides.csv")).itertuples()
    assert (row.objects, row.object_area_um2) == (objects, objects * OBJECT_UM2)


def test_an_export_of_another_slide_or_off_the_slide_is_not_measured(segment):
    segment("archive")
    Path("found/a.geojson").write_bytes(correct(Path(shutil.copy("found/b.geojson", "export.geojson"))))
    write_geojson(Path("found/b.geojson"), shapely.box(900, 900, 930, 930))
    text = segment("archive", status=1)
    assert "the outlines of another slide" in text and "lies off the slide" in text


def test_a_correction_follows_the_pixel_size_and_is_named_when_its_slide_is_renamed(segment):
    segment("archive/b.tif")
    tissue_mm2 = read_csv(Path("found/slides.csv"))["tissue_mm2"].item()
    correct(Path("found/b.geojson"))
    segment("archive/b.tif", "--mpp", 1)
    (row,) = read_csv(Path("found/slides.csv")).itertuples()
    assert (row.tissue_mm2, row.object_area_um2) == pytest.approx((tissue_mm2 / 4, OBJECT_UM2 / 4))

    Path("archive/b.tif").rename("archive/c.tif")
    assert "you have edited found/b.geojson" in segment("archive")
    shutil.copy("found/b.geojson", "found/c.geojson")
    segment("archive")
    assert counts() == {"a": 2, "c": 1}


def test_a_second_scene_does_not_replace_the_first(segment):
    with tifffile.TiffWriter("two.ome.tif") as tiff:
        for count in (1, 2):
            tiff.write(picture(count), metadata={"PhysicalSizeX": 2, "PhysicalSizeY": 2})
    segment("two.ome.tif", "--scene", 1)
    assert "another slide or scene" in segment("two.ome.tif", "--scene", 2, status=1)
    assert outlines_in(Path("found/two.geojson")) == counts()["two"] == 1


def test_an_output_that_cannot_be_written_fails_alone(segment):
    write_slide(Path("archive/2019/c.tif"), 1)
    Path("found").mkdir()
    Path("found/2019").write_text("mine")
    assert "- archive/2019/c.tif: " in segment("archive", status=1)
    assert counts() == {"a": 2, "b": 3}


def test_a_corrected_single_file_is_kept(segment):
    segment("archive/b.tif", to="b.geojson")
    segment("archive/a.tif", to="b.geojson")
    assert outlines_in(Path("b.geojson")) == 2
    Path("b.geojson").write_text(Path("b.geojson").read_text().replace("Glomerulus", "Sclerosed", 1))
    assert "kept" in segment("archive/a.tif", to="b.geojson")
    assert "It is kept" in segment("archive/b.tif", to="b.geojson", status=2)
    assert "Sclerosed" in Path("b.geojson").read_text()


def test_a_correction_does_not_pass_for_the_outlines_of_a_new_image(segment):
    segment("archive")
    corrected = correct(Path("found/b.geojson"))
    write_slide(Path("archive/b.tif"), 4)
    assert "found/b.geojson exists" in segment("archive", status=1)
    assert (Path("found/b.geojson").read_bytes(), counts()) == (corrected, {"a": 2})


@pytest.mark.parametrize("given", ["february", "february/slide1.tif", "sheet.csv"])
def test_another_slide_of_the_same_name_is_refused(given, segment):
    write_slide(Path("january/slide1.tif"), 1)
    write_slide(Path("february/slide1.tif"), 2)
    Path("sheet.csv").write_text("image\njanuary/slide1.tif\n")
    segment(given.replace("february", "january"))
    Path("sheet.csv").write_text("image\nfebruary/slide1.tif\n")
    assert "january/slide1.tif" in segment(given, status=1)
    assert outlines_in(Path("found/slide1.geojson")) == 1


def test_a_moved_or_copied_archive_is_not_segmented_again(segment):
    segment("archive")
    shutil.copytree("archive", "copy")
    assert segment("copy").count("done already") == 2
    write_slide(Path("copy/a.tif"), 1)
    assert segment("copy").count("done already") == 1
    assert counts() == {"a": 1, "b": 3}


def test_outputs_that_are_cut_short_or_copied_over_are_named_and_kept(segment):
    write_slide(Path("archive/c.tif"), 4)
    segment("archive")
    cut = Path("found/a.geojson").read_bytes()[:200]
    Path("found/a.geojson").write_bytes(cut)
    shutil.copy("found/c.geojson", "found/b.geojson")
    text = segment("archive", status=1)
    assert "a.geojson has been changed" in text and "b.geojson has been replaced by the outlines of" in text
    assert (Path("found/a.geojson").read_bytes(), outlines_in(Path("found/b.geojson"))) == (cut, 4)
    assert counts() == {"c": 4}


def test_a_subfolder_that_was_an_output_folder_is_segmented_without_the_translations_in_it(segment):
    write_slide(Path("archive/2019/c.tif"), 4)
    segment("archive/a.tif", to="archive/2019")
    segment("archive")
    assert counts() == {"2019/c": 4, "a": 2, "b": 3}

    translate = "translate", STORED / "format-1/reinhard", "archive", "--to", "A", "-o", "archive/2019/made"
    assert "3 of 3 images" in command(*translate).output
    assert command(*translate).output.count("done already") == 3
    assert "2019/made/a.tif" in segment("archive", to="archive/2019")
    assert counts("archive/2019") == {"2019/c": 4, "a": 2, "b": 3}
    assert "3 of 3 images" in segment("archive/2019/made", to="archive/2019/made")


def test_a_translation_that_is_cut_short_is_named_and_kept():
    translate = "translate", STORED / "format-1/reinhard", "archive", "--to", "A", "-o", "made"
    command(*translate)
    cut = Path("made/a.tif").read_bytes()[:2000]
    Path("made/a.tif").write_bytes(cut)
    assert "made/a.tif exists" in command(*translate, status=1).output
    assert Path("made/a.tif").read_bytes() == cut


def test_every_slide_in_a_folder_is_segmented_or_named(segment):
    stated = {"PhysicalSizeX": 2, "PhysicalSizeY": 2}
    tifffile.imwrite("archive/c.ome.btf", picture(1), bigtiff=True, ome=True, metadata=stated)
    write_slide(Path("archive/d.qptiff"), 4)
    Path("archive/e.zarr").mkdir()
    Path("archive/e.zarr/.zgroup").write_text("{}")
    assert "- archive/e.zarr: " in segment("archive", status=1)
    assert counts() == {"a": 2, "b": 3, "c": 1, "d": 4}


def test_a_folder_that_is_linked_twice_is_segmented_once(segment):
    write_slide(Path("elsewhere/c.tif"), 1)
    Path("archive/up").symlink_to(Path("archive").absolute())
    Path("archive/more").symlink_to(Path("elsewhere").absolute())
    segment("archive")
    assert counts() == {"a": 2, "b": 3, "more/c": 1}


def test_in_a_folder_the_pixel_size_is_only_for_images_that_state_none(segment):
    save(Path("archive/photo.png"), picture(2))
    segment("archive", status=1)
    text = segment("archive", "--mpp", 1)
    assert "archive/a.tif states 2 µm per pixel" in text and text.count("done already") == 2
    areas = read_csv(Path("found/objects.csv")).groupby("sample")["area_um2"].mean().to_dict()
    assert areas == pytest.approx({"a": OBJECT_UM2, "b": OBJECT_UM2, "photo": OBJECT_UM2 / 4}, rel=0.1)
    segment("archive/a.tif", "--mpp", 1)
    assert read_csv(Path("found/objects.csv"))["area_um2"].mean() == pytest.approx(OBJECT_UM2 / 4, rel=0.1)


class Archivist:
    """Edits an archive, its sheet and its outputs at random, and remembers each file that is theirs."""

    def __init__(self, seed, model):
        self.random, self.model = random.Random(seed), shutil.copytree(model, "model")
        self.images, self.options = {"P1": "archive/a.tif", "P2": "archive/b.tif"}, []
        self.files = {}

    def sample(self):
        return self.random.choice(sorted(self.images))

    def output(self):
        return Path(f"found/{self.sample()}.geojson")

    def change(self, path, content):
        path.write_bytes(content)
        self.files[path] = content

    def swap_rows(self):
        first, second = self.random.sample(sorted(self.images), 2)
        self.images[first], self.images[second] = self.images[second], self.images[first]

    def add_slide(self):
        name = f"P{len(self.images) + 1}"
        self.images[name] = str(write_slide(Path(f"archive/{name}/scan.tif"), self.random.randint(1, 4)))

    def scan_again(self):
        write_slide(
            Path(self.images[self.sample()]), self.random.randint(1, 4), seed=self.random.randrange(9)
        )

    def swap_files(self):
        first, second = map(Path, self.random.sample(sorted(self.images.values()), 2))
        first.rename("aside")
        second.rename(first)
        Path("aside").rename(second)

    def change_options(self):
        self.options = self.random.choice([[], ["--min-area", 2 * OBJECT_UM2], ["--label", "Glomerulus"]])

    def change_model(self):
        card = Path("model/model.json")
        before, after = self.random.sample(['"mpp": 2.0', '"mpp": 2.5'], 2)
        card.write_text(card.read_text().replace(before, after))

    def correct_output(self):
        path = self.output()
        self.change(path, correct(path, keep=self.random.randint(0, 1)))

    def cut_output(self):
        path = self.output()
        self.change(path, path.read_bytes()[:50])

    def delete_output(self):
        path = self.output()
        path.unlink()
        self.files.pop(path, None)

    def add_file(self):
        self.change(Path(f"found/notes-{len(self.files)}.geojson"), b"mine")

    def segment(self, folder, status):
        write_sheet(self.images)
        return command("segment", self.model, "sheet.csv", "-o", folder, *self.options, status=status)

    def segment_until_done(self):
        """Moves each file away that the command names as being in its way."""
        failures = self.segment("found", status=None).stdout
        assert all(path.read_bytes() == content for path, content in self.files.items())
        for path in [path for path in self.files if str(path) in failures]:
            self.files[path.rename(f"moved-{self.random.random()}")] = self.files.pop(path)
        self.segment("found", status=0)


EDITS = [
    *("swap_rows", "add_slide", "scan_again", "swap_files", "change_options", "change_model"),
    *("correct_output", "cut_output", "delete_output", "add_file"),
]


@pytest.mark.parametrize("seed", range(4))
def test_after_any_edits_the_outputs_are_those_of_a_fresh_folder_and_no_file_is_lost(seed, model):
    user = Archivist(seed, model)
    user.segment_until_done()
    for number, edit in enumerate(user.random.sample(EDITS, len(EDITS))):
        getattr(user, edit)()
        user.segment_until_done()
        user.segment(fresh := Path(f"fresh-{number}"), status=0)
        assert all(path.read_bytes() == content for path, content in user.files.items())
        outputs = {sample: Path(f"found/{sample}.geojson") for sample in user.images}
        assert counts() == {sample: outlines_in(path) for sample, path in outputs.items()}
        untouched = [sample for sample, path in outputs.items() if path not in user.files]
        for sample in untouched:
            assert outputs[sample].read_bytes() == (fresh / outputs[sample].name).read_bytes(), edit
        for table in ("objects.csv", "slides.csv"):
            got, wanted = [
                [
                    line
                    for line in (folder / table).read_text().splitlines()
                    if line.split(",")[0] in untouched
                ]
                for folder in (Path("found"), fresh)
            ]
            assert got == wanted, edit
