"""The manual's examples run, each page from top to bottom, and so do those of 0.1.0. Its links lead somewhere."""

import re
import runpy
import shlex
import sys
from configparser import ConfigParser
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from unittest import mock

import numpy as np
import pytest
from commands import run, write_csv

import kmeans_engine

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
TABLES = sorted(ROOT.glob("docs/benchmarks/*.*.md"))


def read(path):
    return (ROOT / path).read_text("utf-8")


def examples(text, languages=("python", "sh", "console")):
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    return [(language, code) for language, code in blocks if language in languages]


EARLIER = dict(section.split("\n", 1) for section in read("tests/files/examples-0.1.0.md").split("\n## ")[1:])


def commands_in(language, code):
    """Each command, with the lines that it is shown to print."""
    code = code.replace("\\\n", "")
    steps = code.splitlines() if language == "sh" else re.split(r"^\$ ", code, flags=re.MULTILINE)[1:]
    return [step.splitlines() for step in steps if step]


def without_figures(text):
    """They depend on numpy's random numbers."""
    return " ".join(re.sub(r"\d[\d,]*\.\d+|\d+,\d+|\d+", "#", text).split())


def run_command(command, shown):
    """Other programs, such as pip and make, are not run. A line that ends in ... is shown only in part."""
    program, *words = shlex.split(command, comments=True)
    if program == "python" and words[0].startswith("examples/"):
        with mock.patch.object(sys, "argv", words):
            runpy.run_path(str(ROOT / words[0]), run_name="__main__")
    elif program == "kmeans-engine":
        result = run(*words, status=int(any(line.startswith("Error:") for line in shown)))
        printed = without_figures(result.stdout + result.stderr)
        assert [line for line in shown if without_figures(line.removesuffix("...")) not in printed] == []


def run_examples(text, name):
    if "from onnxruntime" in text:
        pytest.importorskip("onnxruntime")  # it has no wheel for the newest Python
    if "from skl2onnx" in text:
        pytest.importorskip("skl2onnx", exc_type=ImportError)  # it lags behind the newest scikit-learn
    for language, code in examples(text):
        if language != "python":
            for command, *shown in commands_in(language, code):
                run_command(command, shown)
        elif "import faiss" not in code or find_spec("faiss"):  # it is not in the `test` extra
            exec(compile(code, name, "exec"), vars(sys.modules["example"]))


@pytest.fixture
def fresh_start(tmp_path, monkeypatch):
    """An empty folder, and an empty module to run in, since a dataclass looks its module up."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "example", ModuleType("example"))


@pytest.mark.usefixtures("fresh_start")
@pytest.mark.parametrize("page", [page for page in PAGES if examples(read(page))], ids=lambda page: page.name)
def test_examples_run(page):
    run_examples(read(page), str(page))


@pytest.mark.usefixtures("fresh_start")
@pytest.mark.parametrize("name", [name for name in EARLIER if examples(EARLIER[name])])
def test_examples_of_the_first_release_run(name):
    rows = np.random.default_rng(0).normal([44, 4200, 2008], [5, 800, 1], (300, 3)).round()
    for path in "penguins.csv", "new.csv", "points.csv":  # invented, in place of the files that the commands name
        write_csv(path, "bill_length_mm,body_mass_g,year", rows)
    run_examples(EARLIER[name], name)


def test_the_first_spark_example_is_still_in_the_manual():
    """tests/spark runs the examples of that page, which are marked `py`."""
    assert examples(EARLIER["spark.md"], ["py"])[0] in examples(read("docs/spark.md"), ["py"])


def test_the_named_extras_and_targets_exist():
    text = "\n".join(map(read, PAGES))
    setup = ConfigParser()
    setup.read_string(read("setup.cfg"))
    extras = {extra for listed in re.findall(r"\.\[([\w,]+)\]", text) for extra in listed.split(",")}
    assert extras <= set(setup["options.extras_require"])
    targets = set(re.findall(r"(?:^|`)make ([\w-]+)(?:`| +#| ARGS|$)", text, re.MULTILINE))
    assert {"demo", "bench"} <= targets <= set(re.findall(r"^([\w-]+):", read("Makefile"), re.MULTILINE))


def test_the_api_page_has_every_public_name():
    assert set(kmeans_engine.__all__) <= set(re.findall(r"\w+", read("docs/api.md")))


def links(page):
    """The file and the anchor of each."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", read(page))
    return [((page.parent / file).resolve() if file else page, anchor) for file, anchor in found]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", read(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_resolve():
    targets = [(page.name, *link) for page in [*PAGES, *ROOT.glob("docs/benchmarks/*.md")] for link in links(page)]
    assert [(name, path) for name, path, _ in targets if not path.exists()] == []
    assert [(name, anchor) for name, path, anchor in targets if anchor and anchor not in anchors(path)] == []


@pytest.mark.parametrize("folder", ["docs", "docs/benchmarks"])
def test_an_index_lists_every_page(folder):
    index = (ROOT / folder / "README.md").resolve()
    assert set(index.parent.glob("*.md")) - {path for path, _ in links(index)} == {index}


def test_every_table_has_a_benchmark():
    """Judged from the source, since a benchmark imports peers that the tests do not have."""
    names = [table.stem.split(".") for table in TABLES]
    assert [(module, name) for module, name in names if f"\ndef {name}(" not in read(f"benchmarks/{module}.py")] == []
