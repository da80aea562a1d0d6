"""Phrases for messages and for the report's methods paragraph."""

from typing import Any


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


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
