"""run_study, its store and its summaries."""

import copy
import io
import json
import sys
import threading
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from other_settings import OTHER_SETTINGS
from processes import run
from scipy import stats
from scipy.sparse import csr_array
from sklearn import metrics

from kmeans_engine import (
    Comparison,
    ConvergenceCriterion,
    FitCancelled,
    GivenCentroids,
    KMeansClustering,
    Patience,
    as_criterion,
    run_study,
)
from kmeans_engine.evaluation.agreement import Overlaps
from kmeans_engine.evaluation.comparisons import fingerprints
from kmeans_engine.evaluation.comparisons.intervals import critical_t
from kmeans_engine.evaluation.comparisons.trial import Trial

RNG = np.random.default_rng(0)
DATA = {"flat": RNG.random((400, 2)), "deep": RNG.normal(size=(300, 5))}
TRUTH = {"flat": np.where(DATA["flat"][:, 0] < 0.5, "left", "right")}
RULES = ["max-iterations(2)", "moving-rate(0.02)"]
DESIGN = {"datasets": DATA, "ks": [3, 6], "policies": ["random", "kmeans++"], "criteria": RULES, "seeds": 3}


@pytest.fixture(scope="module")
def study():
    return run_study(**DESIGN, truth=TRUTH)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "study.jsonl"


@pytest.fixture
def fits(monkeypatch):
    """The labels of the rules that each fit is made for."""
    made = []
    judged = Trial.judged
    monkeypatch.setattr(Trial, "judged", lambda trial, rules: made.append(list(rules)) or judged(trial, rules))
    return made


def test_each_record_is_that_of_a_real_fit(study):
    keys = [(r.dataset, r.k, r.policy, r.rule, r.seed) for r in study]
    assert keys == list(product(DATA, [3, 6], DESIGN["policies"], RULES, range(3)))
    for record in study:
        real = KMeansClustering(record.k, policy=record.policy, stop=record.rule, seed=record.seed).fit(
            DATA[record.dataset]
        )
        assert record.cost == pytest.approx(real.cost, rel=1e-9)
        assert record.evaluations == sum(iteration.evaluations for iteration in real.history) > 0
        assert list(record.curve[: record.iterations]) == [iteration.cost for iteration in real.history]
        scores = record.adjusted_rand, record.normalized_mutual_information
        if truth := list(TRUTH.get(record.dataset, [])):
            theirs = metrics.adjusted_rand_score, metrics.normalized_mutual_info_score
            assert scores == pytest.approx(tuple(score(truth, real.labels) for score in theirs))
        else:
            assert scores == (None, None)


def settled(history):
    """It reads all that a rule can see of the running fit."""
    moves = np.abs(history.centroids - history.previous_centroids) * history.scale
    return moves.max() < 0.3 and np.bincount(history.labels).min() > 5


@pytest.mark.parametrize("case", OTHER_SETTINGS)
def test_records_are_those_of_real_fits_under_other_settings(case, store):
    points, settings = OTHER_SETTINGS[case]
    rules = {"short": "max-iterations(2)", "settled": settled}
    design = {"datasets": {"a": points}, "ks": 5, "seeds": 2, "store": store}
    study = run_study(**design, criteria=rules, **settings)
    for record in [*study, *run_study(**design, **settings)]:
        stop = {"stop": rules[record.rule]} if hasattr(record, "rule") else {}
        real = KMeansClustering(5, seed=record.seed, **stop, **settings).fit(points)
        assert (record.iterations, record.cost) == (len(real.history), pytest.approx(real.cost, rel=1e-9))
    assert run_study(**design, criteria=rules, **copy.deepcopy(settings)) == study
    with pytest.raises(ValueError, match="other settings"):
        run_study(**design | {"datasets": {"a": DATA["flat"]}})


