"""Every interval that the report prints holds the truth in at least 93% of simulated studies."""

import matplotlib
import numpy as np
import pandas as pd
import pytest

from counts import runs, tables_of
from layout import overlaps
from simulated_studies import CELLS, DIFFERENCES, Cohort, Design, coverage, rank_coverage
from stainshift.config.study import ReportSettings
from stainshift.core.result_files import ResultFiles
from stainshift.report.figures.scores import draw_mds1
from stainshift.report.figures.style import matplotlib_settings
from stainshift.report.results import Results
from stainshift.scoring.uncertainty import Runs, difference, interval

INSTANCE = "cyclegan-instance"
DESIGNS = Design(6, 0), Design(13, 0.08), Design(30, 0.08, translators=2, unets=2)


@pytest.mark.parametrize("kind", [*CELLS, *DIFFERENCES])
def test_an_interval_of_f1_holds(kind):
    assert min(coverage(kind, design, 150) for design in DESIGNS) >= 0.93


def test_an_interval_over_patients_alone_holds():
    assert coverage("F1, translated", Design(6, 0, translators=1, unets=1, logit=1.5), 600) >= 0.93


def test_a_difference_in_folds_holds_without_the_margins_of_seeds():
    one_seed = Design(30, 0, translators=1, unets=1, logit=1.5)
    assert coverage("In folds, translated minus untranslated", one_seed, 600) >= 0.93
    rows = pd.DataFrame(runs("B", "PAS", INSTANCE, 0.5, patients=6))
    assert Runs.of(rows.assign(fold=rows["patient"].str[-1].astype(int) % 3 + 1)).folds == 3


@pytest.mark.parametrize(("patients", "translator_sd", "methods"), [(6, 0, 5), (30, 0.08, 9)])
def test_an_interval_of_a_rank_correlation_holds(patients, translator_sd, methods):
    assert rank_coverage(Design(patients, translator_sd), methods, 0.1, 100) >= 0.93


def test_an_interval_holds_where_a_model_fails_on_a_rare_patient():
    rng, held = np.random.default_rng(0), []
    for _ in range(200):
        f1 = np.where(rng.random(6) < 0.1, 0.2, rng.normal(0.85, 0.02, 6))
        _, low, high = interval(Runs(tuple("abcdef"), np.stack([f1, 1 - f1, 1 - f1], axis=1)[None, None]))
        held.append(low <= 0.1 * 0.2 + 0.9 * 0.85 <= high)
    assert np.mean(held) >= 0.93


def test_the_intervals_are_narrow_enough_to_show_a_real_gain():
    rng = np.random.default_rng(0)
    cohorts = (Cohort(Design(13, 0.02), rng) for _ in range(50))
    gains = [difference(cohort.runs(np.full((3, 1), 0.2)), cohort.untranslated()) for cohort in cohorts]
    assert np.mean([gain.low > 0 for gain in gains]) > 0.8


def test_with_seeds_alone_it_is_students_interval():
    rows = runs("B", "PAS", INSTANCE, lambda seed, *_: 0.5 + 0.05 * seed)
    translated, plain = (Runs.of(pd.DataFrame(own)) for own in (rows, runs("B", "PAS", "untranslated", 0.5)))
    margin = 4.3027 * 0.05 / np.sqrt(3)
    assert difference(translated, plain) == pytest.approx((0.1, 0.1 - margin, 0.1 + margin), abs=1e-4)


@pytest.mark.parametrize(("seeds", "margin"), [(3, 4.3027 * 0.01 / np.sqrt(3)), (2, 12.7062 * 0.005)])
def test_the_luck_of_unrelated_seeds_does_not_cancel(seeds, margin):
    segmenter, unets = (
        Runs.of(
            pd.DataFrame(runs("B", "PAS", "untranslated", lambda _, seed, *__: 0.5 + 0.01 * seed, unets=n))
        )
        for n in (seeds, 3)
    )
    gain, _, high = difference(segmenter, unets, shared_seeds=False)
    assert high - gain == pytest.approx(np.hypot(margin, 4.3027 * 0.01 / np.sqrt(3)), abs=1e-4)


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
        assert not overlaps(drawing.figure)
    lines = {line.get_label(): line for line in drawing.figure.axes[0].lines}
    assert {"95% interval", "95%, one seed"} <= lines.keys()
    assert lines["chance"].get_xdata()[0] == pytest.approx(0.2 / 1.1)


def test_the_report_widens_the_interval_of_a_method_that_it_chose(tmp_path):
    def f1(level):
        return lambda seed, *_: level + 0.01 * (seed or 0)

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
    assert table.rows[-1][-2:] == ["+0.110 [-0.017, +0.237]", "0.182"]
