"""`save` and `load`, through Spark, so to any file system that it reaches. The folders are those of MLlib."""

import io
import json
import zlib
from typing import Any, ClassVar, Self

from pyspark.ml.util import DefaultParamsReader, DefaultParamsWriter, MLReadable, MLReader, MLWritable, MLWriter
from pyspark.sql import DataFrame, SparkSession

from kmeans_engine.convergence.criteria import as_criterion
from kmeans_engine.engine.policy import as_policy
from kmeans_engine.model import KMeansModel
from kmeans_engine.spark import wire
from kmeans_engine.spark.params import SharedParams


class Saved(SharedParams, MLWritable, MLReadable[Any]):
    """Parameters, and whatever else a subclass has. Nothing is pickled."""

    _MLLIB_CLASS: ClassVar[str | None] = None  # whose saved form can be loaded too

    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader[Any]:
        return _Reader(cls)

    def _texts(self) -> dict[str, Any]:
        """The parameters that were set, with a policy or a rule in its text form."""
        params = {param.name: value for param, value in self._paramMap.items()}
        for name, convert in (("policy", as_policy), ("stop", as_criterion)):
            if not isinstance(params.get(name), str | None):
                params[name] = str(convert(params[name]))
        return params

    def _contents(self) -> bytes:
        """What there is to save besides the parameters."""
        return b""

    @classmethod
    def _from_saved(cls, spark: SparkSession, path: str, metadata: dict[str, Any]) -> Self:
        return cls()


def read_data(spark: SparkSession, path: str) -> DataFrame:
    return spark.read.parquet(f"{path}/data")


def model_bytes(model: KMeansModel) -> bytes:
    model.save(file := io.BytesIO())
    return zlib.compress(file.getbuffer(), 1)


def read_model(spark: SparkSession, path: str) -> KMeansModel:
    """The model whose `model_bytes` were saved as contents."""
    pieces = sorted(read_data(spark, path).collect())
    return KMeansModel.load(io.BytesIO(zlib.decompress(b"".join(piece for _, piece in pieces))))


class _Writer(MLWriter):
    """It uses DataFrames alone, which every version and every kind of session has."""

    def __init__(self, instance: Saved) -> None:
        super().__init__()
        self._instance = instance
        self._contents = instance._contents()  # any refusal comes before an overwrite

    def saveImpl(self, path: str) -> None:
        spark = self.sparkSession
        metadata = DefaultParamsWriter._get_metadata_to_save(self._instance, spark, None, self._instance._texts())
        if self._contents:
            pieces = spark.createDataFrame(list(enumerate(wire.cut(self._contents))), "place int, piece binary")
            pieces.write.parquet(f"{path}/data")
        spark.createDataFrame([(metadata,)], "value string").coalesce(1).write.text(f"{path}/metadata")

    def _handleOverwrite(self, path: str) -> None:
        """Writing no rows in partitions empties the folder."""
        nothing = self.sparkSession.range(0).selectExpr("id", "'' value")
        nothing.write.partitionBy("id").mode("overwrite").option("partitionOverwriteMode", "static").text(path)


class _Reader(MLReader[Any]):
    def __init__(self, kind: type[Saved]) -> None:
        super().__init__()
        self._kind = kind

    def load(self, path: str) -> Saved:
        saved = json.loads(self.sparkSession.read.text(f"{path}/metadata").collect()[0][0])
        wanted = f"{self._kind.__module__}.{self._kind.__name__}"
        if saved["class"] not in (wanted, self._kind._MLLIB_CLASS):
            raise ValueError(f"{path} holds a {saved['class']}, not a {wanted}; load it with that class.")
        instance = self._kind._from_saved(self.sparkSession, path, saved)._resetUid(saved["uid"])
        for part in ("paramMap", "defaultParamMap"):  # a later Spark may have more parameters than this one
            saved[part] = {name: value for name, value in saved[part].items() if instance.hasParam(name)}
        DefaultParamsReader.getAndSetParams(instance, saved)
        return instance
