"""Which jobs Snakemake runs after each kind of change to a finished study."""

import os
import pty
import re
import shutil
import signal
from contextlib import suppress

import psutil
import pytest
import shapely

from lab import ONE_UNET, STAINSHIFT, TRAINING_RULES, UNET, command, stretches, wait_for
from pictures import write_geojson
from stainshift.core.csv_files import read_csv
from stainshift.store.models import StoredModel

SCORES = "results/scores.csv"
DRAWING = {"collect_compute", "tables", "figures", "page"}


def remove(lab, *names):
    for name in names:
        shutil.rmtree(lab.folder / name)


def scores(lab):
    return (lab.folder / SCORES).read_text()


def test_edited_style_redraws_without_slides_work_or_models(finished):
    figure = finished.folder / "results/figures/mds1_to_source.png"
    before = figure.read_bytes(), scores(finished)
    remove(finished, "slides", "work", "models", ".snakemake")
    finished.edit_code("report/figures/style.py", '"axes.linewidth": 0.6', '"axes.linewidth": 1')
    verbose = finished.run("--verbose")
    assert verbose.jobs == {"figures": 1, "page": 1} and "rule figures:" in verbose.text
    assert figure.read_bytes() != before[0]
    assert scores(finished) == before[1]


def test_report_settings_redraw_without_slides_work_or_models(finished):
    remove(finished.write(report={"width_in": 6}), "slides", "work", "models")
    assert finished.dry_run().jobs == {"tables": 1, "figures": 1, "page": 1}


def test_an_edited_page_template_redraws_only_the_page(finished):
    finished.edit_code("report/page.html", "Versions and settings</h2>", "Versions</h2>")
    assert finished.dry_run().jobs == {"page": 1}


def test_a_change_to_the_f1_counting_scores_again_and_trains_nothing(finished):
    finished.edit_code("scoring/mds1.py", "found - tp, wanted - tp", "wanted - tp, found - tp")
    jobs = finished.dry_run().jobs
    assert set(jobs) == {"score_mds1", "collect_scores", *DRAWING}
    assert jobs["score_mds1"] == 8


@pytest.mark.study
@pytest.mark.parametrize("step", ["find_tissue", "read_outlines"])
def test_a_change_to_the_code_of_masks_or_outlines_scores_again(step, lab):
    def score_jobs():
        return set(re.findall(r"output: (work/score_mds1/\S+)", lab.dry_run(SCORES).text))

    before = score_jobs()
    lab.edit_code(f"steps/{step}.py", "def run(", "CHANGED = 1\n\n\ndef run(")
    assert len(before) == len(score_jobs() - before) == 8


def test_forced_scores_are_gathered_again(finished):
    assert finished.dry_run("--forcerun", "score_mds1").jobs == {
        "score_mds1": 8,
        **dict.fromkeys(["collect_scores", *DRAWING], 1),
    }


def test_status_says_why_the_results_are_not_up_to_date(finished):
    assert "The results are up to date." in command("status", finished.file).stderr
    (finished.folder / "results/figures/stains.pdf").unlink()
    assert "figures has to run, since stains.pdf is missing" in command("status", finished.file).stderr


NEW_METHOD = """
from typing import Literal

from stainshift.config.method import MethodSettings
from stainshift.config.registry import register


@register
class NewSettings(MethodSettings):
    version, title, presets = 1, "New", {"smoke": {"seeds": 2}}
    loader = "stainshift.translation.methods.stainnet:load"
    kind: Literal["new"] = "new"
    patch_px: int = 8

    def described(self) -> str:
        return "did something new"
"""


def test_comments_docstrings_a_new_method_and_cluster_settings_rerun_nothing(finished):
    package, cache = (
        finished.own_checkout() / "pipeline/stainshift",
        finished.folder / ".stainshift/fingerprints.json",
    )
    finished.plan()
    opened = cache.read_bytes()
    for source in package.rglob("*.py"):
        source.write_text(
            "# A comment.\n" + re.sub(r'(?m)^( *""")(?=\w)', r"\1Reworded. ", source.read_text())
        )
    (package / "config/methods/new.py").write_text(NEW_METHOD)
    cluster = package / "config/cluster.py"
    new_key = cluster.read_text().replace(
        "    use_gpus:", "    reservation: Word | None = None\n    use_gpus:"
    )
    cluster.write_text(new_key.replace("Needs(1, 3000, 15)", "Needs(1, 3500, 15)"))
    finished.cluster(reservation="ours", max_minutes=600)
    assert not finished.amend(new={"patch_px": 16}).dry_run().jobs
    assert cache.read_bytes() == opened


def test_edited_training_code_trains_nothing_until_its_version_is_raised(finished):
    finished.edit_code("segmentation/unet_training.py", "clamp(min=1e-6)", "clamp(min=1e-5)")
    assert not finished.dry_run().jobs
    remove(finished, "../checkout")
    finished.edit_code(
        "config/models.py",
        'version = 1\n    title = "U-Net"',
        'version = 2\n    title = "U-Net"',
    )
    assert finished.dry_run().trained == ["unet-IHC-seed1", UNET]


