"""What a retrieval returns, and the files of selected posts that it reads back."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from zoo.reports.recording import Result
from zoo.runs.folder import ANSWERED, SCORES, SELECTED, SELECTED_ROWS
from zoo.support.progress import note
from zoo.tables import Table
from zoo.tables.frames import Frame
from zoo.tables.values import ROUNDED_ID, ROUNDED_REMEDY
from zoo.tables.writing import FOR_EXCEL, to_csv

_FILES = {"scores": SCORES, "selected": SELECTED_ROWS, "answers": ANSWERED}
_LEADING = ("id", "score", "group", "text")  # of the CSV file


@dataclass(frozen=True, kw_only=True)
class RetrievalResult(Result):
    """Its tables are pandas frames, with the input's index, if the posts came from pandas.

    Attributes:
        methods: a paragraph on how the posts were selected, for a paper.
        failed: of several topics, those that could not be learned.
    """

    methods: str = field(default="", repr=False)
    failed: tuple[str, ...] = ()
    _tables: Mapping[str, Frame] = field(default_factory=dict, repr=False)

    @property
    def selected(self) -> Frame:
        """The selected posts in the input's order, with all of its columns and `score`."""
        return self._table("selected")

    @property
    def scores(self) -> Frame:
        """Every post's `id`, `score`, `selected` and `encoded`, in the input's order."""
        return self._table("scores")

    @property
    def answers(self) -> Frame:
        """`id`, `label` and `source` of each post whose answer the run was given."""
        return self._table("answers")

    def _table(self, name: str) -> Frame:
        if name in self._tables:
            return self._tables[name]
        assert self.folder, "only the first process has the result"
        table = pl.read_parquet(self.folder / _FILES[name], glob=False)
        return table.drop("row") if name == "answers" else table

    def for_pandas(self, posts: Any, positions: np.ndarray) -> Self:
        """`positions` says where in the frame each row of the scores is."""
        scores = self.scores.to_pandas().set_axis(posts.index[positions])
        chosen = scores["selected"].to_numpy()
        added = {
            name: scores[name].to_numpy()[chosen] for name in ("score", "topic") if name in scores
        }
        own = posts.iloc[positions[chosen]].rename(columns=renamed(list(posts.columns), added))
        tables = {"scores": scores, "selected": own.assign(**added)}
        return replace(self, _tables=tables | {"answers": self.answers.to_pandas()})

    def without_folder(self) -> Self:
        if self.folder is None:
            return self
        next_step = (
            "Read some of the posts in `selected`. To keep the model, or to measure the selection "
            "with zoo.sample and zoo.estimate, run it again with out=FOLDER."
        )
        tables = {name: self._table(name) for name in _FILES}
        report = replace(self.report, next_step=next_step)
        return replace(self, _tables=tables, report=report, folder=None)


def renamed(columns: list[Any], taken: Any) -> dict[Any, str]:
    """New names for the input's columns whose own a result needs, as it does Reddit's `score`."""
    names = {}
    for column in columns:
        if str(column).strip().lower() in taken:
            names[column] = f"input_{column}"
            while names[column] in columns:
                names[column] = f"input_{names[column]}"
    return names


def write_selected(posts: Table, rows: np.ndarray, scores: np.ndarray, folder: Path) -> None:
    """As Parquet, and as CSV for a spreadsheet. Both stream, as a broad topic can be gigabytes."""
    originals = posts.originals(rows)
    columns = originals.collect_schema().names()
    scored = [originals.rename(renamed(columns, ["score"])), pl.LazyFrame({"score": scores})]
    pl.concat(scored, how="horizontal").sink_parquet(folder / SELECTED_ROWS)

    saved = pl.scan_parquet(folder / SELECTED_ROWS, glob=False)
    # A column such as "Text" that is read as `text` need not stand twice.
    read_as = {
        column.lower() for role, column in posts.account.columns.items() if role == column.lower()
    }
    others = saved.drop(name for name in columns if name.strip().lower() in read_as & {*_LEADING})
    others = others.rename(renamed(others.drop("score").collect_schema().names(), _LEADING))
    header = [*_LEADING, *others.drop("score").collect_schema()]
    with (folder / SELECTED).open("w", encoding="utf-8", newline="") as file:
        file.write(FOR_EXCEL + to_csv(pl.DataFrame(schema=dict.fromkeys(header, pl.String))))
        written = 0
        for batch in posts.at_rows(rows).batches():
            rest = others.slice(written, len(batch)).with_columns(pl.col("score").round(6))
            cells = batch.select("id", "group", "text").hstack(rest.collect())
            file.write(to_csv(cells[header], header=False))
            written += len(batch)


def note_faulty_ids(ids: pl.Series) -> None:
    if repeats := ids.count() - ids.drop_nulls().hash().n_unique():
        example = ids.filter(ids.is_duplicated()).drop_nulls()[0]
        note(f"{repeats:,} posts repeat an earlier id, such as {example!r}. All are scored.")
    if missing := ids.null_count():
        note(f"{missing:,} posts have no id. All are scored.")
    if len(rounded := ids.filter(ids.str.contains(ROUNDED_ID))):
        note(f"The id {rounded[0]!r} {ROUNDED_REMEDY}")
