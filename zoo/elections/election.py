"""Holding one election: withdrawals, the veto, the count, and a result that explains itself."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from zoo.elections.count import Count, Round, Rule
from zoo.elections.engine.arrays import Floats, Ints
from zoo.elections.metrics import disliked_by_majority
from zoo.elections.profile import Profile
from zoo.errors import ZooError

MAX_SEATS = 10_000


@dataclass(frozen=True)
class Election:
    """A finished count. Items are indexes into `names`, the list of all candidates."""

    names: list[str]
    seats: int
    voters: int
    abstentions: int
    count: Count
    withdrawn: list[int]
    vetoed: list[int]
    by_lot: set[int] | None = None  # the winners whose seats the lot decided, if that was sought

    @property
    def winners(self) -> list[int]:
        return self.count.winners

    def sheet(self) -> Iterator[tuple[Round, Floats]]:
        """Each round with every item's tally, NaN for none. The one array is updated in place."""
        tallies = np.full(len(self.names), np.nan)
        for round_ in self.count.rounds:
            tallies[round_.items] = round_.tallies
            yield round_, tallies

    def decisions(self) -> dict[int, tuple[int, float]]:
        """For each item that was elected or eliminated: in which round, from 1, on what tally."""
        return {
            item: (number, float(tallies[item]))
            for number, (round_, tallies) in enumerate(self.sheet(), 1)
            for item in round_.elected + round_.eliminated
        }

    def reasons(self, items: Collection[int]) -> dict[int, str]:
        """Why each of these items won or lost, in a sentence."""
        decisions = self.decisions()
        *_, (_, final) = [(None, np.full(len(self.names), np.nan)), *self.sheet()]
        return {item: self._reason(item, decisions.get(item), final) for item in items}

    def _reason(self, item: int, decision: tuple[int, float] | None, final: Floats) -> str:
        count, won = self.count, item in self.winners
        if item in self.withdrawn:
            return "Withdrawn before the count."
        if item in self.vetoed:
            return "Vetoed: most voters rank it near the bottom."
        if item in count.reasons:
            return count.reasons[item]
        if decision is None:
            if won or np.isnan(final[item]):
                return "Chosen by the rule." if won else "Never the best next addition to the list."
            return f"Had {_amount(final[item])} {count.unit} when the last seat was filled."
        number, tally = decision
        reason = f"{'Elected' if won else 'Eliminated'} with {_amount(tally)} {count.unit}"
        if len(count.rounds) > 1:
            reason += f" in round {number}"
        if won and count.quota is not None:
            reached = tally >= count.quota - 1e-6
            verb = "reaching" if reached else "no rival being left, short of"
            reason += f", {verb} the quota of {_amount(count.quota)}"
        if won and self.by_lot is not None:
            return reason + (". A lot decided this seat." if item in self.by_lot else ".")
        round_ = count.rounds[number - 1]
        # Where one round elects many, its tie is for the last seat.
        tied = round_.tie and (len(round_.elected) < 2 or tally == final[round_.elected[-1]])
        return reason + (", after a tie." if tied else ".")


def hold_election(
    rule: Rule,
    profile: Profile,
    seats: int,
    *,
    withdrawn: Collection[int] = (),
    veto: float | None = None,
) -> Election:
    """With `veto`, items that a majority ranks in its bottom `veto` percent cannot win."""
    if not 1 <= seats <= MAX_SEATS:
        raise ZooError(f"Cannot fill {seats:,} seats. Give -k between 1 and {MAX_SEATS:,}.")
    if veto is not None and not 0 < veto < 100:
        raise ZooError(f"--veto is a percentage between 0 and 100, not {veto}.")
    running = np.setdiff1d(np.arange(profile.candidates), np.array(withdrawn, int))
    field, vetoed = _narrowed(profile, running), []
    if not len(running) or not field.voters:
        raise ZooError("No ballot states a preference for any candidate. Check the ballots.")
    if veto is not None:
        barred = disliked_by_majority(field, veto)
        vetoed, running = running[barred].tolist(), running[~barred]
        field = _narrowed(field, np.flatnonzero(~barred))
    filled = min(seats, len(running))
    count = rule.count(field, filled) if filled and field.voters else Count([])
    count = count if isinstance(count, Count) else Count([int(item) for item in count])
    valid = set(count.winners) & set(range(len(running)))
    if field.voters and not len(valid) == len(count.winners) == filled:
        raise ZooError(
            f"The rule {type(rule).__name__} returned {count.winners}, not {filled} distinct "
            "items. Report this to its author."
        )
    if len(running) < profile.candidates:
        count = _renumbered(count, running)
    return Election(
        profile.names, seats, field.voters, field.abstentions, count, sorted(withdrawn), vetoed
    )


def _narrowed(profile: Profile, items: Ints) -> Profile:
    if len(items) in (0, profile.candidates):
        return profile
    return profile.only(np.isin(np.arange(profile.candidates), items))


def _renumbered(count: Count, original: Ints) -> Count:
    rounds = [
        replace(
            round_,
            items=original[round_.items],
            elected=original[round_.elected].tolist(),
            eliminated=original[round_.eliminated].tolist(),
            surplus_of=None if round_.surplus_of is None else int(original[round_.surplus_of]),
        )
        for round_ in count.rounds
    ]
    support = {int(original[item]): split for item, split in count.support.items()}
    reasons = {int(original[item]): why for item, why in count.reasons.items()}
    winners = original[count.winners].tolist()
    return replace(count, winners=winners, rounds=rounds, support=support, reasons=reasons)


def _amount(value: float) -> str:
    return f"{value:,.2f}".rstrip("0").rstrip(".") if abs(value) >= 1 else f"{value:.3g}"
