"""The card in each model's folder."""

import json
import os
import re
import shlex
import shutil
from contextlib import chdir

import huggingface_hub
import pandas as pd
import pytest
from huggingface_hub import ModelCard

import stainshift
from archives import small_study
from encoders import write_encoder
from lab import STORED, UNET, Lab, command, make
from stainshift.config.segmenters.tuned import TunedSettings
from stainshift.config.study import PhantomSettings
from stainshift.core.csv_files import read_csv
from stainshift.core.result_files import RESULTS
from stainshift.launch.freezing import launch_study
from stainshift.launch.job import run
from stainshift.plan.plan import PLAN_VARIABLE
from stainshift.report.results import Results
from stainshift.steps.cards.facts import stated_licence
from stainshift.steps.cards.writing import write_cards
from stainshift.steps.support.context import Context
from stainshift.store import encoders

STAIN = "CD34 | <b>*x*"
SECRETS = "zwicky", "quagga", "xanadu", "vortex", "jabiru"
"""They are in the names of the patients, the samples, the slides' folder, the encoder's and the study's."""


def cards(lab):
    return {path.parent.name: path.read_text() for path in lab.folder.glob("models/*/README.md")}


def card_of(lab, pattern):
    (path,) = lab.folder.glob(f"models/{pattern}-*/README.md")
    return ModelCard.load(path)


def stated(card, metric):
    """By stain, the value in the metadata."""
    results = (result for result in card.data.eval_results if result.metric_name == metric)
    return {result.dataset_args["stain"]: result.metric_value for result in results}


def f1(counts):
    tp, fp, fn = counts[["tp", "fp", "fn"]].sum()
    return 2 * tp / (2 * tp + fp + fn)


def write_again(lab, **changed):
    plan = lab.plan()
    with chdir(lab.folder):
        study = plan.study.model_copy(update=changed)
        write_cards(plan.model_copy(update={"study": study}), Results(RESULTS, study.report))


def with_cards(lab):
    """Run the study in this process, as far as the cards need it."""
    with chdir(lab.folder):
        context = Context(launch_study(lab.file), "local", 0)
        del os.environ[PLAN_VARIABLE]
        for rule in (
            "collect_scores",
            "collect_probes",
            "collect_models",
            "collect_tasks",
            "collect_likelihoods",
        ):
            for job in context.plan.results[rule].inputs:
                make(context, job)
            run(context, rule)
    write_again(lab)
    return lab


@pytest.fixture(scope="module")
def named(cohort, tmp_path_factory):
    """A study with two test patients, in which every name is one that cannot turn up by chance."""
    lab = cohort.copy(tmp_path_factory.mktemp("cards") / "jabiru")
    (lab.folder / "slides").rename(lab.folder / "xanadu")
    rows = lab.rows + [row for row in cohort.spare_rows if row["stain"] != "Sirius Red"]
    lab.rows = [
        row
        | {column: row[column].replace("slides/", "xanadu/") for column in ("image", "annotation")}
        | {"stain": row["stain"].replace("IHC", STAIN), "patient": f"Zwicky-{row['patient']}"}
        | {"sample": f"Quagga-{row['patient']}-{row['stain']}"}
        for row in rows
    ]
    (write_encoder(lab.folder / "vortex") / "README.md").write_text(
        "---\nlicense: cc-by-nc-4.0\n---\n# Tiny\n"
    )
    lab.write(
        methods=[{"name": "colours", "base": "reinhard", "reference": "Quagga-train1-PAS"}],
        segmenters=[{"name": "tiny", "encoder": "vortex", "stains": ["PAS"]}],
        unet={"seeds": 2, "stains": ["PAS"], "steps_per_epoch": 15, "learning_rate": 0.01},
        pixelcnn={"stains": []},
    )
    return with_cards(lab)


@pytest.fixture
def tasks(tmp_path):
    """The stored study of the tasks `paired`, `segmentation` and `classification`, with cards."""
    lab = Lab(shutil.copytree(STORED / "study-2/tasks", tmp_path / "tasks"))
    write_again(lab)
    return lab


@pytest.mark.study
def test_a_card_names_no_patient_sample_or_path(named):
    everything = (named.folder / "results/provenance.json").read_text() + str(named.folder)
    assert all(secret in everything.lower() for secret in SECRETS)
    assert len(cards(named)) == len(named.plan().models) == 4
    for text in cards(named).values():
        assert not re.findall(
            "|".join([*SECRETS, "phantom", "train1", "val1", "test1", "test2"]), text.lower()
        )
        assert "<b>" not in ModelCard(text).text


