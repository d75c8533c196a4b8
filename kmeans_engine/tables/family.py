"""Whether columns are of one family, so that their sizes can be compared as they are. Values play no part."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from kmeans_engine.rows.names import is_coordinate, words_beside
from kmeans_engine.tables.column import Column
from kmeans_engine.tables.units import unit_in

_FEWEST_THAT_ARE_MANY = 10
_MEMBERS_FOR_EACH_OTHER = 5
_MOST_COORDINATES = 8
_NUMERAL = re.compile("[0-9]+(?:[.,][0-9]+)?")


def family_of(columns: Sequence[Column]) -> str | None:
    """Words that complete "the columns are ...", or None if they are not of one family."""
    if _shared(columns, lambda column: column.vector):
        return "the parts of a vector"
    if _shared(columns, lambda column: None if (column.header or "").strip() else "no name"):
        return "unnamed"
    if len(columns) < 2:
        return None
    names = [column.name for column in columns]
    if len(names) <= _MOST_COORDINATES:
        if axes := _axes(names):
            return f"{', '.join(axes[:-1])} and {axes[-1]}"
        if all(map(is_coordinate, names)):
            return "a latitude and a longitude" if len(names) == 2 else "latitudes and longitudes"
    if _shared(columns, lambda column: _NUMERAL.sub("0", column.name.lower())):
        return "named alike but for their digits"
    unit = _shared(columns, lambda column: unit_in(column.name))
    return f"all in {unit}" if unit else None


def only_number(names: Sequence[str]) -> bool:
    """Whether these names only number the columns, as those of a file without a header and of one vector do."""
    vector = names[0].removesuffix("[0]")
    return all(name in (f"column{place + 1}", f"{vector}[{place}]") for place, name in enumerate(names))


def _shared(columns: Sequence[Column], trait_of: Callable[[Column], str | None]) -> str | None:
    """The trait that all the columns have, or many of them beside a few others."""
    for trait, members in Counter(map(trait_of, columns)).most_common(1):
        others = len(columns) - members
        if not others or members >= max(_FEWEST_THAT_ARE_MANY, _MEMBERS_FOR_EACH_OTHER * others):
            return trait
    return None


def _axes(names: Sequence[str]) -> list[str] | None:
    """The axes, if the names differ only in x, y and z, as `pos_x` and `pos_y` do."""
    found = {}
    for name in names:
        for axis in "xyz":
            if (rest := words_beside(re.compile(axis), name)) is not None:
                found[axis] = rest
    return sorted(found) if len(found) == len(names) and len(set(found.values())) == 1 else None
