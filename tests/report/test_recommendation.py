"""A pretrained segmenter in the report: its tables, the recommendation and the page, from known counts."""

import html

import pandas as pd
import pytest

from counts import page_of, results_of, runs, segmenter_runs, tables_of, with_models
from stainshift.config.patches import EncoderFacts
from stainshift.core.csv_files import read_csv, write_csv
from stainshift.report.answers import answers

INSTANCE = "cyclegan-instance"
BOTH = {"splits": ("val", "test")}
DINO = {"segmenters": [{"name": "dino"}]}
SEGMENT = "stainshift segment models/head-0 IMAGE -o OUT.geojson"


def by_split(val, test):
    return lambda *arguments: {"val": val, "test": test}[arguments[-1]]


def translations(f1=0.7):
    return runs("B", "PAS", "untranslated", 0.5, **BOTH) + runs("B", "PAS", INSTANCE, f1, **BOTH)


def ranked(stain):
    return [
        {"image_stain": stain, "model_stain": "PAS", "method": INSTANCE, "method_seed": seed, "epoch": epoch}
        | {"model": f"gan-{stain}-{seed}", "outline_f1": score, "field_splits": "train"}
        for seed, epoch, score in ((1, "final", 0.5), (2, "final", 0.6), (3, "final", 0.7), (1, "4", 0.9))
    ]


def recommended(folder, rows, **options):
    results = with_models(results_of(folder, rows, **DINO | options))
    return {answer.subject: answer for answer in answers(results) if answer.subject != "PAS"}


def is_unproven(answer):
    return answer.findings[0].gist == "The choice is unproven."


def test_a_segmenter_disturbs_no_other_table(tmp_path):
    rows = translations() + runs("PAS", "PAS", "untranslated", 0.9, **BOTH)
    rows += runs("B", "B", "untranslated", 0.8, **BOTH)
    own = [row for a in ("B", "PAS") for b in ("B", "PAS") for row in segmenter_runs(a, b, 0.95, **BOTH)]
    before, after = tables_of(tmp_path, rows), tables_of(tmp_path, rows + own, **DINO)
    assert after.keys() - before.keys() == {"segmenter_answer", "segmenters", "segmenters_val"}
    for name, table in before.items():
        assert (after[name].rows, after[name].caption) == (table.rows, table.caption)
        pd.testing.assert_frame_equal(after[name].values, table.values)


@pytest.mark.parametrize("name", ["dino", "007", "=1+1", INSTANCE, "untranslated"])
def test_its_table_has_each_stains_labels_on_each_stains_images(name, tmp_path):
    rows = segmenter_runs("B", "PAS", lambda _, seed, *__: 0.78 + 0.01 * seed, name=name)
    rows += segmenter_runs("PAS", "PAS", 0.9, name=name, seeds=1)
    waiting = segmenter_runs("PAS", "B", 0.9, name=name)
    table = tables_of(tmp_path, rows, pending=waiting, segmenters=[{"name": name}])["segmenters"]
    other, own, pending = table.rows[1:]
    assert other[:4] + other[5:] == [name, "PAS", "B", "test", "0.010", "0.800", "0.182"]
    assert other[4].startswith("0.800 [")
    assert own[4].endswith("]°")
    assert pending[1:5] == ["B", "PAS", "test", "pending"]


def test_the_answer_pairs_it_with_the_best_translation_whatever_their_seeds(tmp_path):
    def f1(level, per_seed):
        return lambda _, seed, patient, __: level + 0.03 * patient + per_seed * (seed - 2)

    rows = translations(f1(0.7, 0)) + segmenter_runs("B", "PAS", f1(0.8, 0.01), **BOTH)
    (answer,) = tables_of(tmp_path, rows, **DINO)["segmenter_answer"].shown.to_dict("records")
    assert answer["Best translation"] == "CycleGAN (instance norm)"
    assert answer["Segmenter minus U-Nets"] == "+0.100 [+0.060, +0.148]"


def test_the_choice_follows_validation_against_the_test_split(tmp_path):
    rows = translations() + segmenter_runs("B", "PAS", by_split(0.8, 0.3), **BOTH)
    choice = recommended(tmp_path, rows)["B"]
    assert "use the pretrained segmenter dino" in choice.headline
    assert "0.800" in choice.reasons[0] and choice.score.startswith("Test F1 0.300")
    assert choice.command == SEGMENT

    rows = translations(lambda seed, *_: 0.75 if seed == 2 else 0.7)
    rows += segmenter_runs("B", "PAS", by_split(0.6, 0.99), **BOTH)
    choice = recommended(tmp_path, rows, label_free=ranked("B"))["B"]
    assert "use the PAS U-Net after CycleGAN (instance norm)" in choice.headline
    assert choice.command == "stainshift segment models/unet-1 IMAGE --through models/gan-B-2 -o OUT.geojson"


