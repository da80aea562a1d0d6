"""After any edits to a study, its results are those of a fresh folder, and no file of the user's is gone."""

import os
import random
import shutil
from contextlib import chdir

import pytest
import shapely
from safetensors.numpy import load_file, save_file

from archives import correct, outlines_in, small_study, squares, write_slide
from exported import pointwise
from lab import UNET, Lab, command
from pictures import write_geojson
from stainshift.core.csv_files import read_csv
from stainshift.launch.freezing import launch_study
from stainshift.launch.job import run
from stainshift.plan.plan import PLAN_VARIABLE
from stainshift.steps.support.context import Context
from stainshift.store.study_outputs import StudyOutputs

pytestmark = pytest.mark.study
SMALL_UNET = {"patch_px": 64, "learning_rate": 0.03, "steps_per_epoch": 8}
TABLES = "scores.csv", "objects.csv", "outlines/objects.csv", "outlines/slides.csv"


def through_snakemake(lab):
    lab.run("results/scores.csv", "--cores", 1)


def in_process(lab):
    """Does the stale jobs as Snakemake would, without the seconds that each process takes to start."""
    with chdir(lab.folder):
        context = Context(launch_study(lab.file), "local", 0)
        del os.environ[PLAN_VARIABLE]
        plan = context.plan
        outputs, done = StudyOutputs(lab.folder, plan), set()
        stale = {name for name in (*plan.jobs, *plan.results) if outputs.why_stale(name)}

        def make(name):
            if name in stale - done:
                for needed in (plan.jobs.get(name) or plan.results[name]).inputs:
                    make(needed)
                run(context, name)
                done.add(name)

        make("collect_scores")


class Researcher:
    """Edits a study at random, and remembers each file that is theirs."""

    def __init__(self, folder, seed):
        self.random, self.files = random.Random(seed), {}
        self.lab = small_study(folder).amend(
            unet=SMALL_UNET, whole_slides={"samples": "all", "segment": "dark"}
        )

    def change(self, path, content):
        path.write_bytes(content)
        self.files[path] = content

    def delete(self, path):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
        self.files = {file: content for file, content in self.files.items() if not file.is_relative_to(path)}

    def outline_files(self):
        slides = read_csv(self.lab.folder / "results/outlines/slides.csv").set_index("sample")
        return {
            sample: self.lab.folder / "results/outlines" / file for sample, file in slides["file"].items()
        }

    def swap_images(self):
        first, second, third, *others = self.lab.rows
        files = ["image", "annotation"]
        second, third = (
            second | {key: third[key] for key in files},
            third | {key: second[key] for key in files},
        )
        self.lab.rows = [first, second, third, *others]

    def rename_patient(self):
        *others, last = self.lab.rows
        self.lab.rows = [*others, last | {"patient": f"{last['patient']}x"}]

    def add_slide(self):
        write_slide(self.lab.folder / "k4.tif", 4, seed=4)
        write_geojson(self.lab.folder / "k4.geojson", *squares(4))
        cells = {"sample": "k4", "patient": "P4", "image": "k4.tif", "annotation": "k4.geojson"}
        self.lab.rows = [*self.lab.rows, self.lab.rows[-1] | cells]

    def relabel_test_slide(self):
        write_geojson(self.lab.folder / "k3.geojson", *squares(self.random.randint(1, 2)))

    def relabel_training_slide(self):
        """So large an object makes specks of all that the slides hold."""
        write_geojson(self.lab.folder / "k1.geojson", shapely.box(20, 14, 150, 110))

    def change_setting(self):
        self.lab.amend(unet=SMALL_UNET | {"width": 2})

    def change_segmenter(self):
        self.lab.amend(whole_slides={"samples": "all", "segment": "unet"})

    def export_again(self):
        pointwise(self.lab.folder / "dark.onnx", [[0, -40, 0]], [25])

    def replace_weights(self):
        path = self.lab.model(UNET) / "weights.safetensors"
        weights = load_file(path)
        save_file({name: -w if w.ndim == 4 else w for name, w in weights.items()}, path)
        self.files[path] = path.read_bytes()

    def delete_model(self):
        self.delete(self.lab.model(UNET))

    def delete_work(self):
        self.delete(self.lab.folder / "work")

    def delete_result(self):
        self.delete(self.lab.folder / "results" / self.random.choice(TABLES))

    def edit_result(self):
        path = self.lab.folder / "results" / self.random.choice(TABLES[:2])
        self.change(path, path.read_bytes() + b"my remark\n")

    def edit_counts(self):
        plan = self.lab.plan()
        path = self.lab.folder / next(job.output for job in plan.jobs.values() if job.step == "score_mds1")
        if path.exists():
            self.change(path, path.read_bytes().replace(b",", b",1"))

    def correct_outlines(self):
        path = self.random.choice(sorted(self.outline_files().values()))
        self.change(path, correct(path, keep=0))

    def add_file(self):
        self.change(self.lab.folder / "results/outlines/mine.geojson", b"mine")

    def move_away_what_check_names(self):
        problems = command("check", self.lab.file, "--json", status=None).stdout
        for path in [path for path in self.files if str(path.relative_to(self.lab.folder)) in problems]:
            self.files[path.rename(self.lab.folder / f"moved-{path.name}")] = self.files.pop(path)

    def fresh_copy(self, folder):
        """The study's inputs alone, and any model whose weights the user has replaced."""
        folder.mkdir()
        for path in filter(os.path.isfile, self.lab.folder.iterdir()):
            shutil.copy(path, folder)
        for model in (path.parent for path in self.files if path.suffix == ".safetensors"):
            shutil.copytree(model, folder / "models" / model.name)
        return Lab(folder)


EDITS = [
    *("correct_outlines", "edit_result", "edit_counts", "add_file", "replace_weights"),
    *("delete_model", "delete_work", "delete_result"),
    *("swap_images", "rename_patient", "add_slide", "relabel_test_slide", "relabel_training_slide"),
    *("change_setting", "change_segmenter", "export_again"),
]
"""Edits between two runs are made in this order, so that each finds its file."""


def rows(lab, table, without):
    lines = (lab.folder / "results" / table).read_text().splitlines()
    return [line for line in lines if not (table.startswith("outlines") and line.split(",")[0] in without)]


@pytest.mark.parametrize(
    ("bring_up_to_date", "seed", "at_once"),
    [(in_process, 0, 1), (in_process, 1, 2), (through_snakemake, 2, 4)],
)
def test_any_edits(bring_up_to_date, seed, at_once, tmp_path):
    user = Researcher(tmp_path / "study", seed)
    in_process(user.lab)
    edits = user.random.sample(EDITS, len(EDITS))
    for start in range(0, len(edits), at_once):
        for edit in sorted(edits[start : start + at_once], key=EDITS.index):
            getattr(user, edit)()
        user.move_away_what_check_names()
        bring_up_to_date(user.lab)
        fresh = user.fresh_copy(tmp_path / f"fresh-{start}")
        in_process(fresh)

        assert all(path.read_bytes() == content for path, content in user.files.items())
        outlines = user.outline_files()
        corrected = [sample for sample, path in outlines.items() if path in user.files]
        for table in TABLES:
            assert rows(user.lab, table, corrected) == rows(fresh, table, corrected), edits[: start + at_once]
        counted = read_csv(user.lab.folder / "results/outlines/slides.csv").set_index("sample")["objects"]
        for sample, path in outlines.items():
            assert counted[sample] == outlines_in(path)
            in_fresh = fresh.folder / path.relative_to(user.lab.folder)
            assert sample in corrected or path.read_bytes() == in_fresh.read_bytes()
