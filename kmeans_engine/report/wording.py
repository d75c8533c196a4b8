"""How a report writes counts, shares and users' names."""

import re

from kmeans_engine.plugins.text import shortened
from kmeans_engine.summary.markup import Html, joined, tag

_PIECE = re.compile(r"(?=.).*?(?:_+|[^\s_]{18}(?=[^\s_]{4})|\Z)", re.DOTALL)


def percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def fitted(text: str, most: int = 80) -> Html:
    """Text for a narrow cell: cut to this length, and free to wrap within `names_like_this` and other long words."""
    first, *others = _PIECE.findall(shortened(text, most)) or [""]
    return joined(first, ((tag("wbr"), piece) for piece in others))
