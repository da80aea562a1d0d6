"""The values of a label image, and the names of classes."""

BACKGROUND = 0
OBJECT = 1
IGNORED = 255
"""Neither learnt from nor scored."""
UNCLASSIFIED = "unclassified"
"""The class of an outline that was given none."""


def listed(items: list[str], most: int = 12) -> str:
    """Classes or values for a message."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more
