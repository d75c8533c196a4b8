"""`Dataset` lives in tables/."""

from kmeans_engine.tables.dataset import Dataset as Dataset
