"""Which columns of a table hold the ballots, and how many voters cast each."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from zoo.errors import ZooError

_ORDINALS = (
    "first",
    "second",
    "third",
    "fourth",
    "fifth",
    "sixth",
    "seventh",
    "eighth",
    "ninth",
    "tenth",
)
_CHOICE = r"(?:rank(?:ing)?|choice|pref(?:erence)?)"
_NUMBERED = re.compile(
    rf"(?<![a-z\d])(\d{{1,9}})(?:st|nd|rd|th|\.)?[ _-]*{_CHOICE}"
    rf"|(?<![a-z]){_CHOICE}[ _#.-]*(\d{{1,9}})(?!\d)|^#?(\d{{1,9}})(?:st|nd|rd|th)?$"
)
_RANK_CELL = rf"(?i)^(?:{_CHOICE} *|#)?(\d{{1,4}})(?:\.0|st|nd|rd|th)?(?: *{_CHOICE})?$"
_QUESTION_AND_OPTION = re.compile(r"(.*?) *\[(.+)\]|(.*) - (.+)", re.DOTALL)
_WEIGHT = re.compile(
    r"(?:(?:number|no\.?|num|n|#)[ _]*(?:of[ _])?)?(?:total[ _]|vote[ _]|ballot[ _])?"
    r"(?:weight|count|votes|voters|ballots|frequency|freq|total|tally|n)"
)
_ABOUT_THE_BALLOT = re.compile(
    r"(?<![a-z])(?:id|precinct|batch|ward|district|tabulator|record|ballot|voter|respondent|style|"
    r"progress|finished|status|duration|time|timestamp|age|row|index|number|group|unnamed|column)"
    r"(?![a-z])|^#$|^$"
)


class Columns(NamedTuple):
    """`ranks` or `candidates` is filled, or else `joined` names a column of whole rankings."""

    ranks: dict[str, int]  # by column
    candidates: dict[str, str]
    joined: str | None = None

    @property
    def used(self) -> list[str]:
        return [*self.ranks, *self.candidates, *filter(None, [self.joined])]


def ballot_columns(
    cells: pl.DataFrame, headers: Mapping[str, str], name: str, contest: str | None
) -> Columns:
    """`headers` has each column's name as it was written."""
    if contest is not None:
        cells = cells.select(column for column in cells.columns if contest.lower() in column)
    if ranks := _rank_columns(cells, name):
        return Columns(ranks, {})
    if candidates := _candidate_columns(cells, headers, name):
        return Columns({}, candidates)
    joined = [c.name for c in cells if c.count() and 2 * c.str.contains("[;>]").sum() > c.count()]
    _refuse_several(joined, name)
    if not joined:
        raise ZooError(
            f"{name} is not a table of ballots{f' in the contest {contest!r}' if contest else ''}. "
            "Give it the columns rank1, rank2 and so on; a column of ranks for each candidate; or "
            "voter, item and rank."
        )
    return Columns({}, {}, joined[0])


def weight_column(cells: pl.DataFrame, name: str, named: str | None) -> str | None:
    if named is not None:
        if (column := named.strip().lower()) not in (*cells.columns, "none"):
            raise ZooError(f"{name} has no column {named!r}. Mend --weight, or give --weight none.")
        return column if column in cells.columns else None
    found = [
        c.name for c in cells if _WEIGHT.fullmatch(c.name) and c.count() and not _numbers_rows(c)
    ]
    if len(found) > 1:
        raise ZooError(
            f"{name}: {found[0]!r} or {found[1]!r} could count the voters. Say which with --weight."
        )
    return found[0] if found else None


def rank_in(cell: pl.Expr) -> pl.Expr:
    """The number in a cell such as 2, 2.0, 2nd or "Second choice"."""
    numbers = [str(number) for number in range(1, len(_ORDINALS) + 1)]
    digits = cell.str.replace_many(list(_ORDINALS), numbers, ascii_case_insensitive=True)
    number = pl.coalesce(digits.str.extract(_RANK_CELL), digits).cast(pl.Float64, strict=False)
    return pl.when((number == number.floor()) & number.is_between(0, 9999)).then(number).cast(int)


