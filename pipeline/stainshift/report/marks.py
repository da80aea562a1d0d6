"""The signs that follow a name or a number in the report."""

import re

FLAGGED = "†"
FLAGGED_MEANS = f"{FLAGGED} A translator failed a check. See Failures in the report."
INCOMPLETE = "‡"
ONE_SEED = "°"
RAISED_DIGITS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
NUMBERED_MARK = re.compile(f"{FLAGGED}[{RAISED_DIGITS}]+")


def failure_mark(number: int | None) -> str:
    """The number is that of the failure's entry in the report, if it has one."""
    return FLAGGED + "".join(RAISED_DIGITS[int(digit)] for digit in str(number or ""))
