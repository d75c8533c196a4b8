"""Running a script in a process of its own, for what only a new process shows."""

import os
import signal
import subprocess
import sys
import textwrap
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

PATIENCE = 600
"""Seconds after which something counts as hung."""

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


@contextmanager
def started(*arguments, cwd=None, pass_fds=(), **environment):
    """Python with these arguments. It and its children are gone after the `with` block."""
    paths = os.pathsep.join(map(str, [Path(__file__).parent, Path(__file__).parent.parent]))
    with subprocess.Popen(
        [sys.executable, "-W", "ignore::DeprecationWarning", *map(str, arguments)],  # fork() beside threads
        cwd=cwd,
        env=os.environ | {"PYTHONPATH": paths} | {name: str(value) for name, value in environment.items()},
        pass_fds=pass_fds,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL) if os.name == "posix" else process.kill()


def output(process):
    """What a process prints, once it has ended without a complaint."""
    printed, complaints = process.communicate(timeout=PATIENCE)
    assert (process.returncode, complaints) == (0, ""), f"exit status {process.returncode}\n{complaints}"
    return printed.strip()


def run(script, *arguments, prelude="", **options):
    with started("-c", prelude + textwrap.dedent(script), *arguments, **options) as process:
        return output(process)


def holds_in_a_child(check):
    """Fork, and say whether `check()` is true in the child before it is killed as hung."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    try:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(PATIENCE // 2)
        os._exit(0 if check() else 1)
    finally:
        os._exit(2)
