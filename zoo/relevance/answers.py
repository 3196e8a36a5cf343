"""Answers about posts: reading them, finding their posts, and saving each new one at once."""

import os
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from zoo.errors import ZooError
from zoo.support.progress import note
from zoo.support.text import cleaned
from zoo.tables import Layout, Source, Table, scan_table
from zoo.tables.values import parse_labels, stripped
from zoo.tables.writing import FOR_EXCEL, to_csv

SCHEMA = {"id": pl.String, "text": pl.String, "label": pl.Boolean, "source": pl.String}
FOUND = pl.DataFrame(schema={"row": pl.UInt32, **SCHEMA}).drop("text")


def comparable(cleaned_text: pl.Expr) -> pl.Expr:
    """What is left of a post whatever a spreadsheet, or a retweet's mark, has done to it."""
    return (
        cleaned_text.str.to_lowercase()
        .str.replace(r"^\W*(rt\b\W*)+", "")
        .str.replace_all(r"\W+", "")
    )


def read_answers(source: Source, layout: Layout) -> pl.DataFrame:
    """A table of `label` with `id` or `text`, or both. An empty label is no answer."""
    # The posts' own names for the columns serve too, so that a labelled copy of them can be given.
    names = {role: str(layout.get(role, role)).lower() for role in ("id", "text")}
    wanted = [*dict.fromkeys([*names, *names.values(), "source", "about"])]
    table = scan_table(
        source, ["label"], wanted, {"encoding": layout.get("encoding")}, may_be_empty=True
    )
    rows = table.read_and_announce()
    for role, name in names.items():
        if role not in rows.columns and name in rows.columns:
            rows = rows.rename({name: role})
    if not {"id", "text"} & set(rows.columns):
        raise ZooError(f"{table.name} needs a column 'id' or 'text' beside 'label'. Add one.")
    absent = {"id": None, "text": None, "source": Path(table.name).name, "about": None}
    rows = rows.with_columns(
        pl.lit(value, pl.String).alias(name) for name, value in absent.items() if name not in rows
    )
    labels = parse_labels(rows["label"], table.place).cast(pl.Boolean)
    # A cell that a spreadsheet would take for a formula was written after an apostrophe.
    ids = stripped("id").str.replace(r"^'([=+\-@])", "$1")
    return rows.with_columns(labels, id=ids).select(*SCHEMA, "about")


def find_answers(posts: Table, answers: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """Each answered post's `row`, `id`, `label` and `source`, and how many answers have no post.

    An answer with a text holds for every copy of that text, and so outlives sorting and new ids.
    An answer under a post's own id comes first, and otherwise the last one given.
    """
    key = comparable(cleaned(pl.col("text"))).replace("", None).alias("key")
    given = answers.select("id", key, "label", "source").with_row_index("order")
    by_id = pl.col("id").is_in(given["id"].drop_nulls().implode())
    by_text = pl.col("key").is_in(given["key"].drop_nulls().implode())
    any_text = key if given["key"].count() else pl.lit(None, pl.String).alias("key")
    rows = posts.using(posts.frame.select("row", "id", any_text).filter(by_id | by_text)).read()
    agrees = pl.col("key_right").is_null() | (pl.col("key") == pl.col("key_right"))
    found = pl.concat(
        [
            rows.join(given.drop("id"), on="key").with_columns(own=False),
            rows.join(given, on="id").filter(agrees).drop("key_right").with_columns(own=True),
        ],
        how="diagonal",
    )
    lost = given.drop_nulls("label").filter(~pl.col("order").is_in(found["order"].implode()))
    found = found.sort("own", "order").unique("row", keep="last").sort("row")
    return found.select(FOUND.columns), len(lost)


def answers_of(
    posts: Table, sources: Sequence[Source], layout: Layout, earlier: pl.DataFrame | None
) -> pl.DataFrame:
    """The answers of these tables, over those that a judge gave `earlier`."""
    tables = [read_answers(source, layout).drop_nulls("label") for source in sources]
    given = sum(map(len, tables))
    if sources and not given:
        raise ZooError("The labels hold no answer. Fill their label column with yes or no.")
    if earlier is not None:
        tables.insert(0, earlier)
    if not tables:
        return FOUND
    found, lost = find_answers(posts, pl.concat(table.select(*SCHEMA) for table in tables))
    if given and found["label"].count() == 0:
        raise ZooError(
            f"None of the {given:,} labels is about a post in {posts.name}. Give each the id or "
            "the whole text of its post."
        )
    if lost:
        note(f"{lost:,} answers are about posts that {posts.name} lacks, and are left out.")
    return found


class AnswerLog:
    """A judge's answers, in a CSV file that only grows. A later row for a post replaces earlier."""

    def __init__(self, path: Path, about: str) -> None:
        self.path, self.about = path, about

    def read(self) -> pl.DataFrame | None:
        return read_answers(self.path, {}) if self.path.exists() else None

    def add(self, id_: str | None, text: str, label: bool | None, source: str) -> None:
        word = {True: "yes", False: "no", None: None}[label]
        cells = {"id": id_, "label": word, "source": source, "about": self.about, "text": text}
        row = pl.DataFrame([cells], dict.fromkeys(cells, pl.String))
        is_new = not self.path.exists()
        with self.path.open("a", encoding="utf-8", newline="") as file:
            file.write(FOR_EXCEL + to_csv(row) if is_new else to_csv(row, header=False))
            file.flush()
            os.fsync(file.fileno())