def _rank_columns(cells: pl.DataFrame, name: str) -> dict[str, int]:
    contests: dict[str, list[tuple[int, str]]] = {}
    for column in cells.columns:
        header = re.sub(r"\(.*?\)|_duplicated_\d+", "", column).strip()
        for number, word in enumerate(_ORDINALS, 1):
            header = re.sub(rf"\b{word}\b", f"{number}th", header)
        if (found := _NUMBERED.search(header)) and not _holds_ranks_of_options(cells[column]):
            rest = re.sub(r"\W+|optional", "", header.replace(found[0], ""))
            contests.setdefault(rest, []).append((int(found[found.lastindex or 0]), column))
    ranks = sorted(pair for pairs in contests.values() for pair in pairs)
    numbers = [number for number, _ in ranks]
    if len(set(numbers)) < len(numbers):
        _refuse_several([column for number, column in ranks if numbers.count(number) > 1], name)
    if ranks and (gaps := sorted(set(range(1, min(numbers[-1], len(ranks) + 2))) - set(numbers))):
        raise ZooError(
            f"{name} has no column for rank {gaps[0]}, but has {ranks[-1][1]!r}. Add or rename it."
        )
    if ranks and all(column.isdigit() for _, column in ranks):
        marks = pl.concat(cells[column] for _, column in ranks)
        if marks.str.contains(r"^\d+$").all():
            raise ZooError(
                f"{name}: its first row looks like a ballot. Add the header rank1, rank2 and so on."
            )
    return {column: number for number, column in ranks}


def _holds_ranks_of_options(column: pl.Series) -> bool:
    """As under "Rank 3 trees [Oak]", whose number is no rank."""
    option = re.search(r"\[(.+)\]$", column.name)
    return bool(option and not _NUMBERED.search(option[1]) and _mostly_ranks(column))


def _candidate_columns(
    cells: pl.DataFrame, headers: Mapping[str, str], name: str
) -> dict[str, str]:
    questions: dict[str, dict[str, str]] = {}
    for column in filter(_mostly_ranks, cells):
        if found := _QUESTION_AND_OPTION.fullmatch(headers[column.name]):
            questions.setdefault(found[1] or found[3] or " ", {})[column.name] = (
                found[2] or found[4]
            )
        elif not _ABOUT_THE_BALLOT.search(column.name) and not _WEIGHT.fullmatch(column.name):
            questions.setdefault("", {})[column.name] = headers[column.name]
    asked = {
        question: columns
        for question, columns in questions.items()
        if question and len(columns) > 1
    }
    _refuse_several(list(asked), name)
    # Outside a question, "Ann Oak - Green" is a candidate's whole name.
    plain = {column: headers[column] for columns in questions.values() for column in columns}
    candidates = next(iter(asked.values()), plain)
    if asked:  # an option whose cells are empty, or faulty, is still one
        for column in cells:
            found = _QUESTION_AND_OPTION.fullmatch(headers[column.name])
            if found and (found[1] or found[3]) in asked:
                candidates[column.name] = found[2] or found[4]
    return candidates if len(candidates) > 1 else {}


def _mostly_ranks(column: pl.Series) -> bool:
    ranks = pl.select(rank_in(pl.lit(column))).to_series()
    return 2 * ranks.count() > column.count()


def _numbers_rows(column: pl.Series) -> bool:
    """A column "ballots" or "n" that runs 1, 2, 3, ... is no count."""
    runs = (column.cast(pl.Int64, strict=False).diff() == 1).sum() == len(column) - 1
    return len(column) > 3 and runs and column.name not in ("weight", "count")


def _refuse_several(contests: list[str], name: str) -> None:
    if len(contests) > 1:
        raise ZooError(
            f"{name} seems to hold several contests, as in {contests[0]!r} and {contests[1]!r}. "
            "Give --contest some words that only the right one's columns have."
        )
