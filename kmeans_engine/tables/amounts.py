"""Money and percentages, as accounts and spreadsheets write them."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.arrow import from_numpy, matching, replaced, to_numpy
from kmeans_engine.tables.spelling import CURRENCY, DIGITS, GAP, SPACERS

PERCENT = "%"

_UNIT = f"({PERCENT}|{CURRENCY})"
_ONLY_DIGITS = f"^([-+.,0-9eE]|{SPACERS})*[.,0-9]$"
_FORMS = [
    "[+-]? (U N|N U)",
    "U [+-] N",
    r"\( (U N|N U|N) \)",
    r"U \( N \)|\( N \) U",
    "U N-|N- U|N U-",
    "[0-9][0-9.,]*[.,][0-9]{2}-",
    "U N--|N-- U|(U )?N[.,]--?( U)?",
    "U --?|--? U",
]
"""U is the unit and N the number. Brackets or a trailing minus make a loss, a lone dash is zero, and 12,- is 12."""
_AMOUNT = "^(" + "|".join(_FORMS).replace(" ", GAP).replace("U", "¤").replace("N", DIGITS) + ")$"

_SAME_AS = {
    "EUR": "€",
    "EURO": "€",
    "EUROS": "€",
    "GBP": "£",
    "INR": "₹",
    "US$": "USD",
    "$US": "USD",
    "USD$": "USD",
    "$USD": "USD",
}
_WRITTEN_WITH_A_POINT = re.compile(
    r"(?<!R)\$|[£¥₹₩₪₱₦฿円元]|€[0-9]|(?i:USD|GBP|JPY|CNY|INR|CAD|AUD|CHF|AED|Rs|RM)|^EUR"
)


class Amounts(NamedTuple):
    """Some cells, each as a bare number if it was an amount, and the unit that it had, or an empty text."""

    bare: pa.Array
    units: Array


def split_amounts(cells: pa.Array, number_like: Array) -> Amounts:
    units = np.full(len(cells), "", object)
    is_amount = number_like & ~matching(cells, _ONLY_DIGITS)
    if not is_amount.any():
        return Amounts(cells, units)
    given = cells.filter(from_numpy(is_amount))
    shapes = pc.replace_substring_regex(pc.replace_substring_regex(given, "[\u2013\u2014]", "-"), _UNIT, "¤")
    is_known = matching(shapes, _AMOUNT)
    is_amount[is_amount] = is_known
    given = given.filter(from_numpy(is_known))
    shapes = shapes.filter(from_numpy(is_known))

    spellings = pc.replace_substring_regex(given, f"^.*?{_UNIT}.*$|^.*$", r"\1").dictionary_encode()
    names = np.array([_unit_name(spelled) for spelled in spellings.dictionary.to_pylist()], object)
    units[is_amount] = names[to_numpy(spellings.indices)]
    return Amounts(replaced(cells, is_amount, _signed_digits(shapes)), units)


def customary_decimal(amount: str) -> str:
    """The decimal mark that goes with this currency, written in this way."""
    return "." if _WRITTEN_WITH_A_POINT.search(amount) else ","


def _unit_name(spelled: str) -> str:
    name = spelled.replace(" ", "").rstrip(".").upper()
    return _SAME_AS.get(name, name)


def _signed_digits(shapes: pa.Array) -> pa.Array:
    shapes = pc.replace_substring_regex(shapes, "[.,]--?", "")
    shapes = pc.replace_substring_regex(shapes, "^[^0-9]*$", "0")
    digits = pc.replace_substring_regex(shapes, "^[^0-9.,]+|[^0-9]+$", "")
    return pc.if_else(pc.match_substring_regex(shapes, "[-(]"), pc.utf8_replace_slice(digits, 0, 0, "-"), digits)
