"""A report as one self-contained page, or as a notebook's output."""

import base64
import re
from collections.abc import Mapping

from jinja2 import Environment, PackageLoader
from markupsafe import Markup, escape

from zoo.errors import printable
from zoo.reports.plots import render
from zoo.reports.report import Report, cell

_MAX_ROWS = 300


def to_page(report: Report, figures: Mapping[str, bytes]) -> str:
    """`figures` has each section's plot as SVG, by its title."""
    return _filled("page.html.jinja", report, figures)


def to_notebook(report: Report) -> str:
    figures = {s.title: render(s.plot, "svg")["svg"] for s in report.sections if s.plot}
    return _filled("body.html.jinja", report, figures)


def _with_flags(text: str) -> Markup:
    """A flag is set as code, so that no line breaks after its dashes."""
    return Markup(re.sub(r"(?<!\S)--[a-z][a-z-]{1,20}", r"<code>\g<0></code>", str(escape(text))))


def _filled(template: str, report: Report, figures: Mapping[str, bytes]) -> str:
    environment = Environment(
        loader=PackageLoader("zoo.reports", "."), autoescape=True, trim_blocks=True
    )
    environment.filters["cell"] = lambda value: printable(cell(value))
    environment.filters["flags"] = _with_flags
    environment.filters["base64"] = lambda image: base64.b64encode(image).decode()
    page = environment.get_template(template)
    return page.render(report=report, figures=figures, max_rows=_MAX_ROWS)
