"""Files as tables, and their columns as points. `read` gives what the command line clusters."""

from typing import TYPE_CHECKING, Any

from kmeans_engine.runtime.forks import import_module
from kmeans_engine.tables.wording import advice_without_arrow

if TYPE_CHECKING:
    from kmeans_engine.tables.dataset import Dataset as Dataset
    from kmeans_engine.tables.reading import read as read

# Names load on first use, so that the command line's `--help` need not wait for Arrow.
_MODULES = {"Dataset": "dataset", "read": "reading"}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with advice_without_arrow():
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
