"""The `plugins` command."""

from argparse import Namespace

from kmeans_engine.cli.terminal import show
from kmeans_engine.plugins.registry import CRITERIA, POLICIES, Names


def run(_: Namespace) -> None:
    show(f"Policies (--policy)\n{_described(POLICIES)}\n\nStopping rules (--stop)\n{_described(CRITERIA)}")


def _described(names: Names) -> str:
    items = list(names.listings())
    name_width = max(len(item.name) for item in items)
    package_width = max(len(item.package) for item in items)
    return "\n".join(
        f"  {item.name:{name_width}}  {item.package:{package_width}}  {item.error or item.summary}" for item in items
    )
