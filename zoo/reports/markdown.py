"""A table as Markdown, in which users' text stays text."""

import re

import polars as pl

from zoo.reports.report import cell


def to_markdown(table: pl.DataFrame) -> str:
    def line(values: tuple[object, ...]) -> str:
        plain = (
            re.sub(r"([\\`*\[\]<>|&$!])", r"\\\1", " ".join(cell(value).split()))
            for value in values
        )
        return f"| {' | '.join(plain)} |\n"

    return (
        line(tuple(table.columns)) + "|---" * table.width + "|\n" + "".join(map(line, table.rows()))
    )
