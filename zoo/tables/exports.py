"""The platforms' own formats, each as a mapping from its fields to a table's roles."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import polars as pl

from zoo.errors import ZooError, choices_hint

NO_EXPORT = "none"


@dataclass(frozen=True)
class Export:
    """A role takes the first of its fields that is filled. Fields joined by + make one text."""

    name: str
    marks: tuple[str, ...]  # a table is in this format if it has all the fields of any one of these
    roles: Mapping[str, str]
    only: Mapping[str, str] = field(default_factory=dict)  # the rows that are posts
    escapes_lines: bool = False  # outside JSON, it writes a line break as \n

    @property
    def fields(self) -> list[str]:
        return [*" ".join(self.roles.values()).replace("+", " ").split(), *self.only]

    def value(self, role: str, cells: Mapping[str, pl.Expr]) -> tuple[pl.Expr, str] | None:
        """From the table's fields as text, by lower-case name. Also names the ones that it has."""
        choices, names = [], []
        for choice in self.roles.get(role, "").split():
            if parts := [name for name in choice.split("+") if name.lower() in cells]:
                texts = [cells[name.lower()].replace("", None) for name in parts]
                choices.append(
                    pl.concat_str(texts, separator="\n", ignore_nulls=True).replace("", None)
                )
                names.append("+".join(parts))
        if not choices:
            return None
        return pl.coalesce(choices), " or ".join(names)


EXPORTS = (
    Export(
        "twitter-1.1",
        ("id_str full_text", "id_str text created_at"),
        {
            "id": "id_str",
            "user": "user.id_str",
            "time": "created_at",
            "text": "retweeted_status.extended_tweet.full_text retweeted_status.full_text "
            "retweeted_status.text extended_tweet.full_text full_text text",
        },
    ),
    Export(  # as `documents.py` leaves it, and as twarc-csv writes it
        "twitter-v2",
        (
            "id text author_id created_at",
            "id text edit_history_tweet_ids",
            "id text author.id conversation_id",
        ),
        {
            "id": "id",
            "user": "author_id author.id",
            "time": "created_at",
            "text": "retweeted.note_tweet.text retweeted.text note_tweet.text text",
        },
        escapes_lines=True,
    ),
    Export(
        "mastodon",
        ("content account.id created_at", "content account.acct created_at"),
        {
            "id": "id",
            "user": "account.id account.acct",
            "time": "created_at",
            "text": "reblog.spoiler_text+reblog.content spoiler_text+content",
        },
    ),
    Export(  # createdAt is whatever the client said, so the server's time comes first
        "bluesky",
        ("author.did record.text",),
        {
            "id": "uri",
            "user": "author.did",
            "time": "indexedAt record.createdAt",
            "text": "record.text",
        },
    ),
    Export(
        "jetstream",
        ("did time_us kind", "did time_us commit.collection"),
        {"id": "did+commit.rkey", "user": "did", "time": "time_us", "text": "commit.record.text"},
        only={"commit.collection": "app.bsky.feed.post", "commit.operation": "create"},
    ),
    Export(
        "reddit",
        ("created_utc author body", "created_utc author title"),
        {
            "id": "id",
            "user": "author",
            "time": "created_utc",
            "item": "subreddit",
            "text": "body title+selftext",
        },
    ),
    Export(  # date is on the exporting computer's clock
        "telegram",
        ("from_id date text type", "date_unixtime text type"),
        {"id": "id", "user": "from_id", "time": "date_unixtime date", "text": "text"},
        only={"type": "message"},
    ),
)


def export_of(fields: Collection[str], named: str | None) -> Export | None:
    """The one that is `named`, or else the one that these fields show."""
    known = {export.name: export for export in EXPORTS}
    if named is not None:
        if named.lower() not in (*known, NO_EXPORT):
            raise ZooError(
                f"There is no export {named!r}. {choices_hint(named, [*known, NO_EXPORT])}"
            )
        return known.get(named.lower())
    present = {name.strip().lower() for name in fields}
    fits = (e for e in EXPORTS if any(present.issuperset(marks.split()) for marks in e.marks))
    return next(fits, None)
