"""Signatures as text, so that a build can compile kernels without running any.

A line is a JSON list: a kernel's name, and the type of each argument. A number's type is "float32", that of an array
"float32 2C" or "float32 2C read-only", that of a tuple a list, and that of a named tuple {"module.Class": list}.
"""

import json
from importlib import import_module
from typing import Any

import numba
import numpy as np
from numba import types

from kmeans_engine.kernels.compiler.jit import KERNELS, PREFIX, name_of


def in_use() -> list[str]:
    """A line for each signature that this process has compiled or loaded."""
    found = [(name, signature) for name, kernel in KERNELS.items() for signature in kernel.signatures]
    return sorted(json.dumps([name, *map(_describe, signature)]) for name, signature in found)


def parse(line: str) -> tuple[str, tuple[Any, ...]]:
    """The name of a kernel, which is then in `KERNELS`, and the types of its arguments."""
    name, *arguments = json.loads(line)
    _member(name)
    return name, tuple(map(_type, arguments))


def _member(name: str) -> Any:
    module, _, member = name.rpartition(".")
    return getattr(import_module(PREFIX + module), member)


def _describe(kind: Any) -> Any:
    if isinstance(kind, types.NoneType):
        return None
    if isinstance(kind, types.Array):
        return f"{kind.dtype} {kind.ndim}{kind.layout}{'' if kind.mutable else ' read-only'}"
    if isinstance(kind, types.BaseNamedTuple):
        return {name_of(kind.instance_class): list(map(_describe, kind))}
    if isinstance(kind, types.BaseTuple):
        return list(map(_describe, kind))
    return str(kind)


def _type(described: Any) -> Any:
    if described is None:
        return types.none
    if isinstance(described, list):
        return types.BaseTuple.from_types(list(map(_type, described)))
    if isinstance(described, dict):
        [(name, members)] = described.items()
        return types.BaseTuple.from_types(list(map(_type, members)), _member(name))
    dtype, *array = described.split()
    number = numba.from_dtype(np.dtype(dtype))
    if not array:
        return number
    return types.Array(number, int(array[0][:-1]), array[0][-1], readonly="read-only" in array)
