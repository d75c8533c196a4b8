"""A shorter compiler pipeline for functions that are only ever inlined.

Optimising such a function by itself, and making machine code of it, would be wasted. Where numba
no longer has the members for skipping that, its own pipeline gives the same kernels more slowly.
"""

from collections.abc import Callable
from typing import Any

from kmeans_engine.kernels.compiler.private import find, has

_Library: Any = find("numba.core.codegen:JITCodeLibrary") or object
_Compiler: Any = find("numba.core.compiler:Compiler") or object


class _OptimisedWhole(_Library):
    """Skips the passes on single functions, which those on the whole module repeat."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = str(self.codegen.target_data)


class _Unfinished(_OptimisedWhole):
    """Keeps LLVM's instructions as they were written, for callers to link in."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _InlinedCompiler(_Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _Unfinished(self.state.targetctx.codegen(), function.__name__)
        self.state.flags.no_compile = True
        # numba files a compiled function under its entry point. This one has none, so any new builtin stands in.
        result = super().compile_extra(function)._replace(entry_point=[].copy)
        result.target_context.insert_user_function(result.entry_point, result.fndesc, [result.library])
        return result


_USABLE = has(
    "numba.core.base:BaseContext.insert_user_function",
    "numba.core.codegen:JITCPUCodegen.target_data",
    "numba.core.codegen:JITCodeLibrary._finalize_final_module",
    "numba.core.codegen:JITCodeLibrary._finalized",
    "numba.core.codegen:JITCodeLibrary._optimize_final_module",
    "numba.core.codegen:JITCodeLibrary._optimize_functions",
    "numba.core.compiler:CompileResult.entry_point",
    "numba.core.compiler:Compiler.compile_extra",
    "numba.core.compiler:Flags.no_compile",
)


def kernel_library(state: Any, name: str) -> None:
    """Have a compiler make a kernel with fewer passes, if numba allows."""
    if _USABLE:
        state.library = _OptimisedWhole(state.targetctx.codegen(), name)
        state.library.enable_object_caching()


SHORT_PIPELINE: dict[str, Any] = {"pipeline_class": _InlinedCompiler} if _USABLE else {}
"""The option for `njit` that chooses it."""
