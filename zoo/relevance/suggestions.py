"""Keywords that would balance a list, read off the posts that a classifier selects."""

import numpy as np
import polars as pl

from zoo.relevance.keywords import Keywords
from zoo.support.text import UNSPACED

_SHORTLIST = 2000
_MIN_POSTS = 3
_MIN_ON_TOPIC = 0.6
_MAX_WORDS = 4
_FUNCTION_WORD = 0.02  # a word in more of the off-topic posts neither opens nor closes a phrase
_FRAGMENT = 0.75  # a phrase is cut short if this share of its posts has one longer phrase
_LETTER = rf"[\w--{UNSPACED}]"
_TOKEN = rf"[{UNSPACED}]|{_LETTER}+(?:[-'\u2019]{_LETTER}+)*|[^\w\s]"


def balancing_keywords(posts: pl.DataFrame, keywords: Keywords, count: int = 20) -> pl.DataFrame:
    """`posts` has cleaned `text`, `group` and `selected`.

    The phrases are for the one group whose selected posts the list finds least of. Each in turn
    adds most of its posts, and is one that this group uses more than the others do.
    """
    rows: list[tuple[str, str, int, float]] = []
    selected, found = posts["selected"].to_numpy(), np.zeros(len(posts), bool)
    found[keywords.find(posts["text"])["at"]] = True
    known = posts.with_columns(found=found).filter("selected").drop_nulls("group")
    # The added posts keep a group with one or two selected posts from seeming the most missed.
    recall = known.group_by("group").agg(found=(pl.col("found").sum() + 2) / (pl.len() + 2))
    if len(recall):
        missed = recall.sort("found", "group")["group"][0]
        theirs = (posts["group"] == missed).fill_null(False).to_numpy()
        usual_share = theirs[selected].mean()
        hits = _hits(posts, _whole_phrases(posts, theirs & selected & ~found), keywords.substring)
        while len(rows) < count:
            gains = {}
            for phrase, at in hits.items():
                new = at[~found[at]]
                if theirs[new].sum() >= usual_share * len(new):
                    gains[phrase] = (theirs & selected)[new].sum() - (~selected[new]).sum()
            best = max(gains, key=gains.__getitem__, default=None)
            if best is None or gains[best] <= 0:
                break
            at = hits.pop(best)
            rows.append((best, missed, int((selected & ~found)[at].sum()), selected[at].mean()))
            found[at] = True
    return pl.DataFrame(rows, ["keyword", "for group", "posts added", "on topic"], orient="row")


def _hits(posts: pl.DataFrame, phrases: list[str], substring: bool) -> dict[str, np.ndarray]:
    """The posts of each phrase that stays on the topic as a keyword, which matches prefixes too."""
    if not phrases:
        return {}
    listed, selected = Keywords(phrases, substring), posts["selected"].to_numpy()
    found = listed.find(posts["text"]).group_by("keyword").agg("at").sort("keyword")
    return {
        listed.words[keyword]: np.array(at)
        for keyword, at in found.rows()
        if selected[at].mean() >= _MIN_ON_TOPIC
    }


def _whole_phrases(posts: pl.DataFrame, wanted: np.ndarray) -> list[str]:
    """Phrases of the wanted posts, the commonest first, that are not part of a longer one."""
    token, phrase = pl.col("token"), pl.col("phrase")
    tokens = posts.select(
        "selected", wanted=wanted, token=pl.col("text").str.to_lowercase().str.extract_all(_TOKEN)
    )
    tokens = tokens.with_row_index("post").explode("token")
    off_topic = tokens.filter(~pl.col("selected")).unique(["post", "token"])["token"].value_counts()
    common = off_topic.filter(
        pl.col("count") > _FUNCTION_WORD * len(posts.filter(~pl.col("selected")))
    )
    is_word = token.str.contains(r"\w")
    is_edge = is_word & ~token.is_in(common["token"].implode())

    tokens, runs = tokens.filter("selected"), []
    for length in range(1, _MAX_WORDS + 1):
        shifts = range(0, -length, -1)
        unbroken = pl.all_horizontal(is_word.shift(by) for by in shifts)
        in_one_post = pl.col("post") == pl.col("post").shift(shifts[-1])
        joined = pl.concat_str((token.shift(by) for by in shifts), separator=" ")
        run = tokens.with_columns(phrase=joined.str.replace_all(f"([{UNSPACED}]) ", "$1"))
        runs.append(run.filter(unbroken, in_one_post, is_edge, is_edge.shift(shifts[-1])))
    counts = (
        pl.concat(runs)
        .unique(["post", "phrase"])
        .group_by("phrase")
        .agg(posts=pl.len(), new=pl.col("wanted").sum())
        .filter(pl.col("new") >= _MIN_POSTS, phrase.str.len_bytes() > 2)
        .sort(["new", "phrase"], descending=[True, False])
        .head(_SHORTLIST)
    )
    is_inside = (" " + pl.col("phrase_right") + " ").str.contains(" " + phrase + " ", literal=True)
    fragments = counts.join(counts.filter(phrase.str.contains(" ")), how="cross").filter(
        pl.col("posts_right") >= _FRAGMENT * pl.col("posts"),
        phrase != pl.col("phrase_right"),
        is_inside,
    )
    return counts.filter(~phrase.is_in(fragments["phrase"].implode()))["phrase"].to_list()
