"""Keywords that would balance a list, read off the posts that a classifier selects."""

import numpy as np
import polars as pl

from zoo.relevance.keywords import Keywords
from zoo.support.text import words

_SHORTLIST = 300
_MIN_POSTS = 3
_MIN_ON_TOPIC = 0.6


def balancing_keywords(posts: pl.DataFrame, keywords: Keywords, count: int = 20) -> pl.DataFrame:
    """`posts` has cleaned `text`, `group` and `selected`.

    Each phrase in turn is the one that adds most on-topic posts for the group whose posts the list,
    with the phrases so far, finds least of, and that this group uses more than the others do.
    """
    selected = posts["selected"].to_numpy()
    groups = sorted(posts.filter("selected")["group"].drop_nulls().unique())
    members = np.array([(posts["group"] == group).fill_null(False) for group in groups])
    found = np.zeros(len(posts), bool)
    found[keywords.find(posts["text"])["at"]] = True

    phrases = _typical_phrases(posts, pl.Series(~found))
    rows: list[tuple[str, str, int, float]] = []
    hits = {}
    if phrases and groups:
        listed = Keywords(phrases, keywords.substring)  # judged as they would match, prefixes too
        for keyword, at in (
            listed.find(posts["text"]).group_by("keyword").agg("at").sort("keyword").rows()
        ):
            if selected[at].mean() >= _MIN_ON_TOPIC:
                hits[listed.words[keyword]] = np.array(at)
    on_topic = (members & selected).sum(axis=1) if groups else np.zeros(0)
    while hits and len(rows) < count:
        missed = int(((members & selected & found).sum(axis=1) / on_topic).argmin())
        usual_share = on_topic[missed] / on_topic.sum()

        def gain(
            phrase: str, missed: int = missed, usual_share: float = usual_share
        ) -> tuple[bool, int]:
            new = hits[phrase][~found[hits[phrase]]]
            theirs = new[members[missed, new]]
            added = int(selected[theirs].sum() - (~selected[new]).sum())
            return added > 0 and len(theirs) >= usual_share * members[:, new].sum(), added

        best = max(hits, key=gain)
        if gain(best)[1] <= 0:
            break
        at = hits.pop(best)
        rows.append(
            (
                best,
                groups[missed],
                int((selected[at] & ~found[at]).sum()),
                float(selected[at].mean()),
            )
        )
        found[at] = True
    return pl.DataFrame(rows, ["keyword", "for group", "posts added", "on topic"], orient="row")


def _typical_phrases(posts: pl.DataFrame, unmatched: pl.Series) -> list[str]:
    """Words and pairs that are mostly used on the topic, by how many missed posts have them."""
    word = pl.col("phrase")
    rows = posts.select("selected", unmatched=unmatched, phrase=words(pl.col("text")))
    singles = rows.with_row_index().explode("phrase")
    same_post = pl.col("index") == pl.col("index").shift(-1)
    pairs = singles.with_columns(phrase=pl.when(same_post).then(word + " " + word.shift(-1)))
    counts = (
        pl.concat([singles, pairs])
        .filter(word.str.len_bytes() > 2)
        .unique(["index", "phrase"])
        .group_by("phrase")
        .agg(share=pl.col("selected").mean(), new=(pl.col("selected") & pl.col("unmatched")).sum())
        .filter(pl.col("share") >= _MIN_ON_TOPIC, pl.col("new") >= _MIN_POSTS)
    )
    return (
        counts.sort(["new", "phrase"], descending=[True, False])["phrase"]
        .head(_SHORTLIST)
        .to_list()
    )
