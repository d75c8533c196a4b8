"""The user's word on which columns and rows to use."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Selection:
    """Each entry of `columns`, `exclude` and `categories` is a name, or several with commas between.

    Attributes:
        columns: Use these, and not the ones that seem suitable.
        categories: Use these too, as categories.
        drop_missing: Leave out the rows in which a value is missing.
        keep_missing: Pass missing values on, for a `Preparation` to fill.
        for_model: Whether a model has fixed the columns, so that a message must not advise changing them.
    """

    columns: Sequence[str] = ()
    exclude: Sequence[str] = ()
    weights: str | None = None
    drop_missing: bool = False
    categories: Sequence[str] = ()
    keep_missing: bool = False
    for_model: bool = False

    def __post_init__(self) -> None:
        for field in ("columns", "exclude", "categories"):
            given = getattr(self, field)
            vars(self)[field] = (given,) if isinstance(given, str) else tuple(map(str, () if given is None else given))

    def names(self) -> list[str]:
        """Every name that may be meant, if each comma parts two."""
        entries = [*self.columns, *self.exclude, *self.categories, *([] if self.weights is None else [self.weights])]
        return [name.strip() for entry in entries for name in entry.split(",")]

    def unused_columns(self) -> int | None:
        """How many columns are set aside by name, or None if the ones to use are named."""
        return None if self.columns else len(self.names())
