"""The `compare` command."""

import os
from argparse import Namespace
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from kmeans_engine.cli.defaults import asked_settings, set_up
from kmeans_engine.cli.loading import loaded
from kmeans_engine.cli.outputs import Outputs, for_json
from kmeans_engine.cli.request import Input
from kmeans_engine.cli.terminal import progress, say
from kmeans_engine.clustering import DEFAULT_STOP
from kmeans_engine.convergence.criteria import as_criterion
from kmeans_engine.engine.policy import as_policy
from kmeans_engine.evaluation.comparisons.records import Comparison
from kmeans_engine.evaluation.comparisons.study import run_study
from kmeans_engine.plot.canvas import MOST_PANELS
from kmeans_engine.plot.convergence import convergence_curves, cost_against_time
from kmeans_engine.tables.dataset import Dataset
from kmeans_engine.tables.read_options import STANDARD_STREAM

USUAL_RULES = {"default": DEFAULT_STOP} | {
    text: as_criterion(text)
    for text in [
        "moving-rate(0.01)",
        "moving-rate(0.001)",
        "cost-improvement(0.0001)",
        "max-iterations(20)",
        "unchanged-centroids",
    ]
}


def run(arguments: Namespace) -> None:
    """Each file is a data set of its own."""
    design = _design(arguments)
    baseline = None if arguments.baseline is None else _label(arguments.baseline, design)
    _check(arguments)
    outputs = Outputs.of(arguments)
    study: Comparison[Any] = Comparison()
    files = {}
    for path in arguments.files:
        records, files[str(path)] = _study(path, arguments, design)
        study += records
    tables = {"summary": study.summary()} | ({} if baseline is None else {"differences": study.differences(baseline)})

    def summary() -> dict[str, Any]:
        lists = {"records": map(vars, study), **tables}
        only_file = next(iter(files.values())) if len(files) == 1 else {}
        return {name: list(map(for_json, rows)) for name, rows in lists.items()} | {"files": files} | only_file

    draw = cost_against_time if len(design["policies"] or ()) > 1 else convergence_curves
    outputs.write(plot=lambda: draw(study), summary=summary)
    outputs.show("\n\n".join(map(str, tables.values())))
    outputs.say_written()


def _design(arguments: Namespace) -> dict[str, Any]:
    """Rules are compared, unless only --policy is repeated: then each fit ends by the one --stop, or the default."""
    rules = {str(rule): rule for rule in map(as_criterion, arguments.stops or [])}
    policies = {str(policy): policy for policy in map(as_policy, arguments.policies or [])}
    design = {"ks": list(dict.fromkeys(arguments.ks)), "policies": policies or None, "seeds": arguments.seeds}
    if len(policies) > 1 and len(rules) <= 1:
        return design | {"stop": next(iter(rules.values()), DEFAULT_STOP)}
    return design | {"criteria": rules or USUAL_RULES}


def _label(baseline: str, design: dict[str, Any]) -> str:
    """The label of the rule or policy that this text stands for, however it is spelled."""
    compared = [(design.get("criteria", {}), as_criterion), (design["policies"] or {}, as_policy)]
    for plugins, convert in compared:
        with suppress(ValueError):
            if len(plugins) > 1 and (label := baseline if baseline in plugins else str(convert(baseline))) in plugins:
                return label
    labels = [label for plugins, _ in compared if len(plugins) > 1 for label in plugins]
    remedy = f"pass one of: {', '.join(labels)}" if labels else "repeat --stop or --policy"
    raise ValueError(f"--baseline {baseline!r} is not among the rules or policies that are compared; {remedy}.")


def _check(arguments: Namespace) -> None:
    """Refuse what is wrong whatever the files hold."""
    asked_settings(arguments)
    if len(set(arguments.files)) < len(arguments.files):
        raise ValueError("A file is named twice; name each once.")
    if arguments.plot is not None and len(arguments.files) * len(set(arguments.ks)) > MOST_PANELS:
        raise ValueError(f"--plot has room for {MOST_PANELS} pairs of a file and a k; leave it out, or pass fewer.")
    others = [path for path in (*arguments.files, arguments.json, arguments.plot) if path is not None]
    if arguments.store == STANDARD_STREAM:
        raise ValueError("--store is read as well as written, so it cannot be -; pass the path of a file.")
    if arguments.store is not None and os.path.realpath(arguments.store) in map(os.path.realpath, others):
        raise ValueError(f"--store {arguments.store} is also an input or another output; give it its own path.")


def _study(path: Path, arguments: Namespace, design: dict[str, Any]) -> tuple[Comparison[Any], dict[str, Any]]:
    """The records of one file, and what was used of it."""
    name = str(path)
    request = replace(Input.of(arguments), path=path)
    if arguments.truth is not None:
        exclude = [*request.selection.exclude, arguments.truth]
        request = replace(request, selection=replace(request.selection, exclude=exclude))
    if len(arguments.files) > 1:
        say(f"{name}:")
    with loaded(request) as data:
        data, points, settings = set_up(arguments, data)
        truth = None if arguments.truth is None else _true_labels(data, arguments.truth)
        with progress(f"Comparing on {name}") as tell:
            records = run_study(
                {name: points},
                weights={name: data.weights},
                truth={name: truth},
                store=arguments.store,
                progress=lambda done, total: tell(f"{done:,} of {total:,} fits"),
                **design,
                **settings,
            )
        return records, data.summary()


def _true_labels(data: Dataset, name: str) -> Any:
    labels = data.frame([name], categories=[name]).column(0).to_pylist()
    if None in labels:
        row = data.table.describe_place(labels.index(None), data.kept)
        raise ValueError(f"{row} has no value in --truth {name!r}; give every row a label, or remove those with none.")
    return labels
