"""What a study returns."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Generic, TypeVar

from kmeans_engine.evaluation.comparisons.store import read_entries
from kmeans_engine.evaluation.comparisons.summaries import KEYS, Summary, differences, summarised
from kmeans_engine.rows.frames import is_frame
from kmeans_engine.runtime.files import FilePath
from kmeans_engine.runtime.forks import import_module


@dataclass(frozen=True)
class PolicyRecord:
    """What a fit with one policy and one seed gives. Records that differ only in time and work are equal.

    Attributes:
        dataset: The name of the points.
        policy: The policy's label.
        seeding_seconds: The time that it took to pick the first centroids.
        seeding_cost: Their cost.
        iterations: How many iterations followed.
        evaluations: The distances from a row to a centroid that those worked out.
        seconds: The time for the whole fit, seeding included.
        adjusted_rand, normalized_mutual_information: Of its labels against the true ones, if those were given.
        curve: The cost after each iteration. Under a rule, it goes on past the stop to full convergence.
    """

    dataset: str
    k: int
    policy: str
    seed: int
    seeding_seconds: float = field(compare=False)
    seeding_cost: float
    iterations: int
    evaluations: int = field(compare=False)
    seconds: float = field(compare=False)
    cost: float
    adjusted_rand: float | None
    normalized_mutual_information: float | None
    curve: tuple[float, ...] = field(repr=False)


@dataclass(frozen=True)
class CriterionRecord(PolicyRecord):
    """The same for a fit under one rule, and what the rule gave up.

    Attributes:
        rule: The rule's label.
        fired: False if the fit converged fully, and so ended, without the rule being met.
        stop_reason: The text form of the rule that ended the fit.
        excess_cost: The share by which the cost lies above that at full convergence.
        changed_labels: The share of rows whose label differs from that at full convergence.
    """

    rule: str
    fired: bool
    stop_reason: str
    excess_cost: float
    changed_labels: float


Record = TypeVar("Record", bound=PolicyRecord)


def as_record(given: Any) -> Any:
    """A record from itself, or from its fields as a store or a frame's row has them."""
    if isinstance(given, PolicyRecord):
        return given
    if not isinstance(given, Mapping):
        raise TypeError(f"records holds a {type(given).__name__}; pass the records of a study, or a frame of them.")
    values: dict[str, Any] = {
        name: None if isinstance(value, float) and value != value else value for name, value in given.items()
    }
    kind = PolicyRecord if values.get("rule") is None else CriterionRecord
    names = [part.name for part in fields(kind)]
    if lacking := [name for name in names if name not in values]:
        raise ValueError(f"records has no column {lacking[0]!r}; pass a study's records with all their columns.")
    curve = values["curve"]
    values["curve"] = tuple(json.loads(f"[{curve.strip('(,)')}]") if isinstance(curve, str) else curve)  # as from a CSV
    return kind(**{name: values[name] for name in names})


class Comparison(list[Record], Generic[Record]):
    """A list of records, ready for `pandas.DataFrame`. It shows as its `summary()`.

    It can be made from any records of a study, or from a frame of them.
    """

    def __init__(self, records: Any = ()) -> None:
        if is_frame(records):
            records = import_module("narwhals").from_native(records).rows(named=True)
        super().__init__(map(as_record, records))

    @classmethod
    def load(cls, store: FilePath) -> "Comparison[Any]":
        """All the records in a study's store."""
        return cls(read_entries(store))

    def where(self, **wanted: Any) -> "Comparison[Record]":
        """The records whose `dataset`, `k`, `policy`, `rule` or `seed` has this value, or one in this list."""
        kept = list(self)
        for name, given in wanted.items():
            if name not in (*KEYS, "seed"):
                raise TypeError(f"where cannot choose by {name}; pass {', '.join(KEYS)} or seed.")
            values = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
            known = dict.fromkeys(getattr(record, name, None) for record in self)
            if strangers := [value for value in values if value not in known]:
                raise ValueError(f"No record has {name}={strangers[0]!r}; pass one of {list(known)}.")
            kept = [record for record in kept if getattr(record, name, None) in values]
        return Comparison(kept)

    def summary(self, by: str | Iterable[str] = KEYS, confidence: float = 0.95) -> Summary:
        """Means over the seeds, with confidence intervals. Each seed is first averaged over what `by` leaves out."""
        return summarised(list(map(vars, self)), by, confidence)

    def differences(self, baseline: str, by: str | Iterable[str] = KEYS, confidence: float = 0.95) -> Summary:
        """As `summary`, for each record minus that of the rule or policy labelled `baseline` on the same seed."""
        return summarised(differences(list(map(vars, self)), baseline), by, confidence, baseline)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().html()
