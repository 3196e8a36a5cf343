"""Finding the column that plays each role, and reading it as text."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from zoo.errors import ZooError
from zoo.tables.account import Account
from zoo.tables.exports import export_of
from zoo.tables.files import JSON, format_of
from zoo.tables.layout import Layout

LIST_MARK = "\x1f"  # before each item of a cell that holds a list


def find_roles(
    frame: pl.LazyFrame,
    wanted: Mapping[str, str],
    needed: set[str],
    keep_others: bool,
    name: str,
    options: Mapping[str, Any],
    account: Account,
) -> tuple[list[pl.Expr], list[pl.Expr]]:
    """Each role's column, and the tests that a platform's record must pass to be a post."""
    fields = dict(_fields(frame.collect_schema()))
    chosen: dict[str, pl.Expr] = {}
    used: dict[str, str] = {}  # by role
    tests: list[pl.Expr] = []
    for role, column in wanted.items():
        matches = [field for field in fields if field.strip().lower() == column.lower()]
        if len(matches) > 1 or any(f"{found}_duplicated_" in " ".join(fields) for found in matches):
            raise ZooError(f"{name} has more than one column called {column!r}. Rename one.")
        if matches:
            used[role] = matches[0]
    export = export_of(fields, options.get("export")) if "text" in wanted else None
    if export:
        cells = {
            key.strip().lower(): _as_text(field, kind, key, name)
            for key, (field, kind) in fields.items()
            if key.strip().lower() in map(str.lower, export.fields)
        }
        if export.escapes_lines and "text" in cells and format_of(Path(name)) not in JSON:
            cells["text"] = cells["text"].str.replace_all(r"\n", "\n", literal=True)
        for role in wanted:
            is_settled = options.get(role) or (role in used and role not in ("id", "text"))
            if not is_settled and (found := export.value(role, cells)):
                chosen[role], used[role] = found
        if tests := [cells[key] == value for key, value in export.only.items() if key in cells]:
            account.policy["only"] = dict(export.only)
        account.export = export.name
    if missing := [role for role in wanted if role in needed and role not in used]:
        flags = " and ".join(f"--{role}" for role in missing if role in Layout.__annotations__)
        raise ZooError(
            f"{name} has no column {' or '.join(repr(wanted[role]) for role in missing)}. "
            f"Its columns are {', '.join(column[:40] for column in list(fields)[:40])}. "
            + (f"Name the right one with {flags}." if flags else "Rename the right one.")
        )
    if keep_others:
        others = {key.strip().lower(): key for key in fields if key not in used.values()}
        used |= {role: key for role, key in others.items() if role and role not in used}
    account.columns |= {role: key.strip() for role, key in used.items()}
    account.unused = [] if export else [key for key in fields if key not in used.values()]
    columns = [
        (chosen[role] if role in chosen else _as_text(*fields[key], role, name)).alias(role)
        for role, key in used.items()
    ]
    return columns, tests


def _fields(
    schema: Mapping[str, Any], parent: pl.Expr | None = None, prefix: str = ""
) -> Iterator[tuple[str, tuple[pl.Expr, pl.DataType]]]:
    """Every column, with nested fields under dotted names such as `record.text`."""
    for place, (key, kind) in enumerate(schema.items()):
        field = pl.nth(place) if parent is None else parent.struct[place]
        if isinstance(kind, pl.Struct):
            yield from _fields(kind.to_schema(), field, f"{prefix}{key}.")
        else:
            yield prefix + key, (field, kind)


def _as_text(field: pl.Expr, kind: pl.DataType, role: str, name: str) -> pl.Expr:
    if role == "item" and isinstance(kind, pl.List) and not kind.inner.is_nested():
        return LIST_MARK + field.cast(pl.List(pl.String)).list.join(LIST_MARK)
    if kind.is_nested():
        raise ZooError(f"{name}: the {role} column holds lists. Give it one value a row.")
    if kind.is_float():
        # pandas turns a column of whole numbers into floats as soon as one is missing.
        return field.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return field.cast(pl.String)
