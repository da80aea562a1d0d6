"""The files with fixed names under a study's `results/`."""

from pathlib import Path

BIBLIOGRAPHY = "references.bib"
"""Among the tables."""
BIBLIOGRAPHY_START = "% The references of stainshift's methods text"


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
        self.found = folder / "found"
        self.tables = folder / "tables"
        self.figures = folder / "figures"
        self.outlines = folder / "outlines"
        self.slides = folder / "slides"
        self.report = folder / "report.html"
        self.report_pictures = folder / "report-pictures"

    def entries_of(self, rule: str) -> list[Path]:
        """Return the files and folders that a rule writes into, its main one first."""
        return {
            "collect_scores": [self.scores, self.objects, self.found, self.outlines, self.slides],
            "collect_likelihoods": [self.likelihoods],
            "collect_probes": [self.checks, self.label_free, self.reconstructions],
            "collect_pictures": [self.pictures],
            "collect_tasks": [
                *(self.pairs, self.histograms, self.registrations),
                *(self.dyes, self.classes, self.fits),
            ],
            "collect_models": [self.models, self.history, self.provenance],
            "collect_compute": [self.compute],
            "tables": [self.tables],
            "figures": [self.figures],
            "page": [self.report, self.report_pictures],
        }[rule]

    def fixed_files_of(self, rule: str) -> list[Path]:
        """Return the files that a rule writes in every study. A folder's index stands for the files in it."""
        optional = self.found, self.outlines, self.slides, self.report_pictures
        entries = (path for path in self.entries_of(rule) if path not in optional)
        return [path if path.suffix else path / "index.csv" for path in entries]


RESULTS = ResultFiles(Path("results"))
RESULTS_SO_FAR = ResultFiles(RESULTS.folder / "so-far")
"""Those of an unfinished study, kept apart so that they are never taken for the final ones."""
