"""Running a command in this process, or in one of its own."""

import csv
import io
import json
import sys
from types import SimpleNamespace
from unittest import mock

import numpy as np

from kmeans_engine.cli import main

PROGRAM = [sys.executable, "-c", "from kmeans_engine.cli.main import app; app()"]


def run(command, *more, status=0, stdin=""):
    streams = {name: io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for name in ("stdout", "stderr")}
    with mock.patch.multiple(sys, stdin=io.TextIOWrapper(io.BytesIO(stdin.encode())), **streams):
        found = main.run([*command.split(), *more])
    result = SimpleNamespace(**{name: stream.buffer.getvalue().decode() for name, stream in streams.items()})
    result.status = found
    assert status in (found, None), result.stderr
    return result


def fitted(options):
    """What `fit --json` writes."""
    return json.loads(run(f"fit {options} --json -").stdout)


def write_csv(path, header, rows):
    np.savetxt(path, rows, "%s", ",", header=header, comments="")


def cells(text, separator=","):
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=separator))
