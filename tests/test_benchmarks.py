"""`make bench` writes each table with its method and command, and leaves the manual's alone."""

import sys
from pathlib import Path

import pytest

from benchmarks import __main__ as bench
from benchmarks import monitoring
from benchmarks.timing import Timing


def detection(options):
    """A title

    A method.
    """
    yield {"Policy": "kmeans||", "Ours": Timing([0.002]), "Speed-up": 4.0}
    yield {"Policy": "random", "Speed-up": 1.0}


def run(monkeypatch, *words):
    monkeypatch.setattr(monitoring, "TABLES", [detection])
    monkeypatch.setattr(sys, "argv", ["bench", *words])
    bench.main()


def test_a_table_is_written_under_build(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    run(monkeypatch, "monitoring", "--data", ".")

    assert sorted(path.as_posix() for path in Path().rglob("*.md")) == [
        "build/benchmarks/README.md",
        "build/benchmarks/monitoring.detection.md",
    ]
    assert "## monitoring\n\n- [A title](monitoring.detection.md)" in Path("build/benchmarks/README.md").read_text(
        "utf-8"
    )
    written = Path("build/benchmarks/monitoring.detection.md").read_text("utf-8")
    assert written.startswith("# A title\n\nA method.\nTimes are medians in ms")
    assert "2x or more on 1 of 2 cases; geometric mean 2.00, median 2.50, lowest 1.00." in written
    assert "| kmeans\\|\\| | 2 | 4.00 |\n| random |  | 1.00 |" in written
    assert '`make bench ARGS="monitoring.detection --data FOLDER"`' in written


@pytest.mark.parametrize("name", ["monitor", "monitoring.detect"])
def test_an_unknown_name_is_refused(name, monkeypatch):
    with pytest.raises(SystemExit, match="--list names them"):
        run(monkeypatch, name)
