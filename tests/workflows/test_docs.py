"""The manual's examples run as printed, and its table of plugins comes from the registry."""

import re
import shlex
from pathlib import Path

import polars as pl
import pytest

import zoo
from zoo.cli.main import main
from zoo.reports.markdown import to_markdown

ROOT = Path(__file__).parents[2]


def plugin_table():
    rows = [
        {"Kind": kind[:-1], "Name": row["name"], "Is": row["summary"].replace("`", "")}
        for kind, found in zoo.plugins(load=True).found.items()
        for row in found
        if row["package"].startswith("fairzoo ")
    ]
    return to_markdown(pl.DataFrame(rows))


def examples(page):
    return re.findall(r"```(sh|python)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_table_of_plugins_is_current():
    assert plugin_table() in (ROOT / "docs/plugins.md").read_text()


def test_the_readmes_links_lead_somewhere():
    """MkDocs checks the manual's own."""
    for target, anchor in re.findall(
        r"\]\(([\w./-]+)(?:#([\w-]+))?\)", (ROOT / "README.md").read_text()
    ):
        assert (ROOT / target).exists(), target
        heading = rf"(?im)^#+ {anchor.replace('-', ' ')}$"
        assert not anchor or re.search(heading, (ROOT / target).read_text())


def test_the_readme(cli, files):
    for file in files.iterdir():
        Path(file.name).symlink_to(file)
    ran = 0
    for language, code in examples("README.md"):
        if language == "python":
            exec(code, {})
        for line in re.findall(r"(?m)^zoo (.*)", code):
            assert main(shlex.split(line, comments=True)) == 0, line
            ran += 1
    assert ran >= 3


@pytest.mark.filterwarnings("ignore")
def test_the_page_on_lightning(cli, files):
    for file in files.iterdir():
        Path(file.name).symlink_to(file)
    names = {"__name__": "manual"}
    for language, code in examples("docs/lightning.md"):
        if language == "python":
            exec(code, names)
    assert names["scores"][0] > names["model"].threshold > names["scores"][1]


if __name__ == "__main__":
    print(plugin_table())
