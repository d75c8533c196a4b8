"""Dates and moments that were saved as numbers. The name must say so, and the values must bear it out."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np

from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.units import unit_in

_DATE = re.compile(
    r"(?<!up)(?<!candi)(?<!man)(?<!vali)date( ?time)?( [a-z]+)?( [0-9]+)?$|^date |time ?stamp|datum"
    r"|(^| )(dob|birthday)$|^(fecha|дата|tarih|tanggal)( |$)|tarihi$|日期|日付|日時|날짜|일자"
)
"""Such as `Order Date`, `date_of_birth` and `Bestelldatum`. The patterns see a name's words, with spaces between."""

_LIKELY_DATE = re.compile(
    r"(time|zeit|zeitpunkt|时间|(^| )(day|month|period|when|since|start|end|hora|heure|время)|ed( at| on)?)"
    r"( (utc|gmt|local|key|s|ms|us|ns))?$|(^| )(dt|ts|epoch|unix|utc|yyyymm(dd)?)( |$)|^(data|last|first)( |$)"
)
"""Such as `start_time`, `created_at`, `Dt_Customer`, `data_nascita` and `last_login`."""

_NO_DATE = re.compile(
    r"\b(to date|ytd|since .*|until .*|days|weeks|months|years|hours|minutes|age|diff|difference|delta|gap|lag|range"
    r"|duration|elapsed|count|total|sum|per|amount|value|price|cost|sales$|revenue|income|salary|balance|spend|bytes"
    r"|usage|used|earned|owed|billed|(life|run|up|down|over|response|wait|lead|cpu) ?time)\b|[$€£%]"
)
"""Such as `days_since_order_date` and `Sales to date`. It overrules the others."""

_LEAST_DAY_COUNT = 10_000
"""Spreadsheets count days from 1900, SAS and Stata from 1960, and R from 1970."""
_SHEET_SPAN = (36_526, 51_136)  # 2000 to 2040
_EPOCH_SPANS = {"s": (6e8, 22e8), "ms": (6e11, 22e11), "us": (6e14, 22e14), "ns": (6e17, 22e17)}  # 1989 to 2039


def date_test(words: str, header: str) -> Callable[[Array], bool] | None:
    """What the values under this name must pass to be dates, or None if it names none."""
    is_sure = _DATE.search(words)
    if not (is_sure or _LIKELY_DATE.search(words)) or _NO_DATE.search(words):
        return None
    if is_sure:
        return _are_large
    unit = unit_in(header)
    if unit is None:
        return _look_like_dates
    return partial(_lie_within, span=_EPOCH_SPANS[unit]) if unit in _EPOCH_SPANS else None


def _are_large(values: Array) -> bool:
    """Too large for a day of the month or a year, which are quantities."""
    return bool(np.median(np.abs(_filled(values))) >= _LEAST_DAY_COUNT)


def _look_like_dates(values: Array) -> bool:
    """All are a spreadsheet's days, or the time since 1970, or digits such as 202401 and 20240131."""
    if any(_lie_within(values, span) for span in (_SHEET_SPAN, *_EPOCH_SPANS.values())):
        return True
    for scale in (1, 10**2, 10**4, 10**6, 10**8):
        if _lie_within(values, (1900_00 * scale, 2100_00 * scale)):
            return bool(np.isin(_filled(values) // scale % 100, range(1, 13)).all())
    return False


def _lie_within(values: Array, span: tuple[float, float]) -> bool:
    filled = _filled(values)
    return bool(span[0] <= filled.min() and filled.max() <= span[1])


def _filled(values: Array) -> Array:
    """Programs write 0 or -1 where there is no date."""
    filled = values[(values != 0) & (values != -1)]
    return filled if len(filled) else values
