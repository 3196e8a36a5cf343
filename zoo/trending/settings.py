"""What decides a series of elections."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from zoo import registry
from zoo.elections.election import MAX_SEATS
from zoo.elections.profile import MAX_CANDIDATES
from zoo.errors import ZooError

USUAL_MODEL = "neighbours"


@dataclass(frozen=True)
class TrendSettings:
    """The options of `zoo.trends` that a resumed run keeps.

    Args:
        k: how many items are on each list.
        every: the length of a cycle, as in 15m, 1h, 1d or 1w; or all, for one over the whole log.
        window: count votes over this long. By default it is one cycle.
        timezone: of the cycles, and of times without an offset. By default it is UTC.
        rules: the voting rules. The first gives the published list.
        model: the preference model. By default it is neighbours, or svd for a log with values.
        candidates: how many items are nominated.
        nominate: by use in the window, or by its rise over the window before.
        horizon: forget users and items that are unseen for this long.
        sample: let only this many random users vote.
        veto: bar the items that a majority ranks in its bottom this many percent.
        hide: measure hidden coverage, by hiding this share of the users.
        draws: of hidden users, for each cycle.
        seed: for ties and draws.
        min_accounts: an item stands only if so many accounts have used it in the past week.
        rising: let only those items stand that have clearly more users than usual.
        neutral: only ratings above this are votes. By default it is the middle of their scale.
        by: also elect a list for each value in this column of the events, or of the users.
    """

    k: int = 10
    every: str = "1d"
    window: str | None = None
    timezone: str | None = None
    rules: Sequence[registry.Spec] = (
        "fair",
        "distinct",
        "weighted",
        "plurality",
        "plurality:among=all",
        "stv",
    )
    model: registry.Spec | None = None
    candidates: int = 1000
    nominate: Literal["popularity", "jump"] = "popularity"
    horizon: str = "90d"
    sample: int | None = None
    veto: float | None = None
    hide: float | None = None
    draws: int = 5
    seed: int = 0
    min_accounts: int = 3
    rising: bool = False
    neutral: float | None = None
    by: str | None = None

    def __post_init__(self) -> None:
        counts = {
            "-k": (self.k, MAX_SEATS),
            "--candidates": (self.candidates, MAX_CANDIDATES),
            "--min-accounts": (self.min_accounts, 2**31 - 1),
            "--draws": (self.draws, 1000),
            "--sample": (1 if self.sample is None else self.sample, 2**31 - 1),
        }
        for option, (count, most) in counts.items():
            if not 1 <= count <= most:
                raise ZooError(f"{option} is between 1 and {most:,}, not {count}.")
        if self.hide is not None and not 0 < self.hide < 1:
            raise ZooError(f"--hide is a share between 0 and 1, as in 0.8, not {self.hide}.")
        if self.veto is not None and not 0 < self.veto < 100:
            raise ZooError(f"--veto is a percentage between 0 and 100, not {self.veto}.")
        if self.window and self.every.strip().lower() == "all":
            raise ZooError("--every all counts the whole log. Leave out --window.")
        if self.nominate not in ("popularity", "jump"):
            raise ZooError(f"--nominate is popularity or jump, not {self.nominate!r}.")
        if isinstance(self.rules, str) or not self.rules:
            raise ZooError("rules is a list of at least one rule, as in ['stv'].")
