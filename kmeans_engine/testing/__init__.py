"""Conformance checks for the authors of plug-ins. Each raises AssertionError, and needs no test framework."""

from kmeans_engine.testing.calculators import check_calculator
from kmeans_engine.testing.criteria import check_criterion
from kmeans_engine.testing.metrics import check_metric
from kmeans_engine.testing.policies import check_policy

__all__ = ["check_calculator", "check_criterion", "check_metric", "check_policy"]
