"""Ballots in a table: a column for each rank or for each candidate, or a row for each mark."""

from dataclasses import asdict, replace

import numpy as np
import polars as pl

from zoo.elections.formats.ballot_file import BallotFile
from zoo.elections.formats.columns import Columns, ballot_columns, rank_in, weight_column
from zoo.elections.formats.marks import BallotOptions, preferences
from zoo.elections.metrics import Groups
from zoo.elections.ranked import RankedProfile
from zoo.errors import ZooError
from zoo.tables import Layout, Source, Table, scan_table
from zoo.tables.values import Place, filled, named, parse_numbers, refuse_rounded, refuse_unread

_USUAL_HEADERS = ["voter", "item", "rank", "group", "weight", "count", "rank1", "rank_1", "rank 1"]
_TOTAL = r"(?i)^(?:(?:grand |sub-?)?totals?(?: votes| ballots)?|sum):?$"
_MOST_TIED = 0.3  # of a grid's ballots; with more, its numbers are scores


def read_ballot_table(
    source: Source, seed: int, layout: Layout, options: BallotOptions
) -> BallotFile:
    table = scan_table(source, [], _USUAL_HEADERS, layout, keep_others=True)
    group = table.category("group") if "group" in table.columns else pl.lit(None, pl.String)
    cells = (
        table.read().with_columns(group=group).select(pl.all().str.strip_chars().replace("", None))
    )
    is_total = cells.select(
        pl.any_horizontal(pl.all().str.contains(_TOTAL)).fill_null(False)
    ).to_series()
    rows = (~is_total).arg_true()
    cells, groups = cells[rows].drop("group"), cells[rows]["group"]

    def place(at: int) -> str:
        return table.place(rows[at])

    counted = weight_column(cells, table.name, options.weight)
    weights = _weights(cells[counted], place) if counted else pl.repeat(1.0, len(cells), eager=True)
    cells = cells.drop(counted or [])
    if {"voter", "item", "rank"} <= set(cells.columns):
        used, marks = ["voter", "item", "rank"], _long(cells, place)
        options = replace(options, overvote="equal")
    else:
        columns = ballot_columns(cells, table.account.columns, table.name, options.contest)
        used, marks = columns.used, _wide(cells, columns, place, table.name, options)
    marks = marks.with_columns(
        weight=weights.gather(marks["row"]), group=groups.gather(marks["row"])
    )
    voters = marks.group_by("voter").agg(
        pl.min("weight"), pl.max("group"), heaviest=pl.max("weight")
    )
    if (voters["weight"] != voters["heaviest"]).any():
        raise ZooError(f"{table.name} gives one voter different weights. Repeat the same one.")
    voters = voters.sort("voter")

    marks, names, faults = preferences(marks.drop("row", "group"), options)
    if marks.is_empty():
        raise ZooError(f"{table.name} ranks no item. Fill in the ballots.")
    if options.contest is None:
        _refuse_unread_choices(cells.drop(used), names, table)
    voter, rank = marks["voter"].to_numpy(), marks["rank"].to_numpy()
    profile = RankedProfile(
        marks["item"].to_numpy(),
        np.append(np.searchsorted(voter, voters["voter"]), len(voter)),
        names,
        voters["weight"].to_numpy(),
        tied=np.append(False, (voter[1:] == voter[:-1]) & (rank[1:] == rank[:-1])),
        seed=seed,
    )
    headers, account = table.account.columns, table.account
    account.unused = [headers[column] for column in cells.drop(used).columns]
    account.columns = {"ballots": ", ".join(headers[column] for column in used)} | {
        role: headers[column]
        for role, column in (("weight", counted), ("group", "group"))
        if column in headers
    }
    account.rows, account.policy = len(is_total), asdict(replace(options, weight=counted))
    account.left_out |= {"rows of totals": int(is_total.sum()), **faults}
    of_row = (
        Groups.of(voters["group"].fill_null("").to_list()) if "group" in table.columns else None
    )
    return BallotFile(profile, groups=of_row, account=account)


def _weights(text: pl.Series, place: Place) -> pl.Series:
    either_way = text.str.contains(r"^[1-9]\d{0,2}\.\d{3}$").fill_null(False)
    remedy = "Its point could mark thousands. Write a plain whole number."
    refuse_unread(text, text.set(either_way, None), place, remedy)
    weights = parse_numbers(text, place)
    if len(unweighted := weights.is_null().arg_true()):
        raise ZooError(
            f"{place(unweighted[0])} has no {text.name}. Fill it in, or give --weight none."
        )
    return weights


def _long(cells: pl.DataFrame, place: Place) -> pl.DataFrame:
    for ids in cells.select("voter", "item"):
        refuse_rounded(ids, place)
    cells = cells.with_columns(named("voter"), parse_numbers(cells["rank"], place))
    has_item = cells.select(named("item").is_not_null()).to_series()
    if (lacking := cells["voter"].is_null() | (has_item & cells["rank"].is_null())).any():
        raise ZooError(f"{place(lacking.arg_true()[0])}: fill in voter and rank.")
    voter = pl.col("row").first().over("voter").cast(pl.Int64)
    return (
        cells.select("voter", "rank", mark="item").with_row_index("row").with_columns(voter=voter)
    )


def _wide(
    cells: pl.DataFrame, columns: Columns, place: Place, name: str, options: BallotOptions
) -> pl.DataFrame:
    """A row for each cell, with its ballot's `row`, in the order in which they are read."""
    if columns.joined:
        ranking = (
            pl.col(columns.joined).str.replace_all(">", ";").str.strip_chars("; ").str.split(";")
        )
        marks = cells.select(row=pl.row_index(), mark=ranking).explode("mark", empty_as_null=True)
        marks = marks.with_columns(
            pl.col("mark").str.strip_chars(), rank=pl.col("row").cum_count().over("row")
        )
    elif columns.ranks:
        lowest = min(*columns.ranks.values(), 1)
        marks = pl.concat(
            cells.select(row=pl.row_index(), rank=rank - lowest + 1, mark=column)
            for column, rank in columns.ranks.items()
        )
        if marks["mark"].str.contains("|", literal=True).any():  # an overvote that names its marks
            several = pl.col("mark").str.split("|").list.eval(pl.element().str.strip_chars())
            marks = marks.with_columns(several).explode("mark", empty_as_null=True)
    else:
        marks = pl.concat(
            _marks_for(cells[column], candidate, place)
            for column, candidate in columns.candidates.items()
        )
        tied = marks.drop_nulls().filter(pl.struct("row", "rank").is_duplicated())["row"].n_unique()
        if tied > max(_MOST_TIED * len(cells), 2) and options.overvote == "skip":
            raise ZooError(
                f"{name}: {tied:,} of {len(cells):,} rows give two of "
                f"{', '.join(columns.candidates.values())} "
                "one number, so these may be scores, or not all candidates. Keep only columns of "
                "ranks, with 1 for the best. If ties are meant, give --overvote equal."
            )
    marks = marks.sort("row", maintain_order=True)
    return marks.with_columns(pl.col("rank").cast(pl.Int64), voter=pl.col("row").cast(pl.Int64))


def _marks_for(column: pl.Series, candidate: str, place: Place) -> pl.DataFrame:
    text = filled(column)
    text = text.set(
        text.is_in(["-", "-99"]), None
    )  # the second is Qualtrics' "seen but unanswered"
    ranks = pl.select(rank_in(pl.lit(text))).to_series()
    refuse_unread(text, ranks, place, "Write a rank, as in 2, or leave it empty.")
    mark = pl.when(pl.col("rank") > 0).then(pl.lit(candidate))
    return ranks.to_frame("rank").with_row_index("row").with_columns(mark=mark)


def _refuse_unread_choices(others: pl.DataFrame, names: list[str], table: Table) -> None:
    """A column that mostly names candidates is part of the ballots, whatever its header says."""
    spelled = [name for name in names if not name.isdigit()]
    for column in others:
        if 2 * column.is_in(spelled).sum() > column.count():
            raise ZooError(
                f"{table.name}: the column {table.account.columns[column.name]!r} names "
                "candidates, "
                "but its header gives no rank. Rename it, as in rank2, or remove it."
            )
