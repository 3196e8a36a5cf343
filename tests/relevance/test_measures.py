import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import average_precision_score, f1_score

from zoo.relevance import estimation
from zoo.relevance.evaluation import Ranking, measure


def corpus(seed, size=3000):
    rng = np.random.default_rng(seed)
    gold, group = rng.random(size) < 0.06, rng.integers(-1, 2, size)
    score = rng.normal(size=size) + gold * (2.5 + group / 2)
    matched = gold & (rng.random(size) < 0.3)
    return Ranking(np.arange(size), score, score > 1.9, matched, gold & ~matched, group, gold * 1)


def test_measures_equal_their_definitions():
    r = corpus(0)
    found, gold = measure(r, ["a", "b"], intervals=True), r.gold == 1
    top = r.score >= np.sort(r.score)[-gold.sum()]
    a, b = r.group == 0, r.group == 1

    def lean(chosen):
        odds = [((chosen & g).sum() + 0.5) / ((~chosen & g).sum() + 0.5) for g in (a, b)]
        return np.log(odds[0] / odds[1])

    expected = {
        "precision/at_n": gold[top].mean(),
        "precision/at_n/b": gold[top & b].mean(),
        "precision/average": average_precision_score(gold, r.score),
        "precision/f1_selected": f1_score(gold, r.selected),
        "bias/recall_gap": top[gold & a].mean() - top[gold & b].mean(),
        "bias/log_odds": lean(top),
        "bias/excess": lean(top) - lean(gold),
    }
    for name, value in expected.items():
        assert found[name] == pytest.approx(value), name
        assert found[f"{name}:low"] < value < found[f"{name}:high"]
    assert found["precision/held_out_recall"] == r.selected[r.held_out].mean()


def test_without_gold_there_is_no_precision():
    r = corpus(0)
    r.gold[:] = -1
    assert [name for name in measure(r, ["a", "b"]) if name.startswith("precision")] == [
        "precision/held_out_recall"
    ]


def test_estimates_are_exact_on_a_census_and_their_intervals_cover():
    r = corpus(1, 20_000)
    stratum = estimation.strata(np.argsort(-r.score), r.selected.sum())
    truth = {
        "precision/selected": r.gold[r.selected].mean(),
        "precision/recall_selected": r.selected[r.gold == 1].mean(),
        "topic/share/a": r.gold[r.group == 0].sum() / r.gold[r.group >= 0].sum(),
    }

    def estimate(rows):
        return estimation.estimate(stratum, r.group, ["a", "b"], rows, r.gold[rows])

    census = estimate(r.row)
    samples = [estimate(estimation.draw_sample(stratum, 400, seed)) for seed in range(40)]
    for name, value in truth.items():
        assert census[name] == pytest.approx(value) == census[f"{name}:high"]
        assert sum(s[f"{name}:low"] <= value <= s[f"{name}:high"] for s in samples) >= 35


def test_agreement_equals_krippendorffs_worked_example():
    # "Computing Krippendorff's Alpha-Reliability", binary data from two observers: 0.095.
    yes = np.array([0, 1, 0, 0, 0, 0, 0, 0, 1, 0]) + np.array([1, 1, 1, 0, 0, 1, 0, 0, 0, 0])
    found = estimation.agreement(yes, np.full(10, 2))
    assert found == pytest.approx({"labellers/agreement": 0.6, "labellers/alpha": 0.095}, abs=1e-3)


def test_eight_positives_give_intervals_about_as_wide_as_wilsons():
    gold, row = np.arange(200) < 8, np.arange(200)
    found = measure(
        Ranking(row, -row, gold, gold, gold & False, row % 2, gold * 1), ["a", "b"], True
    )
    wilson = binomtest(8, 8).proportion_ci(method="wilson")
    assert found["precision/at_n:low"] == pytest.approx(wilson.low, abs=0.1)
    assert all(found[name] < found[name[:-3] + "high"] for name in found if name.endswith(":low"))
