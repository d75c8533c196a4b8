"""setuptools' build backend, with kernels compiled into a wheel. An sdist and an editable install get none."""

import configparser
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from setuptools import build_meta
from setuptools.build_meta import *  # noqa: F403
from setuptools.command.bdist_wheel import bdist_wheel

_HAS_LEVELS = platform.machine().lower() in ("x86_64", "amd64")
_RELEASE = re.compile(r"[0-9.]+")  # an index may lack any other version


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:
    """setuptools' own, and where there is something to compile, the compiler."""
    return build_meta.get_requires_for_build_wheel(config_settings) + (_compiler() if _HAS_LEVELS else [])


def _compiler() -> list[str]:
    """Requirements that give the build the numba which the package will run with, since code fits no other.

    That is the newest allowed, unless the environment has a release already. pip takes the environment off the
    build's path, but builds with its interpreter.
    """
    settings = configparser.ConfigParser()
    settings.read("setup.cfg", "utf-8")
    lines = settings["options"]["install_requires"].splitlines()
    required = [Requirement(line) for line in lines if line.startswith(("llvmlite", "numba", "numpy"))]
    limits = [each for each in required if each.name == "numba" and (not each.marker or each.marker.evaluate())]
    kept = [
        f"numba=={found.version}"
        for found in distributions(name="numba", path=[sysconfig.get_path("platlib")])
        if _RELEASE.fullmatch(found.version) and all(found.version in each.specifier for each in limits)
    ]
    return [*map(str, required), *kept[:1]]


class WheelWithKernels(bdist_wheel):
    """A wheel for this platform and Python if it gets any machine code, and otherwise one for all."""

    def run(self) -> None:
        self.run_command("build")
        built = Path(self.get_finalized_command("build").build_lib).resolve()
        shipped = built / "kmeans_engine/kernels/shipped"
        shutil.rmtree(shipped, ignore_errors=True)  # that of an earlier build
        if _HAS_LEVELS and not _compile_kernels(built):
            self.warn("Not all kernels could be compiled. Those that are missing will compile on first use.")
        if any(shipped.glob("*/*.kernel")):
            self.root_is_pure = False
            self.distribution.has_ext_modules = lambda: True
        super().run()


def _compile_kernels(built: Path) -> bool:
    """Have the package in this folder compile itself. Returns whether all went well."""
    command = [
        sys.executable,
        "-m",
        "kmeans_engine.kernels.compiler.ahead",
        Path("building/signatures.jsonl").resolve(),
    ]
    paths = os.pathsep.join(filter(None, [str(built), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": paths, "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(command, cwd=built, env=environment).returncode == 0
