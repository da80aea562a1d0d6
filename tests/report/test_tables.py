"""The tables, from known counts."""

import numpy as np
import pandas as pd
import pytest

from counts import runs, tables_of
from stainshift.report.tables import published
from stainshift.report.tables.formats import Table
from stainshift.scoring.uncertainty import Runs, difference, interval, variance_components

INSTANCE, LAYER = "cyclegan-instance", "cyclegan-layer"
INSTANCE_TITLE, LAYER_TITLE = "CycleGAN (instance norm)", "CycleGAN (layer norm)"
BOTH = "val", "test"


@pytest.fixture(scope="module")
def papers_tables(tmp_path_factory):
    """From counts whose F1 are the cells of Tables 2 to 4 of Vasiljević et al."""
    rows = [
        row
        for (direction, method, measure), (f1, _) in published.PUBLISHED.items()
        if direction.image_stain != "AIDPATH"
        for row in runs(*direction, method, f1, patients=1)
    ]
    return tables_of(tmp_path_factory.mktemp("paper"), rows, report={"published": True})


def margins(table, **chosen):
    values = table.values
    for column, value in chosen.items():
        values = values[values[column] == value]
    return values[["mean", "sd_cells"]].to_numpy()


def test_the_averages_of_table_2_are_reproduced(papers_tables):
    table = papers_tables["mds1_to_source"]
    by_norm = [
        (0.789, 0.087),
        (0.312, 0.218),
        (0.642, 0.319),
        (0.649, 0.246),
        (0.696, 0.163),
        (0.726, 0.125),
        (0.624, 0.25),
    ]
    np.testing.assert_allclose(margins(table, direction="Average")[:7], by_norm, atol=0.0011)
    by_stain = [(0.824, 0.031), (0.808, 0.046), (0.407, 0.197), (0.712, 0.057)]
    np.testing.assert_allclose(margins(table, method="without batch norm")[:4], by_stain, atol=0.0011)
    assert margins(table, method="average of CycleGANs")[0, 0] == pytest.approx((6 * 0.8245 + 0.339) / 7)


def test_the_arrows_of_table_3_and_the_overall_baseline_of_table_4_are_reproduced(papers_tables):
    values = papers_tables["mds1_from_source"].values.groupby("method", sort=False)["arrow"].sum()
    assert values.iloc[:7].tolist() == ["↑↓↓↓↓", "↓↓↑↓↓", "↑↓↑↓↓", "↑↓↑↓↓", "↑↓↓↓↓", "↑↓↑↓↓", "↑↓↑↓↓"]
    assert values["without batch norm"][:4] == "↑↓↑↓"
    assert papers_tables["baselines"].rows[-1][:3] == ["overall", "test", "0.876 (0.022)"]


def test_published_numbers_stand_apart_and_are_named_as_published(papers_tables, tmp_path):
    table = papers_tables["published"]
    assert table.rows[0][-2:] == ["This study", "Published"]
    assert ["CD68 → PAS", INSTANCE_TITLE, "F1", "0.684 (0.000)", "0.684 (0.043)"] in table.rows
    assert len(table.shown) == 5 + 2 * 28
    assert "published" not in tables_of(tmp_path, runs("CD68", "PAS", INSTANCE, 0.5))


def test_the_intra_stain_table_has_each_split_and_their_pool(tmp_path):
    def f1(seed, unet, patient, split):
        return {"test": 0.2, "adapt": 0.6}[split]

    rows = [
        row
        for method in ("untranslated", INSTANCE)
        for row in runs("B", "PAS", method, f1, seeds=1, unets=1, splits=("test", "adapt"))
    ]
    tables = tables_of(tmp_path, rows, targets={"B": {"intra_stain": True}})
    shown = tables["intra_stain"].shown
    assert list(shown.columns[3:6]) == ["F1", "Precision", "Recall"]
    assert shown[["Split", "F1"]].to_numpy().tolist()[1::2] == [
        ["test", "0.200"],
        ["adapt", "0.600"],
        ["pooled test and adapt", "0.400"],
    ]
    assert "mds1_to_source" not in tables


def study_of(qualities, **options):
    """Each method's F1 is its quality, with large differences between patients that all methods share."""

    def f1(quality):
        def value(seed, unet, patient, split):
            own = quality(seed, patient, split) if callable(quality) else quality
            return own + 0.04 * (patient % 5) + 0.002 * unet

        return value

    options = {"patients": 8, "splits": BOTH} | options
    return [
        row
        for method, quality in qualities.items()
        for row in runs("B", "PAS", method, f1(quality), **options)
    ]


CLEAR = {"untranslated": 0.3, INSTANCE: 0.6, LAYER: 0.57}


