import re
from itertools import combinations

import numpy as np
import pytest
from abcvoting import abcrules, properties
from abcvoting.preferences import Profile as AbcProfile

import zoo
from tests.elections import reference
from tests.elections.reference import SPECS, count, random_election, sheet
from zoo.elections import RankedProfile, Rule, axioms, ranked
from zoo.elections.election import hold_election
from zoo.elections.metrics import Groups, flat_metrics, measure
from zoo.errors import ZooError


@pytest.fixture(params=["numpy", "compiled"])
def both_paths(request, monkeypatch):
    if request.param == "compiled":
        monkeypatch.setattr(ranked, "SMALL_ENTRIES", 0)


def test_stv_equals_a_count_in_fractions(both_paths):
    for seed in range(1500):
        rankings, weights, profile, seats = random_election(seed)
        election, expected = (
            count("stv", profile, seats),
            reference.stv(rankings, weights, profile.lot, seats),
        )
        assert election.winners == list(expected), seed
        tallies = [election.decisions()[item][1] for item in expected]
        assert tallies == pytest.approx([float(tally) for tally in expected.values()], abs=1e-9)


@pytest.mark.parametrize("rule", ["chamberlin_courant", "expanding_approvals"])
def test_rules_equal_their_definitions(rule):
    for seed in range(300):
        rankings, weights, profile, seats = random_election(seed)
        expected = getattr(reference, rule)(rankings, weights, profile.lot, seats)
        assert count(rule, profile, seats).winners == expected, seed


@pytest.mark.parametrize(
    ("rule", "worth"),
    [
        ("borda", lambda ranking, item, m, k: reference.points(ranking, item, m)),
        ("bloc", lambda ranking, item, m, k: item in ranking[:k]),
        ("plurality", lambda ranking, item, m, k: item == ranking[0]),
        ("weighted", lambda ranking, item, m, k: item in ranking),
    ],
)
def test_scoring_rules(both_paths, rule, worth):
    for seed in range(60):
        rankings, weights, profile, seats = random_election(seed)
        m = profile.candidates
        scores = [
            sum(w * worth(r, item, m, seats) for r, w in zip(rankings, weights))
            for item in range(m)
        ]
        election = count(rule, profile, seats)
        assert election.count.rounds[0].tallies.tolist() == scores
        assert [scores[item] for item in election.winners] == sorted(scores, reverse=True)[:seats]


def test_monroe_gives_each_winner_an_equal_share():
    # Two thirds put 0 first, but 0 can represent only one third: their second choice wins too.
    profile = RankedProfile.from_rankings([[0, 1, 3, 2], [2, 3, 1, 0]], weights=[20, 10])
    election = count("monroe", profile, 3)
    assert set(election.winners) == {0, 1, 2}
    assert [round_.tallies[0] for round_ in election.count.rounds] == [30, 30, 20]


def abc_profile(rankings, weights, profile, depth):
    """abcvoting breaks ties by index, so its candidates are numbered in the order of our lot."""
    peer = AbcProfile(profile.candidates)
    for ranking, weight in zip(rankings, weights):
        peer.add_voters([profile.lot[ranking[:depth]].tolist()] * weight)
    return peer


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("approval", "av"),
        ("pav", "seqpav"),
        ("phragmen", "seqphragmen"),
        ("equal_shares", "equal-shares"),
    ],
)
def test_approval_rules_equal_abcvoting(ours, theirs):
    exact = {"algorithm": "standard-fractions"} if ours in ("phragmen", "equal_shares") else {}
    for seed in range(200):
        rankings, weights, profile, seats = random_election(seed)
        seats = min(seats, len({item for ranking in rankings for item in ranking[:3]}))
        peer = abc_profile(rankings, weights, profile, 3)
        (expected,) = abcrules.compute(theirs, peer, seats, resolute=True, **exact)
        assert set(profile.lot[count(f"{ours}:depth=3", profile, seats).winners]) == expected, seed


