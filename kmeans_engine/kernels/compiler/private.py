"""Looking up members that numba does not document, and so may drop. Whoever asks for one has a way without it."""

import pkgutil
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import binding
from numba.core import cgutils  # only for `create_struct_proxy`, which the guide to extending numba documents


def find(name: str) -> Any:
    """The member with a name like "module:Class.attribute", or None if it is gone."""
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        return None


def has(*names: str) -> bool:
    """Whether all these members are there."""
    return all(find(name) is not None for name in names)


def target_cpu() -> tuple[str, str]:
    """The name of the CPU that numba compiles for, and its features, as in "+avx2,-avx512f"."""
    codegen = find("numba.core.registry:cpu_target.target_context.codegen")
    if codegen and has("numba.core.codegen:JITCPUCodegen.magic_tuple"):
        _, name, features = codegen().magic_tuple()
        return name, features
    name = numba.config.CPU_NAME or binding.get_host_cpu_name()
    if numba.config.CPU_FEATURES is not None:
        return name, numba.config.CPU_FEATURES
    if not numba.config.ENABLE_AVX:
        return name, "-avx"
    return name, host_features()


def host_features() -> str:
    """Those of the CPU at hand, as far as the system lets programs use them."""
    try:
        return str(binding.get_host_cpu_features().flatten())
    except RuntimeError:  # LLVM cannot tell on this system
        return ""


def array_members(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """The `data` and `shape` of an array, in an intrinsic. numba's private view also tells LLVM that sizes are >= 0."""
    if has("numba.core.base:BaseContext.make_array"):
        return context.make_array(kind)(context, builder, value)
    return cgutils.create_struct_proxy(kind)(context, builder, value=value)


def borrowed_array(context: Any, builder: Any, kind: Any, value: Any, change: Callable[[Any], None]) -> Any:
    """An array without its owner, and with what `change` does to its members."""
    array = array_members(context, builder, kind, value)
    array.meminfo = array.meminfo.type(None)
    change(array)
    return array._getvalue()


def bytes_of(context: Any, kind: Any) -> int:
    """The size of one of LLVM's types."""
    return int(context.get_abi_sizeof(kind))


def new_reference(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    """An array that an intrinsic was given, fit to be its result. It is counted if numba's runtime had to stay on."""
    if getattr(context, "enable_nrt", True):
        context.nrt.incref(builder, kind, array)
    return array


def call_without_errors(context: Any, builder: Any, function: Any, signature: Any, arguments: list[Any]) -> Any:
    """Call a compiled function that raises nothing from a plain LLVM function, and widen its integer answer."""
    compiled = function.dispatcher.overloads[signature.args]
    context.add_linking_libs([compiled.library])
    _, answer = context.call_internal_no_propagate(builder, compiled.fndesc, signature, arguments)
    return context.cast(builder, answer, signature.return_type, numba.int64)
