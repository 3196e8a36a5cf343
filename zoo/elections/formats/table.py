"""Ballots in a table: a column for each rank, or a row for each voter, item and rank."""

import re

import numpy as np
import polars as pl

from zoo.elections.arrays import offsets_of
from zoo.elections.formats.ballot_file import BallotFile
from zoo.elections.metrics import Groups
from zoo.elections.ranked import RankedProfile
from zoo.errors import ZooError
from zoo.tables import Layout, Source, describe, scan_table
from zoo.tables.kinds import category
from zoo.tables.values import Place, parse_numbers, refuse_rounded, respelled

_RANK_COLUMN = re.compile(
    r"(?:rank|choice|pref|preference)?[ _#]*(\d+)(?:st|nd|rd|th)?[ _]*(?:rank|choice|preference)?"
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
    marks = _long(cells, table.place) if is_long else _wide(cells, name)

    spellings = marks.group_by(spelling="item").len()
    marks = marks.with_columns(respelled(pl.col("item"), spellings))
    voters = marks.group_by("voter").agg(
        pl.col("item").count(), pl.col("weight").unique(), pl.col("group").max()
    )
    if (voters["weight"].list.len() > 1).any():
        raise ZooError(f"{name} gives one voter different weights. Repeat the same one.")
    voters, marks = voters.sort("voter"), marks.drop_nulls("item")
    if marks.is_empty():
        raise ZooError(f"{name} ranks no item. Fill in the ballots.")
    names = marks["item"].unique(maintain_order=True)
    marks = marks.with_columns(number=pl.col("item").cast(pl.Enum(names)).to_physical())
    if len(twice := marks.filter(~pl.struct("voter", "number").is_first_distinct())):
        row, item = twice["row"][0], twice["item"][0]
        raise ZooError(f"{table.place(row)}: {item!r} is ranked twice. Keep the first.")
    marks = marks.sort("voter", "rank")
    tied = (marks["voter"].diff() == 0) & (marks["rank"].diff() == 0)
    profile = RankedProfile(
        marks["number"].to_numpy().astype(np.int32),
        offsets_of(voters["item"].to_numpy().astype(int)),
        names.to_list(),
        voters["weight"].list.first().to_numpy(),
        tied=tied.fill_null(False).to_numpy(),
        seed=seed,
    )
    grouped = "group" in table.columns
    return BallotFile(
        profile, groups=Groups.of(voters["group"].fill_null("").to_list()) if grouped else None
    )


def _long(cells: pl.DataFrame, place: Place) -> pl.DataFrame:
    lacking = cells["voter"].is_null() | (cells["item"].is_not_null() & cells["rank"].is_null())
    if lacking.any():
        raise ZooError(f"{place(lacking.arg_true()[0])}: fill in voter and rank.")
    for ids in cells.select("voter", "item"):
        refuse_rounded(ids, place)
    return cells.with_columns(
        pl.col("row").first().over("voter").cast(pl.Int64).alias("voter"),
        parse_numbers(cells["rank"], place),
    )


def _wide(cells: pl.DataFrame, name: str) -> pl.DataFrame:
    ranks = {
        found[0]: int(found[1]) for found in map(_RANK_COLUMN.fullmatch, cells.columns) if found
    }
    if not ranks:
        raise ZooError(
            f"{name} is not a table of ballots. Give it the columns rank1, rank2 and so on, "
            "or voter, item and rank."
        )
    return cells.select(
        "row",
        "weight",
        "group",
        voter=pl.col("row").cast(pl.Int64),
        item=pl.concat_list(sorted(ranks, key=ranks.__getitem__)),
        rank=pl.lit(sorted(ranks.values())),
    ).explode("item", "rank")
