"""Next month's file: `predict` and `fit --start-from`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import fitted, run

from kmeans_engine import KMeansModel

PREPARED = "--categories region --log income --missing median"


def customers(seed, rows=600):
    rng = np.random.default_rng(seed)
    kind = rng.choice(3, rows, p=[0.5, 0.3, 0.2])
    return pd.DataFrame(
        {
            "age": (25 + 20 * kind + rng.normal(size=rows)).round(1),
            "region": np.array(["north", "south", "west"])[kind],
            "income": (20 * 3.0**kind * rng.lognormal(0, 0.1, rows)).round(2),
        }
    )


@pytest.fixture(autouse=True)
def months(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    customers(0).to_csv("may.csv", index=False)
    customers(1).to_csv("june.csv", index=False)


def test_predict_repeats_the_preparation():
    summary = fitted(f"may.csv -k 3 {PREPARED} --model m.npz")
    assert [cluster["region"] for cluster in summary["clusters"]] == ["north", "south", "west"]
    june = customers(1)
    june.loc[0, "income"] = np.nan
    june.loc[1, "region"] = None
    june.loc[2, "region"] = "east"
    expected = KMeansModel.load("m.npz").predict(june)
    june[["income", "region", "age"]].to_csv("june.csv", index=False)
    june.set_axis(["a", "b", "c"], axis=1).to_csv("renamed.csv", index=False)

    for file in ("june.csv", "renamed.csv --columns a,b,c"):
        run(f"predict m.npz {file} -o labels.npy")
        np.testing.assert_array_equal(np.load("labels.npy"), expected)
    run("predict m.npz june.csv --drop-missing -o labels.npy")
    np.testing.assert_array_equal(np.load("labels.npy"), [-1, -1, *expected[2:]])


@pytest.mark.parametrize("options", ["", PREPARED, "--metric manhattan"])
def test_a_refit_keeps_numbers_and_names(options):
    run(f"fit may.csv -k 3 --names young,middle,old --model m.npz {options}")
    old = KMeansModel.load("m.npz")
    june = customers(1).sort_values("age").tail(350)  # the old are now more than the young
    june.to_csv("june.csv", index=False)

    done = run("fit june.csv --start-from m.npz --model m.npz -o out.csv")

    new = KMeansModel.load("m.npz")
    assert "none was reseeded" in done.stderr
    assert pd.read_csv("out.csv")["cluster_name"].tolist() == [old.names[each] for each in old.predict(june)]
    assert (new.names, new.metric, new.preparation) == (old.names, old.metric, old.preparation)
    np.testing.assert_array_equal(new.scale, old.scale)
    assert new.sizes[0] < new.sizes[2]


def test_a_refit_says_which_numbers_are_reseeded_or_new():
    run("fit may.csv -k 3 --model m.npz")
    customers(1).query("age < 55").to_csv("june.csv", index=False)
    assert "now mean something else: 2." in run("fit june.csv --start-from m.npz").stderr
    assert "none was reseeded. New: 3, 4." in run("fit may.csv --start-from m.npz -k 5").stderr
    assert "below the model's 3 clusters" in run("fit absent.csv --start-from m.npz -k 2", status=1).stderr
    assert "would overwrite the input" in run("fit may.csv --start-from m.npz --json m.npz", status=1).stderr


def test_a_change_of_unit_does_not_pass_silently():
    run("fit may.csv -k 3 --model m.npz")
    assert "No drift in 600 rows" in run("predict m.npz june.csv").stderr
    june = customers(1)
    june.assign(income=june["income"] * 1000).to_csv("june.csv", index=False)
    assert "Drift in 600 rows" in run("predict m.npz june.csv -o out.csv --json drift.json").stderr
    assert json.loads(Path("drift.json").read_text())["drift"]["drifted"] is True
    assert "Drift in 600 rows" in run("fit june.csv --start-from m.npz").stderr


def test_predict_tells_of_values_that_training_did_not_see():
    Path("old.csv").write_text("x,kind\n" + "1.5,a\n2.5,b\n7.5,a\n9.5,b\n" * 50)
    Path("new.csv").write_text(Path("old.csv").read_text().replace("b", "c"))
    run("fit old.csv -k 2 --categories kind --model m.npz")
    assert json.loads(run("predict m.npz new.csv -o out.csv --json -").stdout)["drift"]["unseen"] == {"kind": 0.5}


def test_a_model_without_distances_says_what_it_lacks():
    KMeansModel([[25, 20], [65, 180]], columns=["age", "income"]).save("m.npz")
    assert "drift is not checked" in run("predict m.npz june.csv").stderr
    assert "--outlier-score needs" in run("predict m.npz absent.csv --outlier-score", status=1).stderr
    run("fit may.csv --start-from m.npz --model m.npz")
    assert "No drift" in run("predict m.npz june.csv --outlier-score").stderr


@pytest.mark.parametrize("command", ["fit may.csv -k 3 --model m.npz", "predict m.npz may.csv"])
def test_rows_carry_their_distance_and_outlier_score(command):
    run("fit may.csv -k 3 --model m.npz")
    run(f"{command} --distance --outlier-score -o out.csv")
    model = KMeansModel.load("m.npz")
    written = pd.read_csv("out.csv")
    np.testing.assert_allclose(written["distance"], model.nearest(customers(0))[1][:, 0], 1e-5)
    np.testing.assert_allclose(written["outlier_score"], model.outlier_scores(customers(0)), atol=1e-5)


def test_predict_keeps_limits_and_measures_from_the_cluster_given():
    run("fit may.csv -k 3 --model m.npz")
    run("predict m.npz june.csv --equal-sizes --distance -o out.csv")
    written = pd.read_csv("out.csv")
    distances = KMeansModel.load("m.npz").distances(customers(1))
    assert np.bincount(written["cluster"]).tolist() == [200, 200, 200]
    np.testing.assert_allclose(written["distance"], distances[np.arange(600), written["cluster"]], 1e-5)


def test_a_refit_can_keep_a_column_off_its_page_but_not_out_of_the_model():
    run("fit may.csv -k 3 --model m.npz")
    run("fit june.csv --start-from m.npz --exclude region --report r.html --no-stability")
    assert "north" not in Path("r.html").read_text("utf-8")
    assert "The model needs age" in run("fit june.csv --start-from m.npz --exclude age", status=1).stderr


def test_a_model_of_a_vector_column_takes_an_array():
    vectors = np.random.default_rng(0).normal(size=(50, 4))
    pd.DataFrame({"embedding": list(vectors)}).to_parquet("vectors.parquet")
    np.save("vectors.npy", vectors)
    run("fit vectors.parquet -k 3 --model m.npz -o fitted.npy")
    run("predict m.npz vectors.npy -o predicted.npy")
    np.testing.assert_array_equal(np.load("predicted.npy"), np.load("fitted.npy"))
