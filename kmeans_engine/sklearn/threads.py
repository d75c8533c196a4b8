"""How many threads scikit-learn's users expect an estimator to use."""

from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

from kmeans_engine.runtime import cpus

# Finding the loaded libraries takes milliseconds, so it is done once. Asking one for its limit takes a microsecond.
_LOADED = ThreadpoolController()
# scikit-learn's own k-means follows its OpenMP runtime. In a build without one, only BLAS shows a limit.
_LIBRARIES = _LOADED.select(user_api="openmp").lib_controllers or _LOADED.select(user_api="blas").lib_controllers


def default_workers() -> int:
    """The engine's own default, capped by `threadpool_limits`."""
    limits = [cpus.default_workers(), *(library.num_threads for library in _LIBRARIES)]
    return min(limit for limit in limits if limit)
