"""How numbers, and missing ones, are spelled. The patterns suit both Python's `re` and Arrow."""

import re

MISSING = r"(?i)^(|na|n/a|#n/a|<na>|[+-]?nan|null|none|\\n|[-?.])$"
SPACERS = "[ '\u2019\u00a0\u2009\u202f]"
"""Marks between thousands that are never decimal marks."""

_EXPONENT = "([eE][+-]?[0-9]+)?"
_CURRENCY = "[$€£¥₹]"
_MARK = f"([.,]|{SPACERS})"
_DIGITS = f"([0-9]+([.,][0-9]*)?|[.,][0-9]+|[0-9]{{1,3}}({_MARK}[0-9]{{2,3}})*{_MARK}[0-9]{{3}}([.,][0-9]+)?)"
_BEFORE = f"[(<>~]?[+\u2212-]?({_CURRENCY} ?-?)?"
_AFTER = f"([)-]|[ \u00a0]?(%|{_CURRENCY})|[ \u00a0][^ 0-9]{{1,4}})?"

NUMBER_LIKE = f"^({_BEFORE}{_DIGITS}{_EXPONENT}{_AFTER}|[+-]?(?i:inf|infinity))$"
"""What someone meant as a number, whether or not it can be read as one: 1,5 and $3 and 12 kg."""

EITHER_WAY = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
"""Its mark may be a decimal mark, or stand between thousands."""

_MISSING = re.compile(MISSING)
_NUMBER_LIKE = re.compile(NUMBER_LIKE)


def other_mark(decimal: str) -> str:
    return "," if decimal == "." else "."


def plain(decimal: str) -> str:
    """A number with this decimal mark. Spaces or apostrophes may part its thousands."""
    whole = f"([0-9]+|[1-9][0-9]{{0,2}}({SPACERS}[0-9]{{3}})+)"
    return f"^[+-]?({whole}([{decimal}][0-9]*)?|[{decimal}][0-9]+){_EXPONENT}$"


def grouped(decimal: str) -> str:
    """A number with this decimal mark, and the other mark between its thousands."""
    return f"^[+-]?[1-9][0-9]{{0,2}}([{other_mark(decimal)}][0-9]{{3}})+([{decimal}][0-9]*)?$"


def is_number_like(cell: str) -> bool:
    return _NUMBER_LIKE.match(cell.strip()) is not None


def is_missing(cell: str) -> bool:
    return _MISSING.match(cell.strip()) is not None
