"""Every command and its Python twin, on simulated input of three sizes, and on 7 million posts."""

import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import in_child, run_parts, show, spliced_tweets
from zoo.simulation import Platform, simulate_ratings

SIZES = {"tiny": 40, "usual": 2000, "ten times": 20_000}  # users; each writes about five posts
SEED = 1  # profile on other seeds than the one that is reported

# The command, and the same in Python. Each may use what those before it wrote.
COMMANDS = {
    "plugins": "plugins()",
    "demo --out demo": "demo('demo')",
    "audit posts.csv --keywords k.txt": "audit('posts.csv', 'k.txt')",
    "retrieve posts.csv --keywords k.txt --out found": "retrieve('posts.csv', 'k.txt', "
    "out='found')",
    "retrieve posts.csv --keywords k2.txt --out again": "retrieve('posts.csv', 'k2.txt', "
    "out='again')",
    "retrieve posts.csv --keywords topics.csv --out topics": "retrieve('posts.csv', 'topics.csv', "
    "out='topics')",
    "retrieve posts.csv --run found --out reused": "retrieve('posts.csv', run='found', "
    "out='reused')",
    "audit posts.csv --keywords k.txt --suggest": "audit('posts.csv', 'k.txt', suggest=True)",
    "sample found --out sheet.csv": "sample('found', out='sheet.csv')",
    "estimate found filled.csv": "estimate('found', 'filled.csv')",
    "fit --config ngram --data.posts posts.csv --data.keywords k.txt --out fit": "fit('ngram', "
    "data={'posts': 'posts.csv', 'keywords': 'k.txt'}, out='fit')",
    "validate --run fit": "validate(run='fit')",
    "test --run fit": "test(run='fit')",
    "predict --run fit --out predicted": "predict(run='fit', out='predicted')",
    "fit --config svd --data.events ratings.csv --out svd": "fit('svd', data={'events': "
    "'ratings.csv'}, out='svd')",
    "elect ballots.blt": "elect('ballots.blt')",
    "elect ballots.csv": "elect('ballots.csv')",
    "elect factors.npz": "elect('factors.npz')",
    "trends posts.csv --users users.csv --out trends": "trends('posts.csv', users='users.csv', "
    "out='trends')",
    "trends posts.csv --topic found --out topical": "trends('posts.csv', topic='found', "
    "out='topical')",
    "repeat trends --out repeated": "repeat('trends', out='repeated')",
    "why trends #homesnow": "why('trends', '#homesnow')",
    "compare found again": "compare('found', 'again')",
    "study equality_of_voice --set events=posts.csv --out study": "study('equality_of_voice', "
    "overrides=['events=posts.csv'], out='study')",
}
_TWIN = """
import time, zoo
zoo.{name}
start = time.perf_counter()
zoo.{call}
print(time.perf_counter() - start, file=open("seconds", "w"))
"""


def _write_inputs(size: int) -> None:
    seed = size + SEED
    town, rng = Platform(size=size, pushers=0, seed=seed), np.random.default_rng(seed)
    town.posts.write_csv("posts.csv")
    town.users.write_csv("users.csv")
    Path("k.txt").write_text("\n".join(town.keywords))
    Path("k2.txt").write_text("school\nteacher")
    Path("topics.csv").write_text("topic,keyword\nhousing,rent\nhousing,tenant\nschools,school\n")
    simulate_ratings(size, 500, 10 * size, seed=seed).write_csv("ratings.csv")
    np.savez(
        "factors.npz",
        voters=rng.random((25 * size, 16), np.float32),
        items=rng.random((300, 16), np.float32),
    )
    rankings = rng.random((5 * size, 20)).argsort()[:, :8] + 1
    pl.DataFrame(rankings, [f"rank{n + 1}" for n in range(8)], orient="row").write_csv(
        "ballots.csv"
    )
    ballots = (f"1 {' '.join(map(str, ranking))} 0\n" for ranking in rankings)
    Path("ballots.blt").write_text(
        "20 5\n" + "".join(ballots) + "0\n" + "".join(f'"c{n}"\n' for n in range(21))
    )


def table() -> None:
    """Each interface has a feature cache of its own, which starts empty."""
    rows = {
        command: {"command": re.split(" --(?:out|data|set)", command)[0]} for command in COMMANDS
    }
    for label, size in SIZES.items():
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            _write_inputs(size)
            for command, call in COMMANDS.items():
                if command.startswith("demo") and label != "tiny":  # it takes no input
                    continue
                os.environ["ZOO_CACHE"] = f"{folder}/python"
                _, twins_peak = in_child("-c", _TWIN.format(name=call.partition("(")[0], call=call))
                if out := command.partition("--out ")[2]:
                    shutil.rmtree(out) if Path(out).is_dir() else Path(out).unlink()
                os.environ["ZOO_CACHE"] = f"{folder}/command"
                taken, peak = in_child("-m", "zoo", *command.split())
                figures = (taken, float(Path("seconds").read_text()), max(peak, twins_peak))
                rows[command][label] = " / ".join(f"{figure:.1f}" for figure in figures)
                print(rows[command], file=sys.stderr)
                if command.startswith("sample"):
                    pl.read_csv("sheet.csv").with_columns(
                        label=pl.col("text").str.contains("ho")
                    ).write_csv("filled.csv")
            os.chdir("/")
    show("Seconds as a command / seconds in Python, after import / peak GB", list(rows.values()))


def seven_million() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ZOO_CACHE"] = f"{folder}/cache"
        spliced_tweets(7_000_000).sink_parquet(posts := Path(folder, "posts.parquet"))
        rows = []
        for command in (["audit"], ["retrieve", "--recipe", "ngram", "--out", f"{folder}/out"]):
            taken, peak = in_child("-m", "zoo", *command, posts, "--keywords", "immigration_all")
            rows.append({"command": command[0], "seconds": taken, "peak GB": peak})
            print(rows[-1], file=sys.stderr)
    show("7 million distinct posts", rows)


if __name__ == "__main__":
    run_parts(table, seven_million)
