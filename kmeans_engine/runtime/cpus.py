"""How many CPUs this process may use."""

import os

from kmeans_engine.runtime.cgroups import cpu_quota


def available_cpus() -> int:
    """The CPUs that both the process's affinity and its cgroup quota allow: at least one."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, int(min(allowed, cpu_quota())))


def default_workers() -> int:
    """The CPUs available, capped by OMP_NUM_THREADS, which joblib and others set in the processes that they start."""
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()  # it may list nested levels
    return min(available_cpus(), int(outermost)) if outermost.isdecimal() and int(outermost) else available_cpus()
