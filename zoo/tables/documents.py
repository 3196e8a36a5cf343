"""JSON in which posts are wrapped, or hold lists, as one plain record for each post."""

import re
from collections.abc import Iterator
from typing import Any

SCRIPT = re.compile(r"\s*window\.YTD\.[\w.]+\s*=")  # what X's personal archive puts before its JSON

# The fields under which platforms put a page of posts, or one post.
_PAGES = ("data", "statuses", "messages", "feed", "posts", "children", "chats", "list")
_WRAPPERS = ("tweet", "post")
_OF_A_POST = {"text", "full_text", "body", "content", "title", "item", "user", "record"}


def needs_unwrapping(record: dict[str, Any]) -> bool:
    return _inner(record) is not None or "author_id" in record or "referenced_tweets" in record


def posts_in(value: Any, included: dict[Any, Any] | None = None) -> Iterator[Any]:
    """`included` are the tweets that a page of Twitter's v2 refers to, by id."""
    if isinstance(value, list):
        for inner in value:
            yield from posts_in(inner, included)
    elif not isinstance(value, dict):
        yield value
    elif (inner := _inner(value)) is not None:
        tweets = _objects(value.get("includes"), "tweets")
        yield from posts_in(inner, {tweet.get("id"): tweet for tweet in tweets} or included)
    elif value.keys() - {"meta", "errors", "__twarc"}:  # an empty page has no more
        yield _plain(value, included or {})


def _inner(record: dict[str, Any]) -> Any:
    if _OF_A_POST.isdisjoint(key.lower() for key in record):
        for key in (*_PAGES, *_WRAPPERS):
            inner = record.get(key)
            if (
                key in (*_WRAPPERS, "data")
                and isinstance(inner, dict)
                and not _OF_A_POST.isdisjoint(inner)
            ):
                return inner
            if isinstance(inner, dict) and (deeper := _inner(inner)) is not None:
                return deeper
            if (
                key in _PAGES
                and isinstance(inner, list)
                and all(isinstance(p, dict) for p in inner)
            ):
                return inner
    return None


def _plain(post: dict[str, Any], included: dict[Any, Any]) -> dict[str, Any]:
    for tweet in _objects(post, "referenced_tweets"):
        if tweet.get("type") == "retweeted":
            post["retweeted"] = included.get(tweet.get("id"), tweet)
    if isinstance(pieces := post.get("text"), list) and "date" in post:  # Telegram's styled text
        post["text"] = "".join(str(p.get("text", "") if isinstance(p, dict) else p) for p in pieces)
    return post


def _objects(parent: Any, key: str) -> list[dict[str, Any]]:
    listed = parent.get(key) if isinstance(parent, dict) else None
    return (
        [inner for inner in listed if isinstance(inner, dict)] if isinstance(listed, list) else []
    )
