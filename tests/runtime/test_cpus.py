"""The CPUs and memory that a process may use, under affinity and under the cgroup folders that containers have."""

import math
import os

import pytest

from kmeans_engine import KMeansClustering
from kmeans_engine.runtime import cgroups, cpus


def written(folder, membership, files):
    for name, text in (files | {"membership": membership}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n", errors="surrogateescape")
    return folder / "membership", folder


def version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100000}


@pytest.mark.parametrize(
    ("membership", "files", "quota"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 1.5),
        ("0::/", {"cpu.max": "max 100000"}, math.inf),
        ("0::/pod/app", {"pod/cpu.max": "200000 100000", "pod/app/cpu.max": "400000 100000"}, 2),
        ("0::/pod/a:b", {"pod/cpu.max": "max 100000", "pod/a:b/cpu.max": "25000 50000"}, 0.5),
        ("0::/mine", {"other/cpu.max": "100000 100000"}, math.inf),
        ("3:cpuset:/a\n2:cpu,cpuacct:/a\n0::/", version_1("cpu,cpuacct/a", 300000), 3),
        ("2:cpu,cpuacct:/docker/id", version_1("cpu,cpuacct", 200000), 2),  # only its own group is mounted
        ("2:cpuacct,cpu:/a", version_1("cpu/a", 200000), 2),  # the folder is not named as the line is
        ("1:cpu:/", version_1("cpu", -1), math.inf),
        ("0::/caf\udce9", {"cpu.max": "100000 100000"}, 1),
    ],
)
def test_the_tightest_quota_counts(tmp_path, membership, files, quota):
    assert cgroups.cpu_quota(*written(tmp_path, membership, files)) == quota


@pytest.mark.parametrize(
    ("membership", "files", "quota"),
    [
        ("0::/", {"memory.max": "max"}, math.inf),
        ("0::/pod/app", {"pod/memory.max": 2**30, "pod/app/memory.max": "max"}, 2**30),
        ("4:memory:/docker/id\n1:cpu:/", {"memory/memory.limit_in_bytes": 2**29} | version_1("cpu", 5), 2**29),
    ],
)
def test_the_tightest_memory_quota_counts(tmp_path, membership, files, quota):
    assert cgroups.memory_quota(*written(tmp_path, membership, files)) == quota


def test_a_system_without_cgroups_has_no_quota(tmp_path):
    assert cgroups.cpu_quota(tmp_path / "missing", tmp_path) == math.inf


@pytest.mark.parametrize(("allowed", "quota", "workers"), [(64, 2.5, 2), (64, 0.2, 1), (3, 8, 3), (5, math.inf, 5)])
def test_default_workers_exceed_neither_affinity_nor_quota(monkeypatch, allowed, quota, workers):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(allowed)), raising=False)
    monkeypatch.setattr(cpus, "cpu_quota", lambda: quota)
    assert KMeansClustering(2).workers == workers
