"""The commands, as a user runs them."""

import gzip
import json
import os
import select
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest
from commands import PROGRAM, cells, fitted, run
from scipy.sparse import csr_array
from sklearn.datasets import dump_svmlight_file

from kmeans_engine import BisectingKMeansClustering, Breathing, KMeansClustering, KMeansModel, SizeLimits
from kmeans_engine.cli.copies import text as text_copy

RNG = np.random.default_rng(0)
POINTS = (np.tile([[30, 3000], [50, 3500], [40, 5000]], (40, 1)) + RNG.normal(size=(120, 2)) * [1, 50]).round(2)
WEIGHTS = RNG.integers(4, size=120)
USUAL = KMeansClustering(7, standardize=True, restarts=10, refine=Breathing(), stop="unchanged-centroids")


@pytest.fixture(autouse=True)
def birds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = (f'"bird, {i}",{bill:.2f},{mass:.2f},0{i}\n' for i, (bill, mass) in enumerate(POINTS))
    Path("birds.csv").write_text("name,bill,mass,id\n" + "".join(rows))


def test_fit_explains_the_clusters_in_the_files_own_terms():
    result = run("fit birds.csv -k 3")

    assert "3 clusters of 120 rows" in result.stdout
    assert "Converged after 2 iterations: unchanged-centroids" in result.stdout
    assert f"40  33.3%  high mass ({POINTS[2::3, 1].mean():,.0f})" in result.stdout
    assert "Columns used (2): bill, mass\nColumns left out: name (text); id (an id)" in result.stderr


@pytest.mark.parametrize(
    ("options", "clustering"),
    [
        ("", USUAL),
        ("--seed 3 --restarts 2 --workers 1", replace(USUAL, seed=3, restarts=2)),
        (
            "--policy random --stop max-iterations(1)",
            replace(USUAL, policy="random", stop="max-iterations(1)", refine=None),
        ),
        ("--stop max-iterations(1) --refine", replace(USUAL, stop="max-iterations(1)")),
        ("--no-standardize --no-refine", replace(USUAL, standardize=False, refine=None)),
        ("--metric cosine", replace(USUAL, metric="cosine", standardize=False)),
        ("--metric manhattan", replace(USUAL, metric="manhattan")),
        ("--bisect", BisectingKMeansClustering(7, restarts=10, standardize=True)),
        ("--min-size 15 --max-size 19", replace(USUAL, refine=None, size_limits=SizeLimits(15, 19))),
        ("--equal-sizes", replace(USUAL, refine=None, size_limits=SizeLimits.equal())),
    ],
)
def test_options_give_what_the_library_gives(options, clustering):
    summary = fitted(f"birds.csv -k 7 --no-renumber {options}")
    result = clustering.fit(POINTS)

    assert (summary["centroids"], summary["cost"]) == (result.centroids.tolist(), result.cost)
    assert (summary["sizes"], summary["iterations"]) == (result.sizes.tolist(), len(result.history))
    assert (summary["stop_reason"], summary["columns"], summary["rows"]) == (
        str(result.stop_reason),
        ["bill", "mass"],
        120,
    )


def test_weights_from_a_pipe():
    table = "a b w\n" + "".join(f"{a} {b} {w}\n" for (a, b), w in zip(POINTS, WEIGHTS, strict=True))
    summary = json.loads(run("fit - -k 3 --weights w --json -", stdin=table).stdout)
    assert summary["cost"] == pytest.approx(replace(USUAL, k=3).fit(POINTS, WEIGHTS).cost, rel=1e-12)
    assert "Row 122, column 'w'" in run("fit - -k 3 --weights w", stdin=table + "1 2 -1\n", status=1).stderr


