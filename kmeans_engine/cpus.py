"""How many CPUs this process may use."""

import math
import os
from contextlib import suppress
from functools import cache
from itertools import product
from pathlib import Path, PurePosixPath


def available_cpus() -> int:
    """The CPUs that both the process's affinity and its cgroup quota allow: at least one."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, int(min(allowed, cgroup_quota())))


@cache
def cgroup_quota(membership: Path = Path("/proc/self/cgroup"), mount: Path = Path("/sys/fs/cgroup")) -> float:
    """The tightest CPU quota of this process's cgroup and its ancestors, version 1 or 2. Read once."""
    quota = math.inf
    with suppress(OSError):
        for line in os.fsdecode(membership.read_bytes()).splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers and "cpu" not in controllers.split(","):
                continue
            names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
            group = PurePosixPath(path.lstrip("/"))
            for folder, level in product({controllers, controllers and "cpu"}, (group, *group.parents)):
                with suppress(OSError, ValueError):  # no such file, or "max"
                    text = " ".join((mount / folder / level / name).read_text() for name in names)
                    allowance, period = map(int, text.split())
                    quota = min(quota, allowance / period) if allowance > 0 else quota
    return quota
