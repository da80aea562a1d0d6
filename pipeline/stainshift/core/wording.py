"""Phrases for messages and for the report's methods paragraph."""

from collections.abc import Iterable
from typing import Any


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


def schedule(settings: dict[str, Any]) -> str:
    length = f" of {counted(steps, 'step')}" if (steps := settings.get("steps_per_epoch")) else ""
    return (
        f"{counted(settings['epochs'], 'epoch')}{length} with Adam "
        f"(first rate {settings['learning_rate']:g}, batches of {settings['batch_size']})"
    )


def listed(items: list[str], most: int = 12) -> str:
    """Classes or values for a message."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more
