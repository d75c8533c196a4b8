"""The text form of rules and policies, such as `patience(moving-rate(0.01), 3) | max-iterations(50)`.

    either = both ("|" both)*
    both   = term ("&" term)*
    term   = "(" either ")" | name ["(" [[name "="] value ("," [name "="] value)*] ")"]
    value  = number | "string" | true | false | none | "[" [value ("," value)*] "]" | either

The text can only call what a registered name stands for. None of it is run as Python.
"""

import json
import operator
import re
from collections.abc import Callable
from typing import Any

import numpy as np

MOST_DEPTH = 32
MOST_NAMES = 256

Make = Callable[[str, list[Any], dict[str, Any]], Any]

_TOKEN = re.compile(
    r"""(?P<number>[-+]?(?:\d++\.?\d*+|\.\d++|inf)(?:[eE][-+]?\d++)?(?![\w.+-]))
      | (?P<name>\w[\w.+-]*+(?:\|\|)?)
      | (?P<string>"(?:[^"\\]|\\.)*+"|'[^']*+')
      | (?P<sign>\S)
      | (?P<end>\Z)""",
    re.VERBOSE | re.ASCII,
)
_CONSTANTS = {"true": True, "false": False, "none": None}


def parse(text: str, make: Make, hint: str) -> Any:
    """What the text describes. `make(name, values, keywords)` builds each term; `hint` ends an error's message."""
    parser = _Parser(text, make, hint)
    result = parser.either()
    if parser.token.lastgroup != "end":
        raise parser.error("the end")
    return result


def written(value: Any) -> str:
    """The text of an argument."""
    if type(value) in (int, float, bool):
        return repr(value)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if value is ...:
        return "..."
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(written, value))}]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else str(value)


def shortened(text: str, most: int = 80) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."


def _number(word: str) -> float:
    return int(word) if word.lstrip("+-").isdigit() else float(word)


def _string(word: str) -> str:
    return str(json.loads(word)) if word[0] == '"' else word[1:-1]


class _Parser:
    def __init__(self, text: str, make: Make, hint: str) -> None:
        self._text = text
        self._make = make
        self._hint = hint
        self._tokens = _TOKEN.finditer(text)
        self.token = next(self._tokens)
        self._next = next(self._tokens, self.token)
        self._depth = 0
        self._names = 0

    def either(self) -> Any:
        return self._joined("|", operator.or_, lambda: self._joined("&", operator.and_, self._term))

    def error(self, wanted: str) -> ValueError:
        found = repr(shortened(self.token[0], 20)) if self.token[0] else "the end"
        return self._refusal(f"has {found} at character {self.token.start() + 1}, where {wanted} should be")

    def _joined(self, sign: str, join: Callable[[Any, Any], Any], part: Callable[[], Any]) -> Any:
        result = part()
        while hasattr(result, "__and__") and self._accept(sign):  # rules can be joined, but policies cannot
            result = join(result, part())
        return result

    def _term(self) -> Any:
        if self._accept("("):
            result = self.either()
            self._expect(")")
            return result
        if self.token.lastgroup != "name":
            raise self.error("a name")
        self._names += 1
        if self._names > MOST_NAMES:
            raise self._refusal(f"has more than {MOST_NAMES} names")
        name = self._advance()
        values: list[Any] = []
        keywords: dict[str, Any] = {}
        if self._accept("("):
            self._items(lambda: self._argument(values, keywords), ")")
        return self._make(name, values, keywords)

    def _argument(self, values: list[Any], keywords: dict[str, Any]) -> None:
        if self._next[0] == "=" and (keyword := self.token[0].replace("-", "_")) not in keywords:
            self._advance()
            self._advance()
            keywords[keyword] = self._value()
        elif keywords:
            raise self.error("a new keyword")
        else:
            values.append(self._value())

    def _value(self) -> Any:
        kind = self.token.lastgroup
        word = self.token[0]
        if self._accept("["):
            return self._items(self._value, "]")
        if kind in ("number", "string"):
            try:
                literal = _number(word) if kind == "number" else _string(word)
            except ValueError:
                raise self.error(f"a valid {kind}") from None
            self._advance()
            return literal
        if word.lower() in _CONSTANTS:
            return _CONSTANTS[self._advance().lower()]
        if kind != "name" and word != "(":
            raise self.error("a value")
        return self.either()

    def _items(self, item: Callable[[], Any], closing: str) -> tuple[Any, ...]:
        items = [] if self.token[0] == closing else [item()]
        while self._accept(","):
            items.append(item())
        self._expect(closing)
        return tuple(items)

    def _accept(self, sign: str) -> bool:
        if self.token[0] != sign:
            return False
        self._advance()
        return True

    def _expect(self, sign: str) -> None:
        if not self._accept(sign):
            raise self.error(repr(sign))

    def _advance(self) -> str:
        word = self.token[0]
        self.token = self._next
        self._next = next(self._tokens, self._next)
        self._depth += (word in ("(", "[")) - (word in (")", "]"))
        if self._depth > MOST_DEPTH:
            raise self._refusal(f"nests more than {MOST_DEPTH} brackets")
        return word

    def _refusal(self, cause: str) -> ValueError:
        return ValueError(f"{shortened(self._text)!r} {cause}; {self._hint}")
