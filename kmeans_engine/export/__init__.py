"""A model as an ONNX graph, to be served without this package. It is imported only when a model is exported."""

try:
    import onnx as _onnx  # noqa: F401
except ImportError as error:
    raise ImportError('Exporting needs onnx; run `pip install ".[onnx]"` in a clone of kmeans_engine.') from error
