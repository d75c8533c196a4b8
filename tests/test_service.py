"""examples/service.py under gunicorn, on a loopback socket that the test opens."""

import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import numpy as np
import pytest
from oracle import squares
from processes import PATIENCE, posix_only, started

from kmeans_engine import GivenCentroids, KMeansClustering, KMeansModel

pytestmark = posix_only

QUERIES = np.random.default_rng(0).normal(5, 5, (50, 2))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("service") / "model.npz"


@pytest.fixture(scope="module")
def post(path):
    def post(route, points):
        with closing(HTTPConnection(*address, timeout=PATIENCE)) as connection:
            body = json.dumps({"points": points}, default=np.ndarray.tolist)
            connection.request("POST", route, body, {"Content-Type": "application/json"})
            response = connection.getresponse()
            return response.status, json.load(response)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        address, number = listener.getsockname(), listener.fileno()
        command = "-m gunicorn examples.service:app --preload --workers 2 --worker-class uvicorn_worker.UvicornWorker"
        places = {"MODEL_PATH": path, "HOME": path.parent, "XDG_RUNTIME_DIR": path.parent}
        with started(*command.split(), f"--bind=fd://{number}", cwd=path.parent, pass_fds=[number], **places) as server:
            listener.close()
            assert post("/predict", QUERIES)[0] == 200
            yield post
            server.terminate()
            _, log = server.communicate(timeout=PATIENCE)
            assert (server.returncode, "Traceback" in log) == (0, False), log


def test_every_answer_is_right_while_the_model_is_swapped(post, path):
    generations, answers, done = [KMeansModel.load(path).centroids], [], threading.Event()
    rng = np.random.default_rng(1)
    batches = [rng.normal([[0, 0], [10, 0], [0, 10]] * 5000) + shift for shift in (1, 2, 3)]
    for batch in batches:
        generations.append(KMeansClustering(3, policy=GivenCentroids(generations[-1])).fit(batch).centroids)
    tables = [np.sqrt(squares(QUERIES, centroids)) for centroids in generations]
    right = [(table.argmin(axis=1).tolist(), table.min(axis=1).tolist()) for table in tables]

    def keep_asking():
        while not done.is_set():
            oldest_allowed = max(generation for _, generation in [(0, 0), *answers[-20:]])
            status, answer = post("/predict", QUERIES)
            assert status == 200
            answers.append((answer["worker"], generation := right.index((answer["clusters"], answer["distances"]))))
            assert generation >= oldest_allowed

    def wait_for_both_workers(generation):
        deadline = time.monotonic() + PATIENCE
        while len({worker for worker, seen in answers if seen == generation}) < 2:
            assert time.monotonic() < deadline
            assert [client.exception() for client in clients if client.done()] == []
            time.sleep(0.05)

    with ThreadPoolExecutor(4) as pool:
        clients = [pool.submit(keep_asking) for _ in range(4)]
        try:
            wait_for_both_workers(0)
            for generation, batch in enumerate(batches, 1):
                assert post("/refit", batch)[0] == 202
                wait_for_both_workers(generation)
        finally:
            done.set()
    assert [client.exception() for client in clients] == [None] * 4


def test_bad_points_are_refused_and_leave_the_model_alone(post, path):
    before = path.read_bytes()
    for route in ("/predict", "/refit"):
        for points, cause in ([[1, 2, 3]], "3 columns"), ([[1, np.nan]], "NaN"), ([], "no rows"):
            status, answer = post(route, points)
            assert (status, cause in answer["detail"]) == (422, True)
    assert post("/refit", [[1, 2]] * 9)[0] == 422
    assert path.read_bytes() == before
