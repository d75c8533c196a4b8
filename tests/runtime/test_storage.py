"""Model files and pickles. The files in tests/files were written in format version 1: never write them again."""

import io
import os
import pickle
import re
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from oracle import bits
from processes import PATIENCE, posix_only, started
from scipy import sparse

from kmeans_engine import GivenCentroids, KMeansClustering, KMeansModel, SizeLimits, StreamingKMeans
from kmeans_engine.runtime import storage

FILES = Path(__file__).parents[1] / "files"
POINTS = np.random.default_rng(0).normal(size=(300, 3)) * [1, 10, 1e4]
MODEL = KMeansModel([[0.5, 100], [10.5, -3]], [2, 0.25], sizes=[3, 4], radii=[0.5, 1.5], columns=["größe", "a, b"])


def facts(model):
    arrays = model.centroids, model.scale, model.sizes, model.radii
    return [None if array is None else (array.dtype, array.tolist()) for array in arrays], model.columns


def saved(thing):
    thing.save(file := io.BytesIO())
    return file.getvalue()


def altered(name="model-1.npz", save=np.savez, **changes):
    """A version 1 file with some entries changed, or dropped where they are None."""
    with np.load(FILES / name) as entries:
        save(
            file := io.BytesIO(),
            **{key: value for key, value in (dict(entries) | changes).items() if value is not None},
        )
    return file


def test_version_1_files_still_load():
    assert facts(KMeansModel.load(FILES / "model-1.npz")) == facts(MODEL)
    stream = StreamingKMeans.load(FILES / "stream-1.npz")
    assert (stream.k, stream.decay, stream.model.centroids.tolist()) == (2, 0.5, [[1], [11]])
    assert (stream.model.sizes.tolist(), stream.model.radii.tolist()) == ([2, 2], [1, 1])
    assert stream.update([[3.0]]).model.centroids.tolist() == [[2], [11]]
    assert stream.weights.tolist() == [2, 1]


