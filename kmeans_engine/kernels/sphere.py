"""Latitude and longitude as unit vectors.

An angle in degrees is brought within 45 of a quarter turn with no rounding, and Taylor's series does the rest. So
the result is good to a few ulps and has the same bits on every CPU; a pole is one vector whatever its longitude,
and so are the two sides of the date line.
"""

import math

import numpy as np

from kmeans_engine.kernels.compiler.jit import inlined, kernel
from kmeans_engine.runtime.types import Array

# Highest power first. Up to an eighth of a turn, the first term left out is below 3e-18.
_SINE = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(8, 0, -1))
_COSINE = tuple((-1) ** n / math.factorial(2 * n) for n in range(8, 0, -1))


@kernel
def to_unit_vectors(
    degrees: Array,  # read: 2n, each row's latitude and longitude
    vectors: Array,  # written: 3n
) -> bool:
    """Returns whether all latitudes are within 90 degrees of zero, and all longitudes within 180."""
    valid = 0
    for row in range(len(degrees) // 2):
        latitude = np.float64(degrees[2 * row])
        longitude = np.float64(degrees[2 * row + 1])
        valid += int((abs(latitude) <= 90) & (abs(longitude) <= 180))
        height, radius = _sine_and_cosine(latitude)
        sine, cosine = _sine_and_cosine(longitude)
        vectors[3 * row] = radius * cosine
        vectors[3 * row + 1] = radius * sine
        vectors[3 * row + 2] = height
    return valid == len(degrees) // 2


@inlined
def _sine_and_cosine(degrees: float) -> tuple[float, float]:
    """For an angle from -180 to 180."""
    quarters = np.rint(degrees * (1 / 90))
    x = (degrees - 90 * quarters) * (math.pi / 180)
    square = x * x
    sine = x + x * square * _polynomial(_SINE, square)
    cosine = 1 + square * _polynomial(_COSINE, square)
    along = 1 - abs(quarters)  # the cosine of the quarter turns
    across = quarters * (2 - abs(quarters))  # and their sine
    return sine * along + cosine * across, cosine * along - sine * across


@inlined
def _polynomial(terms: tuple[float, ...], x: float) -> float:
    a, b, c, d, e, f, g, h = terms
    return ((((((a * x + b) * x + c) * x + d) * x + e) * x + f) * x + g) * x + h
