"""The methods text is true of its study, and a reader who follows it gets the tables' intervals."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from counts import results_of, runs, segmenter_runs, with_models
from stainshift.report.methods_text import methods_text
from stainshift.report.results import Results
from stainshift.report.tables.uncertainty import uncertainty_tables

METHODS = "cyclegan-instance", "cyclegan-layer", "cyclegan-batch", "cyclegan-none"
CLASSES = {"Glomerulus": ["Glomerulus"], "Tubule": ["Tubule"]}


def counts_of(*, methods=1, seeds=1, unets=1, patients=5, splits=("val", "test"), folds=0, classes=("",)):
    """Random counts, of patients who differ much in size and in F1."""
    rng, rows = np.random.default_rng(0), []
    for name in classes:
        sizes, ease = rng.integers(1, 9, patients), rng.normal(0, 0.03, patients)
        for number, method in enumerate(("untranslated", *METHODS[:methods])):
            luck = rng.normal(0, 0.01, seeds + 1)
            for row in runs(
                "B", "PAS", method, 0, seeds=seeds, unets=unets, patients=patients, splits=splits
            ):
                patient = int(row["patient"][-1])
                f1 = 0.3 + 0.1 * number + ease[patient] + luck[row["method_seed"] or 0] + rng.normal(0, 0.02)
                right, wrong = (round(1000 * sizes[patient] * share) for share in (f1, 1 - f1))
                place = {"class": name, "fold": 1 + patient % folds if folds else None}
                rows.append(row | {"tp": right, "fp": wrong, "fn": wrong} | place)
    return rows


def text_of(results):
    return " ".join(methods_text(with_models(results)))


class Reader:
    """Takes a step only if the text has it, and otherwise does as a textbook would."""

    def __init__(self, text, candidates, *, chosen_on_these):
        self.text, self.candidates, self.chosen_on_these = text, candidates, chosen_on_these

    def f1(self, counts):
        sums = counts.groupby(["method_seed", "model_seed", "class"], dropna=False)[["tp", "fp", "fn"]].sum()
        return (2 * sums.tp / (2 * sums.tp + sums.fp + sums.fn)).mean()

    def m(self, counts):
        if "Kish's effective number" not in self.text:
            return counts.patient.nunique()
        w = (2 * counts.tp + counts.fp + counts.fn).groupby([counts["class"], counts.patient]).sum()
        by_class = w.groupby("class").sum() ** 2 / (w**2).groupby("class").sum()
        return by_class.min() if "least n and m of any class" in self.text else by_class.mean()

    def variance(self, sides, column, raised_for=None, freedom=None):
        """Return it with its degrees of freedom."""
        values = [
            sum(sign * self.f1(side[side[column] != left_out]) for sign, side in sides)
            for left_out in sides[0][1][column].unique()
        ]
        variance, freedom = (len(values) - 1) * np.var(values), freedom or len(values) - 1
        raised = re.search(r"variance due (to .*?) was multiplied by .*? t at 1 − ([\d.]+) / c", self.text)
        if raised and raised_for in raised[1].split(" and "):
            ratio = stats.t.isf(float(raised[2]) / self.candidates, freedom) / stats.t.ppf(0.975, freedom)
            variance *= ratio**2
        return variance, freedom

    def h(self, *sides):
        """The first side is the best method's."""
        chosen = "to the patients on whom it was chosen" if self.chosen_on_these else None
        freedom = sides[0][1].patient.nunique() - 1
        if "min(n − 1, m) degrees of freedom" in self.text:
            freedom = min(freedom, *(self.m(side) for _, side in sides))
        sources = [self.variance(sides, "patient", chosen, freedom)]
        if "The seeds of a segmenter" in self.text:
            sources.append(self.variance(sides, "model_seed"))
        if "of a translator gave a variance" in self.text:
            sources.append(self.variance(sides[:1], "method_seed", "to its translator's seeds"))
        variances, freedoms = np.transpose(sources)
        if "the least of those of each variance divided by its share" in self.text:
            freedom = min(freedoms / (variances / variances.sum()))
        return stats.t.ppf(0.975, freedom) * np.sqrt(variances.sum())

    def d(self, counts, pattern):
        if "d(k) = (p − p / (p + k (1 − p))) / (m + 1)" not in self.text:
            return 0
        p, k = self.f1(counts), float(re.search(pattern, self.text)[1])
        return (p - p / (p + k * (1 - p))) / (self.m(counts) + 1)

    def interval(self, counts):
        p, h = self.f1(counts), self.h((1, counts))
        low, high = p - h, p + h
        if "Clopper–Pearson interval of a proportion p in p (1 − p) (1.96 / h)² trials" in self.text:
            n = p * (1 - p) * (1.96 / h) ** 2
            low, high = (
                stats.beta.ppf(0.025, n * p, n - n * p + 1),
                stats.beta.isf(0.025, n * p + 1, n - n * p),
            )
        return p - np.hypot(p - low, self.d(counts, r"with d\(([\d.]+)\) added in squares")), high

    def gain(self, after, before):
        gain, h = self.f1(after) - self.f1(before), self.h((1, after), (-1, before))
        below, above = (np.hypot(h, self.d(side, r"We added d\(([\d.]+)\)")) for side in (after, before))
        return gain - below, gain + above


