"""`save` and `load`, through Spark, so to any file system that it reaches. All goes in MLlib's one JSON file."""

from typing import Any, Self

from pyspark.ml.util import DefaultParamsReader, DefaultParamsWriter, MLReadable, MLReader, MLWritable, MLWriter
from pyspark.sql.utils import is_remote

from kmeans_engine.convergence.criteria import as_criterion
from kmeans_engine.engine.policy import as_policy
from kmeans_engine.spark.params import KMeansParams


class Saved(KMeansParams, MLWritable, MLReadable[Any]):
    """Parameters, and whatever else a subclass has, as text. Nothing is pickled."""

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

    def _contents(self) -> dict[str, str]:
        """What there is to save besides the parameters."""
        raise NotImplementedError

    @classmethod
    def _from_contents(cls, contents: dict[str, Any]) -> Self:
        return cls()


class _Writer(MLWriter):
    def __init__(self, instance: Saved) -> None:
        super().__init__()
        self._instance = instance
        self._contents = instance._contents()  # any refusal comes before an overwrite

    def saveImpl(self, path: str) -> None:
        params = self._instance._texts()
        DefaultParamsWriter.saveMetadata(self._instance, path, self.sparkSession, self._contents, params)

    def _handleOverwrite(self, path: str) -> None:
        if is_remote():  # the inherited way needs a JVM in this process
            from pyspark.ml.connect.readwrite import RemoteMLWriter

            RemoteMLWriter.handleOverwrite(path, True)
        else:
            super()._handleOverwrite(path)


class _Reader(MLReader[Any]):
    def __init__(self, kind: type[Saved]) -> None:
        super().__init__()
        self._kind = kind

    def load(self, path: str) -> Saved:
        saved = DefaultParamsReader.loadMetadata(path, self.sparkSession)
        if saved["class"] != (wanted := f"{self._kind.__module__}.{self._kind.__name__}"):
            raise ValueError(f"{path} holds a {saved['class']}, not a {wanted}; load it with that class.")
        instance = self._kind._from_contents(saved)._resetUid(saved["uid"])
        DefaultParamsReader.getAndSetParams(instance, saved)
        return instance
