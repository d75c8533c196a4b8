"""How every kernel is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
import numpy.ma  # or else a first call imports it, at a moment when a fork would not wait
from llvmlite.binding import ffi
from numba import njit
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock

from kmeans_engine.kernels.compiler.cache import KernelCache
from kmeans_engine.runtime.forks import wait_before_forks

Function = TypeVar("Function", bound=Callable[..., Any])

# An unsigned index skips numba's test for a negative one. The sum of `signed` and `unsigned` is signed.
signed: Callable[[Any], Any] = np.int64
unsigned: Callable[[Any], Any] = np.uint64
unsigned32: Callable[[Any], Any] = np.uint32

# Without numba's runtime (`_nrt`) no array is reference-counted, which speeds up calls and compiling.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
INLINED: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True, **_OPTIONS}


class _Unfinished(JITCodeLibrary):
    """Code that is only ever inlined. Optimising it and making machine code of it by itself would be wasted."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _InlinedCompiler(Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _Unfinished(self.state.targetctx.codegen(), function.__name__)
        self.state.flags.no_compile = True
        result = super().compile_extra(function)._replace(entry_point=[].copy)  # any new builtin serves as its key
        result.target_context.insert_user_function(result.entry_point, result.fndesc, [result.library])
        return result


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and keep its machine code on disk."""
    dispatcher = njit(nogil=True, **_OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a function into the kernels that call it. It is compiled anew for each type of integer passed."""
    return njit(pipeline_class=_InlinedCompiler, **INLINED)(function)


# llvmlite's lock is also taken outside a compile, by whichever thread collects the compiler's garbage.
wait_before_forks(global_compiler_lock, ffi.lib._lock)
