"""How numbers, and missing ones, are spelled. The patterns suit both Python's `re` and Arrow."""

import re
from collections.abc import Iterable

_SHEET_ERROR = (
    r"#¡?(div/0|deling\.door\.0|value|wert|valeur|valore?|waarde|ref|rif|bezug|verw|num|zahl|nombre|getal|null?o?"
    r"|spill|calc|field|blocked|connect|busy|unknown)!|#¿?(name|nome?|nombre|naam)\?|#n/?[advb]|err:[0-9]{3}"
)
MISSING = rf"(?i)^(|na|n/a|<na>|[+-]?nan|null|none|\\n|[-?.]|{_SHEET_ERROR})$"
SPACERS = "[ '\u2019\u00a0\u2009\u202f]"
"""Marks between thousands that are never decimal marks."""

VARIANTS = {"\u2212": "-", "\uff05": "%", "\u200e": "", "\u200f": ""}
"""Other forms of signs, and the unseen marks of a writing direction that stand in Hebrew and Arabic amounts."""

CURRENCY = (
    r"(([A-Z]{1,3}|Mex|Can) ?\$|\$( ?(US|CA|AU|NZ)D?)?|(CN|JP|E)?[£¥]"
    "|[¢\u20a0-\u20bf\u0e3f\u09f3\u17db\u058f\ufdfc\uff04\uffe1\uffe5\uffe6円元원]"
    "|(?i:USD|EUR(os?)?|GBP|JPY|CNY|RMB|INR|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|SGD|HKD|KRW|IDR|AED)"
    "|ARS|BDT|BGN|CLP|COP|EGP|GHS|ILS|ISK|KES|KWD|KZT|LKR|MAD|MYR|NGN|PEN|PHP|PKR|QAR|RON|RSD|RUB|SAR|THB|TRY|TWD"
    "|UAH|VND|([Kk]r|Rs|Rp|S?Fr|\u0440\u0443\u0431|грн|лв|S/)[.]?|zł|Kč|Ft|lei|RM|TL|KSh|R )"
)
"""A sign, a code or an abbreviation. Codes that are common words, such as ALL and TOP, are not among them."""

GAP = "[ \u00a0\u2009\u202f]*"
_MARK = f"([.,]|{SPACERS})"
DIGITS = f"([0-9]+([.,][0-9]*)?|[.,][0-9]+|[0-9]{{1,3}}({_MARK}[0-9]{{2,3}})*{_MARK}[0-9]{{3}}([.,][0-9]+)?)"
_EXPONENT = "([eE][+-]?[0-9]+)?"
_DASH = "[\u2212\u2013\u2014-]"
_SIGN = "[+\u2212\u2013-]"
_SCALE = " ?([kKmMbB]|[mb]n|MM)"
_AFTER = f"([)-]|[.,]{_DASH}{{1,2}}|[ \u00a0][^ 0-9]{{1,4}})?"
_PLAIN = f"[(<>~]?{_SIGN}?{DIGITS}{_EXPONENT}{_AFTER}"
_CURRENCY_FIRST = (
    f"[(<>~]?{_SIGN}? ?{CURRENCY}{GAP}({_DASH}{{1,2}}|(\\(|{_SIGN} ?)?{DIGITS}({_SCALE})?( ?\\))?{_AFTER})"
)
_UNIT_LAST = f"({_DASH}{{1,2}}|[(<>~]?{_SIGN}?{DIGITS}({_SCALE}|\\)|[.,]?{_DASH}{{1,2}})?){GAP}(%|{CURRENCY})[)-]?"
_BARE = rf"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+){_EXPONENT}"
_END_OF_A_LIST = rf"[\[({{]+ ?{_BARE},?|{_BARE} ?[\])}}]+,?"
_SCALED = rf"[(<>~]?{_SIGN}?([0-9]+[kKM]|[0-9]+[.,][0-9]+{_SCALE})[+)]?"
"""Such as 12K and 1.2bn. A whole number before another letter, as in the seat 12B, is a code."""
_OTHER_CURRENCY = "[A-Z]{3} -?[0-9][0-9., ]*[.,][0-9]{2,3}"
_OTHER_STYLE = f"{_SIGN}?%{DIGITS}|[△▲]{DIGITS}|[0-9][0-9.,]*[.,][0-9]{{2}}(?i:cr|dr)|R{DIGITS}[.,][0-9]{{2}}"

