import numpy as np
import polars as pl
import pytest
from scipy.stats import chi2_contingency

import zoo
from zoo.relevance.keywords import Keywords
from zoo.support.text import cleaned


@pytest.mark.parametrize(
    ("keyword", "text", "substring", "form"),
    [
        ("deport", "They were DEPORTED.", False, "deported"),
        ("deport", "#stop_deportations", False, "deportations"),
        ("ice", "the police", False, None),
        ("ice", "the police", True, "police"),
        ("gun  law", "Gun\nlaws", False, "gun laws"),
        ("#2a", "pro #2A!", False, "#2a"),
        ("#2a", "2a", False, None),
        ("a.*b", "a and b", False, None),
        ("c++ (lang", "C++ (language)", False, "c++ (language"),
        ("移民", "关于移民的问题", False, "移民"),
        ("daca", "支持DACA计划", False, "daca"),
        ("wall", "@wallace https://x.org/wall", False, None),
        ("wall", "🧱wall", False, "wall"),
        ("can't café", "Can’t cafe\u0301", False, "can't café"),
    ],
)
def test_matching(keyword, text, substring, form):
    keywords = Keywords([keyword], substring)
    found = keywords.find(pl.select(cleaned(pl.lit(text))).to_series())
    assert keywords.forms(found)["form"].to_list() == ([form] if form else [])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "\ufeffgun law\r\n\r\n  #2A \r\nGUN LAW\r\n"),
        ("a.csv", "My list\nKeyword;note\ngun law;x\n#2A;\n"),
        ("a.csv", "gun law\n#2A\n"),
    ],
)
def test_keyword_files(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert Keywords.read(tmp_path / name).words == ["gun law", "#2A"]


@pytest.mark.parametrize("header", [True, False])
def test_keywords_in_a_spreadsheet(tmp_path, header):
    pl.DataFrame({"Keywords": ["gun law", None, "#2A"]}).write_excel(
        tmp_path / "a.xlsx", include_header=header
    )
    assert Keywords.read(tmp_path / "a.xlsx").words == ["gun law", "#2A"]


def posts(**counts):
    rows = [
        (text, group)
        for group, texts in counts.items()
        for text, n in texts.items()
        for _ in range(n)
    ]
    return pl.DataFrame(rows, ["text", "group"], orient="row")


def test_z_is_pearsons_chi_square_and_the_list_is_judged_against_the_corpus():
    table = posts(
        Right={"wall": 40, "refugee": 10, "tax": 950},
        left={"wall": 30, "refugee": 90, "tax": 880},
        unknown={"wall": 5},
    )
    audit = zoo.audit(table, ["wall", "refugee"])
    wall, refugee = audit.keywords
    assert wall.z == pytest.approx(
        -np.sqrt(chi2_contingency([[30, 90], [40, 10]], correction=False).statistic)
    )
    assert (wall.leaning, refugee.leaning, wall.corpus.leaning) == ("Right", "left", "neutral")
    assert audit.list.log_odds == pytest.approx(np.log(120.5 / 880.5 / (50.5 / 950.5)))
    assert (audit.list.leaning, audit.posts_without_group, wall.too_few) == ("left", 5, False)


def test_three_groups():
    audit = zoo.audit(
        posts(a={"x": 50, "o": 500}, b={"x": 50, "o": 500}, c={"x": 200, "y": 2, "o": 350}),
        ["x", "y"],
    )
    assert (audit.list.leaning, audit.keywords[1].too_few) == ("c", True)


def test_one_prolific_author_is_not_a_lean():
    table = posts(a={"x": 100, "o": 900}, b={"x": 20, "o": 980}).with_row_index("user")
    assert (
        zoo.audit(table, ["x"]).list.interval == zoo.audit(table.drop("user"), ["x"]).list.interval
    )
    assert zoo.audit(table, ["x"]).list.leaning == "a"
    assert zoo.audit(table.with_columns(pl.col("user").clip(85)), ["x"]).list.leaning == "neutral"


def test_the_blue_gun_list_is_blue_on_real_tweets(cli, real_data):
    found = cli(
        "audit",
        real_data / "text/congress_tweets.parquet",
        "--keywords",
        "guns_blue",
        "--out",
        "run",
    )
    assert found["list"]["leaning"] == "blue"
    assert found["list"]["log_odds"] > 2
    assert {keyword["leaning"] for keyword in found["keywords"]} == {"neutral"}


def test_suggestions_speak_for_the_missed_group(town):
    found = zoo.audit(town.posts, town.keywords, suggest=True).suggestions.head(1)
    assert found["for group"].to_list() == ["red"]
    matched = town.posts.filter(
        pl.col("text").str.to_lowercase().str.contains_any(found["keyword"].to_list())
    )
    assert matched["gold"].mean() > 0.9
    assert (matched["group"] == "red").mean() > 0.5
