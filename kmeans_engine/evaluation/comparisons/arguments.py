"""The arguments of a study."""

from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import Any, TypeVar

from kmeans_engine.runtime.checks import whole_number

Plugin = TypeVar("Plugin")

MOST_VALUES = 10_000
"""Of ks, and of seeds."""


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


def dataset_names(datasets: Any) -> list[str]:
    if not isinstance(datasets, Mapping) or not datasets or not all(isinstance(name, str) for name in datasets):
        raise TypeError('datasets is not a mapping from names to points; pass one such as {"iris": points}.')
    return list(datasets)


def by_name(argument: str, given: Any, names: list[str]) -> Mapping[str, Any]:
    """Something that only some of the data sets need have."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise TypeError(f"{argument} is not a mapping; pass one by data set, such as {{{names[0]!r}: ...}}.")
    if strangers := [name for name in given if name not in names]:
        raise ValueError(f"{argument} names {strangers[0]!r}, which is not in datasets; pass names among {names}.")
    return given


def ks_by_name(ks: Any, names: list[str]) -> dict[str, list[int]]:
    """From one k, a series of them, or a mapping that has either for each data set."""

    def k_list(given: Any) -> list[int]:
        return _distinct("k", given if isinstance(given, Iterable) else [given], least=1)

    if not isinstance(ks, Mapping):
        return dict.fromkeys(names, k_list(ks))
    if lacking := [name for name in names if name not in ks]:
        raise ValueError(f"ks has no entry for {lacking[0]!r}; pass one for each data set.")
    return {name: k_list(ks[name]) for name in names}


def seed_list(seeds: int | Iterable[int]) -> list[int]:
    return _distinct("seed", seeds if isinstance(seeds, Iterable) else range(whole_number("seeds", seeds)), least=0)


def refuse(settings: Mapping[str, Any], **remedies: str) -> None:
    """Raise if any of the settings that `remedies` names is given. None and `restarts=1` count as not given."""
    for name, remedy in remedies.items():
        if settings.get(name) is not None and (name, settings[name]) != ("restarts", 1):
            raise ValueError(f"{name}={settings[name]!r} has no place in this comparison; {remedy}.")


def _distinct(noun: str, given: Iterable[Any], least: int) -> list[int]:
    chosen = [whole_number(noun, value, least) for value in islice(given, MOST_VALUES + 1)]
    if len(chosen) > MOST_VALUES:
        raise ValueError(f"{noun}s has more than {MOST_VALUES:,} values; pass fewer.")
    if not chosen or len(set(chosen)) < len(chosen):
        raise ValueError(f"{noun}s={chosen} is empty or has a repeat; pass distinct {noun}s.")
    return chosen