@pytest.mark.parametrize(("n", "first", "second"), [(1, 1, 1), (9, 1, 1), (9, 1, 4), (500, 3, 7), (60, 50, 50)])
def test_agreement_matches_scikit_learn(n, first, second):
    rng = np.random.default_rng(n)
    a, b = rng.integers(first, size=n), rng.integers(second, size=n)
    for pair in (a, b), (a, a), (a, np.where(b % 3, a, b)), (np.arange(n), np.arange(n)), (a, np.arange(n)):
        overlaps = Overlaps.of(*pair)
        assert overlaps.adjusted_rand() == pytest.approx(metrics.adjusted_rand_score(*pair))
        assert overlaps.normalized_mutual_information() == pytest.approx(metrics.normalized_mutual_info_score(*pair))


def test_one_fit_serves_all_rules_and_progress_counts_fits(fits):
    told = []
    run_study(DATA, {"flat": 3, "deep": [2, 4]}, criteria=RULES, seeds=2, progress=lambda *news: told.append(news))
    assert fits == [RULES] * 6
    assert told == [(done, 6) for done in range(7)]


def test_progress_shows_only_on_a_terminal(monkeypatch, capsys):
    run_study(DATA, 3, seeds=2)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    run_study(DATA, 3, seeds=2)
    assert "] 4 of 4 fits" in capsys.readouterr().err
    run_study(DATA, 3, seeds=2, progress=False)
    assert capsys.readouterr() == ("", "")


def test_a_store_resumes_wherever_it_was_cut(store, fits):
    design = {"datasets": {"flat": DATA["flat"]}, "ks": 3, "criteria": RULES, "seeds": 3, "store": store}
    whole = run_study(**design)
    written = store.read_bytes()
    ends = np.cumsum([len(line) for line in written.splitlines(keepends=True)])
    for cut in [0, 1, 10, 40, ends[0] - 1, ends[0], ends[1], ends[2] + 100, ends[-1] - 1, ends[-1]]:
        store.write_bytes(written[:cut])
        kept = np.count_nonzero(ends <= cut)
        assert len(Comparison.load(store)) == kept
        fits.clear()
        assert run_study(**design) == whole
        assert sum(map(len, fits)) == 6 - kept
        assert len([json.loads(line) for line in store.read_text().splitlines()]) == 6


def test_a_killed_study_resumes_in_another_process(store):
    script = f"""
        import os
        import numpy as np
        from kmeans_engine import run_study

        def calm(history):
            return history[-1].moved in {{0, 1, 2, "any"}}

        def show(done, total):
            if done == int(os.environ["KILL_AT"]):
                os._exit(0)

        points = np.random.default_rng(0).random((200, 2))
        design = dict(datasets={{"a": points}}, ks=4, criteria=[calm, "moving-rate"], seeds=4)
        print(run_study(**design, store={str(store)!r}, progress=show) == run_study(**design))
    """
    assert run(script.replace('os.environ["KILL_AT"]', "2")) == ""
    before = store.read_text()
    assert run(script.replace('os.environ["KILL_AT"]', "-1")) == "True"
    assert store.read_text().startswith(before)
    assert (before.count("\n"), store.read_text().count("\n")) == (4, 8)


def test_a_store_is_extended_by_only_what_is_new(store, fits, study):
    first = run_study(**DESIGN | {"ks": 3, "criteria": RULES[:1], "seeds": 2}, truth=TRUTH, store=store)
    fits.clear()
    extended = run_study(**DESIGN, truth=TRUTH, store=store, workers=1)
    assert extended == study
    assert (fits.count(RULES[1:]), fits.count(RULES), len(fits)) == (8, 16, 24)
    assert [r.seconds for r in extended.where(k=3, rule=RULES[0], seed=[0, 1])] == [r.seconds for r in first]
    assert set(Comparison.load(store)) == set(study)


def test_a_cancelled_study_keeps_its_records(store):
    cancel = threading.Event()
    with pytest.raises(FitCancelled):
        run_study(DATA, 3, store=store, cancel=cancel, progress=lambda done, _: done == 2 and cancel.set())
    assert [record.seed for record in Comparison.load(store)] == [0, 1]


