"""Short texts that change whenever data, settings or a plug-in do, and are the same in every process."""

import dis
import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import fields, is_dataclass
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from kmeans_engine.clustering import KMeansClustering
from kmeans_engine.convergence.criteria import ConvergenceCriterion
from kmeans_engine.engine.policy import SelectInitialCentroidsPolicy
from kmeans_engine.metrics.metric import Metric
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.runtime.types import Array

_DIGITS = 16
_VALUES_AT_ONCE = 2**20
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_PLAIN = (str, bytes, int, float, complex, type(None), np.generic)
_DESCRIBED_BY_ATTRIBUTES = (ConvergenceCriterion, SelectInitialCentroidsPolicy, Metric)
_NOT_SETTINGS = ("k", "policy", "stop", "seed", "workers")
"""A study varies the first four, and the last changes no result."""


def of_case(points: LocalPoints, truth: Array | None, clustering: KMeansClustering) -> dict[str, str]:
    """All that the name of a data set stands for. The points count by their values, whatever held them."""
    return {
        "settings": _of_settings(clustering),
        "points": _digest([f"{len(points)} x {points.dimension}", *map(_digest_of_array, _arrays(points))]),
        "weights": _digest_of_array(points.given_weights),
        "truth": "" if truth is None else _digest_of_array(truth),
    }


def _of_settings(clustering: KMeansClustering) -> str:
    """Those that are not at their defaults: plain ones as they are written, and objects by a digest."""
    plain = KMeansClustering(clustering.k)
    parts = []
    for name in (part.name for part in fields(clustering) if part.name not in _NOT_SETTINGS):
        if (value := getattr(clustering, name)) != getattr(plain, name):
            parts.append(f"{name}={str(value) if isinstance(value, _PLAIN) else '#' + of_plugin(value)}")
    return ", ".join(parts)


def of_plugin(plugin: object) -> str:
    """Its class and its attributes, and the code of a user's own. What that code calls or looks up is not followed."""
    return _digest(_facts(plugin, {}))


def _facts(value: Any, within: dict[int, Any]) -> Iterator[str]:
    """`within` has what holds this value, by id, since a value may hold itself."""
    if isinstance(value, _PLAIN):
        yield str(value)
    elif hasattr(type(value), "__array__"):
        yield f"{np.shape(value)} {_digest_of_array(np.asarray(value))}"
    elif isinstance(value, set | frozenset):  # their order differs between processes
        yield from sorted(_digest(_facts(member, within)) for member in value)
    elif id(value) not in within:
        for part in _parts(value):
            yield from _facts(part, within | {id(value): value})


def _parts(value: Any) -> Iterable[Any]:
    if isinstance(value, tuple | list):
        return value
    if isinstance(value, dict):
        return value.items()
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names
    if isinstance(value, FunctionType):
        return value.__code__, _fixed_values(value)
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, type):
        own = (kind for kind in value.__mro__ if not kind.__module__.startswith("kmeans_engine."))
        members = (member for kind in own for name, member in vars(kind).items() if not name.startswith("__"))
        return value.__name__, [member for member in members if isinstance(member, (*_PLAIN, FunctionType))]
    if hasattr(value, "py_func"):  # compiled by numba
        return [value.py_func]
    if is_dataclass(value):
        return type(value), [getattr(value, part.name) for part in fields(value)]
    if isinstance(value, _DESCRIBED_BY_ATTRIBUTES):
        return type(value), vars(value)
    return [_ADDRESS.sub("", repr(value))]


def _fixed_values(function: FunctionType) -> list[Any]:
    """What it closes over, but for what may change as it runs: lists, dicts and variables that it assigns to."""
    assigned = {step.argval for step in dis.get_instructions(function) if step.opname == "STORE_DEREF"}
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    held = (cell.cell_contents for name, cell in cells if name not in assigned)
    return [value for value in held if isinstance(value, (*_PLAIN, tuple, np.ndarray, FunctionType))]


def _arrays(points: LocalPoints) -> Iterator[Array]:
    if points.sparse:
        matrix = points.table()
        yield from (matrix.indptr, matrix.indices, matrix.data)
        return
    step = 1 + _VALUES_AT_ONCE // points.dimension
    for start in range(0, len(points), step):
        yield points.take(np.arange(start, min(start + step, len(points))))


def _digest_of_array(values: Array) -> str:
    fixed = values.astype(str) if values.dtype.kind in "OSUT" else np.asarray(values, "<f8")
    return hashlib.sha256(fixed.tobytes()).hexdigest()[:_DIGITS]


def _digest(facts: Iterable[str]) -> str:
    return hashlib.sha256(ascii(list(facts)).encode()).hexdigest()[:_DIGITS]
