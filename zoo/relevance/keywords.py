"""A keyword list, and finding it in posts."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import polars as pl

from zoo.errors import ZooError, choices_hint
from zoo.relevance.keyword_files import QUOTED, Topics, lines_in, topics_in, topics_of_table
from zoo.support.paths import local
from zoo.support.text import UNSPACED, cleaned, folded
from zoo.tables import scan_table
from zoo.tables.files import format_of

KeywordSource = str | os.PathLike[str] | Sequence[str] | Mapping[str, Sequence[str]]

MAX_KEYWORDS = 100_000
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]"
_WORD_START, _WORD_END = "\x01", "\x02"


class Keywords:
    """Matches in any letter case at the start of a word or, with `substring`, anywhere.

    Keywords are plain text. One in double quotes matches only as whole words, and a * at
    the end changes nothing. Marking where words start and end, in both keywords and posts, turns
    the search into one multi-literal pass.
    """

    def __init__(
        self, words: Iterable[str], substring: bool = False, name: str = "the list"
    ) -> None:
        self.substring = substring
        self.name = name
        listed = pl.DataFrame(
            {"word": [re.sub(r"(?<=\w)\*$", "", word.strip()) for word in words]},
            {"word": pl.String},
        )
        listed = listed.filter(pl.col("word") != "").with_columns(
            pl.col("word").str.replace(QUOTED, '"$1"'),
            plain=folded(cleaned(pl.col("word").str.replace(QUOTED, "$1"))),
            whole=pl.col("word").str.contains(QUOTED),
        )
        if not 0 < len(listed) <= MAX_KEYWORDS:
            raise ZooError(f"{name} has {len(listed):,} keywords. List 1 to {MAX_KEYWORDS:,}.")
        if unmatchable := listed.filter(pl.col("plain") == "")["word"].to_list():
            raise ZooError(
                f"{name}: {unmatchable[0]!r} can match nothing, because links, emoji and user "
                "names are removed from posts. Take it out."
            )
        whole = _marked(pl.col("plain"))
        start = whole.str.strip_suffix(_WORD_END)
        part = start.str.strip_prefix(_WORD_START) if substring else start
        listed = listed.with_columns(marked=pl.when("whole").then(whole).otherwise(part))
        listed = listed.unique("marked", keep="first", maintain_order=True)
        self.words: list[str] = listed["word"].to_list()
        self._plain = listed["plain"].to_list()
        self._marked = listed["marked"].to_list()

    @classmethod
    def read(
        cls, source: KeywordSource, substring: bool = False, encoding: str | None = None
    ) -> "Keywords":
        """One topic's, from any source of `read_topics`."""
        topics, name = read_topics(source, encoding), name_of(source)
        if len(topics) > 1:
            raise ZooError(
                f"{name} has {len(topics)} topics, and this takes one. Keep one topic's keywords; "
                "zoo audit and zoo retrieve take several."
            )
        return cls(next(iter(topics.values())), substring, name)

    def indexes_of(self, some: "Keywords") -> list[int]:
        """Where the keywords of a part of this list are in it."""
        index = {marked: at for at, marked in enumerate(self._marked)}
        return [index[marked] for marked in some._marked]

    def find(self, texts: pl.Series) -> pl.DataFrame:
        """Each (`at`, `keyword`) once, as indexes, with the marked `text`. Takes cleaned texts."""
        text = pl.col("text")
        found = text.str.extract_many(self._marked, overlapping=True).list.unique()
        return (
            texts.to_frame("text")
            .lazy()
            .with_row_index("at")
            .with_columns(folded(text))
            .filter(text.str.contains_any(self._plain))
            .with_columns(_marked(text))
            .with_columns(keyword=found)
            .explode("keyword")
            .drop_nulls("keyword")
            .with_columns(
                pl.col("keyword").cast(pl.Enum(self._marked)).to_physical().cast(pl.Int32)
            )
            .collect(engine="streaming")
        )

    def forms(self, found: pl.DataFrame) -> pl.DataFrame:
        """How many posts have each (`keyword`, `form`): the whole words that `find` matched."""
        counts = []
        for (keyword,), posts in found.group_by("keyword"):
            before = f"{_LETTER}*" if self.substring else ""
            pattern = f"{before}{pl.escape_regex(self._marked[keyword])}{_LETTER}*"
            forms = posts["text"].str.extract_all(pattern).list.unique().explode()
            forms = forms.str.replace_all(f"[{_WORD_START}{_WORD_END}]", "").alias("form")
            counts.append(forms.value_counts(name="posts").with_columns(keyword=keyword))
        schema = {"form": pl.String, "posts": pl.UInt32, "keyword": pl.Int32}
        return pl.concat([pl.DataFrame(schema=schema), *counts], how="vertical_relaxed")

    def no_match(self, table: str) -> ZooError:
        return ZooError(
            f"No keyword in {self.name} matches any post in {table}. Check that there is one "
            "keyword on each line, and the text column; --substring also matches inside words."
        )


def read_topics(
    source: KeywordSource, encoding: str | None = None, only: Sequence[str] | None = None
) -> Topics:
    """From a file, a shipped list's name, a list, a data frame, or a mapping by topic."""
    if isinstance(source, str | os.PathLike):
        path = local(source)
        shipped = Path(str(files("zoo.configs") / "keywords" / f"{path.stem}.txt"))
        is_shipped = not path.is_file() and str(source) == path.stem and shipped.exists()
        topics = topics_in(shipped if is_shipped else path, encoding)
    elif isinstance(source, Mapping):
        topics = {str(t): [w] if isinstance(w, str) else list(w) for t, w in source.items()}
    else:
        topics = topics_of_table(source) if hasattr(source, "columns") else {"": list(source)}
    return chosen_topics(topics or {"": []}, only, name_of(source))


def chosen_topics(topics: dict[str, Any], only: Sequence[str] | None, name: str) -> dict[str, Any]:
    if not only:
        return topics
    spelled = {topic.lower(): topic for topic in topics if topic}
    wanted = [topic.lower() for topic in ([only] if isinstance(only, str) else only)]
    if unknown := [topic for topic in wanted if topic not in spelled]:
        hint = choices_hint(unknown[0], spelled) if spelled else "Leave out --topics."
        raise ZooError(f"{name} has no topic {unknown[0]!r}. {hint}")
    return {spelled[topic]: topics[spelled[topic]] for topic in wanted}


def name_of(source: KeywordSource) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "the list"


def _marked(text: pl.Expr) -> pl.Expr:
    return text.str.replace_all(f"{_LETTER}+", _WORD_START + "${0}" + _WORD_END)


def read_exclusions(source: KeywordSource, encoding: str | None) -> Keywords:
    """Phrases or example posts: one on each line, or in a table's `text` column."""
    if not isinstance(source, str | os.PathLike) or not local(source).is_file():
        return Keywords.read(source, encoding=encoding)
    if format_of(local(source)) not in (".txt", ""):
        try:
            table = scan_table(source, ["text"], layout={"encoding": encoding}, may_be_empty=True)
        except ZooError:  # it has no such column, and may be a plain list
            pass
        else:
            return Keywords(table.read()["text"].drop_nulls(), name=os.fspath(source))
    # A post may hold commas and "AND", so a line is not split as one of keywords is.
    return Keywords(lines_in(local(source), encoding), name=os.fspath(source))
