"""The commands and their options. An option left out takes its Python twin's default."""

import argparse
from importlib.metadata import version
from typing import Any

LIGHTNING_COMMANDS = {
    "fit": "train a recipe with the Lightning CLI",
    "validate": "measure a trained model on the validation rows",
    "test": "measure a trained model on the test rows",
    "predict": "score posts with a trained model",
}
_PLUGIN = "NAME or NAME:OPTION=VALUE; see zoo plugins"
_KEYWORDS = "a file with one keyword on each line"
_USERS = "a table of users, with their group and any other demographics"


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "zoo",
        description="Summarise what a crowd says without silencing part of it.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=version("fairzoo"))
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, summary: str, **more: Any) -> Any:
        sub = commands.add_parser(
            name,
            help=summary,
            description=summary,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
            **more,
        )
        sub.add_argument("--json", action="store_true", help="print the result alone, as JSON")
        return sub

    _run_options(command("demo", "the whole job, on a simulated platform"))
    _audit(command("audit", "how a keyword list leans"))
    _retrieve(command("retrieve", "find the posts on a topic"))
    _elect(command("elect", "count one election"))
    _trends(command("trends", "elect a top K for each cycle of an activity log"))

    sub = command("why", "why an item won or lost in a trends run")
    sub.add_argument("run", metavar="DIR")
    sub.add_argument("item", metavar="ITEM")
    sub.add_argument("--cycle", metavar="TIME", help="by default the last in which it was used")

    for name, summary in LIGHTNING_COMMANDS.items():
        _lightning(command(name, summary, add_help=False), name)

    sub = command("study", "run a grid of runs, and compare them")
    sub.add_argument("config", metavar="CONFIG", help="a file, or a shipped study's name")
    sub.add_argument(
        "--set",
        dest="overrides",
        action="append",
        metavar="KEY=VALUE",
        help="change a setting or an axis",
    )
    _run_options(sub, overwrite=False)
    sub = command("repeat", "run again from a run's config.yaml")
    sub.add_argument("config", metavar="CONFIG")
    _run_options(sub, required=True)
    sub = command("compare", "runs side by side")
    sub.add_argument("positional", nargs="+", metavar="DIR", help="runs, or folders of runs")
    sub.add_argument(
        "--metrics", nargs="+", metavar="NAME", help="which to show; * matches anything"
    )
    _run_options(sub)

    sub = command("sample", "write a sheet of posts for people to label")
    sub.add_argument("run", metavar="RUN", help="a folder from zoo retrieve")
    sub.add_argument("-n", type=int, help="posts on the sheet (400)")
    sub.add_argument("--out", metavar="FILE", help="the sheet (sheet.csv)")
    sub.add_argument("--seed", type=int)
    sub.add_argument("--posts", metavar="FILE", help="the run's posts, if they have moved")
    sub = command("estimate", "precision and recall, from filled sheets")
    sub.add_argument(
        "positional", nargs="+", metavar="RUN SHEET", help="the run, then a sheet for each labeller"
    )
    sub.add_argument("--posts", metavar="FILE", help="the run's posts, if they have moved")
    sub.add_argument("--encoding", metavar="NAME", help="of the sheets, if not UTF-8")
    _run_options(sub)

    sub = command("plugins", "list, describe, scaffold or check plugins")
    sub.add_argument("words", nargs="*", metavar="NAME | new KIND NAME | check NAME")
    sub.add_argument(
        "--load", action="store_true", help="import each one, to show its summary or its error"
    )
    sub.add_argument("--out", metavar="DIR", help="where new writes the package")
    return parser


def _audit(sub: Any) -> None:
    sub.add_argument("posts", metavar="POSTS")
    sub.add_argument("--keywords", required=True, metavar="FILE", help=_KEYWORDS)
    sub.add_argument("--users", metavar="FILE", help=_USERS)
    sub.add_argument("--confidence", type=float, metavar="LEVEL", help="of the tests (0.99)")
    sub.add_argument("--substring", action="store_true", help="match inside words too")
    sub.add_argument(
        "--suggest", action="store_true", help="propose keywords that would balance the list"
    )
    _run_options(sub)
    _layout(sub, "text", "group", "user")


def _retrieve(sub: Any) -> None:
    sub.add_argument("posts", metavar="POSTS")
    sub.add_argument("--keywords", metavar="FILE", help=_KEYWORDS)
    sub.add_argument("--run", metavar="DIR", help="reuse this run's model instead of training")
    sub.add_argument("--users", metavar="FILE", help=_USERS)
    sub.add_argument(
        "--top", type=int, metavar="N", help="select N posts instead of estimating how many"
    )
    sub.add_argument("--sample", type=int, metavar="N", help="a quick look at N random posts")
    sub.add_argument(
        "--recipe", metavar="FILE", help="a file, or a shipped recipe such as multilingual"
    )
    sub.add_argument("--encoder", metavar="PLUGIN", help=_PLUGIN)
    sub.add_argument("--heads", nargs="+", metavar="PLUGIN", help="as in: relevance leace")
    sub.add_argument("--substring", action="store_true", help="match keywords inside words too")
    sub.add_argument("--use-gold", action="store_true", help="train on the gold labels as well")
    sub.add_argument("--devices", type=int, metavar="N", help="GPUs, or CPU processes (1)")
    sub.add_argument("--seed", type=int)
    _run_options(sub, required=True)
    _layout(sub, "text", "id", "group", "user", "split", "gold")


