"""The direction of a translation, and the rows of a result file that belong to one."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd


class Direction(NamedTuple):
    """Images of one stain, before the models of another."""

    image_stain: str
    model_stain: str

    @classmethod
    def of(cls, row: Mapping[Any, Any]) -> "Direction":
        return cls(row["image_stain"], row["model_stain"])

    def __str__(self) -> str:
        return f"{self.image_stain} → {self.model_stain}"

    @property
    def reverse(self) -> "Direction":
        return Direction(self.model_stain, self.image_stain)

    @property
    def baseline(self) -> "Direction":
        """The same images before their own stain's models."""
        return Direction(self.image_stain, self.image_stain)

    def rows(self, table: pd.DataFrame, **equal: Any) -> pd.DataFrame:
        """Return the rows of this direction whose columns have these values."""
        for column, value in (self._asdict() | equal).items():
            table = table[table[column] == value]
        return table


def directions_of(table: pd.DataFrame) -> list[Direction]:
    """Return the direction of each row."""
    return list(map(Direction, table["image_stain"], table["model_stain"]))
