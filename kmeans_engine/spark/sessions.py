"""What differs from one Spark session to another."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from pyspark import StorageLevel
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

logger = logging.getLogger("kmeans_engine")

_ENCRYPTION = "spark.io.encryption.enabled"


def is_connect(spark: SparkSession) -> bool:
    return type(spark).__module__.startswith("pyspark.sql.connect")


def may_encrypt(spark: SparkSession) -> bool:
    """Whether Spark encrypts its own files, or might. A Connect service can hide a setting, so only "false" counts."""
    try:
        if is_connect(spark):
            setting = spark.conf.get(_ENCRYPTION, None)
        else:
            setting = spark.sparkContext.getConf().get(_ENCRYPTION, "false")
    except PySparkException:
        return True
    return str(setting).strip().lower() != "false"


def persisted(frame: DataFrame, level: StorageLevel, undo: ExitStack) -> bool:
    """Cache a frame until `undo` ends. False if the service refuses."""
    try:
        frame.persist(level)
    except PySparkException as refusal:
        logger.warning("Spark refused to cache the points, so the fit may read the DataFrame often: %s", refusal)
        return False
    undo.callback(frame.unpersist)
    return True


@contextmanager
def interruptible(spark: SparkSession, tag: str) -> Iterator[None]:
    """End the jobs that a Ctrl-C leaves running. Without Connect, only the context's tags outlive a Ctrl-C."""
    if is_connect(spark):
        add, cancel, remove = spark.addTag, spark.interruptTag, spark.removeTag
    else:
        context: Any = spark.sparkContext
        add, cancel, remove = context.addJobTag, context.cancelJobsWithTag, context.removeJobTag
    add(tag)
    try:
        yield
    except BaseException:  # PySpark before 4.3 turns a Ctrl-C into an error of its own
        cancel(tag)
        raise
    finally:
        remove(tag)
