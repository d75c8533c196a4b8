"""Units of measure, as headers spell them."""

import re
from itertools import takewhile

from kmeans_engine.rows.names import words_of

_SURE = re.compile(
    r"[nuμmcdk]?m|[nuμmk]?g|[nuμm]?s|[uμmcdh]l|[kmg]?hz|[kmg]b|[km]?wh|[kmg]w|[hkm]?pa|[km]v|k?j|k?cal|[nuμm]?mol"
    r"|ft|yd|oz|lbs?|mph|kph|kmh|rpm|bpm|db|pp[mb]|psi|m?bar|mmhg|px|deg|rad|secs?|hrs?|mins|yrs|sqft|sqm"
    r"|(milli|centi|kilo)?(meter|metre|gram|liter|litre|second)s?"
    r"|inch(es)?|feet|miles|pounds|tonnes|minutes|hours|days|weeks|months|years|degrees|pixels|bytes|celsius"
    r"|[%$€£¥₹°]|pct|percent(age)?|usd|eur|gbp|jpy|cny|inr|chf|cad|aud|dollars|euros"
)
_UNSURE = re.compile(r"[acfhklntvw]|in|min|ma|ha|mi|[23/]|per|sq|thousands?|millions?|mn|bn|us")
"""These are units, or parts of one, only in brackets or beside a sure one: `temp_min` is in no minutes."""
_IN_BRACKETS = re.compile(r"[(\[]([^()\[\]]+)[)\]]\s*$")


def is_unit(text: str) -> bool:
    words = _words(text)
    return any(not word.isdigit() and word != "/" for word in words) and all(map(_is_part_of_unit, words))


def unit_in(name: str) -> str | None:
    """The unit that a name states: `length (cm)`, `length_cm` and `Length in cm` all give `cm`."""
    if (bracket := _IN_BRACKETS.search(name)) and is_unit(bracket[1]):
        return _spelled(_words(bracket[1]))
    words = words_of(name)
    ending = list(takewhile(_is_part_of_unit, reversed(words[1:])))[::-1]
    while ending and not (_SURE.fullmatch(ending[0]) or ending[0] in ("per", "k", "thousands", "millions")):
        del ending[0]
    if any(map(_SURE.fullmatch, ending)):
        return _spelled(ending)
    return "%" if len(words) > 1 and words[0] in ("%", "pct", "percent") else None


def _words(text: str) -> list[str]:
    return words_of(text.lower())  # kWh is one word


def _is_part_of_unit(word: str) -> bool:
    return bool(_SURE.fullmatch(word) or _UNSURE.fullmatch(word))


def _spelled(words: list[str]) -> str:
    text = " ".join(words[1:] if len(words) > 1 and words[0] == "in" else words)
    return re.sub("pct|percent(age)?", "%", re.sub(r" ?(/|\bper\b) ?", "/", text))
