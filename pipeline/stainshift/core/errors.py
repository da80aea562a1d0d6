"""The errors that are shown without a traceback, and merging similar messages into one."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager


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


LEAST_MERGED = 4
OF_A_ROW = re.compile(r"(?P<sheet>.+?) row (?P<row>\d+):? (?P<text>.*)", re.DOTALL)
ENDING = r"\.[A-Za-z]\w*(?=[:,.]? |\.?$)"
FILE_NAMES = re.compile(rf"^(?:(?! is | has )[^'])*?{ENDING}|[^\s']+{ENDING}")
"""Finds the file names in a message. The one that starts it may hold spaces."""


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
    alike: dict[object, list[tuple[str, int]]] = defaultdict(list)
    for place, message in enumerate(messages):
        if found := OF_A_ROW.fullmatch(message):
            alike[found["sheet"], FILE_NAMES.sub("", found["text"])].append((message, int(found["row"])))
        else:
            alike[place].append((message, 0))
    shown = []
    for group in alike.values():
        if len(group) < LEAST_MERGED:
            shown += [message for message, _ in group]
        else:
            rows = [row for _, row in group[1:]]
            shown.append(f"{group[0][0]} The same holds for {len(rows):,} more, in rows {_ranges(rows)}.")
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
