"""HTML in which text stays text: a string is escaped unless `tag` made it."""

from collections.abc import Iterable
from html import escape
from typing import TypeAlias

_VOID_TAGS = frozenset({"br", "img", "meta", "wbr"})


class Html(str):
    """Finished markup. Formatting or adding it gives a plain string, which is escaped again."""

    __slots__ = ()


Content: TypeAlias = str | Iterable["Content"]


def joined(*content: Content) -> Html:
    """Markup and text, or nested lists of them, one after another."""
    return Html("".join(map(_as_html, content)))


def tag(name: str, /, *content: Content, **attributes: object) -> Html:
    """An element. Write `class_` and `http_equiv` for `class` and `http-equiv`. An attribute of None is left out."""
    settings = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    opening = f"<{name}{settings}>"
    return Html(opening if name in _VOID_TAGS else f"{opening}{joined(*content)}</{name}>")


def _as_html(content: Content) -> str:
    if isinstance(content, Html):
        return content
    return escape(content) if isinstance(content, str) else joined(*content)
