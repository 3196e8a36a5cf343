"""The walk-throughs run as printed, and print what they show.

`python -m tests.workflows.test_walkthroughs` writes today's output into their pages.
"""

import io
import re
import shlex
import subprocess
import sys
import tempfile
import textwrap
from contextlib import chdir, redirect_stdout
from pathlib import Path

import polars as pl
import pytest
from rich.console import Console

from zoo import registry
from zoo.cli.main import main
from zoo.reports import terminal

DOCS = Path(__file__).parents[2] / "docs"
PAGES = sorted(DOCS.glob("walkthroughs/*.md"))
STEP = re.compile(r"```(sh|python)\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)
NUMBER = re.compile(r"-?\d[\d,]*(?:\.\d+)?")
VERSIONS = re.compile(r"other software was.*?\n\n|, precision \w+", re.DOTALL)
WIDTH = 100


def steps_of(page, patch):
    """Run each step. Yields its match, and what it printed."""
    show, names = terminal.show, {"__name__": "manual"}
    patch.setattr(terminal, "show", lambda report, to=None: show(report, to or narrow_console()))
    for step in STEP.finditer(page.read_text()):
        language, code, _ = step.groups()
        with redirect_stdout(printed := io.StringIO()):
            if language == "sh":
                for line in code.splitlines():
                    run_command(shlex.split(line), patch)
            elif file := re.match(r"# (\S+\.py)\n", code):
                Path(file[1]).write_text(code)
            else:
                exec(code, names)
        yield step, printed.getvalue()


def narrow_console():
    return Console(width=WIDTH, record=True, color_system=None)


def run_command(words, patch):
    if words[0] == "zoo":
        assert main(words[1:]) == 0, words
        return
    elsewhere = ["--quiet", "--no-deps", "--no-build-isolation", "--target=site"]
    subprocess.run([sys.executable, "-m", *words, *elsewhere], check=True)
    folders = [str(Path(name).absolute()) for name in ("site", words[-1])]
    patch.setenv("PYTHONPATH", ":".join(folders))
    for folder in folders:
        patch.syspath_prepend(folder)
    registry.installed.cache_clear()


def words_and_numbers(text):
    text = re.sub("─+", "", VERSIONS.sub("", text))
    numbers = [float(number.replace(",", "")) for number in NUMBER.findall(text)]
    return NUMBER.sub("0", text).split(), numbers


@pytest.fixture
def patch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield monkeypatch
    registry.installed.cache_clear()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_walkthrough_prints_what_it_shows(page, patch):
    """Numbers may differ a little, since the encoder's number format depends on the processor."""
    compared = 0
    for step, printed in steps_of(page, patch):
        if shown := step[3]:
            words, numbers = words_and_numbers(shown.removesuffix("...\n"))
            real_words, real_numbers = words_and_numbers(printed)
            if shown.endswith("...\n"):
                real_words, real_numbers = real_words[: len(words)], real_numbers[: len(numbers)]
            assert real_words == words, printed
            assert real_numbers == pytest.approx(numbers, rel=0.05, abs=0.06), printed
            compared += 1
    assert compared >= 2


def test_adding_a_rule(patch):
    list(steps_of(DOCS / "how-to/new-rule.md", patch))
    assert pl.read_csv("runs/mine/winners.csv")["rule"].n_unique() == 3


def refresh(page):
    """An output that ends with ... keeps its number of lines."""
    text = page.read_text()
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        pytest.MonkeyPatch.context() as patch,
    ):
        steps = list(steps_of(page, patch))
    for step, printed in reversed(steps):
        if (shown := step[3]) is None:
            continue
        lines = [line.rstrip() for line in printed.rstrip().splitlines()]
        lines = [
            textwrap.fill(line, WIDTH, break_on_hyphens=False) if line[WIDTH:] else line
            for line in lines
        ]
        if shown.endswith("...\n"):
            lines = [*lines[: shown.count("\n") - 1], "..."]
        text = text[: step.start(3)] + "\n".join(lines) + "\n" + text[step.end(3) :]
    page.write_text(text)


if __name__ == "__main__":
    for path in PAGES:
        refresh(path)
