"""Telling numbers that name or date something from those that count or measure it.

The name decides. Where it could mean either, as `order_num` and `Mobile` can, the values settle it.
"""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from kmeans_engine.rows.names import words_of
from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.dates import date_test
from kmeans_engine.tables.table import TIME

_HOLDER = (
    "(cust(omer)?|client|user|member(ship)?|acc(oun)?t|acc|patient|emp(loyee)?|student|subscriber|household|respondent"
    "|participant|subject|vendor|supplier|cliente|kunden?|konto|compte|cuenta|klant|klienta?|клиента)"
)
_ALWAYS_NUMBERED = (
    f"({_HOLDER}|serial|row|roll|line|record|case|sample|code|id|identification|ref(erence)?|reg(istration)?"
    "|invoice|receipt|ticket|policy|contract|card|cc|licen[cs]e|passport|security|tax|vat|routing|tracking|lot|batch)"
)
_THING = (
    f"({_ALWAYS_NUMBERED}|order|product|prod|item|store|shop|branch|transaction|trans|loan|session|device|date|area"
    "|person|child|family|school|class|town|city|county|state|country|geo)"
)
_NUMBER = "(no|nos|nr|nro|num|nbr|number|numero|nummer|numer|номер|n °|#)"
_ID = "(id|ids|uid|uuid|guid|identifier|identifiant|identificador|identificativo|kennung|ид)"
_KEY = "(key|pk|sk|fk|code|cd|codigo|codice|kodu?|код|schlussel|clave)"
_REGISTER = "(matricul[ea]|cpf|cnpj|dni|nif|sire[nt]|pesel|bsn|aadhaar|npi|ein|cik|uprn|naics|mcc|permno|seqn|tract)"
"""Numbers that states and trades give out."""

_AMOUNT = "(amount|amt|value|balance|revenue|sales|spend|price|cost|income|fee|savings|deposits?)"

_NUMERAL = re.compile("[1-9][0-9]*")
_REMARK = re.compile(r"(?<=\w)\W*[(\[][^()\[\]]*[)\]]\s*$")
_QUALIFIERS = re.compile(r"( (home|work|office|billing|shipping|delivery|primary|secondary|old|new|x|y))+$")
"""These two endings say nothing of a name's kind. The patterns below see its other words, with spaces between."""

_QUANTITY = re.compile(
    r"\b(counts?|cnt|qty|total|sum|avg|average|mean|median|max|min|per|by|with|without|has|is|anzahl|lines)\b(?!.* id$)"
    rf"|^(n(?! °)|{_NUMBER} (of|de|di)) |^{_NUMBER} .*(s|{_ID})$|[a-z]{{2}}[^su]s {_NUMBER}$"
    rf"|^(?!id ).* {_AMOUNT}$"
)
"""Such as `id_count`, `No of visits`, `num_orders`, `visits_num` and `COD Amount`. It overrules the others."""

_AMOUNT_OR_CODE = re.compile(rf"(^| ){_AMOUNT} (cd|pk|sk|fk)$")
"""`Balance CD` is a deposit and `Sales SK` those in Slovakia, but `income_cd` is a code."""

_POSTAL_CODE = re.compile(
    r"((^| )(zip|zcta|postal|plz|cep|fips|psc|postleitzahl|post(nummer|nr|inumero)|iranyitoszam|kode pos|pocztowy)"
    r"|(zip|posta?|postal|pin) ?(codes?|kod[eu]?)|(code|codigo|codice) ?postale?|почтовыи индекс"
    rf"|邮编|邮政编码|郵便番号|우편번호)( ?(code|cd|no|prefix|area|[0-9]|{_HOLDER}))*$"
)
_LIKELY_POSTAL_CODE = re.compile(rf"^(c ?p|cap|npa)( {_HOLDER})?$")
_TELEPHONE = re.compile(
    rf"((^| )(tel|mob|cell|ph|tlf|gsm|contact)|phone|telefoo?n[eou]?|mobile?|movil|cell?ulare?|handy"
    r"|fax|msisdn|whats ?app|landline|portable|puhelin|телефона?|电话|手机|電話|전화)"
    rf"( ?({_NUMBER}|mobile|private?|day|evening|号码?|番号|번호|[0-9]|{_HOLDER}))*$"
)
_SURE_ID = re.compile(
    rf"(^| ){_ID}( [0-9]+)?$|^{_ID} |^(#|index|idx|row index|unnamed 0( [0-9]+)?|index level [0-9]+)$"
    rf"|(^| )(ssn|iban|(isbn|ean|gtin)( [0-9]+)?|upc|sku|imei|mrn|barcode)$|(编号|番号|번호)$"
    rf"|^(s|sl|sr|si) ?(?!nr$|num$){_NUMBER}$"
    rf"|{_THING} ?({_ID}|{_KEY})$|(^| ){_ALWAYS_NUMBERED} ?(?!num$){_NUMBER}$|. {_KEY}$"
    r"|^(cod|codigo|codice|kod|код|pk|fk) "
)
"""Such as `user_id`, `SKU`, `CUSTOMERKEY`, `Sl_No` and `Area Code`."""

