"""The errors that are shown without a traceback, and merging similar messages into one."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple


class Problem(Exception):
    """Something that the user can put right. It is shown without a traceback."""

    def __init__(self, *messages: str) -> None:
        super().__init__("\n".join(messages))
        self.messages = list(messages)

    def listing(self) -> str:
        if len(self.messages) == 1:
            return f"Error: {self}"
        return "\n".join(
            [f"{len(self.messages)} problems:", *(f"- {message}" for message in merge_similar(self.messages))]
        )


class Paused(Exception):
    """A training was asked to stop, and has saved its state."""


class NeedsNewProcess(Paused):
    """A training can go on at once, but not in this process, whose CUDA context may be spoilt."""


def one_line(error: BaseException) -> str:
    return " ".join(str(error).split())


LEAST_MERGED = 4


class SheetRow(NamedTuple):
    """The place of a row in a sample sheet, as its user counts."""

    sheet: str
    number: int

    def __str__(self) -> str:
        return f"{self.sheet} row {self.number}"

    def fault(self, text: str, *files: str, joint: str = ": ") -> str:
        """Return a message of this row. Those that differ only in their rows' `files` are listed as one."""
        message = _RowFault(f"{self}{joint}{text}")
        for file in sorted(files, key=len, reverse=True):
            text = text.replace(file, "")
        message.row, message.wording = self, text
        return message


class _RowFault(str):
    row: SheetRow
    wording: str


def _ranges(numbers: list[int]) -> str:
    """Such as `2–4, 7`."""
    spans: list[list[int]] = []
    for number in sorted(set(numbers)):
        if spans and number == spans[-1][-1] + 1:
            spans[-1].append(number)
        else:
            spans.append([number])
    return ", ".join(f"{span[0]}–{span[-1]}" if len(span) > 1 else str(span[0]) for span in spans)


def merge_similar(messages: list[str]) -> list[str]:
    """Of messages that differ only in their row and file names, keep the first and add the others' rows."""
    alike: dict[object, list[str]] = defaultdict(list)
    for place, message in enumerate(messages):
        alike[(message.row.sheet, message.wording) if isinstance(message, _RowFault) else place].append(
            message
        )
    shown = []
    for first, *others in alike.values():
        rows = [message.row.number for message in others if isinstance(message, _RowFault)]
        if 1 + len(rows) < LEAST_MERGED:
            shown += [first, *others]
        else:
            shown.append(f"{first} The same holds for {len(rows):,} more, in rows {_ranges(rows)}.")
    return shown


@contextmanager
def problems_listed() -> Iterator[None]:
    """Ends the program with status 2 on a `Problem`, and with 1 on an error of the system."""
    try:
        yield
    except Problem as problem:
        print(problem.listing(), file=sys.stderr)
        raise SystemExit(2) from None
    except OSError as error:
        print(f"Error: {error}", file=sys.stderr)
        raise SystemExit(1) from None
