"""What is measured on fields: gathering it, the ranking, realism and hallucination, from known values."""

import json
from types import SimpleNamespace

import matplotlib
import numpy as np
import pandas as pd
import pytest

from counts import results_of, runs, tables_of
from layout import faults
from stainshift.commands.report import _finished
from stainshift.config.study import Study
from stainshift.core.columns import ON_FIELDS
from stainshift.core.csv_files import read_csv, write_csv
from stainshift.core.result_files import ResultFiles
from stainshift.plan.jobs import LabelFreeJob, Result, ScoreFieldsJob, TranslateFieldsJob, Translation
from stainshift.plan.plan import Plan
from stainshift.report.figures.hallucination import draw_changed_objects
from stainshift.report.figures.scores import draw_label_free_scores, draw_realism
from stainshift.report.figures.style import matplotlib_settings
from stainshift.report.ranking import rankings, track_record
from stainshift.scoring.ranking import PATCH_SCORES, SCORES
from stainshift.steps import collect_pictures, collect_probes

METHODS = ["untranslated", "reinhard", "macenko", "vahadane", "restainnet"]
DINO = {"segmenters": [{"name": "dino"}]}
TRAINING_IMAGES = [("B", "train", "p"), ("PAS", "train", "p")]


def study(field_splits="train+val", directions=(("B", "PAS"), ("PAS", "B"))):
    """F1 rises along the methods. Outline F1 swaps the best two, and KID and the old scores are misled."""
    rows, candidates = [], []
    for direction in directions:
        for rank, method in enumerate(METHODS):
            rows += runs(*direction, method, 0.3 + 0.1 * rank, seeds=1, splits=("val", "test"))
            scores = dict.fromkeys(PATCH_SCORES, -rank) | {"model": method}
            if field_splits:
                scores |= {"outline_f1": [0.1, 0.2, 0.3, 0.5, 0.4][rank], "labelled_f1": rank / 10}
                scores |= {"encoder_kid": rank, "encoder_frechet": 9 - rank, "field_splits": field_splits}
                scores |= {"objects": 20, "erased": rank, "invented": 2 * (rank == 1)}
            candidates.append(rows[-1] | scores)
    return {"rows": rows, "label_free": candidates, "others": TRAINING_IMAGES}


def drawn(draw, results):
    with matplotlib.rc_context(matplotlib_settings(results.settings)):
        drawings = list(draw(results))
        assert not any(faults(drawing.figure) for drawing in drawings)
    return drawings


def jobs_of(image_stain, model_stain):
    """One method's three jobs, with their outputs. It erases a square of 4 × 4 px."""
    final = Translation(
        image_stain=image_stain, model_stain=model_stain, method="reinhard", method_seed=1, model="m"
    )
    names = [t.columns() for t in (final.model_copy(update={"epoch": 2}), final)]
    shared = {"name": f"{image_stain}-{model_stain}", "translations": (final,), "segmenters": ()}
    patches = LabelFreeJob(**shared, real=(), tissue=(), glass=(), pixelcnn=None, tiles=1)
    fields = TranslateFieldsJob(
        **shared | {"name": f"fields-{patches.name}"},
        samples=("b", "a"),
        fields="",
        real_fields="",
        pretrained=(),
        least_object_um2=[1],
    )
    labels = ScoreFieldsJob(name=f"labels-{patches.name}", fields="", inputs=(fields.name,))
    for job in (patches, fields, labels):
        job.output.parent.mkdir(parents=True, exist_ok=True)
    patches.output.write_text(
        json.dumps([row | {"agreement": n, "model": "m"} for n, row in enumerate(names)])
    )
    labels.output.write_text(json.dumps([row | {"labelled_f1": n / 4} for n, row in enumerate(names[::-1])]))
    real, translated = (
        np.full((16, 20, 4), [200, 0, 0, 0], np.uint8),
        np.full((16, 20, 4), [0, 0, 90, 0], np.uint8),
    )
    real[2:6, 8:12, 3] = translated[2:6, 8:12, 3] = 1
    np.savez(
        fields.output,
        rows=json.dumps(
            [row | {"outline_f1": n / 2, "objects": 7, "erased": n} for n, row in enumerate(names)]
        ),
        pictures=json.dumps([names[1] | {"kind": "erased", "image": 1, "mpp": 10}]),
        **{"picture-0": np.hstack([real, translated])},
    )
    return [patches, fields, labels]


def context_of(jobs, folder):
    samples = {"a": SimpleNamespace(split="train"), "b": SimpleNamespace(split="val")}
    plan = Plan.model_construct(
        jobs={job.name: job for job in jobs},
        samples=samples,
        study=Study(samples="s", source="PAS", mpp=1, preset="smoke"),
    )
    return SimpleNamespace(plan=plan, files=ResultFiles(folder), unfinished=[])


def test_three_jobs_give_one_row_for_each_candidate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    context = context_of(jobs_of("B", "PAS") + jobs_of("PAS", "B")[1:2], tmp_path)
    collect_probes.run(context, Result(key="", inputs=tuple(context.plan.jobs)))
    assert context.files.label_free.read_text().splitlines() == [
        "image_stain,model_stain,method,method_seed,epoch,domain_shift,agreement,likelihood_distance,cycle_ssim,"
        "flags,model,outline_f1,encoder_kid,encoder_frechet,objects,erased,invented,labelled_f1,field_splits,class,fold",
        "B,PAS,reinhard,1,2,,0,,,,m,0,,,7,0,,0.25,train+val,,",
        "B,PAS,reinhard,1,final,,1,,,,m,0.5,,,7,1,,0,train+val,,",
        "PAS,B,reinhard,1,2,,,,,,m,0,,,7,0,,,train+val,,",
        "PAS,B,reinhard,1,final,,,,,,m,0.5,,,7,1,,,train+val,,",
    ]


