"""The figures of docs/plugins.md: the example plug-ins beside the built-in policies, and those beside the papers.

Run it as `python -m benchmarks.seeding [FOLDER]`.
"""

import csv
import runpy
import sys
from pathlib import Path

import numpy as np

from benchmarks.cases import read, shipped
from kmeans_engine import compare_policies

EXAMPLE = runpy.run_path(str(Path(__file__).parent.parent / "examples" / "plugin" / "kmeans_extras.py"))
PAPERS = {"k-means++": "kmeans++(trials=1)", "k-means|| (l=2k r=5)": "kmeans||(steps=5)"}


def main(folder):
    policies = {name: name for name in ["random", "kmeans++(trials=1)", "kmeans++", "kmeans||"]}
    policies |= {"farthest-first": EXAMPLE["farthest_first"], "afk-mc2": EXAMPLE["AFKMC2"]()}
    photo = shipped()[1]
    print(f"{photo.name}, k={photo.k}", compare_policies(photo.load(), photo.k, policies, seeds=10), sep="\n")
    if folder and (references := Path(folder, "reference_costs.csv")).exists():
        print("\n| Data | k | Policy | Paper | Median of 21 seeds | Ratio |\n|---|--:|---|--:|--:|--:|")
        for paper in csv.DictReader(references.read_text("utf-8").splitlines()):
            if policy := PAPERS.get(paper["method"]):
                points, k, cost = read(Path(folder, f"{paper['dataset']}.npz")), int(paper["k"]), float(paper["cost"])
                records = compare_policies(points, k, [policy], seeds=21, stop="unchanged-centroids")
                median, name = np.median([record.cost for record in records]), policy.replace("|", r"\|")
                print(f"| {paper['dataset']} | {k} | `{name}` | {cost:.3g} | {median:.3g} | {median / cost:.3f} |")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else None)
