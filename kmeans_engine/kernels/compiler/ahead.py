"""Compiling for other CPUs, as a build does: python -m kmeans_engine.kernels.compiler.ahead SIGNATURES

Each family of levels gets a process, which writes machine code but loads none, so any x86-64 CPU can build them all.
Unlike the rest of this folder, it has no way without numba's private members: the build then ships nothing.
"""

import ctypes
import gc
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding
from numba.core.caching import NullCache
from numba.core.registry import cpu_target

from kmeans_engine.kernels.compiler.cache import file_content, file_name
from kmeans_engine.kernels.compiler.folders import shipped_folder
from kmeans_engine.kernels.compiler.jit import KERNELS
from kmeans_engine.kernels.compiler.levels import FAMILIES, FAMILY, Level
from kmeans_engine.kernels.compiler.signatures import parse

_ONE_FAMILY = "--one-family"


def _compile_all(listing: str) -> bool:
    """Compile the signatures in a file for every level, under numba's default settings. Returns whether it worked."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", __spec__.name, listing, _ONE_FAMILY],
            env=environment | {"NUMBA_CPU_NAME": plain.cpu, "NUMBA_CPU_FEATURES": plain.features},
        )
        for plain, _ in FAMILIES.values()
    ]
    statuses = [process.wait() for process in processes]
    return not any(statuses)


class _NoEngine:
    """Stands in for the part of numba that makes machine code and loads it."""

    def __init__(self, engine: Any) -> None:
        self._kept = engine  # it owns the description of the CPU, which numba goes on using
        self._word = ctypes.c_void_p()

    def add_module(self, module: Any) -> None:
        pass

    def finalize_object(self) -> None:
        pass

    def is_symbol_defined(self, name: str) -> bool:
        return False

    def get_global_value_address(self, name: str) -> int:
        return ctypes.addressof(self._word)


def _machine(codegen: Any, level: Level) -> Any:
    """LLVM's generator of code for a level, set up as numba's own is."""
    options = {"opt": numba.config.OPT}
    codegen._customize_tm_options(options)
    options |= {"cpu": level.cpu, "features": level.features}
    return binding.Target.from_triple(binding.get_process_triple()).create_target_machine(**options)


def _compile_family(listing: str) -> None:
    """Compile for the family of the CPU that numba's settings name."""
    gc.disable()  # the collector would take a sixth of the time, going through the same objects again and again
    codegen = cpu_target.target_context.codegen()
    codegen._engine = _NoEngine(codegen._engine)
    machines = {level: _machine(codegen, level) for level in FAMILIES[FAMILY]}
    listed = [parse(line) for line in Path(listing).read_text("utf-8").splitlines()]
    for kernel in KERNELS.values():
        kernel._cache = NullCache()
    for name, signature in listed:
        KERNELS[name].compile(signature)
        _ship(KERNELS[name].overloads[signature], file_name(name, signature), machines)
        gc.collect()
        gc.freeze()  # what is left stays in use


def _ship(result: Any, name: str, machines: dict[Level, Any]) -> None:
    """Write a compiled signature for the family's plain level, and if it multiplies int16, for the faster one too."""
    module = result.library._final_module
    multiplies = any("pmadd" in function.name for function in module.functions)
    plain, faster = FAMILIES[FAMILY]
    for level in (plain, faster) if multiplies else (plain,):
        result.library._compiled_object = machines[level].emit_object(module.clone())
        folder = shipped_folder(level)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(file_content(result))


if __name__ == "__main__":
    if _ONE_FAMILY in sys.argv:
        _compile_family(sys.argv[1])
    elif not _compile_all(sys.argv[1]):
        sys.exit(1)
