"""Running one cycle: learn, nominate, elect, evaluate."""

import copy
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import polars as pl

from zoo import registry
from zoo.support.hashing import Keys, lots, mix, text_keys
from zoo.trending import evaluation
from zoo.trending.calendar import Calendar
from zoo.trending.contest import Contest, hold_contest
from zoo.trending.crowd import CycleRule
from zoo.trending.demographics import Demographics
from zoo.trending.electorate import Electorate
from zoo.trending.ledger import DISTINCT, MODEL, PLATFORM, Entries
from zoo.trending.memory import (
    LIKES,
    Memory,
    decayed_credit,
    stance,
    with_items,
    with_served,
    with_uses,
)
from zoo.trending.nomination import nominate
from zoo.trending.preferences import Activity, PreferenceModel, keyed
from zoo.trending.settings import USUAL_MODEL, TrendSettings
from zoo.trending.stories import with_together
from zoo.trending.topic import IS_VOTE

_ORDER = ("time", "user", "item", "value", "text")  # so that the log's own order cannot matter
_USUAL_HALF_LIFE = timedelta(days=3)  # of the moving averages; at least one cycle


@dataclass(frozen=True)
class Tables:
    """What a run is given beside its events. A resumed run keeps each until it is given anew."""

    users: pl.DataFrame | None = None
    items: pl.DataFrame | None = None  # `item`, and its `title` or `story`
    platform: pl.DataFrame | None = None  # a platform's own trends: `time` and `item`
    truth: pl.DataFrame | None = None  # some users' true rankings: `user`, `item` and `rank`
    blocked_items: pl.DataFrame | None = None  # `name`
    blocked_users: pl.DataFrame | None = None

    @cached_property
    def demographics(self) -> Demographics:
        return Demographics(self.users)

    def is_blocked(self, role: str) -> pl.Expr:
        """Whether the key in the column `user`, or `item`, is a blocked one's."""
        blocked = getattr(self, f"blocked_{role}s")
        names = pl.Series(dtype=pl.String) if blocked is None else blocked["name"]
        return pl.col(role).is_in(keyed(names).implode())


class _Outcome(NamedTuple):
    memory: Memory
    used: pl.DataFrame  # from `nominate`
    contest: Contest | None
    learned: dict[str, float]  # the model's metrics


