"""What a voting rule must do."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from zoo import registry
from zoo.elections import FactorProfile, RankedProfile, axioms
from zoo.elections.election import hold_election
from zoo.testing.problems import unless

_ELECTIONS = 40
_WAIT_SECONDS = 10


class RuleChecks:
    def __init__(self, spec: registry.Spec) -> None:
        self.spec, self.rule = spec, registry.create("rules", spec)

    def _elect(self, profile: Any, seats: int) -> list[int]:
        return hold_election(self.rule, profile, seats).winners

    def _on_every_election(self, problem_with: Callable[[np.ndarray, int], Any]) -> str | None:
        """Three camps with their own favourites, where proportional rules stand apart."""
        for seed in range(_ELECTIONS):
            rng = np.random.default_rng(seed)
            camps = rng.normal(size=(3, 12))[rng.choice(3, 61, p=[0.5, 0.3, 0.2])]
            rankings = np.argsort(camps + rng.choice([0.05, 0.5]) * rng.normal(size=camps.shape))
            if problem := problem_with(rankings, int(rng.integers(1, 7))):
                return f"election {seed}: {problem}"
        return None

    def must_elect_k_distinct_winners(self) -> str | None:
        return self._on_every_election(
            lambda rankings, k: unless(len(set(self._elect(_ranked(rankings), k))) == k, "too few")
        )

    def must_follow_the_ballots(self) -> str | None:
        """Equal blocs, one for each seat, that each name one item and nothing else."""
        for wanted in ([7], [2, 9], [11, 0, 5], [3, 8, 6, 10]):
            profile = RankedProfile.from_rankings([[item] for item in wanted] * 5, "abcdefghijkl")
            if set(self._elect(profile, len(wanted))) != set(wanted):
                return f"voters name only the items {wanted}, and others win"
        return None

    def must_count_weights(self) -> str | None:
        for heavy, light in ((0, 1), (1, 0), (3, 2), (2, 3)):
            profile = RankedProfile.from_rankings([[heavy], *[[light]] * 3], "abcd", [20, 1, 1, 1])
            if self._elect(profile, 1) != [heavy]:
                return "a ballot of 20 voters loses to three ballots of one voter each"
        return None

    def must_sum_over_processes(self) -> str | None:
        def problem_with(rankings: np.ndarray, seats: int) -> str | None:
            # Sorted and cut short, so that each half alone would elect other winners.
            profile = _ranked(rankings[np.argsort(rankings[:, 0], kind="stable"), :8])
            expected = self._elect(profile, seats)
            return unless(
                _elect_in_halves(self.spec, profile, seats) == [expected, expected],
                "two processes elect other winners than one. Pass sums through profile.total",
            )

        return self._on_every_election(problem_with)

    def must_count_short_ballots(self) -> str | None:
        profile = RankedProfile.from_rankings([[1], [], [1, 0]], "abcd", [3, 1, 2])
        return unless(1 in self._elect(profile, 3), "everyone's first choice lost")

    def must_be_deterministic(self) -> str | None:
        return self._on_every_election(
            lambda rankings, k: unless(
                self._elect(_ranked(rankings), k) == self._elect(_ranked(rankings), k),
                "two counts differ",
            )
        )

    def must_be_anonymous(self) -> str | None:
        return self._on_every_election(
            lambda rankings, k: unless(
                set(self._elect(_ranked(rankings), k))
                == set(self._elect(_ranked(rankings[::-1]), k)),
                "the order of the ballots changes the winners",
            )
        )

    def must_count_factors(self) -> str | None:
        rng = np.random.default_rng(0)
        profile = FactorProfile(rng.normal(size=(300, 4)), rng.normal(size=(20, 4)))
        return unless(len(set(self._elect(profile, 5))) == 5, "too few winners")

    def may_serve_solid_coalitions(self) -> str | None:
        return self._on_every_election(
            lambda rankings, k: axioms.solid_coalitions(p := _ranked(rankings), self._elect(p, k))
        )

    def may_give_justified_representation(self) -> str | None:
        return self._on_every_election(
            lambda rankings, k: axioms.justified_representation(
                p := _ranked(rankings), self._elect(p, k)
            )
        )


def _ranked(rankings: np.ndarray) -> RankedProfile:
    return RankedProfile.from_rankings(rankings)


class _Half(RankedProfile):
    """Half of the ballots. Two threads stand in for the processes of torch.distributed."""

    rank: int
    values: list[Any]
    barrier: threading.Barrier

    def gather(self, local: Any) -> list[Any]:
        self.values[self.rank] = local
        self.barrier.wait()
        gathered = list(self.values)
        self.barrier.wait()
        return gathered

    def total(self, local: Any) -> Any:
        return sum(self.gather(np.array(local, np.int64)))


def _elect_in_halves(spec: registry.Spec, profile: RankedProfile, seats: int) -> list[Any]:
    """Each half's winners, or None if it waited in vain for the other."""
    values, barrier = [None, None], threading.Barrier(2, timeout=_WAIT_SECONDS)
    voters, longest = profile.voters, profile.longest
    rules = [registry.create("rules", spec) for _ in values]

    def elect(rank: int) -> list[int] | None:
        half: Any = profile.part(slice(profile.rows * rank // 2, profile.rows * (rank + 1) // 2))
        half.__class__ = _Half
        # Python 3.11 holds one lock for a cached property of all instances, so fill these in.
        half.voters, half.longest = voters, longest
        half.rank, half.values, half.barrier, half.sharded = rank, values, barrier, True
        try:
            return hold_election(rules[rank], half, seats).winners
        except threading.BrokenBarrierError:
            return None
        except Exception:
            barrier.abort()
            raise

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(elect, range(2)))
