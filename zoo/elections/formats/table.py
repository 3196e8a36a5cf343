"""Ballots in a table: a column for each rank, or a row for each voter, item and rank."""

import re

import numpy as np
import polars as pl

from zoo.elections.engine.arrays import NO_ITEM, Ints
from zoo.elections.formats.ballot_file import BallotFile
from zoo.elections.metrics import Groups
from zoo.elections.ranked import RankedProfile
from zoo.errors import ZooError
from zoo.tables import Layout, Source, describe, scan_table
from zoo.tables.kinds import category
from zoo.tables.values import Place, parse_numbers, refuse_rounded, respelled

_RANK_COLUMN = re.compile(
    r"(?:rank|choice|pref|preference)?[ _#]*(\d{1,9})"
    r"(?:st|nd|rd|th)?[ _]*(?:rank|choice|preference)?"
)
_USUAL_HEADERS = ["voter", "item", "rank", "group", "weight", "count", "rank1", "rank_1", "rank 1"]


def read_ballot_table(source: Source, seed: int, layout: Layout) -> BallotFile:
    name = describe(source)
    table = scan_table(source, [], _USUAL_HEADERS, layout, keep_others=True)
    group = category(table, "group") if "group" in table.columns else pl.lit(None, pl.String)
    cells = table.read().with_columns(group=group)
    cells = cells.select(pl.all().str.strip_chars().replace("", None))
    weighted = next((column for column in ("weight", "count") if column in cells.columns), None)
    weights = parse_numbers(cells[weighted], table.place) if weighted else pl.lit(1.0)
    cells = cells.with_columns(weight=weights).with_row_index("row")
    if len(unweighted := cells["weight"].is_null().arg_true()):
        raise ZooError(f"{table.place(unweighted[0])} has no {weighted}. Fill it in.")
    is_long = {"voter", "item", "rank"} <= set(cells.columns)
    cells, ranks = _long(cells, table.place) if is_long else _wide(cells, name)
    voters = cells.group_by("voter").agg(
        pl.col("weight").min(), pl.col("group").max(), heaviest=pl.col("weight").max()
    )
    if (voters["weight"] != voters["heaviest"]).any():
        raise ZooError(f"{name} gives one voter different weights. Repeat the same one.")
    voters = voters.sort("voter")

    names, numbers = _numbered(cells.select(*ranks))
    if not names:
        raise ZooError(f"{name} ranks no item. Fill in the ballots.")
    row, column = np.nonzero(numbers != NO_ITEM)
    voter, items = cells["voter"].to_numpy()[row], numbers[row, column]
    rank = cells["rank"].to_numpy()[row] if is_long else np.array([*ranks.values()])[column]
    if not np.diff(np.sort(marks := voter * len(names) + items)).all():
        at = (~pl.Series(marks).is_first_distinct()).arg_true()[0]
        raise ZooError(
            f"{table.place(int(row[at]))}: {names[items[at]]!r} is ranked twice. Keep the first."
        )
    order = np.lexsort((rank, voter)) if is_long else slice(None)
    voter, rank = voter[order], rank[order]
    profile = RankedProfile(
        items[order],
        np.append(np.searchsorted(voter, voters["voter"]), len(voter)),
        names,
        voters["weight"].to_numpy(),
        tied=np.append(False, (voter[1:] == voter[:-1]) & (rank[1:] == rank[:-1])),
        seed=seed,
    )
    groups = (
        Groups.of(voters["group"].fill_null("").to_list()) if "group" in table.columns else None
    )
    return BallotFile(profile, groups=groups)


def _long(cells: pl.DataFrame, place: Place) -> tuple[pl.DataFrame, dict[str, int]]:
    lacking = cells["voter"].is_null() | (cells["item"].is_not_null() & cells["rank"].is_null())
    if lacking.any():
        raise ZooError(f"{place(lacking.arg_true()[0])}: fill in voter and rank.")
    for ids in cells.select("voter", "item"):
        refuse_rounded(ids, place)
    voter = pl.col("row").first().over("voter").cast(pl.Int64)
    return cells.with_columns(parse_numbers(cells["rank"], place), voter=voter), {"item": 0}


def _wide(cells: pl.DataFrame, name: str) -> tuple[pl.DataFrame, dict[str, int]]:
    """With the rank that each column of items stands for, best first."""
    ranks = [
        (int(found[1]), found[0]) for found in map(_RANK_COLUMN.fullmatch, cells.columns) if found
    ]
    if not ranks:
        raise ZooError(
            f"{name} is not a table of ballots. Give it the columns rank1, rank2 and so on, "
            "or voter, item and rank."
        )
    voter = pl.col("row").cast(pl.Int64)
    return cells.with_columns(voter=voter), {column: rank for rank, column in sorted(ranks)}


def _numbered(marks: pl.DataFrame) -> tuple[list[str], Ints]:
    """The items in the order in which the rows first name them, and each cell's item."""
    cell = pl.row_index().cast(pl.Int64) * marks.width
    counts = pl.concat(
        column.to_frame("spelling")
        .with_columns(first=cell + at)
        .group_by("spelling")
        .agg(pl.len(), pl.min("first"))
        for at, column in enumerate(marks)
    )
    counts = counts.group_by("spelling").agg(pl.sum("len"), pl.min("first")).sort("first")
    counts = counts.with_columns(name=respelled(pl.col("spelling"), counts)).drop_nulls()
    names = counts["name"].unique(maintain_order=True)
    number = counts["name"].cast(pl.Enum(names)).to_physical().cast(pl.Int32)
    numbers = pl.all().replace_strict(counts["spelling"], number, default=NO_ITEM)
    return names.to_list(), marks.select(numbers).to_numpy(order="c")
