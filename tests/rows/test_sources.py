"""Blocks and memory maps give the bits that the whole array gives."""

import io
import tempfile
import tracemalloc

import numpy as np
import pytest

from kmeans_engine import KMeansClustering, KMeansModel, MaxIterations
from kmeans_engine.rows import sources

POINTS = np.random.default_rng(0).random((20_000, 8), np.float32)
CLUSTERING = KMeansClustering(16, stop=MaxIterations(8))


@pytest.fixture(params=[2**27, 1000], ids=["in memory", "on disk"])
def spooling(request, monkeypatch, tmp_path):
    monkeypatch.setattr(sources, "MOST_BYTES_IN_MEMORY", request.param)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def assert_same_bits(points, whole=POINTS):
    result, expected = CLUSTERING.fit(points), CLUSTERING.fit(whole)
    assert result.centroids.tobytes() == expected.centroids.tobytes()
    assert result.labels.tobytes() == expected.labels.tobytes()
    assert result.cost == expected.cost


@pytest.mark.parametrize("kind", [iter, list, tuple])
def test_the_cuts_between_blocks_do_not_show(kind, spooling, tmp_path):
    assert_same_bits(kind([POINTS[:0], POINTS[:3], POINTS[3:]]))
    assert list(tmp_path.iterdir()) == []


def test_a_source_may_reuse_its_buffer(spooling):
    def blocks():
        buffer = np.empty((1000, 8), np.float32)
        for block in np.split(POINTS, 20):
            buffer[:] = block
            yield buffer

    assert_same_bits(blocks())


def test_blocks_of_mixed_types_lose_no_digits(spooling):
    blocks = [POINTS[:5000], POINTS[5000:9000] + np.float64(1e-9), POINTS[9000:]]
    assert_same_bits(iter(blocks), np.concatenate(blocks))


@pytest.mark.parametrize(("dtype", "order"), [("f4", "C"), ("f4", "F"), (">f8", "C"), ("u1", "C"), ("i8", "F")])
def test_a_memory_map_is_never_loaded_whole(dtype, order, tmp_path, monkeypatch):
    whole = (POINTS * 200).astype(dtype, order=order)
    np.save(tmp_path / "points.npy", whole)
    mapped = np.load(tmp_path / "points.npy", mmap_mode="r")
    monkeypatch.setattr(sources, "MOST_BYTES_IN_MEMORY", 1000)
    monkeypatch.setattr(sources, "_SLICE_VALUES", 1000)

    tracemalloc.start()
    sources.in_one_piece(mapped)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < POINTS.nbytes / 8 + io.DEFAULT_BUFFER_SIZE
    assert_same_bits(mapped, whole)


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ([], "no rows"),
        ([POINTS[:0]], "no rows"),
        ([POINTS, POINTS[:, :3]], "3 columns in block 1, but 8"),
        ([POINTS[0]], r"shape \(8,\) in block 0"),
        ([POINTS[:50], [[np.nan] * 8]], "NaN.* in row 50"),
    ],
)
def test_a_bad_source_is_named(blocks, message):
    with pytest.raises(ValueError, match=message):
        CLUSTERING.fit(iter(blocks))


def test_a_model_reads_the_sources_that_a_fit_does(tmp_path):
    points = np.random.default_rng(0).integers(100, size=(500_000, 16), dtype=np.int32)
    np.save(tmp_path / "points.npy", points)
    model = KMeansModel(points[:5])
    labels = model.predict(points)
    np.testing.assert_array_equal(model.predict(iter(np.array_split(points, 7))), labels)
    tracemalloc.start()
    mapped = model.predict(np.load(tmp_path / "points.npy", mmap_mode="r"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(mapped, labels)
    assert peak < 8 * points.size
