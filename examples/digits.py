"""Write scikit-learn's 1,797 images of handwritten digits as CSV: `python examples/digits.py digits.csv`."""

import csv
import sys

from sklearn.datasets import load_digits

NAMES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def main(path: str) -> None:
    digits = load_digits()
    with open(path, "w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["digit", *digits.feature_names])
        writer.writerows([NAMES[n], *map(int, pixels)] for n, pixels in zip(digits.target, digits.data, strict=True))


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "digits.csv")
