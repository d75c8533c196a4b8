"""The words in a column's name, and what they say of it."""

import re
import unicodedata
from collections.abc import Sequence

_CASE_CHANGE = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_WORD = re.compile(r"[^\W\d_]+|[0-9]+|[#%$€£¥₹°/]")
_LATITUDE = re.compile("(decimal)?lat(itude|itud|itudine)?|breitengrad")
_LONGITUDE = re.compile("(decimal)?(lon|lng|long|longitude?|longitudine)|langengrad|laengengrad")


def words_of(name: str) -> list[str]:
    """In lower case and without accents: `CustomerID`, `customer_id` and `Customer Id` have the same ones."""
    bare = "".join(sign for sign in unicodedata.normalize("NFKD", name) if not unicodedata.combining(sign))
    return _WORD.findall(_CASE_CHANGE.sub(" ", bare).lower())


def words_beside(pattern: re.Pattern[str], name: str) -> str | None:
    """The other words of a name, if one of its words is this one. A compass point is no part of a place's name."""
    words = words_of(name)
    others = [word for word in words if not pattern.fullmatch(word)]
    if len(others) == len(words):
        return None
    return " ".join(word for word in others if word not in ("n", "e", "north", "east"))


def is_coordinate(name: str) -> bool:
    """Whether this is the name of a latitude or of a longitude."""
    return words_beside(_LATITUDE, name) is not None or words_beside(_LONGITUDE, name) is not None


def latitude_and_longitude(names: Sequence[str]) -> tuple[str, str] | None:
    """The two names in that order, if there are just two and they are those of one place."""
    for latitude, longitude in (names, names[::-1]) if len(names) == 2 else ():
        place = words_beside(_LATITUDE, latitude)
        if place is not None and place == words_beside(_LONGITUDE, longitude):
            return latitude, longitude
    return None
