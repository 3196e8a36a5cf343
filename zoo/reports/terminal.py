"""A report in the terminal. Users' text is never read as markup or escapes."""

import io

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from zoo.errors import printable
from zoo.reports.report import Report, cell

_MAX_ROWS = 60


def to_text(report: Report) -> str:
    show(
        report, console := Console(file=io.StringIO(), width=100, record=True, force_jupyter=False)
    )
    return "\n".join(line.rstrip() for line in console.export_text().splitlines())


def show(report: Report, console: Console | None = None) -> None:
    console = console or Console()
    if not console.is_terminal and not console.record:
        console.width = max(console.width, 160)  # a file or a pipe has no edge to wrap at
    if report.simulated:
        console.print(Text("The data is simulated.", "italic"))
    console.print(Text(printable(report.finding), "bold"))
    for note in report.notes:
        console.print(Text(printable(note)))
    for section in report.sections:
        if not section.brief or section.table is None:
            continue
        console.print(Text(f"\n{printable(section.title)}", "bold"))
        if section.caption:
            console.print(Text(printable(section.caption), "dim"))
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim")
        for column in section.table:
            side = "right" if column.dtype.is_numeric() else "left"
            table.add_column(Text(printable(column.name)), justify=side, overflow="fold")  # type: ignore[arg-type]
        for row in section.table.head(_MAX_ROWS).rows():
            table.add_row(*(Text(printable(cell(value))) for value in row))
        console.print(table)
        if len(section.table) > _MAX_ROWS:
            console.print(f"... and {len(section.table) - _MAX_ROWS:,} more rows; see --json.")
    if report.next_step:
        console.print(Text.assemble(("\nWhat to do next. ", "bold"), printable(report.next_step)))
