"""Records boiled down to means and paired differences, with confidence intervals over the seeds."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from kmeans_engine.evaluation.comparisons.intervals import Estimate
from kmeans_engine.plugins.text import shortened
from kmeans_engine.runtime.checks import real_number
from kmeans_engine.summary.grid import Grid

Row = Mapping[str, Any]

KEYS = ("dataset", "k", "policy", "rule")
"""With the seed, they tell one record from another."""


class _Measure(NamedTuple):
    heading: str
    factor: float = 1
    digits: int = 3


_MEASURES = {
    "seeding_seconds": _Measure("seeding (ms)", 1000),
    "seeding_cost": _Measure("seeding cost", digits=4),
    "iterations": _Measure("iterations"),
    "evaluations": _Measure("evaluations"),
    "seconds": _Measure("time (ms)", 1000),
    "cost": _Measure("final cost", digits=4),
    "excess_cost": _Measure("excess cost (%)", 100, 2),
    "changed_labels": _Measure("changed labels (%)", 100, 2),
    "adjusted_rand": _Measure("ARI"),
    "normalized_mutual_information": _Measure("NMI"),
}


class Summary(list[dict[str, Any]]):
    """A dict for each group of records, ready for `pandas.DataFrame`. It shows as a table.

    Each has the group's keys, the number of `seeds`, and for each measure its mean, `NAME_low` and `NAME_high`.
    """

    def __init__(self, rows: Iterable[dict[str, Any]], keys: Sequence[str], caption: str) -> None:
        super().__init__(rows)
        self._keys = keys
        self._caption = caption

    def html(self) -> str:
        return self._grid().html()

    def __repr__(self) -> str:
        return f"{self._grid().text()}\n{self._caption}" if self else "No records."

    def _repr_html_(self) -> str:
        return self.html()

    def _grid(self) -> Grid:
        """Keys that are the same in every row are left out, but for the last."""
        keys = [key for key in self._keys if key == self._keys[-1] or len({row[key] for row in self}) > 1]
        columns = {key: ["" if row[key] is None else shortened(str(row[key])) for row in self] for key in keys}
        columns["seeds"] = [str(row["seeds"]) for row in self]
        if any("fired" in row for row in self):
            columns["fired"] = [f"{row['fired']:.0%}" if "fired" in row else "" for row in self]
        hidden = []
        if "rule" in keys:  # rules share their fit's start, and the excess says more than the cost
            hidden = ["seeding_seconds", "seeding_cost", *([] if "policy" in keys else ["cost"])]
        for name, measure in _MEASURES.items():
            if name not in hidden and any(name in row for row in self):
                columns[measure.heading] = [_cell(row, name) if name in row else "" for row in self]
        left = [place for place, key in enumerate(keys) if key != "k"]
        return Grid(list(columns), list(zip(*columns.values(), strict=True)), left=left, caption=self._caption)


def summarised(rows: Sequence[Row], by: str | Iterable[str], confidence: float, baseline: str | None = None) -> Summary:
    """`baseline` is given for rows that are differences from it."""
    keys = [by] if isinstance(by, str) else list(by)
    if strangers := [key for key in keys if key not in KEYS]:
        raise ValueError(f"by names {strangers[0]!r}; pass some of {', '.join(KEYS)}.")
    if not 0 < real_number("confidence", confidence, most=1) < 1:
        raise ValueError(f"confidence={confidence} gives no interval; pass a share such as 0.95.")
    keys = [key for key in keys if any(key in row for row in rows)]
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(_values(row, keys), []).append(row)
    lines = [dict(zip(keys, values, strict=True)) | _means(group, confidence) for values, group in groups.items()]
    subject = "Means" if baseline is None else f"Mean differences from {shortened(baseline)} on the same seed"
    return Summary(lines, keys, f"{subject}, ± their {100 * confidence:g}% confidence intervals over the seeds.")


def differences(rows: Sequence[Row], baseline: str) -> list[Row]:
    """The measures of each row minus those of its partner under the baseline, where it has one."""
    key = next((key for key in ("rule", "policy") if any(row.get(key) == baseline for row in rows)), None)
    if key is None:
        labels = dict.fromkeys(row[key] for key in ("rule", "policy") for row in rows if key in row)
        raise ValueError(f"baseline={baseline!r} labels no rule or policy; pass one of {list(labels)}.")
    shared = [other for other in (*KEYS, "seed") if other != key]
    partners = {_values(row, shared): row for row in rows if row.get(key) == baseline}
    return [
        {name: row[name] for name in (*KEYS, "seed") if name in row}
        | {name: row[name] - partner[name] for name in _known([row, partner], _MEASURES)}
        for row in rows
        if row.get(key) != baseline and (partner := partners.get(_values(row, shared)))
    ]


def by_seed(rows: Sequence[Row]) -> list[list[Row]]:
    """The rows of each seed that every case among them was run with, so that no case counts more than another."""
    cases = {_values(row, KEYS) for row in rows}
    seeds: dict[int, list[Row]] = {}
    for row in rows:
        seeds.setdefault(row["seed"], []).append(row)
    if any(len({_values(row, KEYS) for row in own}) < len(own) for own in seeds.values()):
        raise ValueError("Two records have the same dataset, k, policy, rule and seed; give each study its own names.")
    if not (complete := [own for own in seeds.values() if len(own) == len(cases)]):
        raise ValueError("The records to be averaged have no seed in common; run them with the same seeds.")
    return complete


def estimate(seeds: Sequence[Sequence[Row]], name: str, confidence: float) -> Estimate:
    """Of one measure, from what `by_seed` gave."""
    return Estimate.of([sum(row[name] for row in own) / len(own) for own in seeds], confidence)


def _means(rows: Sequence[Row], confidence: float) -> dict[str, Any]:
    seeds = by_seed(rows)
    line: dict[str, Any] = {"seeds": len(seeds)}
    if _known(rows, ["fired"]):
        line["fired"] = estimate(seeds, "fired", confidence).mean
    for name in _known(rows, _MEASURES):
        mean, margin = estimate(seeds, name, confidence)
        line |= {name: mean, f"{name}_low": mean - margin, f"{name}_high": mean + margin}
    return line


def _known(rows: Sequence[Row], names: Iterable[str]) -> list[str]:
    return [name for name in names if all(row.get(name) is not None for row in rows)]


def _values(row: Row, names: Iterable[str]) -> tuple[Any, ...]:
    return tuple(map(row.get, names))


def _cell(row: Row, name: str) -> str:
    """The mean and its margin to the same place. Very large and very small numbers share a power of a thousand."""
    _, factor, digits = _MEASURES[name]
    mean = factor * row[name]
    margin = factor * row[f"{name}_high"] - mean
    numbers = [mean] if math.isnan(margin) else [mean, margin]
    if not 0 < (size := max(map(abs, numbers))) < math.inf:
        return f"{mean:g}"
    power = math.floor(math.log10(size))
    exponent = 0 if -4 <= power < 4 else 3 * (power // 3)
    places = max(0, digits - 1 - power + exponent)
    text = " ± ".join(f"{number / 10.0**exponent:z.{places}f}" for number in numbers)
    return f"({text})e{exponent}" if exponent else text
