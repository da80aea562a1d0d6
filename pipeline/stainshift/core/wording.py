"""Phrases for messages and for the report's methods paragraph."""

from collections.abc import Iterable
from typing import Any

COSINE = "falling to zero along a cosine"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 48 * 3600 else f"{seconds / 86400:.1f} days"


def in_words(items: Iterable[str]) -> str:
    """Such as `PAS, Masson and CD68`."""
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def each_of(items: Iterable[str]) -> str:
    """Return a phrase such as `each of PAS and CD68`, or a single item as it is."""
    names = list(items)
    return f"each of {in_words(names)}" if len(names) > 1 else in_words(names)


def schedule(settings: dict[str, Any], decay: str = "") -> str:
    """Describe a training's length and optimiser. `decay` says how its learning rate falls, if it does."""
    length = f" of {counted(steps, 'step')}" if (steps := settings.get("steps_per_epoch")) else ""
    return (
        f"{counted(settings['epochs'], 'epoch')}{length} with Adam "
        f"(batches of {settings['batch_size']}; rate {settings['learning_rate']:g}{decay and f', {decay}'})"
    )


def linear_decay(share: float) -> str:
    return f"falling linearly to zero after {share:.0%} of the training"


def listed(items: list[str], most: int = 12) -> str:
    """Classes or values for a message."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more
