"""`prune --yes` deletes only the models that the study has trained and that nothing uses."""

import shutil

from lab import Lab, command

CYCLEGAN = "cyclegan-instance-PAS-IHC-seed1"
ONLY_UNETS = {"methods": [], "adaptation": {"recipes": []}}


def kinds(lab):
    return {path.parent.name.split("-")[0] for path in lab.folder.glob("models/*/weights.safetensors")}


def prune(lab, **keys):
    return command("prune", lab.amend(**ONLY_UNETS | keys).file, "--yes").stdout


def test_a_users_folders_and_files_stay(finished):
    cyclegan = finished.model(CYCLEGAN)
    resnet = finished.folder / "models/resnet-202401151230"
    resnet.mkdir()
    backup = shutil.copytree(cyclegan, cyclegan.with_name(f"backup-{cyclegan.name}"))
    mine = [resnet / "model.json", resnet / "weights.safetensors", cyclegan / "notes.txt"]
    for path in mine:
        path.write_text("mine")
    assert "Deleted 3 models" in prune(finished)
    assert [path.read_text() for path in mine] == ["mine"] * 3
    assert [path.name for path in cyclegan.iterdir()] == ["notes.txt"]
    assert (backup / "weights.safetensors").is_file()


def test_a_model_that_the_study_borrows_from_its_own_store_stays(finished):
    path = finished.model(CYCLEGAN).relative_to(finished.folder)
    prune(finished, methods=[{"name": "earlier", "model": str(path)}])
    assert kinds(finished) == {"unet", "pixelcnn", "cyclegan"}


def test_another_studys_store_is_left_alone(finished, tmp_path):
    second, before = finished.copy(tmp_path / "second"), finished.store()
    shutil.rmtree(second.folder / "models")
    (second.folder / "models").symlink_to(finished.folder / "models")
    assert "through a link" in prune(second)
    assert finished.store() == before


def test_a_model_stays_while_another_study_links_to_it(finished, tmp_path):
    second = Lab(shutil.copytree(finished.folder, tmp_path / "second", ignore=lambda *_: ["models"]))
    cyclegan = finished.model(CYCLEGAN)
    (second.folder / "models").mkdir()
    (second.folder / "models" / cyclegan.name).symlink_to(cyclegan)
    second.dry_run()
    assert f"the study in {second.folder} uses it" in prune(finished)
    assert kinds(finished) == {"unet", "pixelcnn", "cyclegan"}
    second.amend(**ONLY_UNETS).dry_run()
    prune(finished)
    assert kinds(finished) == {"unet", "pixelcnn"}


def test_a_store_on_another_disk_is_pruned_of_what_the_study_trained_there(finished, tmp_path):
    (finished.folder / "models").rename(tmp_path / "scratch")
    (finished.folder / "models").symlink_to(tmp_path / "scratch")
    finished.write(unet={"epochs": 1})
    trained = finished.model("unet-PAS-seed1")
    finished.run(finished.receipt("unet-PAS-seed1"))
    assert "Deleted 1 models" in command("prune", finished.write().file, "--yes").stdout
    assert not trained.exists()


def test_models_that_were_copied_in_stay(old_study):
    before = old_study.store()
    assert "no record of training it" in prune(old_study)
    assert old_study.store() == before