def test_the_docs_name_every_entry():
    page = (Path(__file__).parents[2] / "docs/model-files.md").read_text("utf-8")
    fullest = KMeansClustering(2, prepare={"missing": "mean"}).fit(POINTS).model.with_names(["a", "b"])
    few_columns = StreamingKMeans(2).update(sparse.eye_array(4, 100_000, format="csr"))
    things = MODEL, fullest, StreamingKMeans.from_model(fullest), few_columns
    written = {name for thing in things for name in np.load(io.BytesIO(saved(thing)))}
    assert written == set(re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (`.*?) \|", page, re.MULTILINE))))


def test_models_come_back_the_same_from_paths_files_and_pickles(tmp_path):
    for model in (MODEL, KMeansModel([[1.0]]), KMeansClustering(4, standardize=True).fit(POINTS).model):
        model.save(path := tmp_path / ("😀" * 60))
        assert list(tmp_path.iterdir()) == [path]
        with open(path, "rb") as file:
            copies = [KMeansModel.load(source) for source in (path, str(path), file, io.BytesIO(saved(model)))]
            assert not file.closed
        for copy in (*copies, pickle.loads(pickle.dumps(model))):
            assert facts(copy) == facts(model)
            assert not copy.centroids.flags.writeable


def test_settings_and_results_pickle():
    for policy in ("random", GivenCentroids(POINTS[:4])):
        clustering = KMeansClustering(4, policy=policy, stop="moving-rate(0.01) | max-iterations(9)", standardize=True)
        result = clustering.fit(POINTS)
        result.clusters, result.model.predict(np.tile(POINTS, (9, 1)))  # fills their caches
        settings, copy = pickle.loads(pickle.dumps((clustering, result)))
        assert settings == clustering
        assert bits(copy) == bits(settings.fit(POINTS)) == bits(result)
        assert (facts(copy.model), copy.stop_reason) == (facts(result.model), result.stop_reason)
        assert [len(list(cluster)) for cluster in copy.clusters.values()] == result.sizes.tolist()


def test_a_file_cut_anywhere_is_refused():
    content = saved(MODEL)
    for length in range(len(content)):
        with pytest.raises(ValueError, match="cut short"):
            KMeansModel.load(io.BytesIO(content[:length]))


@pytest.mark.parametrize("flipped", [0x01, 0xC0])
def test_a_damaged_byte_is_refused_or_harmless(flipped):
    content, outcomes = saved(MODEL), []
    for at, byte in enumerate(content):
        try:
            outcomes.append(
                facts(KMeansModel.load(io.BytesIO(content[:at] + bytes([byte ^ flipped]) + content[at + 1 :])))
            )
        except ValueError as error:
            outcomes.append(str(error).partition(":")[0])
    refused = "The file cannot be loaded as a kmeans_engine model"
    assert [outcome for outcome in outcomes if outcome not in (refused, facts(MODEL))] == []


def test_a_damaged_header_of_a_long_entry_is_refused():
    """Its checksum is not reached until the entry has been read."""
    content = saved(KMeansModel(POINTS))
    start = content.index(b"{'descr': '<f8', 'fortran_order': False, 'shape': (300")
    for at in range(start, content.index(b"}", start) + 1):
        with pytest.raises(ValueError, match="damaged"):
            KMeansModel.load(io.BytesIO(content[:at] + b"[" + content[at + 1 :]))


@pytest.mark.parametrize("header", [b"'<,8'", b"'<O8'", b"-'<f'"])
def test_a_senseless_header_under_a_right_checksum_is_refused(header):
    np.save(entry := io.BytesIO(), MODEL.scale)
    with zipfile.ZipFile(file := altered(scale=None), "a") as archive:
        archive.writestr("scale.npy", entry.getvalue().replace(b"'<f8'", header))
    with pytest.raises(ValueError, match="damaged"):
        KMeansModel.load(file)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format": None}, "no entry 'format'"),
        ({"format": "other"}, "format is 'other'"),
        ({"version": 3}, "version is 3.*Upgrade"),
        ({"names": ["one"]}, "1 names for 2 clusters"),
        ({"version": "one"}, "version='one' is not a whole number"),
        ({"version": [1, 1]}, "version must be a single value"),
        ({"sizes": [1e19, 1]}, "sizes must be numbers of rows"),
        ({"scale": [1e308, 1]}, "pass the range of float64"),
        ({"centroids": 1.0}, "centroids has shape"),
        ({"encoding": "{"}, "encoding must be the JSON"),
        ({"encoding": "[" * 5000}, "encoding must be the JSON"),
        ({"encoding": '{"preparation": {"log": "x"}, "named": true, "columns": []}'}, "that its preparation names"),
        ({"encoding": '{"preparation": {}, "named": true, "columns": []}'}, "gives 0 coordinates"),
        ({"encoding": '{"preparation": {}, "named": true, "columns": [7]}'}, "encoding must be the JSON"),
        ({"metric": "chebyshev"}, "chebyshev"),
        ({"centroids": None}, "no entry 'centroids'"),
        ({"centroids": [[np.nan, 1], [2, 3]]}, "centroids has NaN"),
        ({"centroids": np.array([[1, None]])}, "centroids.npy"),
        ({"scale": [1.0]}, "scale must be 2"),
        ({"radii": [-1, 1]}, "radii must be 2"),
        ({"columns": [1, 2]}, "columns must be 2 strings"),
        ({"save": np.savez_compressed, "centroids": np.zeros((10**5, 2))}, "uncompressed"),
    ],
)
def test_foreign_newer_and_senseless_models_are_refused(changes, cause):
    with pytest.raises(ValueError, match=cause):
        KMeansModel.load(altered(**changes))


@pytest.mark.parametrize(
    "changes", [{"k": 1}, {"decay": 2.0}, {"idle": None}, {"weights": [1.0]}, {"weights": [1.7e308] * 2}]
)
def test_senseless_streams_are_refused(changes):
    with pytest.raises(ValueError, match=f"kmeans_engine stream: .*{next(iter(changes))}"):
        StreamingKMeans.load(altered("stream-1.npz", **changes))


@pytest.mark.parametrize("changes", [{"costs": [1.7e308] * 2}, {"costs": [1.0] * 2, "weights": [5e-324] * 2}])
def test_a_stream_whose_costs_pass_float64_is_refused(changes):
    with pytest.raises(ValueError, match="costs pass the range of float64"):
        StreamingKMeans.load(altered("stream-1.npz", **changes))


@pytest.mark.parametrize(
    "changes",
    [
        {"weights": [1.7e308, 1.7e308]},
        {"sizes": [1, 1], "radii": [1e200, 1]},
        {"weights": [0, 1], "radii": [1e308, 1]},
        {"weights": [1e300, 1], "radii": [1e5, 1]},
    ],
)
def test_a_model_whose_totals_pass_float64_opens_but_starts_no_stream(changes):
    model = KMeansModel.load(altered(**changes))
    assert model.predict(model.centroids).tolist() == [0, 1]
    with pytest.raises(ValueError, match="weights and costs pass the range of float64"):
        StreamingKMeans.from_model(model)


def test_a_model_of_vast_centroids_gives_a_result_or_an_error():
    model = KMeansModel([[1e152, 1e152], [0, 0], [1, 1]])
    points = np.random.default_rng(0).random((300, 2))
    assert np.bincount(model.assign(points, SizeLimits(50, 200)))[0] == 50
    with pytest.raises(ValueError, match="cost passes the range of float64"):
        model.cost(points, np.full(300, 1e308))


def test_a_pickle_is_refused_by_name(tmp_path):
    (path := tmp_path / "model.npz").write_bytes(pickle.dumps(MODEL))
    with pytest.raises(ValueError, match=r"model\.npz cannot be loaded.*not an \.npz file"):
        KMeansModel.load(path)


def test_an_oversized_file_is_neither_written_nor_read(monkeypatch, tmp_path):
    with (
        zipfile.ZipFile(boastful := altered(centroids=None), "a") as archive,
        archive.open("centroids.npy", "w") as entry,
    ):
        np.lib.format.write_array_header_1_0(entry, {"descr": "<f8", "fortran_order": False, "shape": (10**12, 2)})
    with pytest.raises(ValueError, match="does not hold the array"):
        KMeansModel.load(boastful)
    monkeypatch.setattr(storage, "MOST_BYTES", 1000)
    for refused in (lambda: KMeansModel.load(FILES / "model-1.npz"), lambda: MODEL.save(tmp_path / "model.npz")):
        with pytest.raises(ValueError, match="limit for a file is 1,000"):
            refused()
    assert list(tmp_path.iterdir()) == []


def test_the_wrong_kind_of_argument_is_named():
    for wrong in (io.StringIO(), saved(MODEL), None):
        for method in (KMeansModel.load, MODEL.save):
            with pytest.raises(TypeError, match="path or a binary file"):
                method(wrong)


def test_a_missing_folder_is_reported_with_the_path_that_was_given(tmp_path):
    for method in (KMeansModel.load, MODEL.save):
        with pytest.raises(FileNotFoundError) as caught:
            method(tmp_path / "missing/model.npz")
        assert caught.value.filename == str(tmp_path / "missing/model.npz")


def test_a_failed_save_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError("No space left on device")

    MODEL.save(path := tmp_path / "model.npz")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        KMeansModel(POINTS).save(path)
    assert (list(tmp_path.iterdir()), facts(KMeansModel.load(path))) == ([path], facts(MODEL))


def test_a_reader_or_a_kill_always_finds_a_whole_file(tmp_path):
    script = """
import itertools, sys, numpy, kmeans_engine
for model in itertools.cycle([kmeans_engine.KMeansModel(numpy.full((2000, 100), value)) for value in (1, 2)]):
    model.save(sys.argv[1])
    print(flush=True)
"""
    with started("-c", script, path := tmp_path / "model.npz") as writer:
        writer.stdout.readline()
        found = {KMeansModel.load(path).centroids.mean() for _ in range(100)}
        while len(list(tmp_path.iterdir())) == 1 and writer.poll() is None:  # until it is in the middle of a save
            pass
        writer.kill()
        writer.wait(PATIENCE)
    assert found | {KMeansModel.load(path).centroids.mean()} <= {1, 2}


@posix_only
def test_a_save_keeps_links_permissions_and_the_owner(tmp_path):
    (path := tmp_path / "model.npz").touch(0o600)
    os.chown(path, owner := os.getuid() or 12345, -1)
    (link := tmp_path / "current").symlink_to(path)
    MODEL.save(link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777, path.stat().st_uid) == (True, 0o600, owner)
    assert facts(KMeansModel.load(path)) == facts(MODEL)


@posix_only
def test_a_pipe_is_written_to_and_read_from_but_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        pool.submit(MODEL.save, pipe)
        assert facts(KMeansModel.load(pipe)) == facts(MODEL)
    assert pipe.is_fifo()
