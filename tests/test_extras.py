"""The library works without any extra, and without pyarrow. Any other job says what to install."""

import configparser
import re
from pathlib import Path

import pytest
from processes import run

WITHOUT_EXTRAS = """
import sys
from importlib.abc import MetaPathFinder

OPTIONAL = {"cryptography", "matplotlib", "onnx", "pandas", "polars", "pyarrow", "pyspark", "scipy", "sklearn"}

class Absent(MetaPathFinder):
    def __init__(self, finders):
        self.finders = finders

    def find_spec(self, name, path, target=None):
        specs = (finder.find_spec(name, path, target) for finder in self.finders)
        return None if name in OPTIONAL else next(filter(None, specs), None)

sys.meta_path = [Absent(sys.meta_path)]
"""


def test_the_library_needs_neither_an_extra_nor_pyarrow(tmp_path):
    script = """
        from kmeans_engine import *

        result = KMeansClustering(2).fit([[0.0], [1], [10], [11]])
        result.model.save("model.npz")
        print(result.cost, KMeansModel.load("model.npz") == result.model, len(str(result.summary())) > 0)
    """
    assert run(script, prelude=WITHOUT_EXTRAS, cwd=tmp_path) == "1.0 True True"


def test_each_other_job_names_what_to_install(tmp_path):
    script = """
        from contextlib import redirect_stderr
        from kmeans_engine.cli import main

        with redirect_stderr(sys.stdout):
            assert main.run(["fit", "rows.csv", "-k", "2"]) == 1
        for job in (
            "from kmeans_engine.tables import read",
            "import kmeans_engine.sklearn",
            "import kmeans_engine.spark",
            "import kmeans_engine.export",
        ):
            try:
                exec(job)
            except ImportError as error:
                print(error)
    """
    printed = run(script, prelude=WITHOUT_EXTRAS, cwd=tmp_path)
    assert printed.count("pip install pyarrow") == 2
    named = re.findall(r'pip install "\.\[(\w+)]"', printed)
    assert named == ["sklearn", "spark", "onnx"]
    settings = configparser.ConfigParser()
    settings.read(Path(__file__).parent.parent / "setup.cfg", "utf-8")
    assert set(named) <= set(settings["options.extras_require"])


@pytest.mark.parametrize("command", ["plugins", "warm_up"])
def test_commands_that_read_no_file_need_no_pyarrow(command):
    assert run(f"import kmeans_engine.cli.commands.{command}", prelude=WITHOUT_EXTRAS) == ""
