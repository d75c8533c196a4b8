"""The folders are layers, and each module keeps to the public names of those below it."""

import ast
import graphlib
import re
from pathlib import Path

import pytest
from processes import run

import kmeans_engine
from kmeans_engine.engine.fit import Run
from kmeans_engine.metrics.names import METRICS
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.points.nearest import LocalNearest
from kmeans_engine.points.values import Candidates

PACKAGE = Path(kmeans_engine.__file__).parent
DOCS = Path(__file__).parent.parent / "docs"

EDGES = {"cli", "sklearn", "spark", "plot", "report", "testing"}
LAYERS = [
    {"runtime"},
    {"kernels"},
    {"plugins"},
    {"workers"},
    {"rows"},
    {"metrics"},
    {"points"},
    {"preparation"},
    {"tables"},
    {"convergence"},
    {"engine"},
    {"policies", "refinement", "size_limits", "monitoring"},
    {"summary"},
    {"codebook", "model", "cluster", "result", "fitting", "clustering", "many", "export"},
    {"variants"},
    {"evaluation"},
    {"warm"},
    {"__init__"},
    EDGES,
]
"""From the bottom. A module may import from its own layer and from those below it."""

HEIGHTS = {folder: height for height, layer in enumerate(LAYERS) for folder in layer}


def name_of(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


TREES = {name_of(path): ast.parse(path.read_text("utf-8")) for path in sorted(PACKAGE.rglob("*.py"))}


def folder_of(module):
    return [*module.split("."), "__init__"][1]


def nodes(module, *kinds):
    return [node for node in ast.walk(TREES[module]) if isinstance(node, kinds)]


def imports(module):
    """The modules that it names in any import statement, those in functions and under TYPE_CHECKING included."""
    found = {alias.name for node in nodes(module, ast.Import) for alias in node.names}
    for node in nodes(module, ast.ImportFrom):
        assert node.level == 0, f"{module} has a relative import"
        for alias in node.names:
            found.add(inner if (inner := f"{node.module}.{alias.name}") in TREES else node.module)
    return found


def late_imports(module):
    """The modules that it names in a call of `import_module`."""
    calls = (call for call in nodes(module, ast.Call) if ast.unparse(call.func).endswith("import_module"))
    return {call.args[0].value for call in calls if isinstance(call.args[0], ast.Constant)}


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def members_defined(module):
    """The names of its functions, and all that it assigns to."""
    names = {node.name for node in nodes(module, ast.FunctionDef, ast.ClassDef)}
    names |= {node.id for node in nodes(module, ast.Name) if isinstance(node.ctx, ast.Store)}
    stores = (node for node in nodes(module, ast.Attribute) if isinstance(node.ctx, ast.Store))
    return names | {node.attr for node in stores if ast.unparse(node.value) == "self"}


def test_every_folder_has_a_layer():
    assert {folder_of(module) for module in TREES} - HEIGHTS.keys() == set()


def test_no_module_imports_from_a_higher_layer():
    upward = [
        (module, other)
        for module in TREES
        for other in (imports(module) | late_imports(module)) & TREES.keys()
        if HEIGHTS[folder_of(other)] > HEIGHTS[folder_of(module)]
    ]
    assert upward == []


def test_no_module_imports_itself_by_way_of_others():
    """Late imports are left out, since `PointSet(...)` makes an instance of a subclass by one."""
    graph = {module: imports(module) & TREES.keys() for module in TREES}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" is imported by ".join(error.args[1]))


def test_only_kernels_import_the_compiler():
    compiling = {
        folder_of(module)
        for module in TREES
        for other in imports(module) | late_imports(module)
        if other.partition(".")[0] in ("numba", "llvmlite")
    }
    assert compiling == {"kernels"}


def test_a_centroid_or_a_rule_loads_no_compiler():
    script = """
        import sys
        from kmeans_engine import Centroid, History, Iteration, MaxIterations, as_criterion
        as_criterion("patience(moving-rate(0.01))") | MaxIterations(3)
        print(sorted({"numba", "llvmlite"} & sys.modules.keys()))
    """
    assert run(script) == "[]"


def test_no_module_imports_a_private_name():
    private = [
        (module, alias.name)
        for module in TREES
        for node in nodes(module, ast.ImportFrom)
        for alias in node.names
        if node.module in TREES and is_private(alias.name)
    ]
    assert private == []


def test_no_module_touches_the_private_members_of_another():
    """A subclass may use what it inherits. The members of other packages are not at issue here."""
    defined = {module: members_defined(module) for module in TREES}
    ours = set().union(*defined.values()) - {"_make", "_replace", "_asdict", "_fields"}  # public on a named tuple
    touched = [
        f"{module}: {ast.unparse(node)}"
        for module in TREES
        for node in nodes(module, ast.Attribute)
        if is_private(node.attr) and node.attr in ours - defined[module]
        if ast.unparse(node.value) not in ("self", "cls", "super()")
    ]
    assert touched == []


def test_built_in_policies_use_only_what_is_documented_for_plug_ins():
    in_code = re.findall(r"`([^`\n]+)`", (DOCS / "plugins.md").read_text("utf-8"))
    documented = set(re.findall(r"\w+", " ".join(in_code)))
    points = kmeans_engine.PointSet([[0.0], [1.0]])
    handed_out = [points, points.nearest([[0.0]]), kmeans_engine.run_fit(points, [[0.0]], None)]
    members = {name for each in (*handed_out, LocalPoints, LocalNearest, Candidates, Run) for name in dir(each)}
    policies = [module for module in TREES if folder_of(module) == "policies"]
    used = {
        node.attr
        for module in policies
        for node in nodes(module, ast.Attribute)
        if ast.unparse(node.value) not in ("self", "np") and not is_private(node.attr)
    }
    assert {"nearest", "grow"} <= used
    assert (used & members) - documented == set()

    engine_names = {
        alias.name
        for module in policies
        for node in nodes(module, ast.ImportFrom)
        for alias in node.names
        if node.module in TREES and folder_of(node.module) not in ("runtime", "rows")  # those check arguments
        if node.module not in policies  # which are held to the same
        if "kmeans_engine.kernels.segments" not in (node.module, f"{node.module}.{alias.name}")  # `Optimal`'s own
    }
    assert engine_names - set(kmeans_engine.__all__) == set()


def test_only_metrics_know_a_metric_by_its_name():
    comparing = [
        f"{module}: {ast.unparse(node)}"
        for module in TREES
        if folder_of(module) != "metrics"
        for node in nodes(module, ast.Compare, ast.MatchValue)
        if any(isinstance(part, ast.Constant) and part.value in METRICS for part in ast.walk(node))
    ]
    assert comparing == []
