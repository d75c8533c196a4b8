"""A study: every combination of data sets, ks, policies, rules and seeds."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count, product
from threading import Event
from typing import Any

from numpy.typing import ArrayLike

from kmeans_engine.clustering import KMeansClustering
from kmeans_engine.convergence.criteria import ConvergenceCriterion, CriterionLike, as_criterion
from kmeans_engine.engine.policy import PolicyLike, SelectInitialCentroidsPolicy, as_policy
from kmeans_engine.evaluation.agreement import checked_labels, numbered
from kmeans_engine.evaluation.comparisons import fingerprints
from kmeans_engine.evaluation.comparisons.arguments import (
    by_name,
    dataset_names,
    ks_by_name,
    labelled,
    refuse,
    seed_list,
)
from kmeans_engine.evaluation.comparisons.progress import Progress, showing
from kmeans_engine.evaluation.comparisons.records import Comparison
from kmeans_engine.evaluation.comparisons.store import Store
from kmeans_engine.evaluation.comparisons.trial import Trial
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.runtime.files import FilePath

_FROM_MODEL = "start from GivenCentroids(model.centroids) as a policy"
_ONE_RUN = "leave it out, since the rules are judged along a single run over all rows"


def run_study(
    datasets: Mapping[str, Any],
    ks: int | Iterable[int] | Mapping[str, int | Iterable[int]],
    policies: Iterable[PolicyLike] | Mapping[str, PolicyLike] | None = None,
    criteria: Iterable[CriterionLike] | Mapping[str, CriterionLike] | None = None,
    seeds: int | Iterable[int] = 5,
    *,
    truth: Mapping[str, ArrayLike | None] | None = None,
    weights: Mapping[str, ArrayLike | None] | None = None,
    store: FilePath | None = None,
    progress: bool | Progress = True,
    cancel: Event | None = None,
    **settings: Any,
) -> Comparison[Any]:
    """A record for each data set, k, policy, rule and seed. One fit, to full convergence, serves all the rules.

    Without `criteria`, each fit ends as `settings`, those of `KMeansClustering`, say. `seeds` is a count, from seed 0,
    or the seeds themselves. Records are added to the file `store` as they come, and those that it has are not made
    again. `progress` shows a bar in a terminal or a notebook, or is a function of (done, total).
    """
    names = dataset_names(datasets)
    chosen_ks = ks_by_name(ks, names)
    truth = by_name("truth", truth, names)
    weights = by_name("weights", weights, names)
    design = _Design.of(chosen_ks[names[0]][0], policies, criteria, seeds, settings)
    total = sum(map(len, chosen_ks.values())) * len(design.policies) * len(design.seeds)
    done = count(1)
    records = []
    with showing(progress) as show:
        runner = _Runner(design, store, lambda: show(next(done), total))
        show(0, total)
        for name, own_ks in chosen_ks.items():
            clustering = replace(design.clustering, k=max(own_ks))
            with _naming(name, len(names) > 1), clustering.open(datasets[name], weights.get(name), cancel) as points:
                records += runner.run(name, points, truth.get(name), own_ks)
    return Comparison(records)


def run_on_points(points: Any, k: int, weights: Any, truth: Any, **arguments: Any) -> Comparison[Any]:
    """`run_study` for one data set, which is named "points". It shows no progress unless asked."""
    arguments.setdefault("progress", False)
    return run_study({"points": points}, k, weights={"points": weights}, truth={"points": truth}, **arguments)


@dataclass(frozen=True)
class _Design:
    """What is done with each data set and k. With no `rules`, the fits end by the settings' own `stop`."""

    clustering: KMeansClustering
    policies: dict[str, SelectInitialCentroidsPolicy]
    rules: dict[str, ConvergenceCriterion]
    seeds: list[int]

    @classmethod
    def of(cls, k: int, policies: Any, criteria: Any, seeds: Any, settings: dict[str, Any]) -> "_Design":
        refuse(settings, k="pass `ks`", seed="pass `seeds`", restarts="pass more `seeds`", model=_FROM_MODEL)
        if policies is not None:
            refuse(settings, policy="put it in `policies`")
        if criteria is not None:
            refuse(settings, stop="put it in `criteria`", sample=_ONE_RUN, refine=_ONE_RUN)
        clustering = KMeansClustering(k, **settings)
        return cls(
            clustering,
            labelled("policies", [clustering.policy] if policies is None else policies, as_policy),
            {} if criteria is None else labelled("criteria", criteria, as_criterion),
            seed_list(seeds),
        )


class _Runner:
    """Makes the records that the store lacks. `on_fit` is called for each fit, whether made or found."""

    def __init__(self, design: _Design, store: FilePath | None, on_fit: Callable[[], object]) -> None:
        self._design = design
        self._store = None if store is None else Store(store)
        self._on_fit = on_fit
        self._rules: Mapping[Any, ConvergenceCriterion] = design.rules or {None: design.clustering.stop}
        if self._store is not None:
            self._store.declare("policy", {label: fingerprints.of_plugin(p) for label, p in design.policies.items()})
            self._store.declare("rule", {label: fingerprints.of_plugin(rule) for label, rule in self._rules.items()})

    def run(self, name: str, points: LocalPoints, truth: ArrayLike | None, ks: list[int]) -> list[Any]:
        """The policies take turns, so that a busy spell slows them alike."""
        design = self._design
        ids = None if truth is None else numbered(checked_labels("truth", truth, len(points)))
        if self._store is not None:
            for part, fingerprint in fingerprints.of_case(points, ids, design.clustering).items():
                self._store.declare(part, {name: fingerprint})
        found = {}
        for k, seed, policy in product(ks, design.seeds, design.policies):
            clustering = replace(design.clustering, k=k, seed=seed, policy=design.policies[policy])
            found[k, policy, seed] = self._records(Trial(name, policy, clustering, points, ids))
            self._on_fit()
        order = product(ks, design.policies, self._rules, design.seeds)
        return [found[k, policy, seed][rule] for k, policy, rule, seed in order]

    def _records(self, trial: Trial) -> dict[str | None, Any]:
        """By the label of the rule."""
        store = self._store
        keys = {
            "dataset": trial.dataset,
            "k": trial.clustering.k,
            "policy": trial.policy,
            "seed": trial.clustering.seed,
        }
        found: dict[Any, Any] = {label: store and store.get(**keys, rule=label) for label in self._rules}
        if lacking := {label: rule for label, rule in self._rules.items() if not found[label]}:
            made: list[Any] = trial.judged(lacking) if self._design.rules else [trial.whole()]
            found.update(zip(lacking, made, strict=True))
            if store is not None:
                store.add(map(vars, made))
        return found


@contextmanager
def _naming(name: str, among_others: bool) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if among_others:
            error.add_note(f"The data set is {name!r}.")
        raise
