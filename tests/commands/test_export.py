import numpy as np
from PIL import Image

import stainshift
from lab import command, make
from stainshift.core.csv_files import read_csv
from stainshift.launch.check import check
from stainshift.launch.freezing import describe_launch
from stainshift.plan.jobs import TrainJob
from stainshift.steps.support.context import Context


def test_it_writes_the_cyclegans_own_patches_and_no_held_out_pixel(lab, cohort, monkeypatch):
    monkeypatch.chdir(lab.folder)
    lab.rows += cohort.spare_rows
    assert "Wrote 16 patches" in command("export", lab.file, "-o", "out").output
    table = read_csv(lab.folder / "out/patches.csv")
    assert sorted(table["file"]) == sorted(
        str(p.relative_to(lab.folder / "out")) for p in lab.folder.glob("out/*/*/*")
    )
    assert set(table["patient"]) == {"train1"}
    for row in table.itertuples():
        wanted = stainshift.open_slide(row.image, row.mpp).read(row.x, row.y, row.patch_px, row.patch_px)
        np.testing.assert_array_equal(Image.open(f"out/{row.file}"), wanted)

    context = Context(describe_launch(check(lab.file)), "local", 0)
    job = next(job for job in context.plan.all_of(TrainJob) if job.model.stains == ("PAS", "IHC"))
    for side, (cutting,) in zip(("trainA", "trainB"), job.train, strict=True):
        make(context, cutting)
        written = [Image.open(path) for path in sorted(lab.folder.glob(f"out/PAS-to-IHC/{side}/*"))]
        np.testing.assert_array_equal(np.stack(written), np.load(context.plan.jobs[cutting].output))


def test_it_leaves_a_folder_with_files_alone(lab):
    before = sorted((lab.folder / "slides").iterdir())
    assert (
        "is not an empty folder" in command("export", lab.file, "-o", lab.folder / "slides", status=2).output
    )
    assert sorted((lab.folder / "slides").iterdir()) == before