@pytest.mark.parametrize(
    ("rows", "verdict"),
    [
        (study_of(CLEAR), f"{INSTANCE_TITLE} is better than no translation, and than every other method."),
        (
            study_of(CLEAR | {LAYER: lambda seed, *_: 0.4 + 0.09 * seed}),
            f"but not clearly better than {LAYER_TITLE}.",
        ),
        (
            study_of({"untranslated": 0.5, INSTANCE: lambda _, patient, __: 0.41 + 0.2 * (patient % 2)}),
            "is not clearly better than no",
        ),
        (
            study_of({"untranslated": 0.5, INSTANCE: lambda _, __, split: {"val": 0.6, "test": 0.4}[split]}),
            "is worse than no translation",
        ),
        (study_of({"untranslated": 0.5, INSTANCE: 0.4}), "untranslated is better than every translator"),
        (
            study_of({"untranslated": 0.01, INSTANCE: 0.1}),
            "not above that of marking all tissue, 0.182",
        ),
        (study_of(CLEAR, unets=1), "too weak to name a winner: there is only one U-Net seed"),
        (
            study_of(CLEAR, patients=4),
            "too weak to name a winner: there are too few patients (4 of the 6 needed).",
        ),
        (study_of(CLEAR, seeds=1), "name a winner: a translator has too few seeds"),
        (
            study_of(CLEAR, splits=("test",)),
            "too weak to name a winner: the method was chosen after the fact",
        ),
        (
            [row | {"patient": "unknown"} for row in study_of(CLEAR)],
            "too weak to name a winner: the patients are unknown",
        ),
    ],
)
def test_the_answer_says_no_more_than_the_data_support(rows, verdict, tmp_path):
    (answer,) = tables_of(tmp_path, rows)["answer"].values.to_dict("records")
    assert verdict in answer["verdict"]
    assert pd.isna(answer["f1_low"]) == ("unknown" in verdict)


def test_the_best_method_is_chosen_on_validation_and_reported_on_test(tmp_path):
    lucky = {LAYER: lambda seed, patient, split: 0.7 if split == "test" else 0.5}
    (answer,) = tables_of(tmp_path, study_of(CLEAR | lucky))["answer"].values.to_dict("records")
    assert (answer["method"], answer["chosen_on"]) == (INSTANCE, "validation")
    assert answer["f1_low"] < answer["f1"] == pytest.approx(0.6 + 0.04 * 13 / 8 + 0.003)
    assert f"not clearly better than {LAYER_TITLE}" in answer["verdict"]


@pytest.mark.parametrize("splits", [BOTH, ("test",)])
@pytest.mark.parametrize("translated", [0.4, 0.5])
def test_no_translation_is_best_unless_a_method_beats_it(translated, splits, tmp_path):
    tables = tables_of(
        tmp_path, study_of({"untranslated": 0.5, INSTANCE: translated, LAYER: 0.3}, splits=splits)
    )
    (answer,) = tables["answer"].values.to_dict("records")
    assert (answer["method"], answer["f1"]) == ("untranslated", answer["untranslated"])
    assert answer["verdict"].startswith("No translator beat the untranslated images")
    assert [row[1] for row in tables["differences"].rows if "(best)" in row[1]] == ["No translation (best)"]


def test_the_chance_level_stands_beside_the_cells(tmp_path):
    rows = study_of(CLEAR) + runs("B", "B", "untranslated", 0.9, patients=8, splits=BOTH)
    tables, all_foreground = tables_of(tmp_path, rows), 2 * 0.1 / (2 * 0.1 + 0.9)
    assert tables["mds1_to_source"].rows[-1] == ["Chance", "0.182"]
    for name in ("answer", "baselines"):
        assert set(tables[name].shown["Chance"]) == {"0.182"}
    assert tables["mds1_to_source"].values["chance"].to_numpy() == pytest.approx(all_foreground)


def test_what_the_tissue_mask_drops_is_shown_for_each_split(tmp_path):
    rows = [row | {"dropped_px": {"test": 25_000, "val": 0}[row["split"]]} for row in study_of(CLEAR)]
    table = tables_of(tmp_path, rows)["scored_area"]
    assert table.rows[1:] == [
        ["B", "test", "20.0%", "0.182", f"{20 / (20 + 90 + 25):.3f}"],
        ["B", "validation", "0.0%", "0.182", "0.182"],
    ]
    assert table.values["dropped_px"].tolist() == [8 * 25_000, 0]
    assert tables_of(tmp_path, study_of(CLEAR))["scored_area"].rows[1][2:] == ["not recorded", "0.182", "–"]


