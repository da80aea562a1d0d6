"""The files with fixed names under a study's `results/`."""

from pathlib import Path


class ResultFiles:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.scores = folder / "scores.csv"
        self.objects = folder / "objects.csv"
        self.likelihoods = folder / "likelihoods.csv"
        self.checks = folder / "checks.csv"
        self.reconstructions = folder / "reconstructions.csv"
        self.label_free = folder / "label_free.csv"
        self.pairs = folder / "pairs.csv"
        self.registrations = folder / "registrations.csv"
        self.histograms = folder / "histograms.csv"
        self.dyes = folder / "dyes.csv"
        self.classes = folder / "classes.csv"
        self.fits = folder / "fits.csv"
        self.history = folder / "history.csv"
        self.models = folder / "models.csv"
        self.compute = folder / "compute.csv"
        self.provenance = folder / "provenance.json"
        self.pictures = folder / "pictures"
        self.tables = folder / "tables"
        self.figures = folder / "figures"
        self.report = folder / "report.html"


RESULTS = ResultFiles(Path("results"))
RESULTS_SO_FAR = ResultFiles(RESULTS.folder / "so-far")
"""Those of an unfinished study, kept apart so that they are never taken for the final ones."""
