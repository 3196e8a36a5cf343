"""The one reader of users' tables."""

from zoo.tables.events import events_of_posts, read_events
from zoo.tables.files import check_expansion, decoded_text
from zoo.tables.layout import Layout, Source, describe
from zoo.tables.posts import scan_posts
from zoo.tables.table import Table, scan_table
from zoo.tables.users import read_users

__all__ = [
    "Layout",
    "Source",
    "Table",
    "check_expansion",
    "decoded_text",
    "describe",
    "events_of_posts",
    "read_events",
    "read_users",
    "scan_posts",
    "scan_table",
]