def test_output_keeps_rows_values_and_order():
    Path("birds.csv").write_text(text := Path("birds.csv").read_text() + "lost,NA,1.50,999\n")
    labels = [*map(str, replace(USUAL, k=3).fit(POINTS).by_size().labels), ""]
    expected = [[*row, label] for row, label in zip(cells(text), ["cluster", *labels], strict=True)]

    assert cells(run("fit birds.csv -k 3 --drop-missing -o -").stdout) == expected
    run("fit birds.csv -k 3 --drop-missing -o out.tsv.gz")
    assert cells(gzip.decompress(Path("out.tsv.gz").read_bytes()).decode(), "\t") == expected
    run("fit birds.csv -k 3 --drop-missing -o out.parquet")
    rows = pyarrow.parquet.read_table("out.parquet").to_pylist()
    assert rows[1] == {
        "name": "bird, 1",
        "bill": POINTS[1, 0],
        "mass": POINTS[1, 1],
        "id": "01",
        "cluster": int(labels[1]),
    }
    assert rows[-1] == {"name": "lost", "bill": None, "mass": 1.5, "id": "999", "cluster": None}


def test_a_saved_model_predicts_alike_everywhere():
    fitted = cells(run("fit birds.csv -k 5 --standardize --model birds.npz -o -").stdout)
    Path("new.csv").write_text("mass;cluster;bill\n" + "".join(f"{mass};9;{bill}\n" for bill, mass in POINTS))

    predicted = cells(run("predict birds.npz new.csv").stdout, ";")

    assert predicted[0] == ["mass", "cluster", "bill", "cluster (2)"]
    assert [row[-1] for row in predicted[1:]] == [row[-1] for row in fitted[1:]]
    assert KMeansModel.load("birds.npz").predict(POINTS).tolist() == [int(row[-1]) for row in fitted[1:]]
    np.save("new.npy", POINTS)
    assert "lacks: bill, mass" in run("predict birds.npz new.npy", status=1).stderr
    renamed = cells(run("predict birds.npz new.npy --columns column1,column2").stdout)
    assert [row[-1] for row in renamed] == [row[-1] for row in fitted]


def test_a_sparse_file_may_lack_a_models_last_column():
    run("fit - -k 2 --model m.npz --policy", "given([[0, 0], [9, 9]])", stdin="0 1:1\n1 1:9 2:9\n")
    assert run("predict m.npz -", stdin="5 1:2\n6 1:30\n").stdout == "label,features,cluster\n5,1:2,0\n6,1:30,1\n"


def test_text_stays_text():
    table = "=A1,[bold]$x^$\x1b[2J,y\n=1+1,1,-2\n@me,2,-3\n-,9,-9\n-7 kg,8,-9\n"
    result = run("fit - -k 2 -o out.csv --plot out.svg", stdin=table)

    assert "[bold]$x^$" in result.stdout
    assert "\x1b" not in result.stdout + result.stderr
    assert [row[0] for row in cells(Path("out.csv").read_text())] == ["'=A1", "'=1+1", "'@me", "-", "-7 kg"]
    assert Path("out.svg").read_text().startswith("<?xml")


def test_choose_k():
    result = run("choose-k birds.csv --standardize --min-k 1 --max-k 6 --json k.json --plot k.png")
    summary = json.loads(Path("k.json").read_text())
    assert "k=3 is recommended" in result.stdout
    assert (summary["k"], [record["k"] for record in summary["records"]]) == (3, [1, 2, 3, 4, 5, 6])
    assert Path("k.png").read_bytes().startswith(b"\x89PNG")


def test_compare():
    assert "unchanged-centroids" in run("compare birds.csv -k 3 --seeds 2 --plot rules.png").stdout
    policies = json.loads(run("compare birds.csv -k 6 --seeds 1 --policy random --policy kmeans|| --json -").stdout)
    expected = [
        KMeansClustering(6, policy=policy, standardize=True).fit(POINTS).cost for policy in ("random", "kmeans||")
    ]
    assert [record["cost"] for record in policies["records"]] == expected


