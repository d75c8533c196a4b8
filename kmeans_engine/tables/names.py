"""The words in a column's name."""

import re
import unicodedata

_CASE_CHANGE = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_WORD = re.compile(r"[^\W\d_]+|[0-9]+|[#%$€£¥₹°/]")


def words_of(name: str) -> list[str]:
    """In lower case and without accents: `CustomerID`, `customer_id` and `Customer Id` have the same ones."""
    bare = "".join(sign for sign in unicodedata.normalize("NFKD", name) if not unicodedata.combining(sign))
    return _WORD.findall(_CASE_CHANGE.sub(" ", bare).lower())
