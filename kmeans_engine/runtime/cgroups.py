"""The limits that a container sets, from this process's cgroup and its ancestors, version 1 or 2. Read once."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import product
from pathlib import Path, PurePosixPath

_MEMBERSHIP = Path("/proc/self/cgroup")
_MOUNT = Path("/sys/fs/cgroup")


@cache
def cpu_quota(membership: Path = _MEMBERSHIP, mount: Path = _MOUNT) -> float:
    """The tightest quota, in CPUs."""
    settings = _settings(membership, mount, "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"], ["cpu.max"])
    return min((allowance / period for allowance, period in settings if allowance > 0), default=math.inf)


@cache
def memory_quota(membership: Path = _MEMBERSHIP, mount: Path = _MOUNT) -> float:
    """The tightest quota, in bytes."""
    settings = _settings(membership, mount, "memory", ["memory.limit_in_bytes"], ["memory.max"])
    return min((size for (size,) in settings), default=math.inf)


def _settings(membership: Path, mount: Path, controller: str, old: list[str], new: list[str]) -> Iterator[list[int]]:
    """The numbers in a controller's files at each level. `old` names those of version 1, and `new` of version 2."""
    with suppress(OSError):
        for line in os.fsdecode(membership.read_bytes()).splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers and controller not in controllers.split(","):
                continue
            group = PurePosixPath(path.lstrip("/"))
            # Version 1 mounts a controller under its own name or under a list, as in "cpu,cpuacct". Version 2 has none.
            folders = {controllers, controller} if controllers else {""}
            for folder, level in product(folders, (group, *group.parents)):
                with suppress(OSError, ValueError):  # no such file, or "max"
                    texts = [(mount / folder / level / name).read_text() for name in (old if controllers else new)]
                    yield [int(word) for text in texts for word in text.split()]
