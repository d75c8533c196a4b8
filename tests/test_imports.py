"""Imports point one way: from the edges through the engine to the kernels."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import kmeans_engine

PACKAGE = Path(kmeans_engine.__file__).parent
EDGES = {"cli", "plot", "sklearn", "spark", "testing"}
BELOW_KERNELS = {"cgroups", "files", "forks", "limits"}


def imported(node):
    """The dotted names that code imports when it runs, in functions too."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported(child)


IMPORTS = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): set(imported(ast.parse(path.read_text("utf-8"))))
    for path in PACKAGE.rglob("*.py")
}
OWN = {module: names & IMPORTS.keys() for module, names in IMPORTS.items()}
PARTS = {(module.split(".")[1], name.split(".")[1]) for module, names in OWN.items() for name in names}


def test_nothing_inside_imports_an_edge():
    assert {(part, used) for part, used in PARTS if used in EDGES and part not in EDGES} == set()


def test_kernels_import_nothing_of_the_engine():
    assert {used for part, used in PARTS if part in {"kernels", *BELOW_KERNELS}} == {"kernels", *BELOW_KERNELS}


def test_only_kernels_import_numba():
    users = [module for module, names in IMPORTS.items() if {n.split(".")[0] for n in names} & {"numba", "llvmlite"}]
    assert {module.split(".")[1] for module in users} == {"kernels"}


def test_no_module_imports_itself_by_way_of_others():
    assert len(list(TopologicalSorter(OWN).static_order())) == len(OWN)
