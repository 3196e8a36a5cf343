"""A keyword list, and finding it in posts."""

import os
import re
from collections.abc import Iterable, Sequence
from importlib.resources import files
from pathlib import Path

import polars as pl

from zoo.errors import ZooError
from zoo.support.paths import local
from zoo.support.text import UNSPACED, cleaned
from zoo.tables import decoded_text, scan_table
from zoo.tables.files import expand, format_of
from zoo.tables.grids import sheet_cells

KeywordSource = str | os.PathLike[str] | Sequence[str]

MAX_KEYWORDS = 100_000
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]"
_WORD_START, _WORD_END = "\x01", "\x02"
_QUOTED = r'^["\u201c\u201e](.+)["\u201d\u201c]$'
_HEADERS = ("keyword", "keywords")
_HEADER = re.compile(r'(?im)(^|[,;\t]) *"?keywords?"? *([,;\t]|$)')


class Keywords:
    """Matches in any letter case at the start of a word or, with `substring`, anywhere.

    Keywords are plain text. One in double quotes matches only as whole words. Marking where words
    start and end, in both keywords and posts, turns the search into one multi-literal pass.
    """

    def __init__(
        self, words: Iterable[str], substring: bool = False, name: str = "the list"
    ) -> None:
        self.substring = substring
        self.name = name
        listed = pl.DataFrame({"word": [word.strip() for word in words]}, {"word": pl.String})
        listed = listed.filter(pl.col("word") != "").with_columns(
            pl.col("word").str.replace(_QUOTED, '"$1"'),
            plain=cleaned(pl.col("word").str.replace(_QUOTED, "$1")).str.to_lowercase(),
            whole=pl.col("word").str.contains(_QUOTED),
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
        """From a list, lines of text, a table's `keyword` column, or a shipped list's name."""
        if not isinstance(source, str | os.PathLike):
            return cls(source, substring)
        path = local(source)
        shipped = Path(str(files("zoo.configs") / "keywords" / f"{path.stem}.txt"))
        if not path.is_file() and str(source) == path.stem and shipped.exists():
            path = shipped
        return cls(_words_in(path, encoding), substring, os.fspath(source))

    def find(self, texts: pl.Series) -> pl.DataFrame:
        """Each (`at`, `keyword`) once, as indexes, with the marked `text`. Takes cleaned texts."""
        text = pl.col("text")
        found = text.str.extract_many(self._marked, overlapping=True).list.unique()
        return (
            texts.to_frame("text")
            .lazy()
            .with_row_index("at")
            .with_columns(text.str.to_lowercase())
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


def _marked(text: pl.Expr) -> pl.Expr:
    return text.str.replace_all(f"{_LETTER}+", _WORD_START + "${0}" + _WORD_END)


def _words_in(path: Path, encoding: str | None) -> list[str]:
    if format_of(path) in (".txt", ".csv", ".tsv", ""):
        text = decoded_text(path, encoding)
        if not _HEADER.search(text):
            # In a spreadsheet's export, quotes belong to the format and not to the keyword.
            padding = ' \t,;"' if format_of(path) in (".csv", ".tsv") else " \t,;"
            lines = (line.strip(padding) for line in text.split("\n"))
            return [line if re.match(_QUOTED, line) else line.strip('"') for line in lines]
    elif format_of(path) == ".xlsx":
        cells = sheet_cells(expand(path)[0], _HEADERS)
        if cells.width == 1 and not _HEADER.search("\n".join(cells.to_series().drop_nulls())):
            return cells.to_series().drop_nulls().to_list()
    table = scan_table(path, [], _HEADERS, {"encoding": encoding})
    if not table.columns:
        raise ZooError(f"{path} has no column 'keyword'. Put that word above the keywords.")
    return table.read().to_series().drop_nulls().to_list()


def read_exclusions(source: KeywordSource, encoding: str | None) -> Keywords:
    """Phrases or example posts: as keywords are given, or in a table's `text` column."""
    if isinstance(source, str | os.PathLike) and format_of(local(source)) not in (".txt", ""):
        try:
            table = scan_table(source, ["text"], layout={"encoding": encoding}, may_be_empty=True)
        except ZooError:  # it has no such column, and may be a plain list
            return Keywords.read(source, encoding=encoding)
        return Keywords(table.read()["text"].drop_nulls(), name=os.fspath(source))
    return Keywords.read(source, encoding=encoding)
