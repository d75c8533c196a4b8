"""How every kernel is compiled."""

import functools
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar, cast

import numba
import numpy as np
import numpy.ma  # or else a first call imports it, at a moment when a fork would not wait
from numba.extending import is_jitted

from kmeans_engine.kernels.compiler.cache import keep_on_disk
from kmeans_engine.kernels.compiler.inlining import SHORT_PIPELINE, kernel_library
from kmeans_engine.kernels.compiler.locks import compiler_locks
from kmeans_engine.kernels.compiler.private import find, has
from kmeans_engine.runtime.forks import wait_before_forks

Function = TypeVar("Function", bound=Callable[..., Any])

# An unsigned index skips numba's test for a negative one. The sum of `signed` and `unsigned` is signed.
signed: Callable[[Any], Any] = np.int64
unsigned: Callable[[Any], Any] = np.uint64
unsigned32: Callable[[Any], Any] = np.uint32


def _if_known(**options: Any) -> dict[str, Any]:
    """Those of these undocumented options that numba still has. They only save time."""
    return {name: value for name, value in options.items() if has(f"numba.core.cpu:CPUTargetOptions.{name}")}


# Without numba's runtime (`_nrt`) no array is reference-counted, which speeds up calls and compiling.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", **_if_known(no_cfunc_wrapper=True, _nrt=False)}
INLINED: dict[str, Any] = {"forceinline": True, **_if_known(no_cpython_wrapper=True), **_OPTIONS}


def _refuse() -> NoReturn:
    """The variable also stops numba from compiling its own `min`, `max` and so on, so no kernel can be exempt."""
    raise ValueError(
        "kmeans_engine cannot run with NUMBA_DISABLE_JIT set: its vector instructions exist only as compiled code. "
        "Unset that variable, or `disable_jit` in .numba_config.yaml, before Python starts."
    )


_Compiler: Any = find("numba.core.compiler:Compiler")


class _KernelCompiler(_Compiler or object):  # type: ignore[misc]
    """numba reads its settings again as a compile starts, so NUMBA_DISABLE_JIT can also appear after the import."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        kernel_library(self.state, function.__qualname__)
        return super().compile_extra(function)

    def define_pipelines(self) -> Any:
        if numba.config.DISABLE_JIT:
            _refuse()
        return super().define_pipelines()


_KERNEL: dict[str, Any] = {"nogil": True, **_OPTIONS, **({"pipeline_class": _KernelCompiler} if _Compiler else {})}

PREFIX = "kmeans_engine.kernels."

KERNELS: dict[str, Any] = {}
"""numba's dispatcher for each of our kernels and jobs that has been imported, by `name_of`."""


def name_of(member: Any) -> str:
    """The name of a function or class within this package, as in "queue.loop.work"."""
    return f"{member.__module__.removeprefix(PREFIX)}.{member.__name__}"


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and keep its machine code on disk."""
    dispatcher = numba.njit(**_KERNEL)(function)
    if not is_jitted(dispatcher):
        return cast(Function, functools.wraps(function)(lambda *_, **__: _refuse()))
    keep_on_disk(dispatcher, name_of(function))
    if function.__module__.startswith(PREFIX):
        KERNELS[name_of(function)] = dispatcher
    return cast(Function, dispatcher)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a function into the kernels that call it. It is compiled anew for each type of integer passed."""
    return numba.njit(**SHORT_PIPELINE, **INLINED)(function)


wait_before_forks(*compiler_locks())
