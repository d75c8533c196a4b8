"""Settings as plain data, which JSON or YAML can hold."""

from collections.abc import Mapping
from dataclasses import MISSING, Field, asdict, fields, is_dataclass
from typing import Any

import numpy as np

from kmeans_engine.convergence.criteria import ConvergenceCriterion
from kmeans_engine.engine.policy import SelectInitialCentroidsPolicy
from kmeans_engine.fitting.refit import settings_of
from kmeans_engine.metrics.metric import Metric
from kmeans_engine.model import KMeansModel
from kmeans_engine.plugins.kinds import Kind
from kmeans_engine.plugins.registry import Names
from kmeans_engine.plugins.text import shortened
from kmeans_engine.refinement.breathing import Breathing

CALCULATORS = Names("calculator", "kmeans_engine.calculators", {"nearest": "engine.calculator:CentroidCalculator"})
REFINEMENTS = Names("refinement", "kmeans_engine.refinements", {"breathing": "refinement.breathing:Breathing"})
REFINEMENT: Kind[Breathing] = Kind(REFINEMENTS, Breathing, None, (), "breathing(effort=2)", bare=0)


def as_refinement(given: Any) -> Breathing | None:
    """From the object, or from its text form."""
    return None if given is None else REFINEMENT.convert("refine", given)


def as_calculator(given: Any) -> Any:
    """A name stands for the class that a package has registered."""
    return CALCULATORS.load(given) if isinstance(given, str) else given


def as_model(given: Any) -> Any:
    """A mapping stands for the model whose file has those entries."""
    if not isinstance(given, Mapping):
        return given
    try:
        return KMeansModel.of_entries({name: np.asarray(value) for name, value in given.items()})
    except KeyError as error:
        raise ValueError(f"model has no entry {error}; pass a KMeansModel, or what to_dict gave for one.") from None


def to_plain(settings: Any) -> dict[str, Any]:
    """The settings that are not at their defaults, each as what the constructor reads back equal."""
    given = {field.name: getattr(settings, field.name) for field in fields(settings)}
    defaults = {field.name: _default(field) for field in fields(settings)}
    if settings.model is not None:
        defaults |= settings_of(settings.model)
    changed = {name: value for name, value in given.items() if value != defaults[name]}
    forms = {name: _plain(value) for name, value in changed.items()}
    for name, form in forms.items():
        try:
            reads_back = type(settings)(**given | {name: form}) == settings
        except (TypeError, ValueError):
            reads_back = False
        if not reads_back:
            raise ValueError(
                f"{name}={shortened(repr(given[name]))} has no plain form that reads back equal; register it under a "
                "name, as docs/plugins.md shows, and make it a function or a frozen dataclass."
            )
    return forms


def _default(field: Field) -> Any:
    return field.default if field.default_factory is MISSING else field.default_factory()


def _plain(value: Any) -> Any:
    if isinstance(value, SelectInitialCentroidsPolicy | ConvergenceCriterion | Metric | Breathing | str):
        return str(value)
    if isinstance(value, KMeansModel):
        return {name: entry.tolist() for name, entry in value.entries().items()}
    if isinstance(value, dict):
        return {name: _plain(part) for name, part in value.items()}
    if isinstance(value, tuple):
        return list(map(_plain, value))
    if isinstance(value, np.generic):
        return value.item()
    if callable(value):
        return CALCULATORS.name_of(value)
    return _plain(asdict(value)) if is_dataclass(value) and not isinstance(value, type) else value
