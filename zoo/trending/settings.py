"""What decides a series of elections."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from zoo import registry
from zoo.elections.election import MAX_SEATS
from zoo.elections.profile import MAX_CANDIDATES
from zoo.errors import ZooError


@dataclass(frozen=True)
class TrendSettings:
    k: int = 10
    every: str = "1d"
    window: str | None = None  # votes are counted over this span; by default one cycle
    timezone: str | None = None
    rules: Sequence[registry.Spec] = ("weighted", "plurality", "plurality:among=all", "stv")
    model: registry.Spec = "neighbours"
    candidates: int = 1000
    nominate: Literal["popularity", "jump"] = "popularity"
    horizon: str = "90d"  # users and items unseen for this long are forgotten
    sample: int | None = None  # voters drawn from the electorate
    veto: float | None = None
    hide: float | None = None  # the share of users to hide, for hidden coverage
    draws: int = 5
    seed: int = 0

    def __post_init__(self) -> None:
        counts = {
            "-k": (self.k, MAX_SEATS),
            "--candidates": (self.candidates, MAX_CANDIDATES),
            "--draws": (self.draws, 1000),
            "--sample": (1 if self.sample is None else self.sample, 2**31 - 1),
        }
        for option, (count, most) in counts.items():
            if not 1 <= count <= most:
                raise ZooError(f"{option} is between 1 and {most:,}, not {count}.")
        if self.hide is not None and not 0 < self.hide < 1:
            raise ZooError(f"--hide is a share between 0 and 1, as in 0.8, not {self.hide}.")
        if self.nominate not in ("popularity", "jump"):
            raise ZooError(f"--nominate is popularity or jump, not {self.nominate!r}.")
        if isinstance(self.rules, str) or not self.rules:
            raise ZooError("rules is a list of at least one rule, as in ['stv'].")
