"""The `compare` command."""

import json
from pathlib import Path

import numpy as np
import pytest
from commands import run, write_csv
from sklearn.metrics import adjusted_rand_score

from kmeans_engine import Comparison, KMeansClustering

POINTS = {name: np.random.default_rng(n).normal(size=(n, 2)) for name, n in [("a.csv", 200), ("b.csv", 300)]}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, points in POINTS.items():
        write_csv(name, "width,height,kind", np.c_[points, points[:, 0] > 0])


def test_several_files_and_ks_are_studied_against_the_truth():
    design = "a.csv b.csv -k 2 -k 4 --seeds 2 --stop max-iterations(2) --stop moving-rate(1e-2) --no-standardize"
    result = run(f"compare {design} --truth kind --baseline moving-rate(0.010) --json - --plot curves.png")
    found = json.loads(result.stdout)
    assert [len(found[name]) for name in ("records", "summary", "differences")] == [16, 8, 4]
    assert found["files"]["b.csv"]["columns"] == ["width", "height"]
    for record in found["records"]:
        points = POINTS[record["dataset"]]
        real = KMeansClustering(record["k"], stop=record["rule"], seed=record["seed"]).fit(points)
        assert record["cost"] == pytest.approx(real.cost)
        assert record["adjusted_rand"] == pytest.approx(adjusted_rand_score(points[:, 0] > 0, real.labels))
    assert "Mean differences from moving-rate(0.01)" in result.stderr
    assert Path("curves.png").read_bytes().startswith(b"\x89PNG")


def test_a_store_is_extended_and_refuses_a_changed_file():
    run("compare a.csv -k 3 --seeds 1 --store study.jsonl")
    before = Path("study.jsonl").read_text()
    assert "default" in run("compare a.csv b.csv -k 3 --seeds 2 --store study.jsonl").stdout
    assert Path("study.jsonl").read_text().startswith(before)
    assert len(Comparison.load("study.jsonl")) == Path("study.jsonl").read_text().count("\n") == 2 * 2 * 6
    write_csv("a.csv", "width,height", POINTS["a.csv"])
    assert "under the name 'a.csv'" in run("compare a.csv -k 3 --store study.jsonl", status=1).stderr


def test_rules_and_policies_can_both_vary():
    design = "--policy random --policy kmeans++ --stop moving-rate --stop max-iterations(2) --baseline random"
    found = json.loads(run(f"compare a.csv -k 3 --seeds 1 {design} --json -").stdout)
    assert len({(record["policy"], record["rule"]) for record in found["records"]}) == 4
    assert [row["policy"] for row in found["differences"]] == ["kmeans++"] * 2


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("a.csv a.csv", "named twice"),
        ("a.csv --baseline random", "pass one of: default, "),
        ("a.csv --store out --json out", "its own path"),
        ("a.csv --store -", "cannot be -"),
        ("a.csv --store b.csv", "not the store of a study"),
        ("gap.csv --truth kind --drop-missing", "Row 4 has no value in --truth 'kind'"),
        ("a.csv --truth kinds", "no column 'kinds'"),
        ("a.csv --truth kind --columns kind", "No column is left"),
    ],
)
def test_mistakes_are_named(options, words):
    Path("gap.csv").write_text("width,kind\n1.5,a\n,\n2.5,\n7.5,b\n")
    assert words in run(f"compare {options} -k 2", status=1).stderr
