"""The selected posts as a file of their own, and what to know about their ids."""

from pathlib import Path

import polars as pl

from zoo.relevance.corpus import Corpus
from zoo.relevance.evaluation import Ranking
from zoo.runs.folder import SELECTED
from zoo.support.progress import note
from zoo.tables.values import ROUNDED_ID, ROUNDED_REMEDY
from zoo.tables.writing import FOR_EXCEL, to_csv


def note_faulty_ids(ids: pl.Series) -> None:
    if repeats := ids.count() - ids.drop_nulls().hash().n_unique():
        example = ids.filter(ids.is_duplicated()).drop_nulls()[0]
        note(f"{repeats:,} posts repeat an earlier id, such as {example!r}. All are scored.")
    if missing := ids.null_count():
        note(f"{missing:,} posts have no id. All are scored.")
    if len(rounded := ids.filter(ids.str.contains(ROUNDED_ID))):
        note(f"The id {rounded[0]!r} {ROUNDED_REMEDY}")


def write_selected(corpus: Corpus, ranking: Ranking, folder: Path) -> None:
    """For people who work in a spreadsheet. In batches, as a broad topic can be gigabytes."""
    scores, written = ranking.score[ranking.selected], 0
    posts = corpus.posts.at_rows(ranking.row[ranking.selected])
    with (folder / SELECTED).open("w", encoding="utf-8", newline="") as file:
        file.write(FOR_EXCEL + "id,score,group,text\n")
        for batch in posts.batches():
            score = pl.Series(scores[written : written + len(batch)]).round(6)
            written += len(batch)
            file.write(to_csv(batch.select("id", score.alias("score"), "group", "text"), False))
