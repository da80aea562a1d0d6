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
        self.tables = folder / "tables"
        self.figures = folder / "figures"
        self.report = folder / "report.html"

    def first_file_of(self, rule: str) -> Path:
        """One of the outputs of a rule that writes results."""
        return {
            "collect_scores": self.scores,
            "collect_likelihoods": self.likelihoods,
            "collect_probes": self.checks,
            "collect_pictures": self.pictures / "index.csv",
            "collect_tasks": self.pairs,
            "collect_models": self.models,
            "collect_compute": self.compute,
            "tables": self.tables / "index.csv",
            "figures": self.figures / "index.csv",
            "page": self.report,
        }[rule]

    @property
    def keys(self) -> Path:
        """The hidden folder that says what each result was made from, and which files are stainshift's."""
        return self.folder / ".keys"

    @property
    def fixed(self) -> list[Path]:
        """The files that every study writes. A folder's index stands for the files in it."""
        entries = (path for path in vars(self).values() if path != self.folder)
        return [path if path.suffix else path / "index.csv" for path in entries]


RESULTS = ResultFiles(Path("results"))
RESULTS_SO_FAR = ResultFiles(RESULTS.folder / "so-far")
"""Those of an unfinished study, kept apart so that they are never taken for the final ones."""
