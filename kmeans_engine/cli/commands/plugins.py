"""The `plugins` command."""

from argparse import Namespace

from kmeans_engine.cli.terminal import show
from kmeans_engine.plugins.registry import CRITERIA, METRIC_NAMES, POLICIES, Names


def run(_: Namespace) -> None:
    kinds = {"Policies (--policy)": POLICIES, "Stopping rules (--stop)": CRITERIA, "Metrics (--metric)": METRIC_NAMES}
    show("\n\n".join(f"{title}\n{_described(names)}" for title, names in kinds.items()))


def _described(names: Names) -> str:
    items = list(names.listings())
    name_width = max(len(item.name) for item in items)
    package_width = max(len(item.package) for item in items)
    return "\n".join(
        f"  {item.name:{name_width}}  {item.package:{package_width}}  {item.error or item.summary}" for item in items
    )