@pytest.mark.study
def test_a_cards_scores_are_those_of_its_own_model_on_the_test_images(named):
    results = stainshift.read_results(named.file)
    pixels, objects = (results[name].query("split == 'test'") for name in ("scores", "objects"))
    seen = []
    for pattern, recipe, seed in ((UNET, "plain", 1), ("unet-PAS-seed2", "plain", 2), ("*-tiny", "tiny", 1)):
        card = card_of(named, pattern)
        for metric, counts in (("Pixel F1", pixels), ("Object F1", objects)):
            own = counts[(counts["model_recipe"] == recipe) & (counts["model_seed"] == seed)]
            by_stain = own[own["method"] == "untranslated"].groupby("image_stain")
            assert stated(card, metric) == {stain: round(f1(rows), 3) for stain, rows in by_stain}
        assert f"| PAS | 2 | 2 | {stated(card, 'Pixel F1')['PAS']:.3f} |" in card.text
        assert {(each.dataset_split, each.dataset_args["patients"]) for each in card.data.eval_results} == {
            ("test", 2)
        }
        seen += stated(card, "Pixel F1").values()
    assert len(set(seen)) > 3

    by_seed = pixels.query("method == 'colours'").groupby("model_seed")
    expected = round(sum(f1(rows) for _, rows in by_seed) / 2, 3)
    assert stated(card_of(named, "colours"), "Pixel F1") == {STAIN: expected}


@pytest.mark.study
def test_a_card_says_what_the_model_learnt_from_and_the_encoders_licence(named):
    unet, tiny = card_of(named, UNET), card_of(named, "*-tiny")
    assert "| PAS | Training | 1 | 1 |\n| PAS | Choosing the epoch | 1 | 1 |\n\n" in unet.text
    assert "**3 µm per pixel**" in unet.text and "no pretrained encoder" in unet.text
    assert "states the licence **cc-by-nc-4.0**" in tiny.text
    assert tiny.data.license is None and tiny.data.base_model is None


@pytest.mark.study
@pytest.mark.parametrize(("pattern", "setting"), [("*-tiny", "encoder"), ("colours", "reference")])
def test_the_files_that_a_card_lists_hold_no_name_and_its_command_applies_them(
    named, pattern, setting, tmp_path
):
    (folder,) = named.folder.glob(f"models/{pattern}-*")
    text, gift = (folder / "README.md").read_text(), tmp_path / "gift"
    gift.mkdir()
    for name in re.findall("`(.*?)`", re.search("Hand on only (.*?)\\. The", text)[1]):
        (shutil.copytree if name.endswith("/") else shutil.copy)(folder / name, gift / name)
    assert re.findall("Look at `(.*?)`", text) == [setting]
    described = json.loads((gift / "model.json").read_text())
    described["model"]["settings"][setting] = "withheld"
    (gift / "model.json").write_text(json.dumps(described))
    for path in filter(os.path.isfile, gift.rglob("*")):
        assert not re.search("|".join(SECRETS).encode(), path.read_bytes().lower()), path

    places = {"MODEL_DIR": gift, "IMAGE": named.folder / named.rows[0]["image"]}
    with chdir(tmp_path):
        command(
            *(places.get(word, word) for word in shlex.split(re.search("(?m)^    stainshift (.*)", text)[1]))
        )
    assert list(tmp_path.glob("OUT.*"))


def test_the_scores_of_the_other_tasks_are_those_of_their_tables(tasks):
    paired, classified = (
        read_csv(tasks.folder / f"results/tables/{name}.csv").set_index("method")
        for name in ("paired", "classification")
    )
    translator = card_of(tasks, "restainnet")
    for metric, column in (("SSIM", "ssim"), ("FSIM", "fsim"), ("PSNR (dB)", "psnr")):
        assert stated(translator, metric) == {"PAS scanner B": round(paired[column]["restainnet"], 3)}
    for method in ("untranslated", "restainnet"):
        card = card_of(tasks, f"classification-{method}")
        assert stated(card, "Macro F1") == {"PAS scanner B": round(classified["f1"][method], 3)}
    learnt = "| PAS scanner B | Training | 1 | 3 |\n| PAS | Training another model that taught it | 1 | 1 |"
    assert learnt in card_of(tasks, "classification-restainnet").text
    assert "--through TRANSLATOR_DIR" in card_of(tasks, "segmentation-restainnet").text
    assert "--through" not in card_of(tasks, "segmentation-untranslated").text


def test_each_folds_model_has_its_own_scores_and_checks(tmp_path):
    lab = Lab(shutil.copytree(STORED / "study-2/folds", tmp_path / "folds"))
    checks = pd.read_csv(lab.folder / "results/checks.csv")
    checks.assign(flags=checks["fold"].map({2: "erases tissue"})).to_csv(
        lab.folder / "results/checks.csv", index=False
    )
    write_again(
        lab.amend(
            segmenters=[{"name": "dino", "encoder": "encoder", "stains": ["PAS"], "base": "pretrained"}]
        )
    )
    scores = read_csv(lab.folder / "results/scores.csv")
    scores = scores.query(
        "model_recipe == 'plain' and image_stain == model_stain == 'PAS' and split == 'test'"
    )
    for fold, rows in scores.groupby("fold"):
        by_class = [f1(counts) for _, counts in rows.groupby("class")]
        results = card_of(lab, f"unet-PAS-fold{fold}").data.eval_results
        values = [
            r.metric_value for r in results if (r.metric_name, r.dataset_args["stain"]) == ("Pixel F1", "PAS")
        ]
        assert values == [round(value, 3) for value in (sum(by_class) / 2, *by_class)]
        assert ("failed quality checks" in card_of(lab, f"cyclegan-*-fold{fold}").text) == (fold == 2)
    assert "Its licence is not stated" in card_of(lab, "pretrained-dino-PAS-fold1").text


