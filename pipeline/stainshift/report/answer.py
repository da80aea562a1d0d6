"""What the report says first of one stain or task."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from stainshift.report.slide_scores import SlideScore


class Finding(NamedTuple):
    """A further result, which starts with its gist."""

    gist: str
    text: str
    command: str = ""


class Example(NamedTuple):
    """A picture under `results/pictures/`."""

    file: str
    mpp: float
    caption: str


@dataclass(frozen=True)
class Answer:
    subject: str
    headline: str
    """What to use."""
    score: str = ""
    """How good that is, with the split on which it was measured."""
    command: str = ""
    slides: list[SlideScore] = field(default_factory=list)
    """How it did on each image, the worst first."""
    findings: list[Finding] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    """Why it was chosen, for whoever asks."""
    example: Example | None = None
    """Without one, the picture is of the outlines on a typical slide."""

    @property
    def main_slides(self) -> list[SlideScore]:
        """The slides of the first split that have a score."""
        return [s for s in self.slides if s.split == self.slides[0].split and not math.isnan(s.value)]
