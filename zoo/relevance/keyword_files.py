"""Keyword lists as people write them, and as LIWC and quanteda store them."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from zoo.errors import ZooError
from zoo.support.serial import parse_yaml
from zoo.tables import Source, Table, scan_table
from zoo.tables.files import decoded_text, expand, format_of
from zoo.tables.grids import sheet_cells

QUOTED = r'^["\u201c\u201e](.+)["\u201d\u201c]$'
Topics = dict[str, list[str]]  # each topic's keywords; a list that names no topic is under ""
_HEADERS = ("keyword", "keywords")
_HEADER = re.compile(r'(?i)(^|[,;\t]) *"?keywords?"? *([,;\t]|$)')
_BULLET = re.compile(r"^(?:[-*+\u2013\u2022\u25e6\u00b7]|\d{1,3}[.)])\s+|^\u2022")
_SCORE = re.compile(r"(\t\s*[-+]?\d+([.,]\d+)?\s*)+$")
_PHRASE = r'["\u201c\u201e][^"\u201c\u201d]+["\u201d\u201c]'
_BETWEEN = re.compile(rf"({_PHRASE})|\s+OR\s+|[;|\t]|(?<!\d),|,(?!\d)")
_OPERATOR = re.compile(r"\b(AND|NOT|NEAR)\b|^[-+](?=[^\W\d])|\s-(?=[^\W\d])|&&")


def topics_in(path: Path, encoding: str | None) -> Topics:
    """Each keyword stands for the start of a word or, in double quotes, for whole words."""
    suffix = format_of(path)
    if suffix == ".dic":
        return _liwc_categories(path, encoding)
    if suffix in (".yml", ".yaml"):
        content = parse_yaml(decoded_text(path, encoding), path, as_text=True)
        keys = content if isinstance(content, dict) else {"": content}
        return {topic: [*map(_as_pattern, _leaves(entries))] for topic, entries in keys.items()}
    if (lines := _plain_lines(path, encoding)) is None:
        return topics_of_table(path, encoding)
    numbered = enumerate(lines, 1)
    return {"": [word for n, line in numbered for word in _split(line, f"{path}, line {n}")]}


def topics_of_table(source: Source, encoding: str | None = None) -> Topics:
    """From a `keyword` column, and any `topic` column beside it."""
    table = _keyword_table(source, encoding)
    topic = table.category("topic") if "topic" in table.columns else pl.lit(None, pl.String)
    rows = table.using(table.frame.select(pl.first(), topic=topic)).read()
    topics, has_topics = Topics(), rows["topic"].count()
    for row, (cell, name) in enumerate(rows.rows()):
        if not (cell or "").strip():
            continue
        if has_topics and name is None:
            raise ZooError(f"{table.place(row)}: the keyword {cell!r} has no topic. Fill it in.")
        topics.setdefault(name or "", []).extend(_split(cell, f"{table.name}, keyword {row + 1}"))
    return topics or {"": []}


def lines_in(path: Path, encoding: str | None) -> list[str]:
    """The file's lines or, if it has one, its `keyword` column."""
    if (lines := _plain_lines(path, encoding)) is not None:
        return lines
    return _keyword_table(path, encoding).read().to_series().drop_nulls().to_list()


def _keyword_table(source: Source, encoding: str | None) -> Table:
    table = scan_table(source, [], [*_HEADERS, "topic"], {"encoding": encoding})
    if not set(_HEADERS) & set(table.columns):
        raise ZooError(f"{table.name} has no column 'keyword'. Put that word above the keywords.")
    return table


def _plain_lines(path: Path, encoding: str | None) -> list[str] | None:
    """None for a table with a header."""
    suffix, lines = format_of(path), None
    if suffix in (".txt", ".csv", ".tsv", ""):
        lines = decoded_text(path, encoding).split("\n")
    elif suffix == ".xlsx" and (cells := sheet_cells(expand(path)[0], _HEADERS)).width == 1:
        lines = cells.to_series().fill_null("").to_list()
    if lines is None or _has_header(lines):
        return None
    # In a spreadsheet's export, quotes belong to the format and not to the keyword.
    lines = [line.strip(" \t,;") for line in lines]
    is_cell = re.compile(r'"[^"]*"' if suffix in (".csv", ".tsv") else r'"[^"]*|[^"]*"')
    return [line.strip('"') if is_cell.fullmatch(line) else line for line in lines]


def _has_header(lines: list[str]) -> bool:
    """Only a title may stand above it, and a title is longer than a keyword or has a gap below."""
    for number, line in enumerate(lines[:30]):
        if _HEADER.search(line):
            above = lines[number - 1].strip(" \t,;") if number else ""
            has_columns = bool(re.search(r"[,;\t]", line.strip(" \t,;")))
            return has_columns or not above or len(above.split()) > 3 or above.endswith(":")
    return False


def _split(line: str, place: str) -> Iterator[str]:
    line = _SCORE.sub("", _BULLET.sub("", line.strip()))
    if operator := _OPERATOR.search(re.sub(_PHRASE, "x", line)):
        raise ZooError(
            f"{place}: {operator[0].strip()} in {line[:60]!r} is search syntax, which a list of "
            "keywords cannot express. List each alternative, use --exclude for what the topic is "
            "not, or put the phrase in double quotes."
        )
    if " OR " in line:
        line = re.sub(rf"({_PHRASE})|[()]", lambda found: found[1] or "", line)
    for word in _BETWEEN.sub(lambda found: found[1] or "\n", line).split("\n"):
        word = re.sub(r"^['\u2018](.+)['\u2019]$", r"\1", word.strip())
        if not re.match(QUOTED, word) and re.search(r"\*.", word):
            raise ZooError(
                f"{place}: a * can stand only at the end, not as in {word[:60]!r}. Write out each "
                "form; --substring also matches inside words."
            )
        yield word


def _as_pattern(entry: str) -> str:
    """In a dictionary, an entry without a star is a whole word."""
    if re.search(r"\*.|\?", entry):
        raise ZooError(
            f"The dictionary's entry {entry!r} has a wildcard inside. Write out each form."
        )
    return entry if entry.endswith("*") else f'"{entry}"'


def _liwc_categories(path: Path, encoding: str | None) -> Topics:
    parts = re.split(r"(?m)^%\s*$", decoded_text(path, encoding))
    if len(parts) != 3:
        raise ZooError(
            f"{path} is no LIWC dictionary: it needs its categories between two % lines."
        )
    names = dict(re.findall(r"(?m)^\s*0*(\d+)\s+(\S+)", parts[1]))
    topics = Topics()
    for line in filter(None, map(str.strip, parts[2].split("\n"))):
        entry = re.sub(r"\t.*|( +\d+)+$", "", line)
        numbers = [number.lstrip("0") or "0" for number in re.findall(r"\d+", line[len(entry) :])]
        if not numbers or not names.keys() >= set(numbers):
            raise ZooError(
                f"{path}: {entry!r} is in no category between the % lines. Mend its number."
            )
        for number in numbers:
            topics.setdefault(names[number], []).append(_as_pattern(entry))
    return topics or {"": []}


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _leaves(inner)
    elif value:
        yield value
