"""The files with fixed names under a study's `results/`."""

from pathlib import Path

RESULTS = Path("results")
SCORES = RESULTS / "scores.csv"
LIKELIHOODS = RESULTS / "likelihoods.csv"
HISTORY = RESULTS / "history.csv"
MODELS = RESULTS / "models.csv"
PROVENANCE = RESULTS / "provenance.json"
PICTURES = RESULTS / "pictures"
TABLES = RESULTS / "tables"
FIGURES = RESULTS / "figures"
REPORT = RESULTS / "report.html"