def test_synthetic_tissue_and_failed_checks_are_stated(tasks):
    assert "ynthetic" not in str(card_of(tasks, "restainnet"))
    checks = tasks.folder / "results/checks.csv"
    pd.read_csv(checks).assign(flags="erases tissue").to_csv(checks, index=False)
    write_again(tasks, phantom=PhantomSettings())
    card = card_of(tasks, "restainnet")
    assert "## Test scores, on synthetic tissue" in card.text and "synthetic-data" in card.data.tags
    assert {result.dataset_type for result in card.data.eval_results} == {"synthetic"}
    assert "**It failed quality checks** for PAS scanner B → PAS: it erases tissue." in card.text


def test_a_network_from_elsewhere_has_a_card_that_claims_nothing_of_its_training(tmp_path):
    card = card_of(with_cards(small_study(tmp_path)), "dark")
    assert stated(card, "Object F1") == {"PAS": 1}
    assert "It was made elsewhere" in card.text and "test patients is unchecked" in card.text
    assert "`onnx/`" in card.text and "Look at `file`" in card.text and "dark.onnx" not in str(card)


def test_a_users_readme_is_neither_replaced_nor_pruned(tasks):
    edited, mine, ours = (
        next(tasks.folder.glob(f"models/{name}-*/README.md"))
        for name in ("restainnet", "segmentation-restainnet", "classification-restainnet")
    )
    edited.write_text(text := edited.read_text() + "Licence: ours.\n")
    shutil.rmtree(mine.parent / ".made-from")
    mine.write_text("mine")
    write_again(tasks, phantom=PhantomSettings())
    assert "synthetic" in ours.read_text()
    command("prune", tasks.amend(methods=["reinhard"]).file, "--yes")
    assert (edited.read_text(), mine.read_text()) == (text, "mine")
    assert list(edited.parent.iterdir()) == [edited] and not ours.parent.exists()


def test_another_studys_models_keep_their_cards(tasks, tmp_path):
    second, before = tasks.copy(tmp_path / "second"), cards(tasks)
    shutil.rmtree(second.folder / "models")
    (second.folder / "models").symlink_to(tasks.folder / "models")
    write_again(second, phantom=PhantomSettings())
    assert before and cards(tasks) == before


def test_a_run_gives_every_model_a_card(first_run):
    assert set(cards(first_run)) == {model.folder for model in first_run.plan().models}
    assert all(ModelCard(text).data.eval_results for text in cards(first_run).values())
    tiles = read_csv(first_run.folder / "results/likelihoods.csv")
    real = tiles.query("model_stain == 'PAS' and method == 'untranslated' and split == 'test'")
    expected = real.groupby("image_stain")["bits_per_dim"].mean().round(3).to_dict()
    assert stated(card_of(first_run, "pixelcnn-PAS"), "Bits per dimension") == expected


@pytest.mark.parametrize(
    ("text", "licence"),
    [
        ("---\r\nlicense: apache-2.0\r\n---\r\n", "apache-2.0"),
        ("---\nlicense: other\nlicense_name: owkin-non-commercial\n---\n", "owkin-non-commercial"),
        ("---\nlicense: [mit, cc0-1.0]\n---\n", "mit, cc0-1.0"),
        ("---\nlicense: other\n---\n", None),
        ("---\nlicense: [\n---\n", None),
        ("---\njust words\n---\n", None),
        ("# An encoder\nlicense: mit\n", None),
    ],
)
def test_a_licence_is_only_what_the_encoders_metadata_states(text, licence, tmp_path):
    (tmp_path / "README.md").write_bytes(text.encode())
    assert stated_licence(tmp_path) == licence


def test_only_a_fetched_encoder_is_named_and_its_card_changes_no_key(tmp_path, monkeypatch):
    hub = write_encoder(tmp_path / "lab/local")
    facts = encoders.fetch_encoder(tmp_path, "lab/local")
    (hub / "README.md").write_text("---\nlicense: mit\n---\n")
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *_, **__: hub)
    assert encoders.fetch_encoder(tmp_path, "lab/public") == facts
    assert stated_licence(tmp_path / encoders.encoder_folder(facts)) == "mit"
    shutil.rmtree(hub)
    for name, shown in (("lab/local", None), ("lab/public", "lab/public")):
        encoders.fetch_encoder(tmp_path, name)
        assert encoders.hub_name(tmp_path, TunedSettings(encoder=name, encoder_facts=facts)) == shown
