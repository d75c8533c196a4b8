"""Mixed tables: categories, missing values and logarithms."""

import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.sparse import csr_array

from kmeans_engine import BisectingKMeansClustering, KMeansClustering, KMeansModel, Preparation, StreamingKMeans

PREPARE = Preparation(categories=["region", "member"], missing="median", log=["income"])


def shop(seed=0, n=300):
    rng = np.random.default_rng(seed)
    group = rng.integers(3, size=n)
    frame = pd.DataFrame(
        {
            "income": np.exp(rng.normal(8 + group, 0.3)),
            "region": np.where(rng.random(n) < 0.9, np.take(["north", "south", "west"], group), "north"),
            "age": rng.normal(30 + 15 * group, 4),
            "member": group == 1,
        }
    )
    frame.loc[:9, "age"] = np.nan
    frame.loc[20:24, "region"] = None
    return frame


def by_hand(frame, *, standardize):
    """The coordinates and their scale, in pandas."""
    numbers = pd.DataFrame({"log(income)": np.log1p(frame.income), "age": frame.age.fillna(frame.age.median())})
    kinds = {"region": frame.region.fillna(frame.region.mode()[0]), "member": frame.member.astype(str).str.lower()}
    coordinates = numbers.join(pd.get_dummies(pd.DataFrame(kinds), prefix_sep="=", dtype=float))
    deviation = 1.0 if standardize else numbers.var(ddof=0).mean() ** 0.5
    scale = pd.Series(deviation * (2 / np.pi) ** 0.5, coordinates.columns)
    scale[numbers.columns] = 1 / numbers.std(ddof=0) if standardize else 1.0
    return coordinates, scale


@pytest.fixture(scope="module")
def fitted():
    return KMeansClustering(3, prepare=PREPARE, standardize=True, stop="unchanged-centroids", restarts=3).fit(shop())


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("kind", [KMeansClustering, BisectingKMeansClustering])
def test_rows_are_measured_as_when_encoded_by_hand(kind, standardize):
    result = kind(4, prepare=PREPARE, standardize=standardize).fit(shop())

    coordinates, scale = by_hand(shop(), standardize=standardize)
    names = list(result.model.encoding.coordinates)
    assert sorted(names) == sorted(coordinates.columns)
    squares = (((coordinates[names].to_numpy()[:, None] - result.centroids) * scale[names].to_numpy()) ** 2).sum(axis=2)
    np.testing.assert_array_equal(result.labels, squares.argmin(axis=1))
    np.testing.assert_allclose(result.model.distances(shop()) ** 2, squares)
    assert result.model.standardized == standardize


def test_centres_in_the_tables_own_terms(fitted):
    centres = fitted.model.encoding.centres(fitted.centroids)
    frame = shop().fillna({"region": shop().region.mode()[0]})
    for id_, rows in frame.groupby(fitted.labels):
        shares = rows.region.value_counts(normalize=True)
        assert centres["region"][id_] == (shares.index[0], pytest.approx(shares.iloc[0]))
        assert centres["income"][id_] == pytest.approx(np.expm1(np.log1p(rows.income).mean()))


@pytest.mark.parametrize(
    "form",
    [
        pa.Table.from_pandas,
        pl.from_pandas,
        lambda frame: pl.from_pandas(frame).cast({"region": pl.Categorical}),
        lambda frame: frame.astype({"region": "category"}),
        pd.DataFrame.convert_dtypes,
    ],
)
def test_every_kind_of_frame_gives_the_same_model(fitted, form):
    settings = KMeansClustering(3, prepare=PREPARE, standardize=True, stop="unchanged-centroids", restarts=3)
    assert settings.fit(form(shop())).model.encoding == fitted.model.encoding
    np.testing.assert_array_equal(fitted.model.predict(form(shop())), fitted.labels)


def test_a_saved_model_treats_later_rows_alike(fitted):
    file = io.BytesIO()
    fitted.model.save(file)
    model = KMeansModel.load(file)
    later = shop()[::-1][["member", "age", "region", "income"]].assign(note=[{}, 1, "a"] * 100)

    assert model == fitted.model == pickle.loads(pickle.dumps(model))
    assert (model.preparation, model.columns) == (PREPARE, ("income", "region", "age", "member"))
    assert np.load(io.BytesIO(file.getvalue()))["version"] == 2
    np.testing.assert_array_equal(model.predict(later), fitted.labels[::-1])


def test_one_row_in_any_form(fitted):
    for place in (0, 22, 50):
        row = shop().iloc[place]
        expected = fitted.model.distances(shop())[place]
        for form in (row, row.to_dict(), row.to_list(), {"extra": 1, **row[::-1].to_dict()}):
            np.testing.assert_allclose(fitted.model.distances(form), expected)


