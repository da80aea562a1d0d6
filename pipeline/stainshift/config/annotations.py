"""What a study says about its annotation files: the role of each class, and how to read the files."""

import re
import unicodedata
from functools import cached_property
from typing import Literal

from stainshift.core.records import Frozen

Role = Literal["foreground", "region", "ignore", "hole", "other", "unnamed"]
"""`other` is background because the study says so. Of an `unnamed` class, the study says nothing."""
Origin = Literal["top", "bottom"]
CHECKED = "Checked"
"""The class of a region in which the user has checked the outlines. No key needs to name it."""
AROUND_EDITS = ""
"""The label of the region that is assumed around an edited outline. No file can state it."""


def folded(name: str) -> str:
    """A class's name, whatever its case and however its accents are encoded."""
    return unicodedata.normalize("NFC", name.strip().casefold())


def any_mask_value(*names: str) -> bool:
    return any(re.fullmatch("#[0-9a-f]{6,}|-?[0-9]+", name) for name in names)


class Classes(Frozen):
    """What the study says about its annotation files. The names are `folded`."""

    foreground: tuple[str, ...] | None = None
    groups: tuple[tuple[str, ...], ...] = ()
    """With several classes, the names among `foreground` that make up each."""
    entries: tuple[str, ...] = ()
    """The name of each of those classes, which a segmenter gives to its outlines."""
    region: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    hole: tuple[str, ...] = ()
    background: tuple[str, ...] = ()
    all_values_are_objects: bool = False
    mask_plane: int | None = None
    wkt_origin: Origin | None = None

    @staticmethod
    def names_of(label: str) -> list[str]:
        """The names that a class such as `Glomerulus: Sclerotic` answers to: itself, then its parts.

        The narrowest part comes first.
        """
        return [folded(name) for name in (label, *reversed(label.split(":")))]

    @cached_property
    def objects_are_values(self) -> bool:
        """Whether the objects are named by a mask's colour or number, such as `#ff0000` or `2`."""
        return any_mask_value(*(self.foreground or ()))

    @cached_property
    def name_mask_values(self) -> bool:
        """Whether the objects, the regions or the parts to ignore are named by a mask's colour or number."""
        return self.objects_are_values or any_mask_value(*self.region, *self.ignore)

    def named_role(self, *labels: str | None) -> Role | None:
        """The role that the study gives by name to something with these labels."""
        names = [name for label in labels if label for name in self.names_of(label)]
        if any(name in self.ignore for name in names):
            return "ignore"
        if any(name in self.region for name in names):
            return "region"
        for name in names:
            if name in self.hole:
                return "hole"
            if name in self.background:
                return "other"
            if name in (self.foreground or ()):
                return "foreground"
        return None

    def is_checked(self, label: str | None) -> bool:
        """Return whether this is the class `CHECKED`, and the study has no other use for that name."""
        return folded(label or "") == folded(CHECKED) and self.named_role(label) is None

    def role(self, label: str | None, stated: str | None = None) -> Role:
        """The role of an outline with this class. One without a label is an object of a mask."""
        if label is None:
            return "foreground"
        if label == AROUND_EDITS or self.is_checked(label):
            return "region"
        return self.named_role(label, stated) or ("foreground" if self.foreground is None else "unnamed")

    def number(self, *labels: str | None) -> int:
        """The class of an object with these labels, from 1, or else 0. The narrowest name decides."""
        if not self.groups:
            return 1
        names = (name for label in labels if label for name in self.names_of(label))
        return next((n for name in names for n, group in enumerate(self.groups, 1) if name in group), 0)

    def is_unnamed_object(self, *value: str) -> bool:
        """Whether a mask's value is an object only because the study gives it no other role."""
        return not self.objects_are_values and self.named_role(*value) is None
