"""A retrieval's folder, joined again to the posts that it scored."""

from pathlib import Path

import numpy as np
import polars as pl

from zoo.errors import ZooError
from zoo.relevance import estimation
from zoo.relevance.answers import comparable
from zoo.relevance.evaluation import best_first
from zoo.relevance.keywords import Keywords
from zoo.runs.folder import ANSWERED, CONFIG, SCORES, SELECTED, read_run, refuse_several_topics
from zoo.simulation import or_simulated
from zoo.support.hashing import counter_keys, mix, text_keys
from zoo.support.paths import PathLike, local
from zoo.support.text import cleaned
from zoo.tables import Source, describe, scan_posts
from zoo.tables.frames import as_table
from zoo.tables.sources import fingerprint


class ScoredPosts:
    """A run's posts with their strata, and codes that give away neither score nor place."""

    def __init__(self, run: PathLike, posts: Source) -> None:
        refuse_several_topics(run)
        config, folder = read_run(run)[0], local(run)
        if not (folder / SCORES).exists():
            raise ZooError(f"{run} has no {SCORES}. Give the --out folder of zoo retrieve.")
        self._data = data = config.get("data") or {}
        if not {"posts", "users", "columns", "sample", "substring"} <= data.keys():
            raise ZooError(f"{folder / CONFIG} is damaged. Copy it again, or repeat the command.")
        posts = data["posts"] if posts is None else as_table(posts)
        if isinstance(posts, str) and posts == describe(None):
            raise ZooError(f"{run} was made from a data frame. Pass it again, as posts.")
        users = None if data["users"] == describe(None) else data["users"]
        self.table = scan_posts(or_simulated(posts), users, data["columns"])
        scores = pl.read_parquet(folder / SCORES, glob=False)
        rows = self.table.using(self.table.frame.select("row", "id", "group")).read()
        self.rows = (
            rows.filter(pl.col("id").is_in(scores["id"].implode())) if data["sample"] else rows
        )
        self.scores, self.selected = scores["score"].to_numpy(), scores["selected"].to_numpy()
        unchanged = str(config["provenance"]["data"]).startswith(fingerprint(posts))
        if not self.rows["id"].equals(scores["id"]) or not (
            unchanged or self._has_posts_of(folder)
        ):
            raise ZooError(
                f"{self.table.name} is not the table that {run} scored, or its rows have been "
                "sorted or changed since. Name the original with --posts."
            )
        if not self.selected.any():
            raise ZooError(f"{run} selected no post, so there is nothing to judge. Use --top.")
        row = self.rows["row"].to_numpy()
        self.stratum = estimation.strata(best_first(self.scores, row), self.selected.sum())
        salt = text_keys([fingerprint(folder / SCORES)])
        self.codes = mix(counter_keys(row) ^ salt) >> np.uint64(4)
        self.answered = np.zeros(len(row), bool)
        if (folder / ANSWERED).exists():  # a run of format 1 has none
            self.answered = np.isin(row, pl.read_parquet(folder / ANSWERED, glob=False)["row"])

    def _has_posts_of(self, folder: Path) -> bool:
        """A table that was only saved anew still has the selected posts in their rows."""
        if not (folder / SELECTED).exists():
            return False
        then = pl.read_csv(folder / SELECTED, infer_schema=False, glob=False)
        now = self.at(np.flatnonzero(self.selected))
        key = comparable(cleaned(pl.col("text").fill_null("")))
        return then.select(key).equals(now.select(key))

    def matched(self) -> np.ndarray | None:
        """Which posts the run's keywords match, if it has any."""
        if not self._data.get("keywords"):
            return None
        texts = self.table.using(self.table.frame.select(cleaned(pl.col("text")))).read()["text"]
        found = Keywords(self._data["keywords"], self._data["substring"]).find(texts)
        return np.isin(self.rows["row"], found["at"])

    def at(self, indexes: np.ndarray) -> pl.DataFrame:
        """These posts, with their text, in this order."""
        rows = self.rows[indexes].select("row")
        return rows.join(self.table.at_rows(rows["row"]).read(), on="row", maintain_order="left")
