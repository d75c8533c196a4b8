"""Write two months of an invented shop's customers, as january.csv and february.csv: `python examples/customers.py`."""

import csv
from typing import NamedTuple

import numpy as np

HEADER = ["customer", "region", "channel", "plan", "age", "orders", "spend", "discount", "days_since_order"]
REGIONS = ["north", "south", "east", "west"]
CHANNELS = ["app", "web", "shop"]


class Kind(NamedTuple):
    """What is usual for one kind of customer."""

    age: float
    orders: float
    basket: float
    discount: float
    days_since_order: float
    share_on_plus: float
    channels: list[float]


KINDS = [
    Kind(46, 11, 45, 0.06, 25, 0.10, [0.2, 0.3, 0.5]),
    Kind(27, 14, 20, 0.34, 20, 0.05, [0.8, 0.15, 0.05]),
    Kind(44, 1, 35, 0.08, 260, 0.02, [0.15, 0.7, 0.15]),
    Kind(52, 34, 130, 0.04, 8, 0.95, [0.3, 0.3, 0.4]),
]


def customer(number: int, kind: Kind, rng: np.random.Generator) -> list[object]:
    orders = 1 + rng.poisson(kind.orders)
    return [
        f"C{number:05}",
        rng.choice(REGIONS),
        rng.choice(CHANNELS, p=kind.channels),
        "plus" if rng.random() < kind.share_on_plus else "basic",
        "" if rng.random() < 0.02 else max(18, round(rng.normal(kind.age, 7))),
        orders,
        f"${orders * kind.basket * rng.lognormal(0, 0.4):,.2f}",
        f"{max(0, rng.normal(kind.discount, 0.05)):.0%}",
        round(kind.days_since_order * rng.gamma(8) / 8),
    ]


def write(path: str, shares: list[float], rng: np.random.Generator) -> None:
    with open(path, "w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(HEADER)
        for number, kind in enumerate(rng.choice(len(KINDS), 3000, p=shares), 1):
            writer.writerow(customer(number, KINDS[kind], rng))


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    write("january.csv", [0.42, 0.28, 0.20, 0.10], generator)
    write("february.csv", [0.27, 0.28, 0.35, 0.10], generator)
