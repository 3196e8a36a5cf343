"""zoo elect: one election."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from zoo import registry
from zoo.elections import Profile, RankedProfile, axioms
from zoo.elections.election import Election, hold_election
from zoo.elections.formats import BallotFile, read_ballots
from zoo.elections.formats.marks import BallotOptions
from zoo.elections.lots import seats_by_lot
from zoo.elections.metrics import flat_metrics, measure
from zoo.errors import ZooError
from zoo.reports.election import count_sheet, election_report, rounds_of
from zoo.reports.recording import Result, Wandb, recording
from zoo.runs.folder import ELECTION
from zoo.runs.provenance import run_config
from zoo.support.parallel import process_rank
from zoo.support.paths import PathLike
from zoo.support.progress import note, progress
from zoo.tables import Layout, Source, describe
from zoo.tables.sources import fingerprint, located
from zoo.tables.writing import to_csv

DEFAULT_SEATS = 10
_LISTED_CANDIDATES = 20
_POLICY = ("overvote", "skipped", "write_ins")


class Winner(NamedTuple):
    number: int  # the 1-based place in the file
    name: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class ElectionResult(Result):
    """One election.

    Attributes:
        winners: each one's `number` in the file, `name` and `reason`, in the order of election.
        election: the whole count.
        checks: the outcome of each test of proportionality, if they were asked for.
    """

    winners: list[Winner]
    election: Election = field(repr=False)
    checks: dict[str, str] = field(default_factory=dict)

    @property
    def rounds(self) -> list[dict[str, Any]]:
        return list(rounds_of(self.election))

    def to_dict(self) -> dict[str, Any]:
        election = self.election
        return {
            "winners": [winner._asdict() for winner in self.winners],
            "seats": election.seats,
            "voters": election.voters,
            "abstentions": election.abstentions,
            "by_lot": sorted(item + 1 for item in election.by_lot or ()),
            "quota": election.count.quota,
            "unit": election.count.unit,
            "withdrawn": [item + 1 for item in election.withdrawn],
            "vetoed": [item + 1 for item in election.vetoed],
            "metrics": self.metrics,
            "checks": self.checks,
            "rounds": self.rounds,
        }


def elect(
    ballots: Source,
    k: int | None = None,
    rule: registry.Spec = "stv",
    *,
    veto: float | None = None,
    seed: int = 0,
    metrics: bool = True,
    check: bool = False,
    device: str | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    wandb: Wandb = None,
    **options: Any,
) -> ElectionResult:
    """Count one election.

    In Python, the ballots may also be a data frame, an array of rankings or a `Profile`. Under
    torch.distributed the processes share the voters.

    Args:
        ballots: a BLT or PrefLib file, a table, or .npz factors.
        k: how many seats to fill. By default that is the file's number, or 10.
        rule: the voting rule.
        veto: bar the items that a majority ranks in its bottom this many percent.
        seed: for ties and draws.
        metrics: measure how well the winners serve the voters.
        check: test the winners for proportionality.
        device: score factors there, as in cuda.
        out: a folder to write.
        overwrite: replace the run that the folder holds.
        wandb: also log to this project of Weights & Biases.
        **options: those of `BallotOptions`, and `item`, `group` and `encoding`.

    Returns:
        The winners, why each won, the rounds of the count and the metrics.

    Examples:
        >>> zoo.elect([[0, 1, 2], [2, 1], [2, 0]], k=1).winners[0].number
        3
    """
    counter, name = registry.create("rules", rule), str(registry.Choice.parse(rule))
    policy = {f.name: options.pop(f.name) for f in fields(BallotOptions) if f.name in options}
    layout = cast(Layout, options)
    if isinstance(ballots, Profile):
        file = BallotFile(ballots)
    elif isinstance(ballots, np.ndarray | list):
        file = BallotFile(RankedProfile.from_rankings(ballots, seed=seed))
    else:
        file = read_ballots(ballots, seed, device, layout, BallotOptions(**policy))
        if not process_rank()[0]:
            note(_what_was_read(file, describe(ballots)))
    seats = k if k is not None else file.seats or DEFAULT_SEATS
    profile, groups = file.profile.shard(), file.groups
    if groups and profile.sharded:
        groups = replace(groups, of_row=groups.of_row[profile.share])
    if process_rank()[0]:
        out = wandb = None
    with recording(out, overwrite, wandb) as recorder:
        try:
            hold = partial(hold_election, counter, seats=seats, withdrawn=file.withdrawn, veto=veto)
            with _shown(profile, seats):
                election = hold(profile)
            election = replace(election, by_lot=seats_by_lot(election, profile, hold))
        except ZooError as error:
            where = f"{ballots}: " if isinstance(ballots, str | os.PathLike) else ""
            raise ZooError(f"{where}{error}") from None
        running = ~np.isin(np.arange(profile.candidates), file.withdrawn)
        field_ = profile.only(running) if file.withdrawn else profile
        winners = (running.cumsum() - 1)[election.winners].tolist()
        measured = {"voters": election.voters, "abstentions": election.abstentions}
        if metrics:
            served = flat_metrics(measure(field_, {name: winners}, groups)[name])
            measured |= {f"election/{name}/{key}": value for key, value in served.items()}  # type: ignore[misc]
        checks = _checks(field_, winners) if check and winners else {}
        reasons = election.reasons(election.winners).items()
        result = ElectionResult(
            winners=[Winner(item + 1, election.names[item], why) for item, why in reasons],
            election=election,
            checks=checks,
            report=election_report(election, name, file.title, measured, checks),
            metrics=measured,
            folder=recorder.folder,
        )
        if out or wandb:
            source = None if isinstance(ballots, Profile | np.ndarray | list) else ballots
            options = {"ballots": located(source), "k": seats, "veto": veto, "seed": seed, **layout}
            options |= {"rule": rule, "check": check} | policy
            read = file.account and file.account.record()
            recorder.begin(run_config("elect", options, fingerprint(source), read))
        if recorder.run:
            recorder.run.write_json(ELECTION, result.to_dict())
            recorder.run.write("count.csv", to_csv(count_sheet(election)))
        recorder.finish(result)
    return result


def _what_was_read(file: BallotFile, name: str) -> str:
    voters, names = int(file.profile.weights.sum(dtype=np.int64)), file.profile.names
    listed = f": {'; '.join(names)}" if len(names) <= _LISTED_CANDIDATES else ""
    counts = f"{voters:,} voters and {len(names):,} candidates{listed}"
    if file.account is None:
        return f"Read {name}, with {counts}."
    policy = ", ".join(f"--{key.replace('_', '-')} {file.account.policy[key]}" for key in _POLICY)
    return f"{file.account.sentence()}\nIt has {counts}. The policy is {policy}."


@contextmanager
def _shown(profile: Profile, seats: int) -> Iterator[None]:
    """A count is as far along as the seats that are filled, or the items that are out."""
    decided, unheard = np.zeros(2, int), profile.on_decision
    steps = np.array([profile.candidates, seats])  # for an item that is elected, and eliminated
    with progress("Counting", profile.candidates * seats) as advance:

        def on_decision(elected: int, eliminated: int) -> None:
            before = decided.max()
            decided[:] += steps * (elected, eliminated)
            advance(int(decided.max() - before))

        profile.on_decision = on_decision
        try:
            yield
        finally:
            profile.on_decision = unheard


def _checks(profile: Profile, winners: list[int]) -> dict[str, str]:
    checks = {}
    for criterion in (axioms.solid_coalitions, axioms.justified_representation):
        try:
            checks[criterion.__name__] = str(criterion(profile, winners) or "met")
        except ZooError:
            checks[criterion.__name__] = "not defined for equal ranks"
    return checks
