"""Running one cycle: learn, nominate, elect, evaluate."""

import copy
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
import polars as pl

from zoo import registry
from zoo.support.hashing import Keys, lots, mix, text_keys
from zoo.trending import evaluation
from zoo.trending.calendar import Calendar, parse_length
from zoo.trending.contest import Contest, hold_contest
from zoo.trending.demographics import Demographics
from zoo.trending.ledger import DISTINCT, MODEL, PLATFORM, Entries
from zoo.trending.nomination import nominate, with_uses
from zoo.trending.preferences import Activity, PreferenceModel
from zoo.trending.settings import TrendSettings
from zoo.trending.topic import IS_VOTE

_ORDER = ("time", "user", "item", "value", "text")  # so that the log's own order cannot matter


@dataclass(frozen=True)
class Memory:
    """All that the closed cycles leave behind. Nothing in it is changed in place."""

    last_cycle: int | None = None
    seen: pl.DataFrame | None = None  # each user's last cycle
    items: pl.DataFrame | None = None
    recent: pl.DataFrame | None = None  # events that a later window, or its jump, still counts
    model: dict[str, pl.DataFrame] | None = None


class CycleRunner:
    """Holds a cycle's elections, given the memory of those before. It keeps no state of its own.

    `platform` lists a platform's own trends (`time`, `item`), and `truth` some users' true
    rankings (`user`, `item`, `rank`). Both only add to the evaluation.
    """

    def __init__(
        self,
        settings: TrendSettings,
        users: pl.DataFrame | None = None,
        platform: pl.DataFrame | None = None,
        truth: pl.DataFrame | None = None,
    ) -> None:
        self.settings = settings
        self.users, self.platform, self.truth = users, platform, truth
        self.calendar = Calendar(settings.every, settings.timezone)
        self.window = self.calendar.cycles_in(settings.window or settings.every, "--window")
        horizon = -(-parse_length(settings.horizon, "--horizon") // self.calendar.length)
        self._horizon = max(horizon, self.window)
        self._rules = registry.create_all("rules", settings.rules)
        self.model: PreferenceModel = registry.create("preferences", settings.model)

    @property
    def users(self) -> pl.DataFrame | None:
        return self._users

    @users.setter
    def users(self, users: pl.DataFrame | None) -> None:
        self._users, self._demographics = users, Demographics(users)

    def hold(
        self,
        before: Memory,
        number: int,
        events: pl.DataFrame,
        entries: Entries,
        is_open: bool,
        explain: bool,
    ) -> tuple[Memory, Contest | None]:
        start, platform = self.calendar.start(number), self._platform_list(number)
        events = events.sort(name for name in _ORDER if name in events.columns)
        memory, used, contest, learned = self._elect(before, number, events, platform)
        running = used["barred"].null_count()
        contested = contest is not None and running > self.settings.k
        entries.add_cycle(start, len(events), running, contest, contested, is_open)
        if contest:
            entries.add_outcomes(start, contest, losers=explain)
        if len(platform):
            entries.add_platform(start, platform, used)
        if explain:
            entries.add_barred(start, used.drop_nulls("barred").head(self.settings.candidates))
        if contest and contested:
            lists = {rule: contest.winners(rule) for rule in self._rules}
            lists |= {PLATFORM: platform["item"].to_numpy()} if len(platform) else {}
            entries.add_measures(start, evaluation.evaluate(contest, lists, self._demographics))
            if self.truth is not None:
                learned |= evaluation.kendall_tau(contest, self.truth)
            for draw in range(self.settings.draws if self.settings.hide else 0):
                entries.add_measures(start, self._hidden_coverage(before, number, events, draw))
        entries.add_measures(start, {MODEL: learned})
        return memory, contest

    def _elect(
        self,
        before: Memory,
        number: int,
        events: pl.DataFrame,
        platform: pl.DataFrame | None = None,
    ) -> tuple[Memory, pl.DataFrame, Contest | None, dict[str, float]]:
        """The memory after the cycle, the items used, the contest, and the model's metrics."""
        end, seed = self.calendar.start(number + 1), self.settings.seed
        passed = 0 if before.last_cycle is None else number - before.last_cycle
        days = self.calendar.length / timedelta(days=1)
        cycle = Activity(events, end, passed * days, self._horizon * days, seed)
        self.model.state = copy.copy(before.model or {})
        learned = self.model.update(cycle) or {}

        def since(table: pl.DataFrame | None, cycles: int) -> pl.DataFrame:
            if table is None:
                return pl.DataFrame()
            return table.filter(pl.col("cycle") > number - cycles)

        seen = [since(before.seen, self._horizon), events.select("user", "cycle")]
        users = pl.concat(seen, how="diagonal").group_by("user").max()
        items = with_uses(since(before.items, self._horizon), events)
        reach = self.window * (2 if self.settings.nominate == "jump" else 1)
        recent = pl.concat([since(before.recent, reach), events.filter(IS_VOTE)], how="diagonal")
        votes = since(recent, self.window)
        earlier = recent.filter(pl.col("cycle") <= number - self.window)
        used = nominate(votes, earlier, items, self.settings)
        candidates = used.filter(pl.col("barred").is_null())
        if platform is not None and len(platform):
            others = platform.join(candidates, on="item", how="anti")
            measured_only = others.with_columns(barred=pl.lit("Only on the platform's list."))
            candidates = pl.concat([candidates, measured_only], how="diagonal")
        voters = self._electorate(users["user"].to_numpy())
        all_are_votes = self.window == 1 and len(votes) == len(events)
        cast = cycle if all_are_votes else replace(cycle, events=votes)  # keeps `pairs` if it can
        contest = hold_contest(self.model, self._rules, cast, voters, candidates, self.settings)
        memory = Memory(number, users, items, since(recent, reach - 1), self.model.state)
        return memory, used, contest, learned

    def _electorate(self, seen: Keys) -> Keys:
        everyone = pl.Series(np.concatenate([seen, self._demographics.keys]))
        voters = everyone.unique().sort().to_numpy()
        size = self.settings.sample
        if size and size < len(voters):
            draw = lots(voters, self.settings.seed)
            return voters[draw < np.partition(draw, size)[size]]
        return voters

    def _platform_list(self, number: int) -> pl.DataFrame:
        if self.platform is None:
            return pl.DataFrame(schema={"item": pl.UInt64, "name": pl.String})
        listed = self.platform.filter(self.calendar.number(pl.col("time")) == number)
        names = listed["item"].unique(maintain_order=True).head(self.settings.k)
        return pl.DataFrame({"item": text_keys(names), "name": names})

    def _hidden_coverage(
        self, before: Memory, number: int, events: pl.DataFrame, draw: int
    ) -> dict[str, dict[str, float]]:
        """Elect without some users' events of this cycle, and see if they used the winners."""
        salt = text_keys([f"{number} {draw}"], self.settings.seed)
        hide = pl.Series(mix(events["user"].to_numpy() ^ salt) / 2**64 < (self.settings.hide or 0))
        hidden = events.filter(hide, IS_VOTE).drop_nulls("item")
        hidden = hidden.group_by("user").agg(items="item")
        _, used, contest, _ = self._elect(before, number, events.filter(~hide))
        if contest is None or hidden.is_empty():
            return {}
        lists = {rule: contest.winners(rule) for rule in self._rules}
        # The baseline counts every item used, nominated or not, and breaks its ties by lot.
        lot = mix(used["item"].to_numpy() ^ salt)
        most_users = used.with_columns(lot=lot).top_k(self.settings.k, by=["users", "lot"])
        lists[DISTINCT] = most_users["item"].to_numpy()
        groups = self._demographics.groups(hidden["user"].to_numpy())
        return {
            name: evaluation.coverage(hidden, winners, groups) for name, winners in lists.items()
        }
