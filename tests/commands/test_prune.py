"""`prune --yes` deletes only the models that the study has trained and that nothing uses."""

import shutil

import pytest

from lab import Lab, command

CYCLEGAN = "cyclegan-instance-PAS-IHC-seed1"
ONLY_UNETS = {"methods": [], "adaptation": {"recipes": []}}


def kinds(lab):
    return {path.parent.name.split("-")[0] for path in lab.folder.glob("models/*/weights.safetensors")}


def prune(lab, **keys):
    return command("prune", lab.amend(**ONLY_UNETS | keys).file, "--yes").stdout


def test_a_users_folders_and_files_stay(old_study):
    cyclegan = old_study.model(CYCLEGAN)
    resnet = old_study.folder / "models/resnet-202401151230"
    resnet.mkdir()
    backup = shutil.copytree(cyclegan, cyclegan.with_name(f"backup-{cyclegan.name}"))
    mine = [resnet / "model.json", resnet / "weights.safetensors", cyclegan / "notes.txt"]
    for path in mine:
        path.write_text("mine")
    assert "Deleted 4 models" in prune(old_study)
    assert [path.read_text() for path in mine] == ["mine"] * 3
    assert [path.name for path in cyclegan.iterdir()] == ["notes.txt"]
    assert (backup / "weights.safetensors").is_file()


def test_a_model_that_the_study_borrows_from_its_own_store_stays(old_study):
    path = old_study.model(CYCLEGAN).relative_to(old_study.folder)
    prune(old_study, methods=[{"name": "earlier", "model": str(path)}])
    assert kinds(old_study) == {"unet", "pixelcnn", "cyclegan"}


def test_another_studys_store_is_left_alone(old_study, tmp_path):
    second, before = old_study.copy(tmp_path / "second"), old_study.store()
    shutil.rmtree(second.folder / "models")
    (second.folder / "models").symlink_to(old_study.folder / "models")
    assert "through a link" in prune(second)
    assert old_study.store() == before


@pytest.mark.study
def test_a_model_stays_while_another_study_links_to_it(old_study, tmp_path):
    second = Lab(shutil.copytree(old_study.folder, tmp_path / "second", ignore=lambda *_: ["models"]))
    cyclegan = old_study.model(CYCLEGAN)
    (second.folder / "models").mkdir()
    (second.folder / "models" / cyclegan.name).symlink_to(cyclegan)
    second.dry_run()
    assert f"the study in {second.folder} uses it" in prune(old_study)
    assert kinds(old_study) == {"unet", "pixelcnn", "cyclegan"}
    second.amend(**ONLY_UNETS).dry_run()
    prune(old_study)
    assert kinds(old_study) == {"unet", "pixelcnn"}


def test_a_store_on_another_disk_is_pruned_of_what_the_study_trained_there(finished, tmp_path):
    (finished.folder / "models").rename(tmp_path / "scratch")
    (finished.folder / "models").symlink_to(tmp_path / "scratch")
    finished.write(unet={"epochs": 1})
    trained = finished.model("unet-PAS-seed1")
    finished.run(finished.receipt("unet-PAS-seed1"))
    assert "Deleted 1 models" in command("prune", finished.write().file, "--yes").stdout
    assert not trained.exists()