class CycleRunner:
    """Holds a cycle's elections, given the memory of those before. It keeps no state of its own."""

    def __init__(self, settings: TrendSettings, tables: Tables | None = None) -> None:
        self.settings, self.tables = settings, tables or Tables()
        self.calendar = calendar = Calendar(settings.every, settings.timezone)
        self.window = calendar.cycles_in(settings.window, "--window") if settings.window else 1
        self._horizon = max(calendar.cycles_to_cover(settings.horizon, "--horizon"), self.window)
        self._week = max(calendar.cycles_to_cover("1w", "a week"), self.window)
        self.backing = 2 * self._week  # cycles for which a use backs an item
        self._usual_decay = 0.5 ** min(calendar.length / _USUAL_HALF_LIFE, 1)
        self.rules = registry.create_all("rules", settings.rules)
        self.model: PreferenceModel = registry.create("preferences", settings.model or USUAL_MODEL)

    def hold(
        self,
        before: Memory,
        number: int,
        events: pl.DataFrame,
        entries: Entries,
        is_open: bool,
        explain: bool,
    ) -> tuple[Memory, Contest | None]:
        events = events.filter(~self.tables.is_blocked("user"))
        events = events.sort(name for name in _ORDER if name in events.columns)
        start, platform = self.calendar.span(number, events["time"])[0], self._platform_list(number)
        memory, used, contest, learned = self._elect(before, number, events, platform)
        running, demographics = used["barred"].null_count(), self.tables.demographics
        contested = contest is not None and running > self.settings.k
        entries.add_cycle(start, len(events), running, contest, contested, is_open)
        if contest:
            groups = demographics.users_by_group(contest.votes.pairs)
            entries.add_outcomes(start, contest, groups, losers=explain)
            lists = {rule: contest.winners(rule) for rule in contest.elections}
            lists |= {PLATFORM: platform["item"].to_numpy()} if len(platform) else {}
            entries.add_reach(start, evaluation.reach(contest.votes.pairs, lists, demographics))
            entries.add_measures(start, evaluation.prices(contest, self.settings))
        if len(platform):
            entries.add_platform(start, platform, used)
        if explain:
            entries.add_barred(start, used.drop_nulls("barred").head(self.settings.candidates))
        if contest and contested:
            entries.add_measures(start, evaluation.evaluate(contest, lists, demographics))
            if self.tables.truth is not None:
                learned |= evaluation.kendall_tau(contest, self.tables.truth)
            for draw in range(self.settings.draws if self.settings.hide else 0):
                entries.add_measures(start, self._hidden_coverage(before, number, events, draw))
        entries.add_measures(start, {MODEL: learned})
        return memory, contest

    def _elect(
        self, before: Memory, number: int, events: pl.DataFrame, platform: pl.DataFrame
    ) -> _Outcome:
        settings, days = self.settings, self.calendar.length / timedelta(days=1)
        passed = 1 if before.last_cycle is None else number - before.last_cycle
        neutral = settings.neutral if "value" in events.columns else None
        cycle = Activity(
            events,
            self.calendar.span(number, events["time"])[1],
            0 if before.last_cycle is None else passed * days,
            self._horizon * days,
            settings.seed,
            days,
            neutral,
            self.tables.demographics.trust,
        )
        self.model.state = copy.copy(before.model)
        learned = self.model.update(cycle) or {}
        memory = self._remember(before, number, cycle, passed)

        since = partial(_since, number)
        liked, recent = memory.uses.filter(LIKES), memory.recent
        if neutral is not None:  # a later rating takes back an earlier one
            recent = recent.filter(stance(neutral) > 0)
            recent = recent.join(liked, on=["user", "item"], how="semi", maintain_order="left")
        votes, earlier = (
            since(recent, self.window),
            recent.filter(pl.col("cycle") <= number - self.window),
        )
        all_are_votes = self.window == 1 and len(votes) == len(events)
        cast = cycle if all_are_votes else replace(cycle, events=votes)  # keeps `pairs` if it can
        turnout = cast.pairs["user"].n_unique() / (before.usually_active or np.inf)
        items = (
            memory.items.join(
                since(liked, self._week).group_by("item").len("accounts"), "item", "left"
            )
            .join(before.items.select("item", expected=turnout * pl.col("usual")), "item", "left")
            .with_columns(
                pl.col("accounts", "expected").fill_null(0), blocked=self.tables.is_blocked("item")
            )
        )
        used = nominate(votes, earlier, items, settings)
        voters = self._electorate(memory.seen["user"].to_numpy())
        backers = since(liked, self.backing)
        electorate = Electorate(
            self.model, cast, voters, memory, backers, self.tables.items, self.calendar.is_whole
        )
        standing = used.filter(pl.col("barred").is_null())
        contest = hold_contest(electorate, self.rules, standing, platform, settings)

        served = decayed_credit(memory.served, 1)
        for name, rule in self.rules.items():
            if contest and isinstance(rule, CycleRule):
                won = pl.col("item").is_in(pl.Series(contest.winners(name)).implode())
                served = with_served(served, name, cast.pairs.filter(won)["user"])
        voted = cycle.uses.filter(IS_VOTE).drop_nulls("item")["user"].n_unique()
        memory = replace(
            memory,
            served=served,
            usually_active=memory.usually_active * self._usual_decay**passed
            + (1 - self._usual_decay) * voted,
            recent=since(memory.recent, self._counted - 1),
        )
        return _Outcome(memory, used.filter(pl.col("users") > 0), contest, learned)

    @property
    def _counted(self) -> int:
        """Cycles for which an event is kept."""
        return self.window * (2 if self.settings.nominate == "jump" else 1)

    def _remember(self, before: Memory, number: int, cycle: Activity, passed: int) -> Memory:
        since = partial(_since, number)
        events, kept = cycle.events, max(self._horizon, self.backing)
        seen = pl.concat([since(before.seen, self._horizon), events.select(before.seen.columns)])
        recent = [since(before.recent, self._counted), events.filter(IS_VOTE)]
        decay = self._usual_decay
        return replace(
            before,
            last_cycle=number,
            seen=seen.group_by("user").max(),
            uses=with_uses(since(before.uses, kept), events, cycle.neutral),
            items=with_items(since(before.items, kept), cycle.uses, decay**passed, 1 - decay),
            together=with_together(since(before.together, self._week), cycle.uses.filter(IS_VOTE)),
            served=decayed_credit(before.served, passed - 1),
            recent=pl.concat(recent, how="diagonal"),
            model=self.model.state,
        )

    def _electorate(self, seen: Keys) -> Keys:
        everyone = pl.DataFrame({"user": np.concatenate([seen, self.tables.demographics.keys])})
        voters = everyone.filter(~self.tables.is_blocked("user"))["user"].unique().sort().to_numpy()
        size = self.settings.sample
        if size and size < len(voters):
            draw = lots(voters, self.settings.seed)
            return voters[draw < np.partition(draw, size)[size]]
        return voters

    def _platform_list(self, number: int | None) -> pl.DataFrame:
        if self.tables.platform is None or number is None:
            return pl.DataFrame(schema={"item": pl.UInt64, "name": pl.String})
        listed = self.tables.platform.filter(self.calendar.number(pl.col("time")) == number)
        names = listed["item"].unique(maintain_order=True).head(self.settings.k)
        return pl.DataFrame({"item": text_keys(names), "name": names})

    def _hidden_coverage(
        self, before: Memory, number: int, events: pl.DataFrame, draw: int
    ) -> dict[str, dict[str, float]]:
        """Elect without some users' events of this cycle, and see if they used the winners."""
        salt = text_keys([f"{number} {draw}"], self.settings.seed)
        hide = pl.Series(mix(events["user"].to_numpy() ^ salt) / 2**64 < (self.settings.hide or 0))
        neutral = self.settings.neutral if "value" in events.columns else None
        hidden = events.filter(hide, IS_VOTE, stance(neutral) > 0).drop_nulls("item")
        _, used, contest, _ = self._elect(
            before, number, events.filter(~hide), self._platform_list(None)
        )
        if contest is None or hidden.is_empty():
            return {}
        none = np.empty(0, np.uint64)
        lists = {r: contest.winners(r) if r in contest.elections else none for r in self.rules}
        # The baseline counts every item used, nominated or not, and breaks its ties by lot.
        lot = mix(used["item"].to_numpy() ^ salt)
        most_users = used.with_columns(lot=lot).top_k(self.settings.k, by=["users", "lot"])
        lists[DISTINCT] = most_users["item"].to_numpy()
        found: dict[str, dict[str, float]] = {name: {} for name in lists}
        for name, group, reached, active in evaluation.reach(
            hidden, lists, self.tables.demographics
        ):
            found[name]["coverage" if group is None else f"coverage/{group}"] = reached / active
        return found


def _since(number: int, table: pl.DataFrame, cycles: int) -> pl.DataFrame:
    """The rows of the last so many cycles, up to the one of this number."""
    return table.filter(pl.col("cycle") > number - cycles)
