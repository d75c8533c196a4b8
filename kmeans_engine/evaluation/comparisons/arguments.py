"""The arguments that both comparisons take."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from kmeans_engine.runtime.checks import whole_number

Plugin = TypeVar("Plugin")


def labelled(name: str, given: Iterable[Any], convert: Callable[[Any], Plugin]) -> dict[str, Plugin]:
    """Each rule or policy under a label of its own: its key in a mapping, or else its text form."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise TypeError(f"{name}={given!r} is not a collection; pass a list, or a dict whose keys are labels.")
    plugins: dict[str, Plugin] = {}
    for item in given:
        plugin = convert(given[item] if isinstance(given, Mapping) else item)
        label = str(item if isinstance(given, Mapping) else plugin)
        plugins[f"{label} #{len(plugins) + 1}" if label in plugins else label] = plugin
    if not plugins:
        raise ValueError(f"{name} is empty; pass at least one.")
    return plugins


def seed_list(seeds: int | Iterable[int]) -> list[int]:
    if not isinstance(seeds, Iterable):
        return list(range(whole_number("seeds", seeds)))
    chosen = [whole_number("seed", seed, least=0) for seed in seeds]
    if not chosen or len(set(chosen)) < len(chosen):
        raise ValueError(f"seeds={chosen} is empty or has a repeat; pass a count, or distinct seeds.")
    return chosen


def refuse(settings: Mapping[str, Any], **remedies: str) -> None:
    """Raise if any of the settings that `remedies` names is given. None and `restarts=1` count as not given."""
    for name, remedy in remedies.items():
        if settings.get(name) is not None and (name, settings[name]) != ("restarts", 1):
            raise ValueError(f"{name}={settings[name]!r} has no place in this comparison; {remedy}.")
