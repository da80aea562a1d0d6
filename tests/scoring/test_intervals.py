"""The report's intervals hold the truth in about 95% of simulated studies, and say what they are about."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
from simulated_studies import KINDS, Design, rank_coverage, simulate

from counts import results_of, runs, tables_of
from layout import faults
from stainshift.config.study import ReportSettings
from stainshift.core.result_files import ResultFiles
from stainshift.report.comparison import Comparison
from stainshift.report.directions import Direction
from stainshift.report.estimates import Scored, scored_methods
from stainshift.report.figures.scores import draw_mds1
from stainshift.report.figures.style import matplotlib_settings
from stainshift.report.results import Results
from stainshift.scoring.uncertainty import Runs, difference, interval

INSTANCE = "cyclegan-instance"
DESIGNS = (
    Design(3, translators=1, segmenters=1, typical_f1=0.6),
    Design(6, translators=2, segmenters=2, typical_f1=0.95, is_skewed=True),
    Design(13, area_sd=1),
    Design(50, translators=2, segmenters=5, typical_f1=0.5, translator_sd=0.4),
)


def runs_of(f1, areas=1):
    """Return one model's counts on patients who have these F1."""
    f1 = np.array(f1, float)
    counts = np.stack([f1, 1 - f1, 1 - f1], axis=1) * np.reshape(areas, (-1, 1))
    return Runs(tuple(map(str, range(len(f1)))), counts[None, None])


@pytest.mark.parametrize("kind", KINDS)
def test_an_interval_holds_the_truth_neither_too_seldom_nor_nearly_always(kind):
    rng = np.random.default_rng(0)
    coverages = [simulate(kind, design, 200, rng).coverage for design in DESIGNS]
    assert min(coverages) >= 0.9
    assert 0.93 <= np.mean(coverages) <= (0.99 if "best" in kind else 0.98)


def test_an_interval_holds_where_one_patient_has_most_of_the_area():
    rng, areas = np.random.default_rng(0), [40] + [1] * 9
    found = (interval(runs_of(rng.normal(0.7, 0.1, 10).clip(0, 1), areas)) for _ in range(300))
    assert np.mean([low <= 0.7 <= high for _, low, high in found]) >= 0.93


@pytest.mark.parametrize("methods", [5, 9])
def test_an_interval_of_a_rank_correlation_holds(methods):
    assert rank_coverage(methods, 0.1, 100, np.random.default_rng(0)) >= 0.93


def test_a_good_model_on_a_few_like_patients_has_a_narrow_interval():
    _, low, high = interval(runs_of([0.93, 0.95, 0.94, 0.96, 0.92, 0.95]))
    assert 0.9 < low < 0.92 and 0.95 < high < 0.97


def test_two_seeds_do_not_drown_what_the_patients_show():
    design = Design(13, translators=2, segmenters=2, translator_sd=0.1, gain=0.6)
    assert simulate("Gain by translation", design, 100, np.random.default_rng(0)).width < 0.16


def test_with_seeds_alone_it_is_students_interval():
    rows = runs("B", "PAS", INSTANCE, lambda seed, *_: 0.5 + 0.05 * seed, patients=100, unets=1)
    plain = runs("B", "PAS", "untranslated", 0.5, patients=100, unets=1)
    margin = 4.3027 * 0.05 / np.sqrt(3)
    gain = difference(Runs.of(pd.DataFrame(rows)), Runs.of(pd.DataFrame(plain)))
    assert gain == pytest.approx((0.1, 0.1 - margin, 0.1 + margin), abs=1e-4)


def test_the_luck_of_unrelated_seeds_does_not_cancel():
    rows = runs("B", "PAS", "untranslated", lambda _, seed, *__: 0.5 + 0.05 * seed, patients=100, unets=3)
    same = Runs.of(pd.DataFrame(rows))
    assert difference(same, same).high < 0.003
    assert difference(same, same, shared_seeds=False).high == pytest.approx(
        2.776 * 0.05 * (2 / 3) ** 0.5, abs=1e-4
    )


@pytest.mark.parametrize(
    ("counts", "one_seed", "words"),
    [
        (runs_of([0.8, 0.9]), False, "0.850 (no interval, since that needs 3 patients)"),
        (runs_of([0.8, 0.9, 0.5], [1, 1, 0]), False, "needs 3 patients with objects of each class)"),
        (runs_of([1, 1, 1]), False, "1.000 (no interval, since that needs an F1 above 0 and below 1)"),
        (runs_of([0.1, 0.5, 0.9]), False, "too few patients or seeds for an interval that says anything)"),
        (runs_of([0.8, 0.85, 0.9]), True, ", for this trained model only)"),
    ],
)
def test_words_say_what_an_interval_is_about_or_why_there_is_none(counts, one_seed, words):
    assert Scored(counts, one_seed).f1().in_words().endswith(words)