def nudged(points):
    points = points.copy()
    points[-1, -1] = np.nextafter(points[-1, -1], 9)
    return points


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"datasets": {"flat": nudged(DATA["flat"])}}, "other points under the name 'flat'"),
        ({"datasets": {"flat": DATA["flat"].reshape(200, 4)}}, "other points"),
        ({"weights": {"flat": np.arange(400)}}, "other weights"),
        ({"truth": TRUTH}, "other true labels"),
        ({"standardize": True}, r"other settings \(the defaults\)"),
        ({"policies": {"start": "kmeans++"}}, "another policy under the name 'start'"),
        ({"criteria": {"end": "moving-rate(0.2)"}}, "another rule under the name 'end'"),
    ],
)
def test_a_change_under_an_old_name_is_refused(store, change, words):
    design = {"datasets": {"flat": DATA["flat"]}, "policies": {"start": "random"}, "criteria": {"end": "moving-rate"}}
    run_study(**design, ks=3, seeds=1, store=store)
    before = store.read_bytes()
    with pytest.raises(ValueError, match=words):
        run_study(**design | change, ks=4, seeds=2, store=store)
    assert store.read_bytes() == before


def test_whole_fits_keep_their_stop_and_sparse_rows_their_values(store):
    run_study({"a": csr_array(DATA["flat"])}, 3, seeds=1, stop="moving-rate", store=store)
    with pytest.raises(ValueError, match="another rule as `stop`"):
        run_study({"a": csr_array(DATA["flat"])}, 3, seeds=1, store=store)
    with pytest.raises(ValueError, match="other points"):
        run_study({"a": csr_array(nudged(DATA["flat"]))}, 3, seeds=1, stop="moving-rate", store=store)
    run_study({"a": csr_array(DATA["flat"])}, 3, criteria=RULES, seeds=1, store=store)
    assert len(Comparison.load(store).summary()) == 3


def test_a_plug_in_is_known_by_its_code_and_its_values():
    def closing_over(limit):
        return as_criterion(lambda history: len(history) > limit)

    @dataclass(frozen=True)
    class Long(ConvergenceCriterion):
        limit: int

        def is_met(self, history):
            return len(history) > self.limit

    def plugins():
        rules = [closing_over(1), closing_over(2), as_criterion(lambda history: len(history) < 2), Long(1), Long(2)]
        nested = [Patience(rule | "moving-rate") & "max-iterations" for rule in rules]
        return [*rules, *nested, GivenCentroids(np.eye(2)), GivenCentroids(2 * np.eye(2))]

    before = list(map(fingerprints.of_plugin, plugins()))
    assert len(set(before)) == len(before)
    assert list(map(fingerprints.of_plugin, plugins())) == before
    Long.is_met = lambda self, history: len(history) >= self.limit
    assert fingerprints.of_plugin(Long(1)) not in before


@pytest.mark.parametrize("content", [b"x,y", b"x,y\n1,2\n", b'{"records": []}', b"\x00" * 99])
def test_another_file_is_refused_and_left_alone(store, content):
    store.write_bytes(content)
    with pytest.raises(ValueError, match="not the store of a study"):
        run_study(DATA, 3, store=store)
    assert store.read_bytes() == content


def test_a_damaged_line_is_named_and_its_remedy_works(store):
    whole = run_study(DATA, 3, seeds=2, store=store)
    lines = store.read_text().splitlines(keepends=True)
    store.write_text("".join([lines[0], lines[1][:50], "\n", *lines[2:]]))
    with pytest.raises(ValueError, match=r"Line 2 .* is damaged"):
        run_study(DATA, 3, seeds=2, store=store)
    store.write_text("".join([lines[0], *lines[2:]]))
    assert run_study(DATA, 3, seeds=2, store=store) == whole


@pytest.mark.parametrize("freedom", [1, 2, 3, 4, 9, 30, 999])
def test_critical_values_match_scipy(freedom):
    for confidence in (0.5, 0.95, 0.999):
        assert critical_t(confidence, freedom) == pytest.approx(stats.t.ppf((1 + confidence) / 2, freedom), rel=1e-9)


def interval(row, name):
    return row[f"{name}_low"], row[f"{name}_high"]


