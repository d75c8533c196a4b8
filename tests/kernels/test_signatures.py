"""The list of signatures that a build compiles keeps up with the kernels and with `warm_up`."""

import json
import pkgutil
from importlib import import_module
from pathlib import Path

import numba
import numpy as np
import pytest
from processes import output, started

from kmeans_engine import kernels
from kmeans_engine.kernels.blocks import Blocks
from kmeans_engine.kernels.compiler import signatures
from kmeans_engine.kernels.compiler.jit import KERNELS
from kmeans_engine.rows.arrays import read_only

LISTED = (Path(__file__).parents[2] / "building/signatures.jsonl").read_text("utf-8").splitlines()

INNER = {
    "segments._careful_cost",
    "size_limits.arcs.carrier",
    "sparse.refined_square",
    "update.hartigan._centre",
    "update.hartigan._measure",
}
"""Only other kernels call these, and hold a copy of their code."""


def test_every_kernel_is_listed():
    for module in pkgutil.walk_packages(kernels.__path__, f"{kernels.__name__}."):
        import_module(module.name)
    missing = sorted(KERNELS.keys() - INNER - {json.loads(line)[0] for line in LISTED})
    assert not missing, (
        f"Have kmeans_engine/warm.py reach {', '.join(missing)}, and run `make signatures`. "
        "Or, for one that Python never calls, add it to INNER in this file."
    )


@pytest.mark.parametrize("threads", [1, 2])
def test_the_list_is_what_warm_up_reaches(tmp_path, threads):
    with started("-m", "building.list_signatures", tmp_path / "list", OMP_NUM_THREADS=threads) as process:
        output(process)
    reached = (tmp_path / "list").read_text("utf-8").splitlines()
    changed = sorted({json.loads(line)[0] for line in set(reached) ^ set(LISTED)})
    assert not changed, f"The signatures of {', '.join(changed)} have changed. Run `make signatures`."


def test_a_line_reads_back_as_the_types_that_python_passes(monkeypatch):
    table = np.zeros((3, 2), np.float32)
    blocks = Blocks(read_only(table), np.zeros(3), np.zeros(2, np.uint32), 0, np.zeros((0, 0), np.int64))
    arguments = (blocks, (table.T, table[:, 0], None), (1, 2), (), 0.5, np.float32(1))
    types = tuple(map(numba.typeof, arguments))
    monkeypatch.setattr(signatures, "KERNELS", {"staging.stage": type("Kernel", (), {"signatures": [types]})})
    [line] = signatures.in_use()
    assert signatures.parse(line) == ("staging.stage", types)
    assert repr(signatures.parse(line)[1]) == repr(types)  # a file is named after this
