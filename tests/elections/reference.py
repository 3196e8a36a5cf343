"""Slow, plain counts in fractions, written from the definitions, for the engine to agree with."""

from fractions import Fraction

import numpy as np

from zoo import registry
from zoo.elections import RankedProfile
from zoo.elections.election import hold_election

RULES = [
    name
    for name, (point, *_) in registry.installed("rules").items()
    if point.dist.name == "fairzoo"
]
SPECS = [*RULES, "stv:transfers=whole", "plurality:among=all"]


def count(spec, profile, seats, **options):
    return hold_election(registry.create("rules", spec), profile, seats, **options)


def sheet(election):
    return [
        (r.elected, r.eliminated, r.tie, r.items.tolist(), r.tallies.tolist())
        for r in election.count.rounds
    ]


def random_election(seed, complete=False):
    """Few voters and small weights, so that ties and exhausted ballots are everywhere."""
    rng = np.random.default_rng(seed)
    items, voters = rng.integers(2, 10), rng.integers(1, 30)
    appeal = rng.normal(size=items) * rng.choice([0, 1, 3])
    rankings = [
        np.argsort(-appeal - rng.normal(size=items))[
            : None if complete else rng.integers(1, items + 1)
        ].tolist()
        for _ in range(voters)
    ]
    weights = rng.integers(1, rng.choice([2, 4, 50]), voters).tolist()
    profile = RankedProfile.from_rankings(rankings, [f"c{i}" for i in range(items)], weights, seed)
    return rankings, weights, profile, int(rng.integers(1, items + 1))


def stv(rankings, weights, lot, seats):
    """Winners with their tallies, eliminating one item at a time."""
    values = [Fraction(weight) for weight in weights]
    quota = sum(weights) // (seats + 1) + 1
    standing, winners = set(range(len(lot))), {}
    while len(winners) < seats:
        tops = [next((item for item in ranking if item in standing), None) for ranking in rankings]
        tally = dict.fromkeys(standing, Fraction(0))
        for top, value in zip(tops, values):
            if top is not None:
                tally[top] += value
        order = sorted(standing, key=lambda item: (-tally[item], lot[item]))
        if len(standing) + len(winners) == seats:
            return winners | {item: tally[item] for item in order}
        if tally[best := order[0]] >= quota:
            winners[best] = tally[best]
            share = 1 - quota / tally[best]
            values = [value * share if top == best else value for top, value in zip(tops, values)]
            standing.remove(best)
        else:
            standing.remove(order[-1])
    return winners


def points(ranking, item, items):
    return items - 1 - ranking.index(item) if item in ranking else 0


def chamberlin_courant(rankings, weights, lot, seats):
    def score(committee):
        return sum(
            w * max(points(r, c, len(lot)) for c in committee) for r, w in zip(rankings, weights)
        )

    winners = []
    for _ in range(seats):
        rest = set(range(len(lot))) - set(winners)
        winners.append(max(rest, key=lambda item: (score([*winners, item]), -lot[item])))
    return winners


def expanding_approvals(rankings, weights, lot, seats):
    items, values = len(lot), [Fraction(weight) for weight in weights]
    share = Fraction(sum(weights), seats + 1)
    quota = share + (int(share) + 1 - share) / (items + 1)
    winners, depth = [], 1
    while len(winners) < seats:
        support = {
            item: sum(value for ranking, value in zip(rankings, values) if item in ranking[:depth])
            for item in set(range(items)) - set(winners)
        }
        best = max(support, key=lambda item: (support[item], -lot[item]))
        if support[best] < quota and depth < items:
            depth += 1
            continue
        winners.append(best)
        left = 1 - quota / support[best] if support[best] > quota else 0
        values = [v * left if best in r[:depth] else v for r, v in zip(rankings, values)]
    return winners
