"""The library's messages, with options in place of its keywords."""

import re

_OPTIONS = {
    r"\bstandardize=True\b": "--standardize",
    r"\bmetric=[\"']([^\"']*)[\"']": r"--metric \1",
    r"^categories and --": "--categories and --",
    r"\bin both categories and log\b": "in both --categories and --log",
    r"\b(min|max)_rows=": r"--\1-size ",
    r"\b(min|max)_rows\b": r"--\1-size",
    r"\bmax_weight=": "--max-weight ",
    r"\bmax_weight\b": "--max-weight",
}
_QUOTED = re.compile(r"((?<![\w=])'[^']*')")


def in_options(message: str) -> str:
    """Text in single quotes is the user's own, such as a column's name, and stays as it is."""
    parts = _QUOTED.split(message)
    for keyword, option in _OPTIONS.items():
        parts[::2] = [re.sub(keyword, option, part) for part in parts[::2]]
    return "".join(parts)
