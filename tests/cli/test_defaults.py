"""What the commands do where no option says, and how each default gives way."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from commands import fitted, run, write_csv
from sklearn.datasets import load_digits, load_wine
from sklearn.metrics import adjusted_rand_score

from kmeans_engine import Breathing, KMeansClustering
from kmeans_engine.cli import effort

RNG = np.random.default_rng(0)
POINTS = (RNG.normal(size=(300, 2)) * [1, 20]).round(3)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv("in.csv", "age,income", POINTS)


def labels_of(command):
    run(f"{command} -o labels.npy")
    return np.load("labels.npy")


def test_a_columns_unit_changes_nothing():
    write_csv("dollars.csv", "age,income", POINTS * [1, 1000])
    np.testing.assert_array_equal(labels_of("fit in.csv -k 4"), labels_of("fit dollars.csv -k 4"))
    assert adjusted_rand_score(labels_of("fit in.csv -k 4"), labels_of("fit in.csv -k 4 --no-standardize")) < 0.5


@pytest.mark.parametrize(
    ("header", "options", "standardized"),
    [
        ("age,income", "", True),
        ("age,income", "--metric manhattan", True),
        ("age,income", "--bisect", True),
        ("age,income", "--metric cosine", False),
        ("x,y", "", False),
        ("x,y", "--standardize", True),
        ("x,y", "--log y", True),
        ("x,y", "--log x,y", False),
        ("pixel_1,pixel_2", "", False),
        ("width_cm,height_cm", "", False),
        ("", "", False),
    ],
)
def test_columns_are_standardized_unless_of_one_family(header, options, standardized):
    write_csv("other.csv", header, POINTS)
    assert fitted(f"other.csv -k 2 {options}")["standardized"] is standardized


def test_wine_finds_its_cultivars_and_digits_stay_unscaled():
    wine = load_wine()
    write_csv("wine.csv", ",".join(wine.feature_names), wine.data)
    assert adjusted_rand_score(wine.target, labels_of("fit wine.csv -k 3")) > 0.85

    digits = load_digits()
    write_csv("digits.csv", ",".join(digits.feature_names), digits.data)
    assert fitted("digits.csv -k 10")["cost"] <= KMeansClustering(10, restarts=10).fit(digits.data).cost


def test_centres_are_the_means_of_the_labelled_rows():
    rows = np.random.default_rng(1).random((20_000, 2)).round(5)
    write_csv("even.csv", "x,y", rows)
    summary = fitted("even.csv -k 7 --restarts 1 --no-refine -o labels.npy")
    labels = np.load("labels.npy")
    np.testing.assert_allclose(summary["centroids"], [rows[labels == each].mean(axis=0) for each in range(7)], 1e-9)


@pytest.mark.parametrize("options", ["-k 5", "-k 5 --bisect", "-k auto --max-k 5", "-k 5 --max-size 70"])
def test_clusters_are_numbered_from_the_largest(options):
    sizes = fitted(f"in.csv {options} -o labels.npy")["sizes"]
    assert sizes == sorted(sizes, reverse=True) == np.bincount(np.load("labels.npy")).tolist()


def test_given_centroids_and_limits_of_their_own_keep_their_numbers():
    sizes = fitted("in.csv -k 2 --stop max-iterations(1) --policy given([[9,0],[-4,0]])")["sizes"]
    assert sizes[0] < sizes[1]
    assert fitted("in.csv -k 3 --max-size 50,100,150")["sizes"] == [50, 100, 150]


@pytest.mark.parametrize(
    ("words", "undoing"),
    [
        ("Standardized,", "--no-standardize"),
        ("Refined,", "--no-refine"),
        ("Run until no row changes", "--stop moving-rate(0.01)"),
        ("Numbered from the largest", "--no-renumber"),
    ],
)
def test_each_default_is_said_in_one_line_with_the_option_that_undoes_it(words, undoing):
    [line] = [line for line in run("fit in.csv -k 3").stderr.splitlines() if line.startswith(words)]
    assert undoing.split()[0] in line
    assert words not in run(f"fit in.csv -k 3 {undoing}").stderr


def test_a_large_file_is_refined_as_far_as_its_reading_pays_for(monkeypatch):
    monkeypatch.setattr(effort, "SMALL_ROWS", 100)
    monkeypatch.setattr(effort, "_LEAST_SAMPLE", 1000)
    rows = np.random.default_rng(2).normal(size=(20_000, 12)).round(2)
    write_csv("wide.csv", "", rows)
    write_csv("narrow.csv", "", rows[:, :4])
    np.save("wide.npy", rows)

    for file, k, words, refine in [
        ("wide.csv", 3, "Refined, ", Breathing()),
        ("narrow.csv", 3, "Refined on a sample of 5,000 rows", Breathing(sample=5000)),
        ("narrow.csv", 40, "Not refined", None),
        ("wide.npy", 3, "Not refined", None),
    ]:
        done = run(f"fit {file} -k {k} --no-renumber --json -")
        expected = KMeansClustering(k, refine=refine).fit(rows[:, :4] if "narrow" in file else rows)
        assert words in done.stderr
        assert json.loads(done.stdout)["centroids"] == expected.centroids.tolist()


def test_a_table_of_many_values_gets_fewer_starts_if_it_is_refined(monkeypatch):
    monkeypatch.setattr(effort, "_MOST_RESTARTED_VALUES", 3 * POINTS.size)
    assert "the best of 3 starts" in run("fit in.csv -k 3").stdout
    assert "the best of 10 starts" in run("fit in.csv -k 3 --no-refine").stdout


def test_one_column_gets_the_best_cuts():
    values = np.sort(POINTS[:40, 1])
    write_csv("one.csv", "", values)
    best = min(sum(part.var() * len(part) for part in np.split(values, cuts)) for cuts in combinations(range(1, 40), 2))
    assert fitted("one.csv -k 3")["cost"] == pytest.approx(best)
    assert "Solved" in run("fit one.csv -k 3").stderr
    for options in ("--policy random", "--bisect", "--equal-sizes", "--metric manhattan"):
        assert "Solved" not in run(f"fit one.csv -k 3 {options}").stderr


def test_a_latitude_and_a_longitude_are_measured_on_the_globe():
    Path("places.csv").write_text("lon,lat\n179,10\n-179,10\n179.5,10\n-179.5,10\n1,50\n-1,50\n")
    summary = fitted("places.csv -k 2")
    assert (summary["metric"], summary["columns"], summary["sizes"]) == ("haversine", ["lat", "lon"], [4, 2])
    assert fitted("places.csv -k 2 --metric haversine") == summary
    for options in ("--metric euclidean", "--standardize", "--log lat"):
        assert fitted(f"places.csv -k 2 {options}")["metric"] == "euclidean"


@pytest.mark.parametrize("command", ["choose-k in.csv --max-k 4", "compare in.csv -k 2 --seeds 1"])
def test_the_other_commands_prepare_columns_as_fit_does(command):
    assert "Standardized," in run(command).stderr
    assert "Taken as logarithms: income." in run(f"{command} --log income").stderr
