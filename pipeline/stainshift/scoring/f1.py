"""Pixel F1 from the raw counts of `scores.csv`."""

import pandas as pd

COUNTS = ["tp", "fp", "fn", "tn"]
CELL = ["image_stain", "model_stain", "method", "split"]


def pooled(scores: pd.DataFrame) -> pd.DataFrame:
    """F1, precision and recall of each pair of seeds, from counts pooled over the images.

    A ratio with nothing to count is missing, not 0 or 1.
    """
    final = scores[(scores["epoch"] == "final") & (scores["model_recipe"] == "plain")]
    runs = final.groupby([*CELL, "method_seed", "model_seed"], dropna=False, sort=False)[COUNTS].sum()
    tp, fp, fn = (runs[count].astype(float) for count in COUNTS[:3])
    measures = {"f1": 2 * tp / (2 * tp + fp + fn), "precision": tp / (tp + fp), "recall": tp / (tp + fn)}
    return pd.DataFrame(measures).reset_index()


def summarise(scores: pd.DataFrame) -> pd.DataFrame:
    """One row per direction, method and split, with the two spreads of F1.

    `sd_runs` is the sample deviation over all pairs of seeds. `sd_translators` is that of the translators'
    means, which is the one to compare with the first paper's tables.
    """
    runs = pooled(scores)
    cells = runs.groupby(CELL, sort=False).agg(
        f1=("f1", "mean"),
        sd_runs=("f1", "std"),
        precision=("precision", "mean"),
        recall=("recall", "mean"),
        runs=("f1", "size"),
    )
    translator_means = runs.groupby([*CELL, "method_seed"], dropna=False)["f1"].mean()
    cells.insert(2, "sd_translators", translator_means.groupby(CELL).std())
    return cells.reset_index()