NUMBER_LIKE = (
    f"^({_PLAIN}|{_CURRENCY_FIRST}|{_UNIT_LAST}|{_OTHER_CURRENCY}|{_OTHER_STYLE}|{_END_OF_A_LIST}"
    f"|{_SCALED}|[+-]?(?i:inf|infinity))$"
)
"""What someone meant as a number, whether or not it can be read as one: 1,5 and $3 and 12 kg."""

SERIAL_CODE = r"^[A-Za-z]+0[0-9]+$"
"""This is text, though its letters may spell a currency, as in CAD001."""

EITHER_WAY = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
"""Its mark may be a decimal mark, or stand between thousands."""

LIST_ITEMS = r"([-+.0-9eE,\s]|(?i:nan|inf|null|none))*"
_FRACTION = rf"[+-]?[0-9]*\.[0-9]+{_EXPONENT}"
VECTOR = (
    rf"^\s*(\[{LIST_ITEMS}\]|\{{{LIST_ITEMS}\}}|\({LIST_ITEMS},{LIST_ITEMS}\)|{_FRACTION}(, ?| ){_FRACTION}"
    rf"((, ?| ){_BARE}){{2,}})\s*$"
)
"""Numbers in brackets, or four or more without."""

PRINTED_VECTORS = [
    (r"(?:np|numpy)\.(?:float|u?int)[0-9]+\(([^()]*)\)", r"\1"),
    (r"^\s*(?:array|tensor)\((\[[^()]*\])(?:,\s*[a-z_]+=.*)?\)\s*$", r"\1"),
    (r"^\s*c\(([^()]*)\)\s*$", r"[\1]"),
    (r"^\s*\[(\[[^\[\]]*\])\]\s*$", r"\1"),
]
"""Replacements that leave a plain list of what NumPy, PyTorch and R print, and of a matrix with one row."""

BRACKETED_LOSS = r"^\s*\([0-9]{1,3}(([,.][0-9]{3})+([.,][0-9]+)?|[0-9]*,[0-9]{2})\)\s*$"
"""This is one number, and not a pair."""

_DIGITS_ALIKE = str.maketrans("23456789", "11111111")
_MISSING = re.compile(MISSING)
_BARE_NUMBER = re.compile(_BARE)
_NUMBER_LIKE = re.compile(NUMBER_LIKE)
_SERIAL_CODE = re.compile(SERIAL_CODE)
_START_OF_A_VECTOR = re.compile(
    rf"(array\(|tensor\(|c|\[)?[\[({{]\s*{_BARE}(\s*,\s*|\s+){_BARE}[\s,\])}}]|({_FRACTION}(, ?| )){{3}}{_BARE}"
    r"|\[np\.(float|u?int)"
)


def other_mark(decimal: str) -> str:
    return "," if decimal == "." else "."


def plain(decimal: str) -> str:
    """A number with this decimal mark. Spaces or apostrophes may part its thousands."""
    whole = f"([0-9]+|[1-9][0-9]{{0,2}}({SPACERS}[0-9]{{3}})+)"
    return f"^[+-]?({whole}([{decimal}][0-9]*)?|[{decimal}][0-9]+){_EXPONENT}$"


def grouped(decimal: str) -> str:
    """A number with this decimal mark, and the other mark between its thousands, or in India its lakhs."""
    mark = f"[{other_mark(decimal)}]"
    lakhs = "|[1-9][0-9]?(,[0-9]{2})+,[0-9]{3}" if decimal == "." else ""
    return f"^[+-]?([1-9][0-9]{{0,2}}({mark}[0-9]{{3}})+{lakhs})([{decimal}][0-9]*)?$"


def is_number_like(cell: str) -> bool:
    text = (cell if cell.isascii() else cell.translate(str.maketrans(VARIANTS))).strip()
    return bool(_BARE_NUMBER.fullmatch(text) or (_NUMBER_LIKE.match(text) and not _SERIAL_CODE.match(text)))


def holds_numbers(cell: str) -> bool:
    """Whether it is meant as a number or as a vector."""
    return is_number_like(cell) or _START_OF_A_VECTOR.match(cell.lstrip()) is not None


def shapes_of(cells: Iterable[str]) -> list[str]:
    """The cells with 1 for every digit but 0. No pattern here tells those apart, and few shapes are left to judge."""
    return "\0".join([cell.replace("\0", "_") for cell in cells]).translate(_DIGITS_ALIKE).split("\0")


def any_holds_numbers(cells: list[str]) -> bool:
    return any(map(holds_numbers, cells[:2])) or any(map(holds_numbers, set(shapes_of(cells))))


def is_missing(cell: str) -> bool:
    return _MISSING.match(cell.strip()) is not None
