"""What `--output` holds: the input's rows with their clusters, or the labels alone."""

from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from kmeans_engine.cli.copies.labelled import check_copy, write_labelled
from kmeans_engine.cli.request import LABELS_SUFFIX
from kmeans_engine.model import KMeansModel
from kmeans_engine.runtime.cpus import default_workers
from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.dataset import Dataset


@dataclass(frozen=True)
class RowWriter:
    """Writes a file's rows in the format and with the columns that the options ask for."""

    arguments: Namespace
    data: Dataset

    def check(self, *, named: bool) -> None:
        """Refuse before the fit what the format cannot hold. `named` says whether the clusters will have names."""
        arguments = self.arguments
        if arguments.output is not None and self._suffixes[-1:] != [LABELS_SUFFIX]:
            check_copy(self._suffixes, self.data, 1 + named + bool(arguments.distance) + bool(arguments.outlier_score))

    def write(
        self,
        file: BinaryIO,
        model: KMeansModel,
        labels: Array,
        distances: Callable[[], Array],
        clusters: Callable[[], Sequence[Mapping[str, Any]]],
    ) -> None:
        """`clusters` gives a record of each, for a workbook's second sheet."""
        if self._suffixes[-1:] == [LABELS_SUFFIX]:
            self._write_labels(file, labels)
            return
        added = {"cluster": labels}
        if model.names is not None:
            added["cluster_name"] = np.array(model.names, object)[labels]
        if self.arguments.distance:
            added["distance"] = distances()
        if self.arguments.outlier_score:
            added["outlier_score"] = model.outlier_scores(self.data.points, workers=self.arguments.workers)
        records = clusters() if self._suffixes[-1:] == [".xlsx"] else []
        sheet = [list(records[0]), *(list(record.values()) for record in records)] if records else []
        write_labelled(file, self._suffixes, self.data, added, sheet, self.arguments.workers or default_workers())

    @property
    def _suffixes(self) -> list[str]:
        return [suffix.lower() for suffix in self.arguments.output.suffixes]

    def _write_labels(self, file: BinaryIO, labels: Array) -> None:
        """One for each of the file's rows: -1 for a row that was left out."""
        every = np.full(len(self.data.table), -1, np.int32)
        every[slice(None) if self.data.kept is None else self.data.kept] = labels
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(every))
        file.write(every.data)  # np.save would seek, which a pipe cannot
