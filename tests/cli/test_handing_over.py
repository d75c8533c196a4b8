"""Choosing k, and what is handed on: names, stability, the page and the workbook."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from commands import fitted, run
from python_calamine import CalamineWorkbook

from kmeans_engine import KMeansModel

RNG = np.random.default_rng(0)
POINTS = RNG.normal(np.repeat([[0, 0, 0], [20, 0, 0], [0, 20, 20]], [40, 30, 20], axis=0)).round(2)


@pytest.fixture(autouse=True)
def shops(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = (f"{a},{b},{c},{'harbour' if a > 10 else 'inland'},secret{i}\n" for i, (a, b, c) in enumerate(POINTS))
    Path("shops.csv").write_text("sales,staff,area,town,owner\n" + "".join(rows))


def test_auto_gives_the_clustering_that_choose_k_scored():
    choice = json.loads(run("choose-k shops.csv --max-k 6 --json -").stdout)
    summary = fitted("shops.csv -k auto --max-k 6")
    assert (summary["sizes"], summary["choice"]["records"]) == ([40, 30, 20], choice["records"])
    assert summary["cost"] == pytest.approx(choice["records"][1]["cost"], rel=1e-12)


def test_stability_tells_true_clusters_from_split_ones():
    assert fitted("shops.csv -k 3 --restarts 1 --no-refine --stability")["stability"] == [1, 1, 1]
    assert "doubtful" in run("fit shops.csv -k 7 --restarts 1 --no-refine --stability").stdout


def test_every_output_shows_the_names():
    names = ["quiet, small", "<b>busy</b>", "=big"]
    options = "-k 3 --model m.npz -o out.xlsx --json s.json --plot p.svg --report r.html --no-stability"
    done = run(f"fit shops.csv {options}", *(f"--names={name}" for name in names))

    assert all(name in done.stdout for name in names)
    assert list(KMeansModel.load("m.npz").names) == json.loads(Path("s.json").read_text())["names"] == names
    assert "quiet, small" in Path("p.svg").read_text("utf-8")
    assert "&lt;b&gt;busy" in Path("r.html").read_text("utf-8")
    book = CalamineWorkbook.from_path("out.xlsx")
    rows, clusters = (book.get_sheet_by_index(place, load_merged_cells=False).to_python() for place in range(2))
    assert [row[-1] for row in rows] == ["cluster_name", *np.repeat(names, [40, 30, 20])]
    assert [row[:3] for row in clusters[1:]] == [[0, names[0], 40], [1, names[1], 30], [2, names[2], 20]]


def test_the_page_has_the_command_and_the_defaults_but_no_excluded_cell():
    command = "fit shops.csv -k 3 --restarts 1 --exclude owner --plot-columns area,sales --report r.html"
    run(command)
    page = Path("r.html").read_text("utf-8")
    assert f"kmeans-engine {command}" in re.sub("<.*?>", "", page)
    assert all(words in page for words in ("Standardized,", "harbour", "firm"))
    assert "secret" not in page
