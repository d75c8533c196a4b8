import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from kmeans_engine.plugins.registry import CRITERIA, METRIC_NAMES, POLICIES


@pytest.fixture(scope="session")
def example_site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    source = shutil.copytree(Path(__file__).parents[2] / "examples" / "plugin", folder / "source")
    options = ["--quiet", "--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, "--target", folder / "site", source], check=True)
    return folder / "site"


@pytest.fixture
def site(example_site, tmp_path, monkeypatch):
    """The example package, installed, and a function that registers further entry points."""

    def register(package, group, entries, code=""):
        (info := tmp_path / package / f"{package}-1.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[kmeans_engine.{group}]\n{entries}\n")
        (info.parent / f"{package}.py").write_text(code)
        monkeypatch.syspath_prepend(info.parent)

    monkeypatch.syspath_prepend(example_site)
    yield register
    monkeypatch.undo()
    list(POLICIES), list(CRITERIA), list(METRIC_NAMES)  # listing the names forgets the packages that are gone
