"""The names of policies, criteria and metrics: the built-in ones, and those that installed packages register."""

import inspect
import sys
from collections.abc import Iterator, Mapping
from functools import reduce
from typing import TYPE_CHECKING, Any, NamedTuple

from kmeans_engine.plugins.text import shortened
from kmeans_engine.runtime.forks import cached_property, import_module

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


class Listing(NamedTuple):
    """A name, the package behind it, and either the first line of its docstring or why it fails to load."""

    name: str
    package: str
    summary: str
    error: str | None


class Names:
    """The names in one group of entry points.

    A built-in name always means the built-in class, and reads no package's metadata. A plug-in is
    imported only when its own name is asked for.
    """

    def __init__(self, noun: str, group: str, built_in: Mapping[str, str]) -> None:
        self.noun = noun
        self.group = group
        self._built_in = {name: f"kmeans_engine.{place}" for name, place in built_in.items()}
        self._built_in_names = {place: name for name, place in self._built_in.items()}

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*self._built_in, *sorted(entry.name for entry in self._rescan())]))

    def load(self, name: str) -> Any:
        """What a name stands for. An unknown name raises ValueError, and a broken plug-in ImportError."""
        if name in self._built_in:
            module, _, attribute = self._built_in[name].partition(":")
            return getattr(import_module(module), attribute)
        entries = self._claims(name)
        if not entries:
            raise ValueError(f"No {self.noun} is named {shortened(name)!r}; pass one of: {', '.join(self)}.")
        if len({entry.value for entry in entries}) > 1:
            raise ImportError(f"The {self.noun} {name!r} is registered by {_packages(entries)}; uninstall all but one.")
        try:
            return entries[0].load()
        except (Exception, SystemExit) as error:
            raise ImportError(
                f"The {self.noun} {name!r} failed to load from {entries[0].value} ({type(error).__name__}: {error}); "
                f"repair or reinstall {_packages(entries)}."
            ) from error

    def name_of(self, target: Any) -> str:
        """The name that stands for a class or a function, or else its name in Python. It imports no plug-in."""
        own = getattr(target, "__name__", type(target).__name__)
        if name := self._built_in_names.get(f"{getattr(target, '__module__', '')}:{own}"):
            return name
        for entry in self._entries:
            module, _, attribute = (part.strip() for part in entry.value.partition(":"))
            found = reduce(lambda at, step: getattr(at, step, None), attribute.split("."), sys.modules.get(module))
            if found is target and entry.name not in self._built_in:
                return entry.name
        return own

    def listings(self) -> Iterator[Listing]:
        """Every name, described. It imports each plug-in, and goes on past a broken one."""
        for name in self:
            package = "kmeans_engine" if name in self._built_in else _packages(self._claims(name))
            try:
                yield Listing(name, package, (inspect.getdoc(self.load(name)) or "").partition("\n")[0], None)
            except ImportError as error:
                yield Listing(name, package, "", str(error))

    @cached_property
    def _entries(self) -> list["EntryPoint"]:
        from importlib.metadata import entry_points

        return list(entry_points(group=self.group))

    def _rescan(self) -> list["EntryPoint"]:
        """A package may have been installed since the last look."""
        vars(self).pop("_entries", None)
        return self._entries

    def _claims(self, name: str) -> list["EntryPoint"]:
        """The entry points that have this name."""
        known = any(entry.name == name for entry in self._entries)
        return [entry for entry in (self._entries if known else self._rescan()) if entry.name == name]


def _packages(entries: list["EntryPoint"]) -> str:
    return " and ".join(sorted(entry.dist.name for entry in entries if entry.dist))


POLICIES = Names(
    "policy",
    "kmeans_engine.policies",
    {
        "kmeans++": "policies.plus_plus:KMeansPlusPlus",
        "kmeans||": "policies.parallel:KMeansParallel",
        "random": "policies.random_points:RandomPoints",
        "hierarchical": "policies.hierarchical:Hierarchical",
        "optimal": "policies.optimal:Optimal",
        "given": "policies.given:GivenCentroids",
    },
)
CRITERIA = Names(
    "criterion",
    "kmeans_engine.criteria",
    {
        "moving-rate": "convergence.criteria:MovingPointRate",
        "unchanged-centroids": "convergence.criteria:UnchangedCentroids",
        "centroid-shift": "convergence.criteria:CentroidShift",
        "cost-improvement": "convergence.criteria:CostImprovement",
        "patience": "convergence.criteria:Patience",
        "max-iterations": "convergence.criteria:MaxIterations",
        "time-limit": "convergence.criteria:TimeLimit",
    },
)
METRIC_NAMES = Names(
    "metric",
    "kmeans_engine.metrics",
    {
        "euclidean": "metrics.euclidean:Euclidean",
        "cosine": "metrics.cosine:Cosine",
        "manhattan": "metrics.manhattan:Manhattan",
        "haversine": "metrics.haversine:Haversine",
    },
)
