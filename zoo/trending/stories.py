"""Which tags tell one story."""

import polars as pl

_MAX_TAGS = 10  # a post with more ties none of them together
_MIN_SHARE, _MIN_ACCOUNTS = 0.5, 3


def with_together(together: pl.DataFrame, votes: pl.DataFrame) -> pl.DataFrame:
    """Add the hashtags that share a post. Without ids, a post is what has one user and time."""
    tags = votes.filter(pl.col("name").str.starts_with("#"))
    post = ["user", "time", *(["id"] if "id" in votes.columns else [])]
    if "id" not in votes.columns:  # a bare date does not tell one post from another
        tags = tags.filter(pl.col("time") != pl.col("time").dt.truncate("1d"))
    tags = tags.select(*post, "item", "cycle").unique()
    tags = tags.filter(pl.len().over(post).is_between(2, _MAX_TAGS))
    pairs = tags.join(tags.select(*post, other="item"), on=post, nulls_equal=True)
    pairs = pairs.filter(pl.col("item") != pl.col("other")).select(together.columns)
    return pl.concat([together, pairs]).group_by("user", "item", "other").max()


def same_story(
    candidates: pl.DataFrame, together: pl.DataFrame, named: pl.DataFrame | None
) -> list[tuple[int, int]]:
    """Pairs of rows of `candidates`, of which the second belongs in the seat of the first.

    It does if half of its `accounts` have put both in one post, if the two tags differ only in
    punctuation, or if the table `named` gives both items one `story`.
    """
    name = pl.col("name")
    rows = candidates.with_row_index("row")
    counts = together.group_by("item", "other").len().filter(pl.col("len") >= _MIN_ACCOUNTS)
    others = rows.select("accounts", other="item", row_other="row")
    found = [
        rows.select("item", "row")
        .join(counts, on="item")
        .join(others, on="other")
        .filter(pl.col("len") >= _MIN_SHARE * pl.col("accounts"))
    ]
    tags = rows.filter(name.str.starts_with("#"))
    stories = [tags.select("row", story=name.str.replace_all(r"[_\W]", ""))]
    if named is not None and "story" in named.columns:
        stories.append(rows.join(named, left_on="name", right_on="item").select("row", "story"))
    found += [table.join(table, on="story", suffix="_other") for table in stories]
    pairs = pl.concat(table.select("row", "row_other") for table in found)
    return sorted(pairs.filter(pl.col("row") != pl.col("row_other")).unique().rows())