_LIKELY_ID = re.compile(
    rf"(^| |{_THING}){_NUMBER}$|(nummer|nr)$|^({_HOLDER}|{_KEY}|serial|pin|ref|reference|invoice|case)$"
    rf"|(^| ){_REGISTER}$|{_THING} ref(erence)?$"
    rf"|^({_NUMBER}|{_KEY}) (de )?{_THING}$|(?<![aiou])id$|[^n]key$"
)
"""Such as `Badge No`, `order_num`, `Account` and `BADGEID`."""

_MEASURES = re.compile(
    r"(reynolds|rayleigh|mach|wave|copy|atomic|mass|particle|octane) ?number$"
    r"|(gr|mad?r|hybr|lip|cov|val|sol|hum|b|ac|res)id$"
    r"|(tur|hoc|joc|whis)key$|(^| )(inr|snr)$"
)
"""Quantities and common words that end as those do."""

_LEAST_TELEPHONE_NUMBER = 100_000
_LEAST_LONG_NUMBER = 1000
_HIGHEST_CODE = 99
_FEWEST_TELLING_ROWS = 20


class _Reading(NamedTuple):
    """What a name may mean, and the test that the values must pass for that, if any."""

    kind: str
    test: Callable[[Array], bool] | None = None


def identifier_kind(header: str, values: Callable[[], Array], *, whole: bool) -> str | None:
    """What a column of numbers is, if it is no quantity. pandas and R write an index under an empty name."""
    for kind, test in _readings(_NUMERAL.sub("1", header.strip()) or "index", whole):
        if test is None or test(values()):
            return kind
    return None


@lru_cache(maxsize=64)
def _readings(header: str, whole: bool) -> list[_Reading]:
    """Numerals have been made alike, so that the many names of a wide table are judged once."""
    if re.search("[$€£%]", header):
        return []
    words = unicodedata.normalize("NFC", " ".join(words_of(_REMARK.sub("", header))))
    name = _QUALIFIERS.sub("", words)
    readings = _readings_as_labels(name) if whole else []
    test = date_test(name, header)
    return [*readings, _Reading(TIME, test)] if test else readings


def _readings_as_labels(name: str) -> list[_Reading]:
    if _QUANTITY.search(name):
        return []
    if _AMOUNT_OR_CODE.search(name):
        return [_Reading("an id", lambda values: bool(values.max() <= _HIGHEST_CODE))]
    if _LIKELY_POSTAL_CODE.search(name):
        return [_Reading("a postal code", _look_like_postal_codes)]
    if _POSTAL_CODE.search(name):
        return [_Reading("a postal code")]
    readings = [_Reading("a telephone number", _look_like_telephone_numbers)] if _TELEPHONE.search(name) else []
    if _SURE_ID.search(name):
        readings.append(_Reading("an id"))
    elif _LIKELY_ID.search(name) and not _MEASURES.search(name):
        readings.append(_Reading("an id", _look_like_ids))
    return readings


def _look_like_postal_codes(values: Array) -> bool:
    """Most have four or five digits, and none has more."""
    return bool(np.quantile(values, 0.25) >= _LEAST_LONG_NUMBER and values.max() < 100_000)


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
    distinct = len(np.unique(values))
    numbers_groups = lowest == 1 and np.isin(np.diff(values), (0, 1)).all()  # several rows for each subject
    return bool(lowest >= 0 and distinct >= _FEWEST_TELLING_ROWS and (distinct == len(values) or numbers_groups))
