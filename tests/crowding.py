"""Getting many workers and many blocks on a small machine."""

MANY_CPUS = 64

ALL_WORKERS = f"""
import kmeans_engine.workers.pool
kmeans_engine.workers.pool.available_cpus = lambda: {MANY_CPUS}
"""
"""What a script starts with to get all the workers that it asks for."""


def crowd_workers(monkeypatch):
    """Cut even small inputs into many blocks, and start all workers at once."""
    from kmeans_engine.rows import blocks
    from kmeans_engine.workers import pool

    monkeypatch.setattr(pool, "available_cpus", lambda: MANY_CPUS)
    monkeypatch.setattr(pool, "THREAD_NANOSECONDS", 1)
    monkeypatch.setattr(blocks, "FINE", blocks.FINE._replace(least=0, unit=50))
