"""Make a table of a function that times one case."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps

from benchmarks import cases, report
from benchmarks.report import Options, Row, Table
from kmeans_engine.runtime.types import Array


@contextmanager
def quiet_peers() -> Iterator[None]:
    """SuperKMeans prints from C++ on every call."""
    stdout = os.dup(1)
    with open(os.devnull, "w") as nowhere, warnings.catch_warnings(action="ignore"):
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            os.dup2(stdout, 1)
            os.close(stdout)


def usual_cases(options: Options) -> list[cases.Case]:
    """The folder's sets, or else scikit-learn's, and then the random shapes."""
    real = cases.in_folder(options.data) if options.data else cases.shipped()
    return real + cases.random_shapes(options.seed, options.shapes)


def per_case(
    measure: Callable[[Array, int], Row | None],
    own_cases: Callable[[Options], list[cases.Case]] = usual_cases,
    chart: bool = False,
) -> Table:
    """The table with a row for each case to which `measure(points, k)` applies, under its name and docstring."""

    @wraps(measure)
    def table(options: Options) -> Iterator[Row]:
        rows = []
        for case in own_cases(options):
            if options.only and case.name not in options.only:
                continue
            points = case.load()
            if len(cases.start_for(points, case.k)) < case.k:  # too few distinct rows
                continue
            with quiet_peers():
                cells = measure(points, case.k)
            if cells is not None:
                n, d = points.shape
                rows.append({"Case": f"{case.name} {n:,} x {d:,} {points.dtype}", "k": case.k} | cells)
                yield rows[-1]
        if chart and rows:
            report.write_chart(options.out / f"{measure.__name__}.png", report.title_and_method(table)[0], rows)

    return table
