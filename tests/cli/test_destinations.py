"""Wherever output goes, what was there survives."""

import errno
import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from commands import PROGRAM, cells, run
from processes import PATIENCE, posix_only

from kmeans_engine import KMeansModel
from kmeans_engine.cli import main

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
OUTPUTS = [
    "fit in.csv -k 2 -o",
    "fit in.csv -k 2 --model",
    "fit in.csv -k 2 --json",
    "fit in.csv -k 2 --plot",
    "predict m.npz in.csv -o",
    "choose-k in.csv --json",
    "compare in.csv -k 2 --seeds 1 --json",
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text("x,y\n0,1\n2,3\n20,21\n22,23\n")
    KMeansModel([[1, 2], [21, 22]]).save("m.npz")


def launch(command, program=PROGRAM, **streams):
    return subprocess.run([*program, *command.split()], stderr=subprocess.PIPE, text=True, timeout=PATIENCE, **streams)


@posix_only
@pytest.mark.parametrize("command", OUTPUTS)
def test_a_descriptor_is_appended_to(command):
    Path("all.log").write_text("earlier\n")
    with open("all.log", "ab") as log:
        run(command, f"/dev/fd/{log.fileno()}")
        assert os.path.samestat(os.fstat(log.fileno()), os.stat("all.log"))
    earlier, _, added = Path("all.log").read_bytes().partition(b"\n")
    assert earlier == b"earlier"
    assert added.startswith((b"x,y,cluster", b"PK", b"{", b"\x89PNG"))


@posix_only
def test_dev_stdout_gets_the_rows_and_not_the_report():
    Path("all.log").write_text("earlier\n")
    with open("all.log", "ab") as log:
        done = launch("fit in.csv -k 2 -o /dev/stdout", stdout=log)
    assert [row[0] for row in cells(Path("all.log").read_text())] == ["earlier", "x", "0", "2", "20", "22"]
    assert "2 clusters of 4 rows" in done.stderr


@posix_only
def test_streams_that_cannot_work_are_refused():
    assert "both name" in run("fit in.csv -k 2 -o - --json /dev/stdout", status=1).stderr
    assert "not open for writing" in run("fit in.csv -k 2 -o /dev/fd/987", status=1).stderr
    with open("in.csv", "ab") as same:
        assert "would overwrite the input" in launch("predict m.npz in.csv", stdout=same).stderr


@pytest.mark.parametrize("command", OUTPUTS)
def test_a_read_only_file_is_refused_before_any_work(command):
    Path("old").write_text("old")
    Path("old").chmod(0o444)
    message = run(command, "old", status=1).stderr
    assert message.startswith("Error: ")
    assert "old is read-only" in message
    assert Path("old").read_text() == "old"


@linux_only
@pytest.mark.parametrize("command", OUTPUTS)
def test_a_full_device_is_named(command):
    assert "Error: /dev/full: No space left on device" in run(command, "/dev/full", status=1).stderr


@linux_only
@pytest.mark.parametrize("name", ["out.parquet", "out.csv.gz"])
def test_one_failed_output_leaves_none(name):
    Path(name).symlink_to("/dev/full")
    assert f"Error: {name}: No space" in run(f"fit in.csv -k 2 --json s.json -o {name}", status=1).stderr
    assert not Path("s.json").exists()


@linux_only
def test_a_full_standard_output_gets_one_message():
    with open("/dev/full", "wb") as full:
        done = launch("predict m.npz in.csv", stdout=full)
    assert done.returncode == 1
    assert done.stderr.endswith("Error: Standard output: No space left on device. Make room, or write it elsewhere.\n")


@posix_only
@pytest.mark.parametrize(("name", "handler"), [("SIGHUP", "SIG_DFL"), ("SIGTERM", "SIG_DFL"), ("SIGHUP", "SIG_IGN")])
def test_a_signal_leaves_no_named_draft_and_nohup_holds(name, handler):
    prelude = (
        f"import os, signal; signal.signal(signal.{name}, signal.{handler}); vars(os).pop('O_TMPFILE', None); "
        f"os.fsync = lambda _: signal.raise_signal(signal.{name}); "
    )
    done = launch("predict m.npz in.csv -o out.csv", [*PROGRAM[:2], prelude + PROGRAM[2]])
    written = set(os.listdir()) - {"in.csv", "m.npz"}
    assert (done.returncode, written) == (
        (0, {"out.csv"}) if handler == "SIG_IGN" else (128 + getattr(signal, name), set())
    )


@pytest.mark.parametrize("code", [errno.EPIPE, errno.EINVAL], ids=["posix", "windows"])
@pytest.mark.parametrize("option", ["", "-o -", "--model -"])
def test_a_closed_pipe_ends_quietly_and_keeps_the_files(code, option, monkeypatch, capsys):
    class ClosedPipe(io.BytesIO):
        def write(self, _):
            raise OSError(code, os.strerror(code))

    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", io.TextIOWrapper(ClosedPipe(), "utf-8", write_through=True))
        assert main.run(f"fit in.csv -k 2 --json s.json {option}".split()) == 141
    assert "Error" not in capsys.readouterr().err
    assert sorted(json.loads(Path("s.json").read_text())["centroids"]) == [[1, 2], [21, 22]]