def test_an_interval_from_failure_to_success_is_not_printed_as_numbers():
    assert str(Scored(runs_of([0.1, 0.5, 0.9]), one_seed=False).f1()) == "0.500 [too wide]"


@pytest.mark.parametrize("unets", [1, 3])
def test_no_spread_is_printed_for_what_was_trained_once(unets, tmp_path):
    rows = []
    for stain, level in (("B", 0.5), ("C", 0.7)):
        rows += runs(
            stain, "PAS", INSTANCE, lambda _, unet, *__, x=level: x + 0.01 * unet, seeds=1, unets=unets
        )
        rows += runs(stain, stain, "untranslated", level, unets=unets)
    tables = tables_of(tmp_path, rows)
    (translated,) = (row for row in tables["mds1_to_source"].rows if "CycleGAN" in row[0])
    assert "(" not in "".join(translated[1:])
    assert ("(" in tables["baselines"].rows[-1][2]) == (unets > 1)


def test_choosing_the_best_leaves_the_scores_as_they_are_for_others(tmp_path):
    levels = {"untranslated": 0.3, INSTANCE: 0.6, "restainnet": 0.5}
    results = results_of(tmp_path, [row for m, f1 in levels.items() for row in runs("B", "PAS", m, f1)])
    way = Direction("B", "PAS")
    assert Comparison(results, way, "test").scored[INSTANCE].runs.chosen_among == 3
    assert scored_methods(results, way, "test").pop(INSTANCE).runs.chosen_among == 1
    assert INSTANCE in scored_methods(results, way, "test")


def test_an_f1_of_zero_has_no_interval():
    assert np.isnan(interval(Runs.of(pd.DataFrame(runs("B", "PAS", INSTANCE, 0)))).high)


def test_an_interval_that_rests_on_one_seed_says_so(tmp_path):
    methods = {"untranslated": 1, INSTANCE: 3, "restainnet": 1, "macenko": 1}
    rows = [row for method, seeds in methods.items() for row in runs("B", "PAS", method, 0.6, seeds=seeds)]
    table = tables_of(tmp_path, rows)["differences"]
    assert [row[1] for row in table.rows if "°" in str(row)] == ["RestainNet"]
    assert table.values.set_index("method").at["restainnet", "one_seed"].startswith("f1 gain_over")
    assert "The interval holds for that model" in table.full_caption


def test_the_figure_has_room_for_chance_and_both_kinds_of_interval(tmp_path):
    rows = runs("B", "PAS", "untranslated", 0.4) + runs("B", "PAS", INSTANCE, 0.6, seeds=1)
    tables_of(tmp_path, rows + runs("B", "B", "untranslated", 0.9), flagged=[("B", "PAS", INSTANCE, 1)])
    results = Results(ResultFiles(tmp_path), ReportSettings())
    with matplotlib.rc_context(matplotlib_settings(results.settings)):
        (drawing,) = draw_mds1(results)
        assert not faults(drawing.figure)
    lines = {line.get_label(): line for line in drawing.figure.axes[0].lines}
    assert {"95% interval", "95%, one seed"} <= lines.keys()
    assert lines["chance"].get_xdata()[0] == pytest.approx(0.2 / 1.1)


def test_the_report_widens_the_interval_of_a_method_that_it_chose(tmp_path):
    def f1(level):
        return lambda seed, *_: level + 0.05 * (seed or 0)

    levels = {"untranslated": 0.3, INSTANCE: 0.6, "restainnet": 0.5, "stst": 0.5}
    rows = [row for m, x in levels.items() for row in runs("B", "PAS", m, f1(x), splits=("val", "test"))]
    gains = tables_of(tmp_path, rows)["differences"].values.set_index("method")
    margins = gains["gain_over_untranslated_high"] - gains["gain_over_untranslated"]
    assert margins[INSTANCE] > 1.4 * margins["restainnet"] > 0


def test_the_segmentation_task_counts_unets_of_one_translator_once_and_gives_chance(tmp_path):
    levels = {"untranslated": 0.6, "restainnet": lambda _, unet, *__: 0.7 + 0.02 * (unet % 2)}
    rows = [
        row | {"model_recipe": "segmentation"}
        for method, f1 in levels.items()
        for row in runs("B", "PAS", method, f1, seeds=1, unets=4)
    ]
    table = tables_of(tmp_path, rows, tasks=["segmentation"], restainnet={"seeds": 2})["segmentation"]
    assert table.rows[-1][-2:] == ["+0.110 [-0.024, +0.245]", "0.182"]
