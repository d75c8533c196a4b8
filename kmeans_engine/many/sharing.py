"""Running whole fits side by side, each on one worker."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

from kmeans_engine.workers.pool import WorkerPool

Item = TypeVar("Item")
Result = TypeVar("Result")

_FEWEST_TERMS = 400_000
_MOST_TERMS = 20_000_000
"""In n x (k + 8) x (d + 4). A smaller fit is mostly Python, which threads only slow; a larger one is shared out."""

_FIT_NANOSECONDS = 400_000  # the least that such a fit takes
_FITS_A_WORKER = 8


def suits_one_worker(rows: int, d: int, k: int) -> bool:
    return _FEWEST_TERMS <= rows * (k + 8) * (d + 4) <= _MOST_TERMS


def side_by_side(fit: Callable[[Item], Result], items: Iterable[Item], pool: WorkerPool) -> Iterator[Result]:
    """Yield `fit(item)` for each item in order. The items are taken in this thread, a few at a time."""
    waiting = iter(items)
    while some := list(islice(waiting, _FITS_A_WORKER * pool.workers)):
        pool.expect(len(some) * _FIT_NANOSECONDS)
        yield from pool.map(fit, some)