@pytest.mark.parametrize("by", [["dataset", "k", "policy", "rule"], ["rule"]])
def test_summaries_and_paired_differences_match_scipy(study, by):
    seeds = pd.DataFrame(study).groupby([*by, "seed"])["cost"].mean().unstack()
    summary = pd.DataFrame(study.summary(by, confidence=0.9)).set_index(by)
    assert len(summary) == len(seeds)
    for key, row in summary.iterrows():
        expected = stats.ttest_1samp(seeds.loc[key], 0).confidence_interval(0.9)
        assert (row.seeds, row.cost, *interval(row, "cost")) == pytest.approx((3, seeds.loc[key].mean(), *expected))
    differences = pd.DataFrame(study.differences(RULES[1], by)).set_index(by)
    assert len(differences) == len(seeds) / 2
    for key, row in differences.iterrows():
        partner = (*key[:-1], RULES[1]) if len(by) > 1 else RULES[1]
        expected = stats.ttest_rel(seeds.loc[key], seeds.loc[partner]).confidence_interval()
        assert interval(row, "cost") == pytest.approx(expected)


def test_policies_pair_too_and_an_unfinished_seed_is_left_out(study):
    assert {row["policy"] for row in study.differences("random")} == {"kmeans++"}
    unfinished = Comparison(r for r in study if (r.dataset, r.seed) != ("deep", 2))
    assert unfinished.summary("rule") == study.where(seed=[0, 1]).summary("rule")


def test_the_table_reads_as_text_and_in_a_notebook(study):
    same = {"rule": "<a>", "fired": True, "evaluations": 2_500_000, "seconds": 0.5, "changed_labels": 0.0}
    records = [replace(study[-1], **same, seed=n, iterations=10 * n, excess_cost=n / 100) for n in (1, 2, 3)]
    assert str(Comparison(records)).splitlines() == [
        "rule  seeds  fired   iterations      evaluations  time (ms)  excess cost (%)  changed labels (%)",
        "<a>       3   100%  20.0 ± 24.8  (2.50 ± 0.00)e6    500 ± 0        2.0 ± 2.5                   0",
        "Means, ± their 95% confidence intervals over the seeds.",
    ]
    assert ">&lt;a&gt;</td>" in Comparison(records)._repr_html_()
    assert "ARI" in study.differences("random")._repr_html_()
    assert "±" not in str(Comparison(records[:1])).splitlines()[1]
    assert str(Comparison()) == "No records."


def test_records_come_back_from_frames(study):
    frame = pd.DataFrame(study)
    reread = pd.read_csv(io.StringIO(frame.to_csv()))
    assert Comparison(frame) == Comparison(pl.DataFrame(study)) == study
    assert [record.curve for record in Comparison(reread)] == [record.curve for record in study]
    assert str(Comparison(reread)) == str(study)
    assert Comparison(frame[frame.k == 6]) == study.where(k=6)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda _: run_study(DATA["flat"], 3), "mapping from names"),
        (lambda _: run_study(DATA, {"flat": 3}), "no entry for 'deep'"),
        (lambda _: run_study(DATA, [3, 3]), "distinct ks"),
        (lambda _: run_study(DATA, range(1, 10**12)), "more than 10,000"),
        (lambda _: run_study(DATA, 3, truth={"flt": []}), "truth names 'flt'"),
        (lambda _: run_study(DATA, 3, truth=TRUTH["flat"]), "truth is not a mapping"),
        (lambda _: run_study(DATA, 3, truth={"flat": [0, 1]}), r"truth has shape \(2,\)"),
        (lambda _: run_study(DATA, 3, truth={"flat": ["a"] * 399 + [None]}), "row 399"),
        (lambda _: run_study(DATA, 350), "The data set is 'deep'"),
        (lambda _: run_study(DATA, 3, ["random"], policy="random"), "put it in `policies`"),
        (lambda study: study.differences("moving-rate"), "labels no rule or policy"),
        (lambda study: study.summary("seed"), "by names 'seed'"),
        (lambda study: study.summary(confidence=95), "confidence=95"),
        (lambda study: study.where(k=4), r"No record has k=4; pass one of \[3, 6\]"),
        (lambda study: Comparison(study + study).summary(), "Two records have the same"),
        (lambda study: Comparison(pd.DataFrame(study.summary())), "no column 'seed'"),
    ],
)
def test_bad_arguments_are_named(study, call, words):
    with pytest.raises((TypeError, ValueError), match=words):
        call(study)
