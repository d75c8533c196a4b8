"""Telling whole numbers that name something from those that count or measure it.

The name decides. Where it could mean either, as `order_num` and `Mobile` can, the values settle it.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from kmeans_engine.rows.names import words_of
from kmeans_engine.runtime.types import Array

_HOLDER = (
    "(cust(omer)?|client|user|member(ship)?|acc(oun)?t|acc|patient|emp(loyee)?|student|subscriber|household|respondent"
    "|participant|subject|vendor|supplier|cliente|kunden?|konto|compte|cuenta)"
)
_ALWAYS_NUMBERED = (
    f"({_HOLDER}|s|sl|sr|si|serial|row|roll|line|record|case|sample|code|id|identification|ref(erence)?|reg(istration)?"
    "|invoice|receipt|ticket|policy|contract|card|cc|licen[cs]e|passport|security|tax|vat|routing|tracking|lot|batch)"
)
_THING = f"({_ALWAYS_NUMBERED}|order|product|item|store|shop|branch|transaction|trans|loan|session|device|date|area)"
_NUMBER = "(no|nos|nr|nro|num|nbr|number|numero|nummer|#)"
_ID = "(id|ids|uid|uuid|guid|identifier)"
_KEY = "(key|pk|sk|fk|code|cd)"

_NUMERAL = re.compile("[1-9][0-9]*")
_REMARK = re.compile(r"(?<=\w)\W*[(\[][^()\[\]]*[)\]]\s*$")
_QUALIFIERS = re.compile(r"( (home|work|office|billing|shipping|delivery|primary|secondary|old|new|x|y))+$")
"""These two endings say nothing of a name's kind. The patterns below see its other words, with spaces between."""

_QUANTITY = re.compile(
    r"\b(counts?|cnt|qty|total|sum|avg|average|mean|median|max|min|per|by|with|without|has|is|anzahl|lines)\b(?!.* id$)"
    rf"|^(n|{_NUMBER} of|{_NUMBER} de) |^{_NUMBER} .*(s|{_ID})$|[a-z]{{2}}[^su]s {_NUMBER}$"
)
"""Such as `id_count`, `No of visits`, `num_orders` and `visits_num`. It overrules the others."""

_POSTAL_CODE = re.compile(
    r"(^| )(zip|zcta|postal|plz|cep|fips|postleitzahl|postnummer|postnr)( ?(code|cd|no|prefix|area|[0-9]))*$"
    r"|(zip|post|postal|pin) ?codes?( prefix| [0-9]+)?$|(code|codigo) ?postal$"
)
_TELEPHONE = re.compile(
    rf"((^| )(tel|mob|cell|ph|contact)|phone|telefon[eo]?|mobile?|movil|celular|handy|fax|msisdn|whats ?app)"
    rf"( ?({_NUMBER}|mobile|[0-9]))*$"
)
_SURE_ID = re.compile(
    rf"(^| ){_ID}( [0-9]+)?$|^{_ID} |^(#|index|idx|row index|unnamed 0( [0-9]+)?|index level [0-9]+)$"
    rf"|(^| )(ssn|iban|isbn|ean|upc|gtin|sku|imei|mrn|barcode)( [0-9]+)?$"
    rf"|{_THING} ?({_ID}|{_KEY})$|(^| ){_ALWAYS_NUMBERED} ?(?!num$){_NUMBER}$|. {_KEY}$|^(cod|codigo|pk|fk) "
)
"""Such as `user_id`, `SKU`, `CUSTOMERKEY`, `Sl_No` and `Area Code`."""

_LIKELY_ID = re.compile(
    rf"(^| |{_THING}){_NUMBER}$|(nummer|nr)$|^({_HOLDER}|{_KEY}|serial|pin|ref|reference)$"
    rf"|^({_NUMBER}|{_KEY}) (de )?{_THING}$|(?<![aiou])id$|[^n]key$"
)
"""Such as `Badge No`, `order_num`, `Account` and `BADGEID`."""

_MEASURES = re.compile(
    r"(reynolds|rayleigh|mach|wave|copy|atomic|mass|particle|octane) ?number$|(gr|mad?r|hybr|lip|cov|val|sol|hum|b)id$"
    r"|(tur|hoc|joc|whis)key$"
)
"""Quantities and common words that end as those do."""

_LEAST_TELEPHONE_NUMBER = 100_000
_LEAST_LONG_NUMBER = 1000
_FEWEST_TELLING_ROWS = 20


class _Reading(NamedTuple):
    """What a name may mean, and the test that the values must pass for that, if any."""

    kind: str
    test: Callable[[Array], bool] | None = None


def identifier_kind(header: str, values: Callable[[], Array]) -> str | None:
    """What a column of whole numbers is, if it is no quantity. pandas and R write an index under an empty name."""
    readings = _readings(_NUMERAL.sub("1", header.strip()) or "index")
    return next((kind for kind, test in readings if test is None or test(values())), None)


@lru_cache(maxsize=64)
def _readings(header: str) -> list[_Reading]:
    """Numerals have been made alike, so that the many names of a wide table are judged once."""
    name = _QUALIFIERS.sub("", " ".join(words_of(_REMARK.sub("", header))))
    if _QUANTITY.search(name) or re.search("[$€£%]", header):
        return []
    if _POSTAL_CODE.search(name):
        return [_Reading("a postal code")]
    readings = [_Reading("a telephone number", _look_like_telephone_numbers)] if _TELEPHONE.search(name) else []
    if _SURE_ID.search(name):
        readings.append(_Reading("an id"))
    elif _LIKELY_ID.search(name) and not _MEASURES.search(name):
        readings.append(_Reading("an id", _look_like_ids))
    return readings


def _look_like_telephone_numbers(values: Array) -> bool:
    """Most are long, and differ in length by no more than a country code and an area code."""
    low, high = np.quantile(values, [0.25, 0.75])
    return bool(low >= _LEAST_TELEPHONE_NUMBER and high < 10**6 * low)


def _look_like_ids(values: Array) -> bool:
    """Counts are small or of many sizes, and they repeat. Ids are of about one length, count up, or all differ."""
    lowest = values.min()
    if lowest >= _LEAST_LONG_NUMBER and values.max() < 100 * lowest:
        return True
    if len(values) > 2 and lowest > 0 and (np.diff(values) == 1).all():
        return True
    all_differ = len(np.unique(values)) == len(values)
    return bool(lowest >= 0 and all_differ and len(values) >= _FEWEST_TELLING_ROWS)
