import io
import os
import re
import shutil
import subprocess

import polars as pl
import pytest
from rich.console import Console

import zoo
from zoo.reports.markdown import to_markdown
from zoo.reports.terminal import show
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
