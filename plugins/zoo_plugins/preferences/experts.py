import numpy as np
import polars as pl
from scipy import sparse

from zoo.errors import ZooError
from zoo.support import Keys, text_keys
from zoo.tables import scan_table
from zoo.trending import Activity, PreferenceModel, Preferences, places

_REMEMBERED_DAYS = 30


class Experts(PreferenceModel):
    """Interests from the experts that a user follows, topics from the experts who use an item.

    Equation 4 of Chakraborty et al., "Equality of Voice": U T H', where T is the Jaccard similarity
    of topics' experts and H holds tf-idf scores. U stays sparse, and only T H' is formed.

    Args:
        follows: a table with the columns user and expert.
        expertise: a table with the columns expert and topic.
    """

    def __init__(self, follows: str, expertise: str) -> None:
        knowing, following = _pairs(expertise, "expert", "topic"), _pairs(follows, "user", "expert")
        self.experts, topics, self.users = map(np.unique, (*knowing, following[0]))
        self.knows = _incidence(*knowing, self.experts, topics)
        interests = _incidence(*following, self.users, self.experts) @ self.knows
        if not interests.nnz:
            raise ZooError(f"Nobody in {follows} follows an expert of {expertise}. Check the ids.")
        interests = sparse.diags_array(1 / interests.sum(axis=1).clip(min=1)) @ interests
        self.interests = sparse.vstack([interests, sparse.csr_array((1, len(topics)))], "csr")
        shared = (self.knows.T @ self.knows).tocoo()
        sizes = shared.diagonal()
        shared.data /= sizes[shared.row] + sizes[shared.col] - shared.data
        self.similarity = shared.tocsr()

    def update(self, cycle: Activity) -> None:
        uses = cycle.pairs.filter(places(cycle.pairs["user"], self.experts) >= 0)
        uses = uses.select("user", "item", age=0.0)
        if (earlier := self.state.get("uses")) is not None:
            earlier = earlier.with_columns(pl.col("age") + cycle.days_passed)
            uses = pl.concat([earlier.filter(pl.col("age") <= _REMEMBERED_DAYS), uses])
        self.state["uses"] = uses.group_by("user", "item").min()

    def infer(self, votes: Activity, voters: Keys, candidates: Keys) -> Preferences:
        uses = self.state["uses"]
        by_experts = _incidence(
            uses["item"].to_numpy(), uses["user"].to_numpy(), candidates, self.experts
        )
        counts = by_experts @ sparse.diags_array(votes.trust_of(self.experts)) @ self.knows
        frequency = sparse.diags_array(1 / counts.sum(axis=1).clip(min=1)) @ counts
        rarity = np.log((1 + len(candidates)) / (1 + (counts > 0).sum(axis=0))) + 1
        items = frequency @ sparse.diags_array(rarity) @ self.similarity
        return Preferences(self.interests[places(voters, self.users)], items.toarray())


def _pairs(source: str, left: str, right: str) -> tuple[Keys, Keys]:
    table = (
        scan_table(source, [left, right])
        .read_and_announce()
        .select(pl.all().str.strip_chars())
        .drop_nulls()
    )
    if "topic" in table.columns:
        table = table.with_columns(pl.col("topic").str.to_lowercase())
    table = table.unique()
    return text_keys(table[left]), text_keys(table[right])


def _incidence(left: Keys, right: Keys, rows: Keys, columns: Keys) -> sparse.csr_array:
    row, column = places(left, rows), places(right, columns)
    kept = (row >= 0) & (column >= 0)
    return sparse.csr_array(
        (np.ones(kept.sum()), (row[kept], column[kept])), (len(rows), len(columns))
    )
