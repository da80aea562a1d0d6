"""F1 from the raw counts of `scores.csv` or `objects.csv`."""

import pandas as pd

from stainshift.core.class_scores import f1_score
from stainshift.core.columns import DIRECTION

COUNTS = ["tp", "fp", "fn"]
CELL = [*DIRECTION, "method", "split"]
FINAL = "final"
POOLED_SPLIT = "test+adapt"


def with_pooled_split(scores: pd.DataFrame) -> pd.DataFrame:
    """Adds the test and adapt images as one split, for the stains that have both."""
    held = scores[scores["split"].isin(["test", "adapt"])]
    both = held[held.groupby("image_stain")["split"].transform("nunique") == 2]
    return pd.concat([scores, both.assign(split=POOLED_SPLIT)], ignore_index=True)


def ratios(counts: pd.DataFrame) -> pd.DataFrame:
    """F1, precision and recall of each row. A ratio with nothing to count is missing, not 0 or 1."""
    tp, fp, fn = (counts[count].astype(float) for count in COUNTS)
    return pd.DataFrame({"f1": f1_score(tp, fp, fn), "precision": tp / (tp + fp), "recall": tp / (tp + fn)})


def with_classes(scores: pd.DataFrame) -> pd.DataFrame:
    """The only class of a study has an empty name, or no column at all."""
    return scores.assign(**{"class": scores["class"].fillna("") if "class" in scores else ""})


def pooled(scores: pd.DataFrame) -> pd.DataFrame:
    """The ratios of each pair of seeds and each epoch: pooled over the images, and averaged over classes."""
    run = [*CELL, "epoch", "method_seed", "model_seed"]
    by_class = ratios(with_classes(scores).groupby([*run, "class"], dropna=False, sort=False)[COUNTS].sum())
    return by_class.reset_index().groupby(run, dropna=False, sort=False)[[*by_class]].mean().reset_index()


def summarise(scores: pd.DataFrame, measure: str = "f1") -> pd.DataFrame:
    """One row per direction, method and split, with the finished models' mean and its two spreads.

    `sd_runs` is the sample deviation over all pairs of seeds. `sd_translators` is that of the translators'
    means, which is the one to compare with the tables of Vasiljević et al.
    """
    runs = pooled(scores[scores["epoch"] == FINAL])
    cells = runs.groupby(CELL, sort=False)[measure].agg(mean="mean", sd_runs="std", runs="count")
    translator_means = runs.groupby([*CELL, "method_seed"], dropna=False)[measure].mean()
    cells.insert(2, "sd_translators", translator_means.groupby(CELL).std())
    return cells.reset_index()


def chance_levels(scores: pd.DataFrame) -> pd.DataFrame:
    """By stain and split, the F1 of predicting that every pixel is an object, and what the tissue mask drops.

    `chance` counts the pixels that are scored, and `chance_without_mask` the dropped ones as well. All that
    needs `dropped_px` is missing where the scores lack it.
    """
    images = with_classes(scores).drop_duplicates(["image_stain", "split", "sample", "class"])
    areas = images.assign(
        object_px=images["tp"] + images["fn"], background_px=images["fp"] + images["tn"]
    ).reindex(columns=["image_stain", "split", "class", "object_px", "background_px", "dropped_px"])
    sums = areas.groupby(["image_stain", "split", "class"]).sum(min_count=1)
    objects, background, dropped = (sums[column].astype(float) for column in sums)
    levels = sums.assign(
        dropped_share=dropped / (objects + background + dropped),
        chance=f1_score(objects, background, 0),
        chance_without_mask=f1_score(objects, background + dropped, 0),
    )
    return levels.groupby(["image_stain", "split"]).mean()
