"""A table as LaTeX, in which users' text stays text."""

import polars as pl

from zoo.reports.report import cell

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # at the start of a row, these two would be read as options of the line break
        "*": "{*}",
        "±": r"$\pm$",
    }
)


def to_latex(table: pl.DataFrame) -> str:
    def line(values: tuple[object, ...]) -> str:
        cells = (" ".join(cell(value).split()).translate(_ESCAPES) for value in values)
        return " & ".join(cells) + r" \\"

    alignment = "".join("r" if kind.is_numeric() else "l" for kind in table.dtypes)
    lines = [r"% Needs \usepackage{booktabs}.", rf"\begin{{tabular}}{{{alignment}}}", r"\toprule"]
    lines += [line(tuple(table.columns)), r"\midrule", *map(line, table.rows())]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])
