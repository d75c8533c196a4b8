"""The levels of x86-64 that a build compiles for, and those of them that this process may run."""

from typing import NamedTuple

from kmeans_engine.kernels.compiler.private import host_features, target_cpu


class Level(NamedTuple):
    """A set of instructions that many models of CPU share."""

    name: str
    cpu: str  # LLVM's name for it, or for a part of it
    needs: frozenset[str]  # all its features, as in "+avx2"

    @property
    def features(self) -> str:
        """As LLVM takes them."""
        return ",".join(sorted(self.needs))


def _features(names: str) -> frozenset[str]:
    return frozenset(f"+{name}" for name in names.split())


_V3 = _features("avx avx2 bmi bmi2 cx16 f16c fma lzcnt movbe popcnt sahf sse3 sse4.1 sse4.2 ssse3 xsave")
_V4 = _V3 | _features("avx512bw avx512cd avx512dq avx512f avx512vl")

FAMILIES = {
    "avx2": [Level("avx2", "x86-64-v3", _V3), Level("avx2vnni", "x86-64-v3", _V3 | _features("avxvnni"))],
    "avx512": [Level("avx512", "x86-64-v4", _V4), Level("avx512vnni", "x86-64-v4", _V4 | _features("avx512vnni"))],
}
"""The levels, by the instructions that `simd/dots.py` writes for them: a plain one, and one that only speeds up those.

Families lay out their arrays differently, so code of one must never meet that of another.
"""

_CPU_NAME, _FEATURE_LIST = target_cpu()
_TARGET = set(_FEATURE_LIST.split(","))


def _family() -> str:
    if "+avx512bw" in _TARGET:
        return "avx512"
    if "+avx2" in _TARGET or (_CPU_NAME == "haswell" and not _FEATURE_LIST):
        return "avx2"
    return "portable"


FAMILY = _family()
"""That of the CPU which numba compiles for."""

MULTIPLIES_BYTES = FAMILY in FAMILIES and FAMILIES[FAMILY][1].needs <= _TARGET
"""Whether that CPU has VNNI, which adds up products of bytes."""

_HOST = set(host_features().split(","))

SUPPORTED = [level for family in FAMILIES.values() for level in family if level.needs <= _HOST]
"""The levels that this CPU has."""

RUNNABLE = [level for level in reversed(FAMILIES.get(FAMILY, [])) if level in SUPPORTED and level.needs <= _TARGET]
"""Those that numba's settings also allow, from the best."""
