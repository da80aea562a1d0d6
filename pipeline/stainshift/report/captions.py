"""The captions of a folder of figures or tables, for Snakemake's own report."""

import csv
import re
from pathlib import Path


class Captions:
    """Reads the folder's index only when a report asks, since parsing the rules comes before it."""

    def __init__(self, folder: Path) -> None:
        self.index = folder / "index.csv"

    def __getitem__(self, name: str) -> str:
        """As reStructuredText in which nothing is markup."""
        with self.index.open(encoding="utf-8") as index:
            caption = next(row["caption"] for row in csv.DictReader(index) if row["name"] == name)
        return re.sub(r"([^\w\s]|_)", r"\\\1", caption)