@pytest.mark.parametrize("missing", range(3))
def test_a_direction_counts_only_once_all_its_jobs_have_finished(missing, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    waiting, complete = jobs_of("PAS", "B"), jobs_of("PAS", "C")
    plan = context_of(waiting + complete, tmp_path).plan
    outputs = SimpleNamespace(plan=plan, why_stale=lambda name: name == waiting[missing].name)
    assert _finished(outputs) == {job.name for job in complete}


def test_outline_f1_ranks_both_directions_beside_its_ceiling(tmp_path):
    tables = tables_of(tmp_path, **study(), **DINO)
    for name in ("ranking_1_B-to-PAS", "ranking_2_PAS-to-B"):
        assert tables[name].shown["Method"].tolist()[:2] == ["Vahadane", "RestainNet"]
    shown = tables["label_free"].shown.query("Direction == 'PAS → B'").set_index("Score")
    assert shown["Rank correlation"].str[:5].tolist()[:2] == ["0.900", "1.000"]
    assert (
        shown["F1 lost"].to_dict().items()
        >= {"Outline F1": "0.100", "True labels (ceiling)": "0.000"}.items()
    )
    assert shown.at["Outline F1", "On validation images"] == "–"
    assert shown.at["Cycle SSIM", "F1 from"] == "the same images"


def test_the_page_drops_two_old_scores_and_the_csv_file_keeps_them(tmp_path):
    tables = tables_of(tmp_path, **study(), **DINO)
    (figure,) = drawn(draw_label_free_scores, results_of(tmp_path, **study(), **DINO))
    labels = [axes.get_xlabel() for axes in figure.figure.axes]
    for shown in map(str, (tables["label_free"].rows, tables["ranking_1_B-to-PAS"].rows, labels)):
        old = [score.title for score in PATCH_SCORES.values() if score.title in shown]
        assert old == ["Likelihood distance", "Cycle SSIM"]
    assert set(tables["label_free"].values["score"]) == set(SCORES)


@pytest.mark.parametrize(
    ("field_splits", "patient", "source"),
    [
        ("train+val", "p", "other patients"),
        ("test", "p", "the same images"),
        ("train", "test0", "other images, with patients in common"),
        ("train", "unknown", "other images, perhaps of the same patients"),
    ],
)
def test_it_says_whose_f1_tests_the_score(field_splits, patient, source, tmp_path):
    known = study(field_splits, [("B", "PAS")]) | {"others": [("B", "train", patient)]}
    record = track_record(rankings(results_of(tmp_path, **known, **DINO)))
    assert f"with that F1 from {source}, and its first choice loses 0.100" in record
    assert "true labels on the fields reach 1.000 and lose 0.000" in record


def test_results_without_the_new_columns_rank_as_they_did(tmp_path):
    results = results_of(tmp_path, **study(None, [("B", "PAS")]))
    write_csv(results.files.label_free, read_csv(results.files.label_free).drop(columns=ON_FIELDS))
    (ranking,) = rankings(results)
    assert (ranking.score, ranking.shown_scores) == ("agreement", list(PATCH_SCORES))
    assert not set(ranking.ranked) & set(ON_FIELDS)
    assert not drawn(draw_realism, results)


def test_realism_is_drawn_against_f1_with_its_rank_correlation(tmp_path):
    (drawing,) = drawn(draw_realism, results_of(tmp_path, **study(), **DINO))
    kid, frechet = drawing.figure.axes[:2]
    assert kid.get_title().startswith("Rank correlation -1.000")
    assert frechet.get_title().startswith("Rank correlation 1.000")
    dots = sorted(line.get_xydata()[0].tolist() for line in kid.lines if line.get_gid())
    np.testing.assert_allclose(dots, [(rank, 0.3 + 0.1 * rank) for rank in range(5)])
    assert "not Inception's" in drawing.caption


def test_erased_and_invented_objects_are_counted_for_finished_translators(tmp_path):
    known = study(directions=[("B", "PAS")])
    known["label_free"].append(known["label_free"][1] | {"epoch": "2", "erased": 19})
    table = tables_of(tmp_path, **known, flagged=[("B", "PAS", "macenko", 1)], **DINO)["hallucination"]
    assert [row[1:] for row in table.rows[1:]] == [
        ["Reinhard", "1", "20", "1 (5%)", "2"],
        ["Macenko†¹", "1", "20", "2 (10%)", "0"],
        ["Vahadane", "1", "20", "3 (15%)", "0"],
        ["RestainNet", "1", "20", "4 (20%)", "0"],
    ]
    assert "missed on the real image" in table.caption


def test_a_gathered_object_is_outlined_on_the_real_field_and_on_its_translation(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(collect_pictures, "_thumbnails", lambda *_: [])
    context = context_of(jobs_of("B", "PAS"), tmp_path)
    collect_pictures.run(context, Result(key="", inputs=tuple(context.plan.jobs)))
    assert pd.read_csv(context.files.pictures / "index.csv")["sample"].tolist() == ["a"]
    (drawing,) = drawn(draw_changed_objects, results_of(tmp_path, **study(), **DINO))
    real, translated = drawing.figure.axes
    for axes, colour in ((real, [200, 0, 0]), (translated, [0, 0, 90])):
        assert (axes.images[0].get_array() == colour).all()
        assert axes.collections[0].get_paths()[0].get_extents().bounds == (7.5, 1.5, 4, 4)
    assert [text.get_text() for text in real.texts] == ["50 µm"]
    assert (drawing.name, translated.get_xlabel()) == ("objects_erased", "Reinhard\nseed 1: 1 erased")
