"""Results and models follow the weights that they were made from, and stored labels follow the sheet."""

import json
import shutil

import pytest

from lab import ONE_UNET, UNET, command, stretches
from stainshift.slides.slide import Slide

SCORES = "results/scores.csv"
WEIGHTS = "weights.safetensors"
CYCLEGAN, STAINNET = "cyclegan-instance-PAS-IHC-seed1", "stainnet-PAS-from-IHC-seed1"


def states(lab):
    lines = (line.split(maxsplit=1) for line in command("status", lab.file).stdout.splitlines())
    return {folder.rpartition("-")[0]: state for folder, state in lines}


@pytest.mark.study
def test_scores_follow_weights_that_are_replaced_or_trained_again(old_study):
    def scores():
        old_study.run(SCORES)
        return (old_study.folder / SCORES).read_text()

    unet, other = old_study.model(UNET), old_study.model("unet-IHC-seed1")
    old_study.amend(**ONE_UNET)
    first = scores()
    shutil.copy(other / WEIGHTS, unet / WEIGHTS)
    replaced = scores()
    assert replaced != first

    shutil.rmtree(unet)
    assert set(old_study.run("--until", "train_unet").jobs) <= {
        "cut_patches",
        "train_unet",
        "find_tissue",
        "read_outlines",
    }
    assert scores() != replaced


def test_replaced_weights_rerun_just_what_was_made_from_them_also_without_work(finished):
    cyclegan = finished.model(CYCLEGAN)
    before = (cyclegan / WEIGHTS).read_bytes()
    shutil.copy(cyclegan / "snapshots/epoch-1.safetensors", cyclegan / WEIGHTS)
    jobs = finished.dry_run().jobs
    assert [jobs[rule] for rule in ("score_mds1", "translate_patches", "score_likelihood", "page")] == [
        2,
        2,
        2,
        1,
    ]
    assert not {"train_translator", "sample_pixelcnn"} & set(jobs)
    shutil.rmtree(finished.folder / "work")
    assert finished.dry_run().jobs["collect_scores"] == 1
    (cyclegan / WEIGHTS).write_bytes(before)
    assert not finished.dry_run().jobs


@pytest.mark.study
def test_a_model_follows_its_teachers_weights_and_its_earlier_self_is_kept(old_study):
    teacher, pupil, target = old_study.model(CYCLEGAN), old_study.model(STAINNET), old_study.receipt(STAINNET)
    assert STAINNET not in old_study.dry_run().trained
    first = {model: (model / WEIGHTS).read_bytes() for model in (teacher, pupil)}

    shutil.copy(teacher / "snapshots/epoch-1.safetensors", teacher / WEIGHTS)
    outdated = {name for name, state in states(old_study).items() if state.startswith("outdated")}
    assert outdated == {STAINNET, "stainnet-IHC-from-PAS-seed1", "adapted-both-cyclegan-instance-PAS-seed1"}
    outcome = old_study.run(target)
    assert f"Warning: {pupil.name} learnt from weights of {teacher.name}" in outcome.text
    assert (stretches(pupil), states(old_study)[STAINNET]) == ([0], "done")
    assert [path.read_bytes() for path in old_study.folder.glob(f"models/superseded/*/{WEIGHTS}")] == [
        first[pupil]
    ]

    (teacher / WEIGHTS).write_bytes(first[teacher])
    assert "Deleted" not in command("prune", old_study.file, "--yes").stdout
    old_study.run(target)
    assert (pupil / WEIGHTS).read_bytes() == first[pupil]
    assert not (pupil / "train.log").exists()
    assert "Deleted 1 models" in command("prune", old_study.file, "--yes").stdout
    assert states(old_study)[STAINNET] == "done"


@pytest.mark.parametrize("length", [0, 100, -1])
def test_cut_weights_are_not_done_and_are_not_trained_over(length, old_study):
    weights = old_study.model(UNET) / WEIGHTS
    weights.write_bytes(weights.read_bytes()[:length])
    assert "damaged" in states(old_study)[UNET]
    assert (
        "is damaged: it is empty or cut short" in command("check", old_study.file, "--json", status=2).stdout
    )


def swap_stains(lab):
    lab.rows = [row | {"stain": {"PAS": "IHC", "IHC": "PAS"}[row["stain"]]} for row in lab.rows]
    return lab.amend(source="IHC", pixelcnn={"stains": ["IHC"]})


def stored_labels(lab):
    cards = {
        path.parent.name: json.loads(path.read_text())["model"]
        for path in lab.folder.glob("models/*/model.json")
    }
    assert all(folder == f"{card['name']}-{card['key']}" for folder, card in cards.items())
    return {card["key"]: (card["name"], card["stains"]) for card in cards.values()}


def test_swapped_stains_relabel_the_models_also_those_no_longer_planned(finished):
    def translated(model, stain):
        image, output = finished.folder / "slides/phantom-test1-IHC.tif", finished.folder / "out.tif"
        command("translate", model, image, "--to", stain, "-o", output)
        return Slide(output).at(3).whole.tobytes()

    before, weights = stored_labels(finished), sorted(finished.store().values())
    picture = translated(finished.model(CYCLEGAN), "PAS")
    swap_stains(finished).amend(methods=["cyclegan-instance"])
    assert not finished.run("-pn").trained
    assert stored_labels(finished) == before

    finished.run("--until", "read_outlines")
    swapped = json.dumps(before).replace("PAS", "?").replace("IHC", "PAS").replace("?", "IHC")
    assert json.dumps(stored_labels(finished), sort_keys=True) == json.dumps(
        json.loads(swapped), sort_keys=True
    )
    assert sorted(finished.store().values()) == weights
    assert not list(finished.folder.glob("models/restainnet-*/README.md"))  # They named the other stain.
    assert translated(finished.model("cyclegan-instance-IHC-PAS-seed1"), "IHC") == picture


@pytest.mark.study
def test_another_studys_models_keep_their_labels(old_study, tmp_path):
    old_study.plan()
    second, before = old_study.copy(tmp_path / "second"), stored_labels(old_study)
    shutil.rmtree(second.folder / "models")
    (second.folder / "models").symlink_to(old_study.folder / "models")
    outcome = swap_stains(second).run("--until", "read_outlines")
    assert "which calls its stains PAS and IHC, not IHC and PAS" in outcome.text
    assert stored_labels(old_study) == before


def test_a_model_borrowed_from_the_own_store_is_relabelled_before_it_is_used_and_keeps_its_path(finished):
    path = finished.model(CYCLEGAN).relative_to(finished.folder)
    swap_stains(finished).amend(methods=[{"name": "earlier", "model": str(path)}])
    assert "has just had its stains corrected" in finished.run(status=2).text
    assert [m.stains for m in finished.plan().models if m.name == "earlier-borrowed"] == [("IHC", "PAS")]
    assert (finished.folder / path / WEIGHTS).is_file()


def test_braces_in_the_studys_path_are_refused(lab, tmp_path):
    assert "'kidney {pilot}'" in lab.copy(tmp_path / "kidney {pilot}" / "study").problems()


def test_a_deleted_annotation_is_named(lab):
    row = lab.rows[0]
    (lab.folder / row["annotation"]).unlink()
    assert f"samples.tsv row 2: {row['annotation']} is missing" in lab.problems()
    (lab.folder / row["image"]).unlink()
    assert row["annotation"] in command("check", lab.file, "--json").stderr