def test_only_the_models_of_a_new_stain_method_or_seed_train(finished, cohort):
    finished.write(methods=["cyclegan-instance", "cyclegan-batch", "restainnet"], unet={"seeds": 2})
    assert finished.dry_run().trained == ["cyclegan-batch-PAS-IHC-seed1", "unet-IHC-seed2", "unet-PAS-seed2"]
    finished.write().rows += [row for row in cohort.spare_rows if row["stain"] == "Sirius Red"]
    models = "cyclegan-instance-PAS", "pixelcnn", "restainnet", "unet"
    assert finished.dry_run().trained == [f"{model}-Sirius-Red-seed1" for model in models]


def test_a_new_test_slide_is_scored_and_trains_nothing(finished, cohort):
    finished.rows += [row for row in cohort.spare_rows if row["stain"] == "IHC"]
    jobs = finished.dry_run().jobs
    assert jobs["score_mds1"] == 4
    assert not TRAINING_RULES & set(jobs)


def test_a_changed_training_annotation_trains_its_unet_from_step_0(finished):
    before = finished.store()
    write_geojson(finished.folder / "slides/phantom-train1-PAS.geojson", shapely.box(150, 150, 230, 230))
    assert finished.dry_run().trained == finished.run(finished.receipt(UNET)).trained == [UNET]
    assert stretches(finished.model(UNET)) == [0]
    assert before.items() < finished.store().items()


def test_a_setting_changed_back_trains_nothing_and_restores_its_results_without_snakemakes_records(finished):
    before = scores(finished)
    finished.write(cyclegan={"learning_rate": 0.05})
    assert finished.run(SCORES).trained == ["cyclegan-instance-PAS-IHC-seed1"]
    assert scores(finished) != before

    store = finished.store()
    remove(finished.write(), ".snakemake")
    assert finished.snakemake(SCORES).jobs == {"collect_scores": 1}
    assert (scores(finished), finished.store()) == (before, store)


def test_moving_reordering_and_touching_rerun_nothing(finished):
    finished.rows = finished.rows[::-1]
    for path in finished.folder.glob("slides/*"):
        path.touch()
    assert not finished.dry_run().jobs
    assert not finished.snakemake("-n").jobs
    remove(finished, "work", ".snakemake", ".stainshift")
    assert not finished.dry_run().jobs


def test_forceall_trains_nothing(finished):
    jobs = finished.dry_run("--forceall").jobs
    assert jobs["score_mds1"] == 8
    assert not TRAINING_RULES & set(jobs)


def test_an_annotation_replaced_by_an_older_file_is_scored_again_also_without_work(finished):
    store, path = finished.store(), finished.folder / "slides/phantom-test1-PAS.geojson"
    finished.write(**ONE_UNET).run(SCORES)
    os.utime(write_geojson(path, shapely.box(150, 150, 230, 230)), (1, 1))
    remove(finished, "work", ".snakemake")
    finished.run(SCORES)
    assert read_csv(finished.folder / SCORES).query("split == 'test'").eval("tp + fn").tolist() == [40 * 40]
    assert finished.store() == store


@pytest.mark.parametrize("keys", [{"mpp": 2}, {"unet": {"width": 2}}, {"unet": {"patch_px": 64}}])
def test_a_changed_setting_with_the_slides_absent_is_a_clear_error(keys, finished):
    remove(finished.write(**ONE_UNET | keys), "slides")
    outcome = finished.run(status=None)
    assert outcome.status != 0
    assert "is missing" in outcome.text
    assert "Traceback" not in outcome.text


def test_a_pruned_model_that_is_needed_again_is_trained_again(finished):
    finished.write(methods=["restainnet"]).stainshift("prune", "--yes")
    outcome = finished.write().dry_run()
    assert outcome.trained == ["cyclegan-instance-PAS-IHC-seed1"]
    assert (outcome.jobs["score_mds1"], outcome.jobs["page"]) == (2, 1)


def test_a_deleted_figure_is_drawn_again(finished):
    (finished.folder / "results/figures/stains.pdf").unlink()
    assert finished.dry_run().jobs == {"figures": 1, "page": 1}


def test_touch_cannot_pass_off_old_results_as_new(finished):
    finished.write(unet={"width": 2}).run("--touch", status=None)
    assert finished.dry_run().trained == ["unet-IHC-seed1", UNET]


def test_jobs_keep_the_settings_and_sheet_that_they_were_launched_with(finished):
    finished.write(**ONE_UNET, unet={"epochs": 3})
    model, log = finished.model(UNET), finished.folder / "output.txt"
    with log.open("w") as output, StoredModel(model).lock(wait=False):
        process = finished.start(*STAINSHIFT, "run", finished.file, SCORES, output=output)
        wait_for(lambda: "jobs done" in log.read_text())
        finished.write(**ONE_UNET, unet={"epochs": 5})
        finished.rows = [row | {"patient": f"renamed {row['patient']}"} for row in finished.rows]
    assert process.wait() == 0
    assert StoredModel(model).card().steps == 3 * 3
    assert set(read_csv(finished.folder / SCORES)["patient"]) == {"val1", "test1"}


