"""How every kernel is compiled."""

import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.core.compiler_lock import global_compiler_lock
from numpy.typing import NDArray

from kmeans_engine.kernels.cache import KernelCache

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# An unsigned index skips numba's test for a negative one. The sum of `signed` and `unsigned` is signed.
signed: Callable[[Any], Any] = np.int64
unsigned: Callable[[Any], Any] = np.uint64
unsigned32: Callable[[Any], Any] = np.uint32

# Without numba's runtime (`_nrt`) no array is reference-counted, which speeds up calls and compiling.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
INLINED: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True, **_OPTIONS}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and keep its machine code on disk."""
    dispatcher = njit(nogil=True, **_OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a function into the kernels that call it. It is compiled anew for each type of integer passed."""
    return njit(**INLINED)(function)


# A child forked while another thread compiles would wait for this lock for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )
