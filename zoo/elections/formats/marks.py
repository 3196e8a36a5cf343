"""What the marks on a ballot come to: undervotes, overvotes, skipped ranks, write-ins, repeats."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from zoo.errors import ZooError
from zoo.tables.values import named, respelled

_UNDERVOTE = (
    r"(?i)^(?:under[ _-]?vote[ds]?|skipped|blank|no (?:vote|selection|choice|preference)|-+)$"
)
_OVERVOTE = r"(?i)^over[ _-]?vote[ds]?$"
_WRITE_IN = (
    r"(?i)^(?:uwi|(?:un(?:declared|resolved|certified|qualified) )?write[ _-]?ins?(?:[ _#-]*\d+)?)$"
)


@dataclass(frozen=True)
class BallotOptions:
    """How a table of ballots is read.

    Args:
        overvote: at a rank with several marks, skip to the next, stop reading the ballot, or take
            those that are named as equal. Rows of voter, item and rank always take them as equal.
        skipped: after a rank that was left blank, go on or stop.
        write_ins: skip marks for unnamed write-ins, or count them as one candidate.
        weight: the column that says how many voters cast each ballot, or none.
        contest: read only the columns whose headers hold this text.
    """

    overvote: Literal["skip", "stop", "equal"] = "skip"
    skipped: Literal["skip", "stop"] = "skip"
    write_ins: Literal["skip", "count"] = "skip"
    weight: str | None = None
    contest: str | None = None

    def __post_init__(self) -> None:
        choices = {"overvote": ("stop", "equal"), "skipped": ("stop",), "write_ins": ("count",)}
        for name, others in choices.items():
            if getattr(self, name) not in ("skip", *others):
                raise ZooError(
                    f"{name} is {' or '.join(('skip', *others))}, not {getattr(self, name)!r}."
                )


def preferences(
    marks: pl.DataFrame, options: BallotOptions
) -> tuple[pl.DataFrame, list[str], dict[str, int]]:
    """From `voter`, `rank`, `mark` and `weight`, in the table's order.

    Returns the marks that count, with each `item` as an index into the names, in the order of
    first mention; those names; and how many marks of each kind did not count.
    """
    spellings = marks.group_by(spelling="mark", maintain_order=True).len().drop_nulls()
    mark = pl.col("spelling")
    spellings = spellings.with_columns(
        name=named("spelling"),
        kind=pl.when(mark.str.contains(_OVERVOTE))
        .then(pl.lit("overvotes"))
        .when(mark.str.contains(_UNDERVOTE) | named("spelling").is_null())
        .then(pl.lit("undervotes"))
        .when(mark.str.contains(_WRITE_IN) & (options.write_ins == "skip"))
        .then(pl.lit("write-ins")),
    )
    real = spellings.filter(pl.col("kind").is_null())
    counts = real.group_by(spelling="name").agg(pl.sum("len"))
    real = real.with_columns(name=respelled(pl.col("name"), counts))
    names = real["name"].unique(maintain_order=True)
    number = real["name"].cast(pl.Enum(names)).to_physical().cast(pl.Int32)
    marks = marks.drop_nulls("mark").with_columns(
        item=pl.col("mark").replace_strict(
            real["spelling"], number, default=None, return_dtype=pl.Int32
        ),
        kind=pl.col("mark").replace_strict(
            spellings["spelling"], spellings["kind"], return_dtype=pl.String
        ),
    )
    marks = marks.sort("voter", "rank", maintain_order=True)
    voter, rank, kind = pl.col("voter"), pl.col("rank"), pl.col("kind")
    found = {"undervotes": marks.filter(kind == "undervotes")["weight"].sum()}
    marks = marks.filter(kind.ne_missing("undervotes"))
    same_voter = (voter == voter.shift()).fill_null(False)
    shares_rank = same_voter & (rank == rank.shift())
    is_over = kind.eq_missing("overvotes")
    if options.overvote != "equal":
        is_over |= shares_rank | shares_rank.shift(-1, fill_value=False)
    gaps = (rank - pl.when(same_voter).then(rank.shift()).otherwise(0) - 1).clip(0)
    marks = marks.with_columns(is_over=is_over, gaps=gaps, leads=~shares_rank)
    found |= marks.select(
        (pl.col("weight") * (pl.col("is_over") & pl.col("leads"))).sum().alias("overvotes"),
        (pl.col("weight") * pl.col("gaps")).sum().alias("skipped ranks"),
        (pl.col("weight") * kind.eq_missing("write-ins")).sum().alias("write-ins"),
    ).row(0, named=True)
    stops = pl.col("is_over") & (options.overvote == "stop")
    stops |= (pl.col("gaps") > 0) & (options.skipped == "stop")
    if "stop" in (options.overvote, options.skipped):
        marks = marks.filter(stops.cum_sum().over("voter") == 0)
    marks = marks.filter(~pl.col("is_over"), kind.is_null())
    is_first = marks.select((voter * len(names) + pl.col("item")).is_first_distinct()).to_series()
    found["repeats"] = marks["weight"].filter(~is_first).sum()
    return (
        marks.filter(is_first),
        names.to_list(),
        {what: int(count) for what, count in found.items()},
    )