def test_a_failed_translator_is_counted_and_flagged_in_every_table(tmp_path):
    clean, flagged = (
        tables_of(tmp_path, study_of(CLEAR), flagged=f) for f in ([], [("B", "PAS", INSTANCE, 2)])
    )
    assert flagged["mds1_to_source"].values["mean"].equals(clean["mds1_to_source"].values["mean"])
    naming = {
        name: table
        for name, table in flagged.items()
        if INSTANCE_TITLE in str(table.rows) and name != "checks"
    }
    assert len(naming) == 7
    for table in naming.values():
        assert all(("†¹" in str(row)) == (INSTANCE_TITLE in row[0] + row[1] + row[-1]) for row in table.rows)
        assert "failed a check" in table.full_caption
        assert "inverts brightness" in set(table.values["flags"])
    assert "inverts brightness" in flagged["answer"].values["verdict"][0]


def test_missing_cells_are_marked_and_no_best_method_is_chosen_early(tmp_path):
    rows = study_of(CLEAR)
    waiting = [row for row in rows if row["method"] == LAYER or row["method_seed"] == 3]
    tables = tables_of(tmp_path, [row for row in rows if row not in waiting], pending=waiting)
    cells = dict(tables["mds1_to_source"].rows)
    assert (cells[LAYER_TITLE], cells["Average of the CycleGANs"]) == ("pending", "pending")
    assert "‡" in cells[INSTANCE_TITLE]
    assert "‡" not in cells["No translation"]
    assert tables["answer"].shown[["After", "Translation"]].to_numpy().tolist() == [["pending", "pending"]]


def test_the_answer_reads_before_after_and_with_own_labels(tmp_path):
    rows = study_of({"untranslated": 0.5, INSTANCE: 0.4, LAYER: 0.3})
    (row,) = tables_of(tmp_path, rows + runs("B", "B", "untranslated", 0.9, patients=8, splits=BOTH))[
        "answer"
    ].shown.to_dict("records")
    assert list(row)[2:6] == ["Before", "After", "With own labels", "Gain"]
    assert [cell.split()[0] for cell in list(row.values())[2:6]] == ["0.568", "0.468", "0.900", "-0.100"]
    assert row["Translation"] == INSTANCE_TITLE


def test_csv_files_call_the_u_nets_with_own_labels_what_the_tables_call_them(papers_tables, tmp_path):
    rows = study_of(CLEAR) + runs("B", "B", "untranslated", 0.9, patients=8, splits=BOTH)
    adapted = runs("B", "PAS", "untranslated", 0.8, patients=8, splits=BOTH)
    tables = tables_of(tmp_path, rows + [row | {"model_recipe": "mixed"} for row in adapted])
    for name in ("answer", "adaptation"):
        assert tables[name].values["own_labels"].tolist() == pytest.approx([0.9])
    for table in (tables["mds1_to_source"], tables["object_f1_to_source"], papers_tables["published"]):
        assert "own_labels" in set(table.values["method"])
    assert not [name for name, table in tables.items() if "baseline" in table.values.to_csv()]


def test_a_caption_explains_only_what_its_table_shows(tmp_path):
    bare = tables_of(tmp_path, study_of({"untranslated": 0.3, INSTANCE: 0.6}, seeds=1, unets=1, patients=2))
    full = tables_of(tmp_path, study_of(CLEAR), flagged=[("B", "PAS", INSTANCE, 2)])
    for name, words in [("answer", "Square brackets"), ("answer", "†"), ("mds1_to_source", "round brackets")]:
        assert words in full[name].full_caption and words not in bare[name].full_caption
    assert "Dice" in bare["answer"].full_caption


def test_a_wide_table_is_cut_into_parts_that_keep_every_cell_and_name_every_row():
    shown = pd.DataFrame(
        [["A → B", "x", *map(str, range(12))]], columns=["Direction", "Method", *"abcdefghijkl"]
    )
    first, second = Table("wide", "", "", shown, shown).parts
    assert first[1] + second[1] == ["A → B", "x", *"012345", "A → B", "x", *"6789", "10", "11"]
    assert second[0] == ["Direction", "Method", *"ghijkl"]


def test_a_paired_difference_is_free_of_what_the_patients_share():
    rows = pd.DataFrame(study_of(CLEAR, splits=("test",)))
    first, second = (Runs.of(rows[rows["method"] == method]) for method in (INSTANCE, LAYER))
    assert interval(first).low < interval(second).high
    gain, low, high = difference(first, second)
    assert gain == pytest.approx(0.03) and 0 < low < high < 0.06


def test_variance_components_recover_planted_ones():
    rng = np.random.default_rng(0)
    table = rng.normal(0, 0.2, (400, 1)) + rng.normal(0, 0.1, 400) + rng.normal(0, 0.05, (400, 400))
    assert np.sqrt(variance_components(table)) == pytest.approx([0.2, 0.1, 0.05], rel=0.08)
    assert variance_components(np.array([[0.5, 0.7], [0.7, 0.5]])) == pytest.approx((0, 0, 0.04))
