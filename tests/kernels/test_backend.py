"""What a build asks for. `make test-install` runs a real one."""

from pathlib import Path

import pytest
from processes import run

REQUIRED = """
    import platform, sys, sysconfig
    from setuptools import build_meta
    platform.machine = lambda: sys.argv[1]
    sysconfig.get_path = lambda *_: sys.argv[2]
    build_meta.get_requires_for_build_wheel = lambda _: []
    from building import backend
    assert backend.get_requires_for_build_editable == build_meta.get_requires_for_build_editable
    print(*backend.get_requires_for_build_wheel(), sep="\\n")
"""


def required(machine, environment):
    return run(REQUIRED, machine, environment, cwd=Path(__file__).parents[2]).splitlines()


@pytest.mark.parametrize(("installed", "pins"), [("0.62.1", ["numba==0.62.1"]), ("0.50.0", []), ("0.62.0.dev0+7", [])])
def test_a_wheel_is_compiled_by_the_numba_that_pip_will_keep(installed, pins, tmp_path):
    (tmp_path / "numba-0.dist-info").mkdir()
    (tmp_path / "numba-0.dist-info/METADATA").write_text(f"Name: numba\nVersion: {installed}\n")
    lines = required("x86_64", tmp_path)
    assert [line for line in lines if line.startswith("numba==")] == pins
    assert {line[:5] for line in lines} == {"llvml", "numba", "numpy"}


def test_a_build_on_arm_needs_no_compiler(tmp_path):
    assert required("aarch64", tmp_path) == []
