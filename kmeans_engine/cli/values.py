"""The values that options take. Nothing heavy is imported here, so that `--help` is quick."""

import math
from argparse import ArgumentTypeError
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

AUTO = "auto"

Number = TypeVar("Number", int, float)


def at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) < 2**63:
            raise ArgumentTypeError(f"{text!r} is not a whole number of {least} or more")
        return int(text)

    return whole_number


def k_or_auto(text: str) -> int | str:
    try:
        return AUTO if text == AUTO else at_least(1)(text)
    except ArgumentTypeError as error:
        raise ArgumentTypeError(f"{error}, nor {AUTO}") from None


def sizes(text: str) -> int | tuple[int, ...]:
    return _one_or_several(text, at_least(0))


def weights(text: str) -> float | tuple[float, ...]:
    return _one_or_several(text, _positive)


def names_in(entries: Sequence[str]) -> list[str]:
    """A lone entry has commas between its names. Of several entries, each is one name, commas and all."""
    return [name.strip() for name in (entries[0].split(",") if len(entries) == 1 else entries)]


def _one_or_several(text: str, read: Callable[[str], Number]) -> Number | tuple[Number, ...]:
    numbers = tuple(read(part.strip()) for part in text.split(","))
    return numbers if len(numbers) > 1 else numbers[0]


def _positive(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise ArgumentTypeError(f"{text!r} is not a number above zero")
