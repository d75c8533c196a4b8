"""A FastAPI app that predicts while it refits in the background.

    pip install fastapi gunicorn uvicorn-worker
    gunicorn examples.service:app --preload --workers 2 --worker-class uvicorn_worker.UvicornWorker
    curl localhost:8000/predict --json '{"points": [[9, 1]]}'
    curl localhost:8000/refit --json '{"points": [[1, 1], [11, 1], [1, 11]]}'

Worker processes share no memory, so the model's file is what they agree on: a refit replaces it
atomically, and each request uses whichever model is there. MODEL_PATH names it.
"""

import os
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
from fastapi import FastAPI, HTTPException
from pydantic import BaseModel

from kmeans_engine import FitCancelled, KMeansClustering, KMeansModel, warm_up

PATH = Path(os.environ.get("MODEL_PATH", "model.npz"))
refitting = threading.Lock()
stopping = threading.Event()


class Batch(BaseModel):
    points: list[list[float]]


@lru_cache(maxsize=1)
def load(inode: int, modified: int) -> KMeansModel:
    """The arguments serve only as the cache's key, so that a replaced file is read again."""
    return KMeansModel.load(PATH)


def current_model() -> KMeansModel:
    status = PATH.stat()
    return load(status.st_ino, status.st_mtime_ns)


def nearest(model: KMeansModel, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    try:
        return model.nearest(batch.points, workers=1)
    except ValueError as error:
        raise HTTPException(422, str(error)) from None


def refit_and_save(model: KMeansModel, batch: Batch) -> None:
    """`from_model` keeps the clusters' ids, names and scaling, and one worker leaves CPUs for the requests."""
    try:
        clustering = KMeansClustering.from_model(model, workers=1)
        with suppress(FitCancelled):
            clustering.fit(batch.points, cancel=stopping).model.save(PATH)
    finally:
        refitting.release()


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    yield
    stopping.set()


warm_up()  # with --preload, once for all workers
if not PATH.exists():
    KMeansClustering(3).fit(np.random.default_rng(0).normal([[0, 0], [10, 0], [0, 10]] * 100)).model.save(PATH)
app = FastAPI(lifespan=lifespan)


@app.post("/predict")
def predict(batch: Batch) -> dict[str, object]:
    ids, distances = nearest(current_model(), batch)
    return {"clusters": ids.ravel().tolist(), "distances": distances.ravel().tolist(), "worker": os.getpid()}


@app.post("/refit", status_code=202)
def refit(batch: Batch) -> None:
    """Fit the model to these points. Of two workers that refit at once, the later to finish wins."""
    model = current_model()
    nearest(model, batch)  # refuses bad points while there is still someone to tell
    if len(np.unique(batch.points, axis=0)) < len(model.centroids):
        raise HTTPException(422, f"Send at least {len(model.centroids)} distinct points, one for each cluster.")
    if not refitting.acquire(blocking=False):
        raise HTTPException(409, "A refit is running; try again later.")
    threading.Thread(target=refit_and_save, args=(model, batch), daemon=False).start()