def test_other_spellings_of_a_value_match():
    table = pd.DataFrame({"code": ["007", "12", "Köln", "true", "a", "A"]})
    encoding = KMeansClustering(1, prepare=Preparation("code")).fit(table).model.encoding
    for given, value in [(7, "007"), (12.0, "12"), (" KÖLN ", "Köln"), (True, "true"), ("a", "a"), ("A", "A")]:
        assert np.compress(encoding.encode({"code": given}), encoding.coordinates).tolist() == [f"code={value}"]


def test_a_category_that_differs_counts_as_the_mean_gap_of_a_standardized_column():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(5, 30, 20_000), "c": rng.choice(["a", "b"], 20_000)})
    model = KMeansClustering(1, prepare=Preparation(["c"]), standardize=True).fit(table).model
    rows = model.encoding.encode(table) * model.scale
    gaps = np.diff(rows, axis=0)
    assert np.linalg.norm(gaps[:, 1:], axis=1).max() == pytest.approx(np.abs(gaps[:, 0]).mean(), rel=0.02)


def test_an_unseen_value_is_equally_far_from_all():
    model = KMeansClustering(3, prepare=Preparation(["c"])).fit(pd.DataFrame({"c": list("aaaabbc")})).model
    assert model.distances({"c": "z"}).tolist() == [1, 1, 1]
    assert sorted(model.distances({"c": "a"}) ** 2) == pytest.approx([0, 2, 2])


@pytest.mark.parametrize("missing", ["mean", "median"])
def test_weights_count_as_repeated_rows(missing):
    frame = shop(n=40)
    weights = np.random.default_rng(0).integers(4, size=40)
    settings = KMeansClustering(1, prepare=Preparation(["region", "member"], missing, ["income"]))

    weighted = settings.fit(frame, weights).model
    repeated = settings.fit(frame.loc[frame.index.repeat(weights)]).model

    np.testing.assert_allclose(weighted.distances(frame), repeated.distances(frame))


def test_an_array_has_columns_by_number():
    rows = np.array([[0, 7], [np.nan, 7], [-9, 8], [-99, np.nan]])
    model = KMeansClustering(1, prepare=Preparation([1], "mean", [0])).fit(rows).model
    assert model.columns is None
    np.testing.assert_allclose(model.centroids, [[-np.log(10), 0.75, 0.25]])
    named = model.with_columns(["debt", "kind"])
    assert named.distances({"kind": 8, "debt": -9}) == model.distances([-9, 8])


def test_refits_and_streams_keep_the_preparation(fitted):
    later = shop(1).replace({"region": {"west": "east"}})
    stream = StreamingKMeans.from_model(fitted.model).update(later)
    file = io.BytesIO()
    stream.save(file)

    for model in (KMeansClustering.from_model(fitted.model).fit(later).model, StreamingKMeans.load(file).model):
        assert model.encoding == fitted.model.encoding
        np.testing.assert_array_equal(model.scale, fitted.model.scale)
        assert (model.predict(shop()) == fitted.labels).mean() > 0.95


@pytest.mark.parametrize(
    ("prepare", "table", "cause"),
    [
        (Preparation(["region", "member"]), shop(), "missing value in row 20, column 'region'.*missing=\"mean\""),
        (Preparation(), shop()[["age"]], "missing value in row 0, column 'age'"),
        (Preparation(missing="mean"), shop(), r"'region'.*not numbers.*categories=\['region'\]"),
        (Preparation(["Region"]), shop(), "'Region' that points lacks.*'region'"),
        (Preparation(missing="mean"), shop()[["age"]][:5], "'age' of points has no value"),
        (Preparation(log=[0]), [[1.0], [np.inf]], "infinity in row 1"),
        (Preparation([0]), np.arange(1001)[:, None], "1,001 different values"),
        (Preparation(), csr_array(np.eye(2)), "pass a frame"),
        (Preparation(["a"]), pl.DataFrame({"a": [[1], [2]]}), "not categories"),
    ],
)
def test_bad_tables_are_refused(prepare, table, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        KMeansClustering(1, prepare=prepare).fit(table)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"prepare": {"missing": "drop"}}, "missing='drop'"),
        ({"prepare": {"categories": ["a"], "log": ["a"]}}, "both"),
        ({"prepare": {"log": True}}, "does not name columns"),
        ({"prepare": True}, "not a preparation"),
        ({"prepare": {"categories": ["a"]}, "metric": "cosine"}, "do not go together"),
    ],
)
def test_bad_settings_are_refused(settings, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        KMeansClustering(1, **settings)