def wronged_by_brute_force(rankings, weights, items, winners):
    quota = sum(weights) // (len(winners) + 1) + 1
    for size in range(1, items + 1):
        for chosen in map(set, combinations(range(items), size)):
            behind = sum(w for r, w in zip(rankings, weights) if set(r[:size]) == chosen)
            if len(chosen & set(winners)) < min(behind // quota, size):
                return True
    return False


def test_the_checkers_agree_with_brute_force_and_abcvoting():
    wronged = 0
    for seed in range(120):
        rankings, weights, profile, seats = random_election(seed)
        winners = np.random.default_rng(seed).permutation(profile.candidates)[:seats].tolist()
        violation = axioms.solid_coalitions(profile, winners)
        assert bool(violation) == wronged_by_brute_force(
            rankings, weights, profile.candidates, winners
        )
        wronged += bool(violation)
        peer = abc_profile(rankings, weights, profile, 2)
        holds = properties.check_JR(peer, set(profile.lot[winners].tolist()))
        assert (axioms.justified_representation(profile, winners, 2) is None) == holds
    assert 10 < wronged < 110


def test_a_violation_names_the_coalition():
    profile = RankedProfile.from_rankings([[0, 1], [1, 0], [2], [3]], "abcd", [18, 17, 33, 32])
    assert (
        str(axioms.solid_coalitions(profile, [2, 3]))
        == "35 voters behind a, b are owed 1 and won 0"
    )


@pytest.mark.parametrize("rule", ["stv", "stv:transfers=whole", "meek", "expanding_approvals"])
def test_solid_coalitions_are_served(rule):
    for seed in range(200):
        *_, profile, seats = random_election(seed, complete=seed % 2)
        assert axioms.solid_coalitions(profile, count(rule, profile, seats).winners) is None, seed


@pytest.mark.parametrize("spec", SPECS)
def test_the_order_of_ballots_and_candidates_is_immaterial(spec):
    for seed in range(25):
        rankings, weights, profile, seats = random_election(seed)
        election = count(spec, profile, seats)
        backwards = RankedProfile.from_rankings(rankings[::-1], profile.names, weights[::-1], seed)
        assert sheet(count(spec, backwards, seats)) == sheet(election)
        last = profile.candidates - 1
        mirrored = [[last - item for item in ranking] for ranking in rankings]
        mirror = RankedProfile.from_rankings(mirrored, profile.names[::-1], weights, seed)
        assert [last - item for item in count(spec, mirror, seats).winners] == election.winners


@pytest.mark.parametrize("spec", SPECS)
def test_corners(spec):
    one_ballot = RankedProfile.from_rankings([[2], []], "abcd")
    election = count(spec, one_ballot, 2)
    assert (election.winners[0], election.voters, election.abstentions) == (2, 1, 1)
    assert sorted(count(spec, one_ballot, 9).winners) == [0, 1, 2, 3]
    popular = RankedProfile.from_rankings([[0, 1], [2, 0]], "abc", [5, 2])
    assert count(spec, popular, 1, withdrawn=[0]).winners == [1]


@pytest.mark.parametrize("spec", SPECS)
def test_fifty_seats(spec):
    rng = np.random.default_rng(0)
    profile = RankedProfile.from_rankings(
        np.argsort(rng.normal(size=(600, 70)) + np.arange(70) / 30)
    )
    assert len(set(count(spec, profile, 50).winners)) == 50


@pytest.mark.parametrize("spec", [spec for spec in SPECS if spec != "scottish"])
def test_100_000_candidates(spec):
    rankings = [[7], [99_999], [50_000, 7], [3]]
    profile = RankedProfile.from_rankings(rankings, weights=[40, 35, 3, 2])
    assert set(count(spec, profile, 2).winners) == {7, 99_999}


def test_a_tie_of_thirds_goes_to_the_lot():
    # Item 1 receives three ballots worth 1/3 each, which once rounded is short of item 2's vote.
    winners = set()
    for seed in range(12):
        profile = RankedProfile.from_rankings([[0, 1], [0], [2], [3]], None, [3, 6, 1, 10], seed)
        election = count("stv", profile, 3)
        assert election.count.rounds[-2].tie
        winners.add(election.winners[-1])
    assert winners == {1, 2}


def test_the_veto_bars_what_one_quota_loves_and_the_rest_hate():
    profile = RankedProfile.from_rankings(
        [[3, 0, 1, 2], [0, 1, 2, 3], [1, 0, 2, 3]], None, [34, 36, 30]
    )
    assert set(count("stv", profile, 2).winners) == {0, 3}
    election = count("stv", profile, 2, veto=10)
    assert (set(election.winners), election.vetoed) == ({0, 1}, [3])
    assert "Vetoed" in election.reasons([3])[3]


def test_metrics_equal_their_definitions():
    rng = np.random.default_rng(0)
    rankings = [rng.permutation(40)[: rng.choice([5, 38, 40])].tolist() for _ in range(200)]
    weights, group, winners = rng.integers(1, 5, 200), rng.integers(-1, 2, 200), [31, 4, 9]
    profile = RankedProfile.from_rankings(rankings, None, weights)
    overall = measure(profile, {"list": winners}, Groups(["a", "b"], group))["list"]
    for found, among in [(overall, weights), (overall.by_group["b"], weights * (group == 1))]:
        satisfied = [bool(set(r[:10]) & set(winners)) for r in rankings]
        disliked = [np.mean([len(r) >= 36 and w not in r[:36] for w in winners]) for r in rankings]
        second_tenth = [len(set(r[4:8]) & set(winners)) / 3 for r in rankings]
        assert found.satisfaction == pytest.approx(np.average(satisfied, weights=among))
        assert found.anti_plurality == pytest.approx(np.average(disliked, weights=among))
        assert found.rank_deciles[1] == pytest.approx(np.average(second_tenth, weights=among))
        assert sum(found.rank_deciles) == pytest.approx(1)
        assert [v for k, v in flat_metrics(found).items() if "decile" in k] == found.rank_deciles


def test_a_rule_that_breaks_the_contract_is_caught():
    class Twice(Rule):
        def count(self, profile, seats):
            return [0] * seats

    with pytest.raises(ZooError, match="not 2 distinct"):
        hold_election(Twice(), RankedProfile.from_rankings([[0, 1, 2]]), 2)


@pytest.mark.parametrize(
    ("rankings", "weights", "message"),
    [
        (np.array([[0, 1], [1, 1]]), None, "Ballot 2 ranks '2' twice"),
        (np.array([[0, -1, 1]]), None, "Ballot 1 ranks the item with index -1"),
        (np.array([[0.5, 1]]), None, "whole item indexes"),
        ([[0, 1]], [0.5], "weight 0.5"),
        ([[0, 1]], [np.nan], "weight nan"),
    ],
)
def test_bad_rankings(both_paths, rankings, weights, message):
    with pytest.raises(ZooError, match=message):
        RankedProfile.from_rankings(rankings, weights=weights)


@pytest.mark.parametrize("rule", ["stv", "scottish"])
@pytest.mark.parametrize("seed", range(5))
def test_items_without_a_ballot_go_together_as_they_would_in_turn(monkeypatch, rule, seed):
    rng = np.random.default_rng(seed)
    ballots = [rng.choice(6, rng.integers(1, 4), replace=False).tolist() for _ in range(30)]
    profile = RankedProfile.from_rankings(ballots, [*map(str, range(150))], seed=seed)
    together = count(rule, profile, 9)
    monkeypatch.setattr("zoo.elections.engine.piles._WORTH_A_BATCH", 1000)
    in_turn = count(rule, profile, 9)
    assert together.winners == in_turn.winners
    assert len(together.count.rounds) < 20 < len(in_turn.count.rounds)


@pytest.mark.parametrize("seed", range(5))
def test_meek_fills_unwanted_seats_with_the_luckiest(seed):
    profile = RankedProfile.from_rankings([[0], [1]], [*map(str, range(30))], seed=seed)
    luckiest = 2 + np.argsort(profile.lot[2:])[:3]
    assert set(count("meek", profile, 5).winners) == {0, 1, *luckiest.tolist()}


@pytest.mark.parametrize("rule", ["stv", "meek", "pav", "monroe", "expanding_approvals"])
def test_a_long_count_shows_its_progress(monkeypatch, capsys, rule):
    monkeypatch.setattr("zoo.support.progress._LOG_EVERY_SECONDS", 0)
    zoo.elect(np.random.default_rng(0).random((50, 12)).argsort(), k=4, rule=rule)
    shares = [int(share) for share in re.findall(r"Counting: (\d+)%", capsys.readouterr().err)]
    assert shares == sorted(shares)
    assert shares[0] < shares[-1] == 100
