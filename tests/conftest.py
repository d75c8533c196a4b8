import pytest
from crowding import MANY_CPUS, crowd_workers


@pytest.fixture(autouse=True)
def many_cpus(monkeypatch):
    """A pool has no more workers than CPUs. Tests get as many as they ask for, on any machine."""
    monkeypatch.setattr("kmeans_engine.workers.pool.available_cpus", lambda: MANY_CPUS)


@pytest.fixture
def small_blocks(monkeypatch):
    """Small inputs get many blocks and all their workers, as large ones do."""
    crowd_workers(monkeypatch)
