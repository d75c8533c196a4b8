"""How messages list names, and how they name an option to a user of the library."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

NO_ROWS = "The file has no rows; pass one that holds a table, below any rows that you skip."

_MOST_LISTED = 40
_KEYWORDS = {
    r"--missing mean or median": "keep_missing=True with a Preparation(missing='mean')",
    r"--no-header": "header=False",
    r"--header": "header=True",
    r"--drop-missing": "drop_missing=True",
    r"--skip-rows ([0-9]+)": r"skip_rows=\1",
    r"--skip-rows": "skip_rows=",
    r"--(decimal|separator) ('.+?')": r"\1=\2",
    r"(as in|or) --encoding (\S*\w)": r"\1 encoding='\2'",
    r"--array centroids": "array='centroids'",
    r"--(columns|exclude|categories|weights|separator|sheet|array|encoding)\b": r"\1=",
}


def listing(names: Sequence[str]) -> str:
    """The names with commas between, or of very many only the first three and the last."""
    return ", ".join(names if len(names) <= _MOST_LISTED else [*names[:3], f"{len(names) - 4:,} more", names[-1]])


def in_keywords(message: str) -> str:
    """Messages name the command line's options. This puts the keywords of `read` in their place."""
    for option, keyword in _KEYWORDS.items():
        message = re.sub(option, keyword, message)
    return message


@contextmanager
def errors_in_keywords() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(in_keywords(str(error))) from None


def install_advice(purpose: str, package: str) -> ImportError:
    return ImportError(f'{purpose} needs {package}: run pip install ".[formats]" in a clone.')


@contextmanager
def advice_without_arrow() -> Iterator[None]:
    """For the import of any module that reads files. pyarrow is large, so a lean image may leave it out."""
    try:
        yield
    except ModuleNotFoundError as error:
        if str(error.name).partition(".")[0] != "pyarrow":
            raise
        raise ImportError("Reading a file needs pyarrow: run pip install pyarrow.") from None
