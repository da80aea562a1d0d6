"""A pooled segmenter in the report, from known counts."""

import pytest

from counts import results_of, segmenter_runs, tables_of, with_models
from stainshift.report.answers import answers

STUDY = {"segmenters": [{"name": "dino"}, {"name": "all", "pooled": True}], "learnt": ["PAS", "B"]}
SEGMENT = "stainshift segment models/head-{} IMAGE -o OUT.geojson"


def scores(pooled, splits=("val", "test")):
    alone = segmenter_runs("B", "PAS", 0.7, splits=splits)
    return alone + segmenter_runs("B", "pooled", pooled, name="all", splits=splits)


def recommended(folder, rows, **options):
    return answers(with_models(results_of(folder, rows, **STUDY | options)))[0]


def test_its_scores_are_not_shown_as_those_from_the_sources_labels(tmp_path):
    tables = tables_of(tmp_path, scores(0.9), **STUDY)
    assert list(tables["segmenter_answer"].shown["Segmenter"]) == ["dino"]
    assert list(tables["segmenters"].shown["Labels"]) == ["PAS", "PAS + B"]
    (row,) = tables["pooled_answer"].values.to_dict("records")
    assert [row[name] for name in ("f1", "source_f1", "gain")] == pytest.approx([0.9, 0.7, 0.2])


@pytest.mark.parametrize(("val", "test", "model"), [(0.8, 0.3, 1), (0.6, 0.99, 0)])
def test_validation_decides_between_it_and_the_sources_segmenter(tmp_path, val, test, model):
    choice = recommended(tmp_path, scores(lambda *cell: {"val": val, "test": test}[cell[-1]]))
    assert choice.command == SEGMENT.format(model)
    assert choice.headline.endswith(f"which learnt the labels of {'PAS and B' if model else 'PAS'}")


@pytest.mark.parametrize(("learnt", "model"), [(["PAS", "B"], 1), (["PAS"], 0)])
def test_without_validation_it_is_chosen_for_a_stain_that_it_learnt(tmp_path, learnt, model):
    choice = recommended(tmp_path, scores(0.1, splits=("test",)), learnt=learnt)
    assert (choice.command, "unproven" in choice.findings[0].gist) == (SEGMENT.format(model), True)
