import io
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import polars as pl
import pytest
from rich.console import Console

import zoo
from zoo.reports.latex import to_latex
from zoo.reports.markdown import to_markdown
from zoo.reports.terminal import show
from zoo.reports.tracking import sortable
from zoo.tables.writing import to_csv

NASTY = [
    "<script>document.title='owned'</script>",
    "=cmd|' /C calc'!A0",
    "\x1b[2J\x1b]0;x\x07",
    "[bold]x[/oops]",
    r"$\frac{$",
]


@pytest.fixture(scope="module")
def nasty(tmp_path_factory):
    events = [
        (f"u{user}", item, "2024-03-04")
        for n, item in enumerate([*NASTY, "loser"])
        for user in range(9 * n, 9 * n + 8 - n)
    ]
    users = pl.DataFrame({"user": [f"u{n}" for n in range(60)], "group": NASTY * 12})
    events = pl.DataFrame(events, ["user", "item", "time"], orient="row")
    return zoo.trends(events, k=5, users=users, out=tmp_path_factory.mktemp("nasty"))


def test_users_text_stays_text(nasty):
    show(nasty.report, console := Console(file=io.StringIO(), width=300))
    printed = console.file.getvalue()
    assert "\x1b" not in printed
    assert NASTY[3] in printed
    assert "'=cmd" in (nasty.folder / "winners.csv").read_text()
    page = (nasty.folder / "report.html").read_text()
    assert "<script" not in page
    assert not re.search(r'(src|href)="(?!data:)', page)


def test_sheets():
    table = pl.DataFrame({"=a": ["@x", "-1.5", "-x", " =1", "a|<b>", None]})
    assert to_csv(table).splitlines() == ["'=a", "'@x", "-1.5", "'-x", "' =1", "a|<b>", ""]
    assert "| a\\|\\<b\\> |" in to_markdown(table)


def test_latex():
    table = pl.DataFrame({"a_b": [r"\input{x} 5% & #1", "[1] ± 2"], "n": [1, 2]})
    assert to_latex(table).splitlines()[3:7] == [
        r"a\_b & n \\",
        r"\midrule",
        r"\textbackslash{}input\{x\} 5\% \& \#1 & 1 \\",
        r"{[}1] $\pm$ 2 & 2 \\",
    ]


def test_every_figure_and_table_is_a_file(nasty):
    sections = nasty.report.sections
    figures = sorted((nasty.folder / "figures").glob("*.svg"))
    assert len(figures) == sum(bool(section.plot) for section in sections) > 0
    for figure in figures:
        assert not list(ElementTree.parse(figure).iter("{http://www.w3.org/2000/svg}script"))
        assert figure.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
    shapes = [pl.read_csv(path).shape for path in (nasty.folder / "tables").iterdir()]
    assert sorted(shapes) == sorted(s.table.shape for s in sections if s.table is not None)


def test_a_keyword_with_two_matches_is_too_few_to_judge():
    posts = pl.DataFrame({"text": ["rare", "common"] + ["common", "x"] * 30}).join(
        pl.DataFrame({"group": ["blue", "red"]}), how="cross"
    )
    leans = dict(zoo.audit(posts, ["rare", "common", "none"]).table["keyword", "lean"].rows())
    assert leans == {"rare": "too few to judge", "common": "neutral", "none": "no match"}


def test_wandb_can_sort_by_every_name():
    names = ["a/b:low", "a/b_low", "election/plurality:among=all/reach/under 35", "a/左", "a/右"]
    renamed = sortable(dict(zip(names, names)))
    assert all(re.fullmatch(r"[_a-zA-Z][_a-zA-Z0-9/]*", name) for name in renamed)
    assert (list(renamed.values()), renamed["a/b_low"]) == (names, "a/b_low")


@pytest.mark.parametrize("width", [360, 1200])
def test_the_page_in_a_browser(nasty, retrieved, tmp_path, width):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    frames = "".join(
        f'<iframe width="{width}" src="{(run.folder / "report.html").as_uri()}"></iframe>'
        for run in (nasty, retrieved)
    )
    (tmp_path / "probe.html").write_text(
        frames
        + """<script>onload = () => document.title = Array.from(frames, frame => {
            const page = frame.document, root = page.documentElement, images = [...page.images];
            const drawn = images.length > 0 && images.every(image => image.naturalWidth > 0);
            return [page.title, drawn, root.scrollWidth <= root.clientWidth];
        })</script>"""
    )
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--allow-file-access-from-files",
        f"--user-data-dir={tmp_path}/profile",
    ]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    dom = subprocess.run(
        [chromium, *flags, "--dump-dom", (tmp_path / "probe.html").as_uri()],
        capture_output=True,
        text=True,
        timeout=90,
    ).stdout
    assert "<title>Trends,true,true,Posts on the topic,true,true</title>" in dom