def _elect(sub: Any) -> None:
    sub.add_argument("ballots", metavar="BALLOTS", help="BLT, PrefLib, a table, or .npz factors")
    sub.add_argument("--rule", metavar="PLUGIN", help=f"{_PLUGIN} (stv)")
    _count_options(sub, "seats (the file's, or 10)")
    sub.add_argument("--check", action="store_true", help="test the winners for proportionality")
    sub.add_argument("--no-metrics", dest="metrics", action="store_false", help="only count")
    sub.add_argument("--device", help="score factors there, as in cuda")
    _run_options(sub)
    _layout(sub, "item", "group")


def _trends(sub: Any) -> None:
    sub.add_argument("events", metavar="EVENTS", help="user, item and time; or posts with hashtags")
    _count_options(sub, "items on each list (10)")
    sub.add_argument("--every", metavar="LENGTH", help="of a cycle, as in 15m, 1h, 1d or 1w (1d)")
    sub.add_argument("--window", metavar="LENGTH", help="count votes over this long (one cycle)")
    sub.add_argument(
        "--timezone", metavar="NAME", help="of the cycles, and of times without an offset (UTC)"
    )
    sub.add_argument(
        "--rules", nargs="+", metavar="PLUGIN", help="(weighted plurality plurality:among=all stv)"
    )
    sub.add_argument(
        "--model", metavar="PLUGIN", help=f"the preference model: {_PLUGIN} (neighbours)"
    )
    sub.add_argument("--users", metavar="FILE", help=_USERS)
    sub.add_argument(
        "--topic", metavar="DIR", help="count only the posts that this run's model selects"
    )
    sub.add_argument("--candidates", type=int, metavar="N", help="items nominated (1000)")
    sub.add_argument("--nominate", choices=["popularity", "jump"], help="(popularity)")
    sub.add_argument(
        "--horizon", metavar="LENGTH", help="forget users and items unseen for this long (90d)"
    )
    sub.add_argument("--sample", type=int, metavar="N", help="let N random users vote")
    sub.add_argument("--resume", metavar="DIR", help="continue this run with new events")
    sub.add_argument(
        "--until", metavar="TIME", help="the log is complete up to here: close the cycles before"
    )
    sub.add_argument(
        "--platform", metavar="FILE", help="a platform's own lists (time, item), to compare"
    )
    sub.add_argument(
        "--truth", metavar="FILE", help="true rankings (user, item, rank), to judge the model"
    )
    sub.add_argument(
        "--hide",
        type=float,
        metavar="SHARE",
        help="measure hidden coverage, hiding this share of users",
    )
    sub.add_argument("--draws", type=int, metavar="N", help="of hidden users, for each cycle (5)")
    _run_options(sub)
    _layout(sub, "user", "item", "time", "value", "text", "id", "group")


def _lightning(sub: Any, name: str) -> None:
    sub.set_defaults(own_help=sub.format_help)
    sub.add_argument(
        "-c",
        "--config",
        dest="positional",
        action="append",
        metavar="RECIPE",
        help="a file, or a shipped recipe's name",
    )
    sub.add_argument("--ckpt_path", metavar="FILE", help="start from this checkpoint")
    if name == "fit":
        sub.add_argument("--test", action="store_true", help="then measure on the test rows")
    else:
        sub.add_argument(
            "--run", metavar="DIR", help="take the model and the settings from this run"
        )
    if name == "predict":
        sub.add_argument("--top", type=int, metavar="N", help="select N posts")
    _run_options(sub)


def _count_options(sub: Any, seats: str) -> None:
    sub.add_argument("-k", type=int, metavar="N", help=seats)
    sub.add_argument(
        "--veto",
        type=float,
        metavar="PERCENT",
        help="bar items that a majority ranks in its bottom PERCENT",
    )
    sub.add_argument("--seed", type=int, help="for ties and draws (0)")


def _run_options(sub: Any, required: bool = False, overwrite: bool = True) -> None:
    sub.add_argument("--out", required=required, metavar="DIR", help="the folder to write")
    if overwrite:
        sub.add_argument(
            "--overwrite", action="store_true", help="replace the run that --out holds"
        )
    sub.add_argument("--wandb", metavar="PROJECT", help="also log to Weights & Biases")


def _layout(sub: Any, *roles: str) -> None:
    group = sub.add_argument_group(
        "reading tables", "A nested JSON field is named as in record.text."
    )
    for role in roles:
        group.add_argument(
            f"--{role}", metavar="COLUMN", help=f"the {role} column, if named otherwise"
        )
    group.add_argument("--encoding", metavar="NAME", help="if not UTF-8, as in cp1252 or utf-16")
    if "time" in roles:
        group.add_argument("--time-format", metavar="FORMAT", help="as in '%%d/%%m/%%Y %%H:%%M'")