def test_a_slide_that_changes_while_its_job_is_queued_is_an_error(finished):
    finished.write(**ONE_UNET, unet={"epochs": 3})
    log = finished.folder / "output.txt"
    with log.open("w") as output, StoredModel(finished.model(UNET)).lock(wait=False):
        process = finished.start(*STAINSHIFT, "run", finished.file, SCORES, output=output)
        wait_for(lambda: "jobs done" in log.read_text())
        shutil.copy(*(finished.folder / f"slides/phantom-{name}-PAS.tif" for name in ("test2", "test1")))
    assert process.wait() != 0
    assert "phantom-test1-PAS.tif has changed since the study was launched" in log.read_text()


def test_a_new_controller_beside_an_orphan_trains_no_model_twice(finished):
    finished.write(**ONE_UNET, unet={"epochs": 3})
    stored, target = StoredModel(finished.model(UNET)), finished.receipt(UNET)
    job_log = finished.folder / "work/logs/train_unet" / f"{stored.folder.name}.log"

    def launch_until_its_job_waits(log):
        job_log.unlink(missing_ok=True)
        with log.open("w") as output:
            process = finished.start(*STAINSHIFT, "run", finished.file, target, output=output)
        wait_for(lambda: job_log.exists() and "Waiting for it" in job_log.read_text())
        return process

    with stored.lock(wait=False):
        first = launch_until_its_job_waits(finished.folder / "first.txt")
        assert "running already" in finished.run(status=2).text
        first.kill()
        os.kill(int((finished.folder / ".stainshift/controller").read_text().split()[1]), signal.SIGKILL)
        first.wait()
        second = launch_until_its_job_waits(finished.folder / "second.txt")
    assert second.wait() == 0
    assert "The last run was killed. Going on" in (finished.folder / "second.txt").read_text()
    assert (stretches(stored.folder), stored.card().steps) == ([0], 9)


def test_an_interrupted_training_is_started_again_and_a_failing_one_is_not(finished):
    finished.write(**ONE_UNET, unet={"epochs": 60}).cluster(checkpoint_seconds=0)
    stored = StoredModel(finished.model(UNET))
    with finished.start(*STAINSHIFT, "run", finished.file, finished.receipt(UNET)) as process:
        wait_for(stored.checkpoint_steps)
        (job,) = (
            p
            for p in psutil.Process(process.pid).children(recursive=True)
            if "stainshift.launch.job" in p.cmdline()
        )
        job.terminate()
        assert "Interrupted while making progress" in process.communicate()[0]
    assert (process.returncode, len(stretches(stored.folder)), stored.card().steps) == (0, 2, 180)

    finished.write(**ONE_UNET, unet={"learning_rate": 1e30})
    outcome = finished.run(finished.receipt(UNET), status=1)
    assert outcome.trained == [UNET]
    assert "non-finite" in outcome.text
    assert "Traceback" not in outcome.text
    assert "failed: " in finished.stainshift("status").text


def test_a_terminal_shows_the_running_training_and_ctrl_c_says_how_to_go_on(finished):
    finished.write(**ONE_UNET, unet={"epochs": 2000})
    finished.environment["TERM"] = "xterm"
    screen, terminal = pty.openpty()
    with finished.start(*STAINSHIFT, "run", "study.yaml", finished.receipt(UNET), output=terminal) as process:
        os.close(terminal)
        shown = b""
        while not re.search(rb"unet-PAS-seed1 .* left", shown):
            shown += os.read(screen, 4096)
        os.killpg(process.pid, signal.SIGINT)
        with suppress(OSError):  # The terminal is closed.
            while True:
                shown += os.read(screen, 4096)
    assert process.returncode == 130
    assert shown.decode().split()[-4:] == ["stainshift", "run", "study.yaml", finished.receipt(UNET)]
    assert b"Traceback" not in shown and b"failed" not in shown


def test_a_job_that_is_ended_as_its_training_finishes_is_started_again_without_training(finished):
    finished.write(**ONE_UNET, unet={"epochs": 3})
    ended = "fresh = not session.stored.finished\n    train(session)\n    assert not fresh"
    finished.edit_code("steps/train.py", "train(session)", ended)
    assert finished.run(finished.receipt(UNET)).trained == [UNET, UNET]
    assert stretches(finished.model(UNET)) == [0]


def test_a_full_disk_is_a_clear_error_and_loses_nothing(finished):
    store = finished.store()
    finished.write(**ONE_UNET, unet={"width": 48, "levels": 3, "epochs": 1, "steps_per_epoch": 1})
    finished.prefix = ["prlimit", "--fsize=1000000"]  # No file can grow past 1 MB, which these weights do.
    assert "The disk is full" in finished.run(finished.receipt(UNET), status=1).text
    assert store.items() <= finished.store().items()
    finished.prefix = []
    assert finished.run(finished.receipt(UNET)).trained == [UNET]
    assert StoredModel(finished.model(UNET)).finished
