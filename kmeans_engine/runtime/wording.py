"""How messages, tables and pictures write counts and lists of names."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def by_reason(reasons: Mapping[str, str]) -> dict[str, list[str]]:
    """The names that have each reason."""
    names = defaultdict(list)
    for name, reason in reasons.items():
        names[reason].append(name)
    return names


def numbered_apart(names: Iterable[str]) -> list[str]:
    """A name that is taken gets a number: `x (2)` for a second x."""
    uses = Counter[str]()
    for name in names:
        own = name
        while own in uses:
            uses[name] += 1
            own = f"{name} ({uses[name]})"
        uses[own] = 1
    return list(uses)
