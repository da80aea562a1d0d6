"""The frozen record, the user-facing error and the hash that everything else builds on."""

import hashlib
import json
import re
import unicodedata

from pydantic import BaseModel, ConfigDict

from stainshift.study.like_problems import folded

KEY_LENGTH = 12


class Frozen(BaseModel):
    """An immutable record that refuses unknown keys and non-finite numbers."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class Problem(Exception):
    """Something that the user can put right. It is shown without a traceback."""

    def __init__(self, *messages: str) -> None:
        super().__init__("\n".join(messages))
        self.messages = list(messages)

    def listing(self) -> str:
        if len(self.messages) == 1:
            return f"Error: {self}"
        return "\n".join(
            [f"{len(self.messages)} problems:", *(f"- {message}" for message in folded(self.messages))]
        )


class Paused(Exception):
    """A training was asked to stop, and has saved its state."""


def digest(*parts: object) -> str:
    """A short hash of JSON values, whatever the order of their keys."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:KEY_LENGTH]


def seed_from(*parts: object) -> int:
    """A random seed that follows from JSON values."""
    return int(digest(*parts), 16)


def slug(*words: str) -> str:
    """Users' words made safe for a path, a wildcard and a shell. Only an appended key makes it unique."""
    plain = (unicodedata.normalize("NFKD", word).encode("ascii", "ignore").decode() for word in words)
    return "-".join(re.sub(r"[^A-Za-z0-9]+", "-", word)[:32].strip("-") or "x" for word in plain)
