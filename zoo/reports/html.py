"""A report as one self-contained page."""

import base64
from importlib.resources import files

from jinja2 import Environment

from zoo.errors import printable
from zoo.reports.plots import render
from zoo.reports.report import Report, cell

_MAX_ROWS = 300


def to_html(report: Report) -> str:
    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["cell"] = lambda value: printable(cell(value))
    environment.filters["png"] = lambda plot: base64.b64encode(render(plot)).decode()
    template = (files("zoo.reports") / "page.html.jinja").read_text("utf-8")
    return environment.from_string(template).render(report=report, most_rows=_MAX_ROWS)