@pytest.mark.parametrize(
    ("design", "keys"),
    [
        ({"patients": 3}, {}),
        ({"unets": 3}, {}),
        ({"seeds": 3}, {}),
        ({"seeds": 3, "unets": 2, "methods": 3}, {}),
        ({"seeds": 3, "methods": 4, "splits": ("test",)}, {}),
        ({"patients": 6, "folds": 3, "splits": ("test",)}, {"folds": 3}),
        ({"unets": 2, "classes": tuple(CLASSES)}, {"classes": CLASSES}),
    ],
)
def test_following_the_text_gives_the_tables_intervals(design, keys, tmp_path):
    rows = counts_of(**design)
    if "folds" in keys:
        rows += [row | {"split": "val"} for row in rows]
    results = results_of(tmp_path, rows, **keys)
    (answer,) = next(uncertainty_tables(results)).values.to_dict("records")
    tested = pd.DataFrame(rows).query("split == 'test'")
    before, after = (tested[tested.method == name] for name in ("untranslated", answer["translator"]))
    reader = Reader(text_of(results), tested.method.nunique(), chosen_on_these="splits" in design)
    assert reader.interval(after) == pytest.approx((answer["after_low"], answer["after_high"]), abs=1e-5)
    assert reader.gain(after, before) == pytest.approx((answer["gain_low"], answer["gain_high"]))


@pytest.mark.parametrize(
    ("seeds", "unets", "averaged_over"),
    [
        (1, 1, []),
        (1, 2, ["seed of a segmenter"]),
        (2, 1, ["seed of a translator"]),
        (2, 2, ["pair of a translator's seed and a segmenter's"]),
    ],
)
def test_it_claims_only_the_seeds_that_there_were(seeds, unets, averaged_over, tmp_path):
    text = text_of(results_of(tmp_path, counts_of(seeds=seeds, unets=unets)))
    assert ("random seeds" in text) == bool(averaged_over)
    assert re.findall(r"mean F1 over each ([^.]*)", text) == averaged_over
    assert ("holds for that trained model" in text) == (1 in (seeds, unets))


@pytest.mark.parametrize("rows", [counts_of(patients=2), [r | {"patient": "unknown"} for r in counts_of()]])
def test_it_describes_no_intervals_where_there_are_none(rows, tmp_path):
    text = text_of(results_of(tmp_path, rows))
    assert "jackknife" not in text and "We give no intervals" in text


def test_it_says_which_segmenters_scored_which_translations(tmp_path):
    rows = runs("B", "PAS", "macenko", 0.5, seeds=1) + runs("B", "PAS", "untranslated", 0.3)
    rows += [row | {"model_recipe": "mine"} for row in rows if row["model_seed"] == 1]
    rows += segmenter_runs("B", "PAS", 0.7) + runs("B", "B", "untranslated", 0.9)
    facts = {"sha256": "", "token_px": 14, "width": 8, "blocks": 4}
    results = results_of(tmp_path, rows, unet={"seeds": 2})
    segmenters = [
        {"name": "dino", "settings": {"kind": "pretrained", "encoder_facts": facts}},
        {"name": "mine", "stain": "PAS", "settings": {"kind": "onnx-segmenter", "file": "a", "patch_px": 8}},
    ]
    study = results.study.model_validate(dict(results.study) | {"segmenters": segmenters})
    results.provenance.model_copy(update={"study": study}).write(results.files.provenance)
    text = text_of(Results(results.files, results.settings))
    assert re.findall(r"[^.]* scored with [^.]*", text) == [
        " Translations of B to PAS were scored with each of the 2 U-Nets of PAS and the segmenter mine"
    ]
    assert "We scored the pretrained segmenter dino on untranslated images only." in text


def test_a_study_without_translators_claims_no_translation(tmp_path):
    text = text_of(results_of(tmp_path, counts_of(methods=0)))
    assert not re.search("MDS1|translator", text)


def test_it_describes_a_teacher_that_is_not_scored_itself(tmp_path):
    text = text_of(
        results_of(tmp_path, runs("B", "PAS", "stainnet", 0.5) + runs("B", "PAS", "untranslated", 0.3))
    )
    assert "For CycleGAN (instance norm) we trained" in text


def test_with_classes_it_claims_no_patch_on_each_object(tmp_path):
    text = text_of(results_of(tmp_path, counts_of(classes=tuple(CLASSES)), classes=CLASSES))
    assert "one on each object" not in text and "equally many on the objects of each class" in text