def test_plugins_and_warm_up(monkeypatch):
    assert {"kmeans++", "moving-rate", "haversine"} <= set(run("plugins").stdout.split())
    calls = []
    monkeypatch.setattr("kmeans_engine.warm_up", lambda: calls.append("warm"))
    run("warm-up")
    assert calls == ["warm"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit absent.csv -k 3", "absent.csv: No such file"),
        ("fit . -k 3", "is a folder without"),
        ("fit birds.csv -k 500", "k=500 exceeds"),
        ("fit birds.csv -k 3 --columns bil", "Did you mean 'bill'?"),
        ("fit birds.csv -k 3 --columns name", "Row 2, column 'name'"),
        ("fit birds.csv -k 3 --exclude bill,mass", "No column is left"),
        ("fit birds.csv -k 3 --policy best", "kmeans++"),
        ("fit birds.csv -k 3 --stop max-iterations(", "max-iterations"),
        ("fit birds.csv -k 3 --encoding klingon", "--encoding klingon is not known"),
        ("fit birds.csv -k 3 -o ./birds.csv", "would overwrite the input"),
        ("fit birds.csv -k 3 --json link.json", "would overwrite the input"),
        ("fit birds.csv -k 3 -o a.csv --json a.csv", "both name"),
        ("fit birds.csv -k 3 -o no/a.csv", "folder does not exist"),
        ("fit birds.csv -k 3 -o a.ods", "cannot write .ods"),
        ("predict birds.csv birds.csv", "model"),
        ("choose-k birds.csv --min-k 9 --max-k 3", "exceeds --max-k"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(command, message):
    Path("link.json").symlink_to("birds.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(command, status=1)
    assert message in result.stderr.partition("Error: ")[2]
    assert result.stdout == ""
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_an_interrupted_output_leaves_the_old_file(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(text_copy._Speller, "columns", interrupt)
    Path("out.csv").write_text("old")
    run("fit birds.csv -k 3 -o out.csv", status=130)
    assert (sorted(os.listdir()), Path("out.csv").read_text()) == (["birds.csv", "out.csv"], "old")


def test_help_loads_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *PROGRAM[1:], "fit", "--help"], capture_output=True, text=True
    )
    assert "Cluster the rows" in done.stdout
    assert not {"numpy", "numba", "pandas", "pyarrow"} & set(done.stderr.split())


def test_a_tidy_file_is_labelled_without_importing_pandas():
    np.savetxt("tidy.csv", POINTS, delimiter=",", header="bill,mass")
    command = [sys.executable, "-X", "importtime", *PROGRAM[1:], "fit", "tidy.csv", "-k", "3", "-o", "-"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert len(cells(done.stdout)) == 121
    assert "pandas" not in done.stderr.split()


def test_a_terminal_shows_progress_while_data_goes_to_the_pipe():
    terminal, device = pytest.importorskip("pty").openpty()
    command, shown = [*PROGRAM, "fit", "birds.csv", "-k", "3", "-o", "-"], b""
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=device, env=os.environ | {"TERM": "xterm"}
    ) as process:
        while b"what sets it apart" not in shown and process.poll() is None:
            if select.select([terminal], [], [], 0.1)[0]:
                shown += os.read(terminal, 65536)
        rows = cells(process.stdout.read().decode())
    os.close(terminal)
    os.close(device)
    assert b"Clustering 120 rows" in shown
    assert len(rows) == 121


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_wide_sparse_file_stays_sparse(metric):
    rng = np.random.default_rng(0)
    rows, columns = np.repeat(np.arange(300, dtype=np.int32), 4), (rng.integers(30, size=1200) * 999).astype(np.int32)
    matrix = csr_array((rng.integers(1, 9, size=1200).astype(float), (rows, columns)))
    dump_svmlight_file(matrix, np.zeros(300), "words.svm", zero_based=False)
    expected = replace(USUAL, k=3, restarts=1, standardize=False, metric=metric).fit(matrix).by_size()

    result = run(f"fit words.svm -k 3 --restarts 1 --metric {metric} --model m.npz --plot p.png")

    assert "high column" in result.stdout
    np.testing.assert_array_equal(KMeansModel.load("m.npz").centroids, expected.centroids)
    assert [int(row[-1]) for row in cells(run("predict m.npz words.svm").stdout)[1:]] == expected.labels.tolist()


def test_cosine_names_a_zero_row_as_the_file_numbers_it():
    assert "Row 4 is all zeros" in run("fit - -k 2 --metric cosine", stdin="x,y\n1,2\n\n0,0\n3,1\n", status=1).stderr
