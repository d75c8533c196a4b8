"""The figures of docs/plugins.md: the example plug-ins beside the built-in policies, and those beside the papers.

Run it as `python -m benchmarks.seeding [FOLDER]`.
"""

import csv
import runpy
from pathlib import Path

import numpy as np

from benchmarks.cases import folder_argument, read, shipped
from kmeans_engine import compare_policies

EXAMPLE = runpy.run_path(str(Path(__file__).parent.parent / "examples" / "plugin" / "kmeans_extras.py"))
PAPERS = {"k-means++": "kmeans++(trials=1)", "k-means|| (l=2k r=5)": "kmeans||(steps=5)"}


def main(folder: Path | None) -> None:
    policies = {name: name for name in ["random", "kmeans++(trials=1)", "kmeans++", "kmeans||"]}
    policies |= {"farthest-first": EXAMPLE["farthest_first"], "afk-mc2": EXAMPLE["AFKMC2"]()}
    photo = shipped()[1]
    print(f"{photo.name}, k={photo.k}", compare_policies(photo.load(), photo.k, policies, seeds=10), sep="\n")
    if folder and (folder / "reference_costs.csv").exists():
        beside_the_papers(folder)


def beside_the_papers(folder: Path) -> None:
    print("\n| Data | k | Policy | Paper | Median of 21 seeds | Ratio |\n|---|--:|---|--:|--:|--:|")
    for paper in csv.DictReader((folder / "reference_costs.csv").read_text("utf-8").splitlines()):
        if paper["method"] not in PAPERS:
            continue
        policy = PAPERS[paper["method"]]
        points = read(folder / f"{paper['dataset']}.npz")
        k = int(paper["k"])
        published = float(paper["cost"])
        records = compare_policies(points, k, [policy], seeds=21, stop="unchanged-centroids")
        median = np.median([record.cost for record in records])
        name = policy.replace("|", r"\|")
        print(f"| {paper['dataset']} | {k} | `{name}` | {published:.3g} | {median:.3g} | {median / published:.3f} |")


if __name__ == "__main__":
    main(folder_argument())