def test_of_several_segmenters_the_best_on_validation_is_chosen(tmp_path):
    rows = segmenter_runs("B", "PAS", by_split(0.7, 0.9), **BOTH)
    rows += segmenter_runs("B", "PAS", by_split(0.8, 0.5), name="other", **BOTH)
    choice = recommended(tmp_path, rows, segmenters=[{"name": "dino"}, {"name": "other"}])["B"]
    assert "models/head-1" in choice.command


def test_a_stains_own_model_is_recommended_if_it_is_best_and_the_sources_is_named_beside_it(tmp_path):
    rows = segmenter_runs("B", "PAS", by_split(0.7, 0.95), **BOTH)
    results = with_models(
        results_of(tmp_path, rows + segmenter_runs("B", "B", by_split(0.8, 0.6), **BOTH), **DINO)
    )
    models = read_csv(results.files.models)
    write_csv(results.files.models, pd.concat([models, models.assign(stains="B", model="of-B")]))
    answer = answers(results)[0]
    assert (answer.command, answer.score[:13]) == (SEGMENT.replace("head-0", "of-B"), "Test F1 0.600")
    assert (answer.findings[0].gist, answer.findings[0].command) == ("With PAS labels alone,", SEGMENT)


def test_a_study_of_one_stain_has_an_answer(tmp_path):
    (answer,) = answers(with_models(results_of(tmp_path, segmenter_runs("PAS", "PAS", 0.8, **BOTH), **DINO)))
    assert (answer.subject, answer.command, answer.score[:13]) == ("PAS", SEGMENT, "Test F1 0.800")


def test_test_labels_alone_make_no_choice(tmp_path):
    rows = runs("B", "PAS", "untranslated", 0.9) + segmenter_runs("B", "PAS", 0.3)
    choice = recommended(tmp_path, rows)["B"]
    assert is_unproven(choice)
    assert choice.command == SEGMENT


@pytest.mark.parametrize(("f1", "command"), [(0.8, SEGMENT), (0.6, "--through models/gan-C-3")])
def test_a_target_without_labels_follows_the_labelled_ones_and_is_unproven(f1, command, tmp_path):
    rows = translations() + segmenter_runs("B", "PAS", f1, **BOTH)
    choice = recommended(tmp_path, rows, others=[("C", "train", "p")], label_free=ranked("C"))["C"]
    assert is_unproven(choice)
    assert f"{f1:.3f} for the pretrained segmenter dino" in choice.reasons[0]
    assert command in choice.command


def test_without_a_pretrained_segmenter_a_model_is_still_named(tmp_path):
    choice = recommended(tmp_path, translations(0.4), segmenters=[])["B"]
    assert choice.command == "stainshift segment models/unet-1 IMAGE -o OUT.geojson"

    adapted = [row | {"model_recipe": "mixed"} for row in runs("B", "PAS", "untranslated", 0.8, **BOTH)]
    options = {"segmenters": [], "others": [("C", "train", "p")], "label_free": ranked("C")}
    for stain, choice in recommended(tmp_path, translations() + adapted, **options).items():
        assert "use the U-Net adapted with random colours" in choice.headline
        assert ("models/mixed-1" in choice.command, is_unproven(choice)) == (True, stain == "C")


def test_nothing_is_recommended_early_or_at_chance(tmp_path):
    own = segmenter_runs("B", "PAS", 0.1, **BOTH)
    early = recommended(tmp_path, own, pending=translations())["B"]
    assert early.headline == "the answer is pending"
    useless = recommended(tmp_path, own)["B"]
    assert "0.182" in useless.reasons[0] and useless.headline == "no model of this study is of use"
    assert not early.command + useless.command


def test_a_study_of_segmenters_alone_has_a_page_without_translation(tmp_path):
    name = "<b>&"
    rows = [row for stain in ("B", "PAS") for row in segmenter_runs(stain, "PAS", 0.8, name=name, **BOTH)]
    keys = {"segmenters": [{"name": name}], "methods": [], "unet": {"stains": []}}
    results = with_models(results_of(tmp_path, rows, **keys))
    facts = EncoderFacts(sha256="0" * 64, token_px=14, width=384, blocks=12)
    results.design.segmenters[name] = results.design.segmenters[name].model_copy(
        update={"encoder_facts": facts}
    )
    page = page_of(results).read_text().split("All settings")[0]
    assert name not in page
    for said in (f"use the pretrained segmenter {html.escape(name)}", SEGMENT, "table-segmenters"):
        assert said in page
    for method in ("facebook/dinov2-small", "PAS (at 1.7 µm per pixel)", "patches of 224 px", "with Adam"):
        assert method in page
    for absent in ("MDS1", "translators failed", "Best translation", "PixelCNN"):
        assert absent not in page
