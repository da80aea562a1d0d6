"""Keys, seeds and file names that follow from content."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable

KEY_LENGTH = 12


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


def joint_hash(hashes: Iterable[str]) -> str:
    """The SHA-256 of several files, from theirs."""
    return hashlib.sha256("".join(hashes).encode()).hexdigest()
