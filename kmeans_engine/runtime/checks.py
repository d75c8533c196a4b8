"""Checks of settings. Each names the argument, what was given and what to pass."""

import math
import numbers
from typing import Any

import numpy as np


def whole_number(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int | numbers.Integral):
        raise TypeError(f"{name}={value!r} is not a whole number; pass an int of at least {least}.")
    _check_magnitude(name, value)
    if value < least:
        raise ValueError(f"{name}={value} is too small; pass at least {least}.")
    return int(value)


def truth_value(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name}={value!r} is not a bool; pass True or False.")
    return bool(value)


def real_number(name: str, value: Any, least: float = 0.0, most: float = math.inf) -> float:
    wanted = f"a number from {least:g} to {most:g}" if most < math.inf else f"a finite number of at least {least:g}"
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name}={value!r} is not a number; pass {wanted}.")
    _check_magnitude(name, value)
    if not (math.isfinite(value) and least <= float(value) <= most):
        raise ValueError(f"{name}={value} is out of range; pass {wanted}.")
    return float(value)


def _check_magnitude(name: str, value: Any) -> None:
    """Only Python's own whole numbers can pass the range of floats."""
    if isinstance(value, int) and value.bit_length() > 1000:
        raise ValueError(f"{name} is out of range, with over 300 digits; pass a smaller number.")
