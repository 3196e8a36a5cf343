"""zoo retrieve: a fit, and then a prediction for every post."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from zoo import registry
from zoo.errors import ZooError
from zoo.relevance.answers import FOUND, AnswerLog
from zoo.relevance.checks import check_examples
from zoo.relevance.judge import FunctionJudge, Judge, JudgeFunction
from zoo.relevance.keywords import KeywordSource, chosen_topics, read_topics
from zoo.relevance.saved import load_scorer
from zoo.reports.recording import Wandb
from zoo.reports.retrieval_result import RetrievalResult
from zoo.runs.folder import ANSWERS, CHECKPOINTS, MODEL, Run, topic_runs
from zoo.runs.scratch import scratch_run
from zoo.support.paths import PathLike, local
from zoo.support.progress import note
from zoo.tables import Layout, Source
from zoo.tables.frames import as_table
from zoo.tables.layout import is_path
from zoo.tables.sources import located
from zoo.training.callbacks.judging import AskJudge
from zoo.training.callbacks.topic_check import CheckTopic
from zoo.training.cli import Experiment
from zoo.training.notebooks import without_forking
from zoo.training.recipes import Recipe, RecipeSource, merge_recipes
from zoo.training.trained import Trained, with_pretrained
from zoo.training.trainer import quietly, run_fit
from zoo.workflows._several_topics import Inputs, retrieve_topics
from zoo.workflows.fit import experiment_of, running
from zoo.workflows.predict import (
    Selection,
    announce_cost,
    check_scoring,
    score_and_report,
    score_with,
)

_HELD_OUT_SHARE = 0.1
_QUESTIONS = 100
_ASKED_BEFORE = "asked_before"  # in an unfinished run: how many answers were there when it began


@without_forking
def retrieve(
    posts: Source,
    keywords: KeywordSource | None = None,
    *,
    out: PathLike | None = None,
    topics: Sequence[str] | None = None,
    about: str | None = None,
    exclude: KeywordSource | None = None,
    labels: Source = None,
    judge: registry.Spec | JudgeFunction | None = None,
    ask: int | None = None,
    run: PathLike | None = None,
    users: Source = None,
    top: int | None = None,
    sample: int | None = None,
    screen: bool = True,
    recipe: RecipeSource = "default",
    encoder: registry.Spec | None = None,
    heads: Sequence[registry.Spec] | None = None,
    labeller: registry.Spec | None = None,
    substring: bool | None = None,
    use_gold: bool | None = None,
    devices: int | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    wandb: Wandb = None,
    **layout: Unpack[Layout],
) -> RetrievalResult:
    """Find the posts on a topic.

    An interrupted run resumes when it is run again. In Python, the posts may also be a list or a
    Series of strings, and the keywords a list, or a dict of lists by topic. Without `out`, no
    folder is kept. `judge` may be a function from a Polars frame of `id` and `text` to a list of
    True, False or None.

    Args:
        posts: a table with a text column.
        keywords: a file with one keyword on each line, or a shipped list's name. A topic column,
            or a dictionary's categories, make several topics.
        out: the folder to write.
        topics: of several topics, take only these.
        about: the topic's name, in words that neither side owns, as in "immigration".
        exclude: a file of phrases or example posts of what the topic is not, one on each line.
        labels: a table of answers: a label column of yes or no, with the post's id or text.
        judge: who answers questions about posts: person, or chat:model=NAME.
        ask: the most posts to ask the judge about. By default it is 100.
        run: reuse the model of this run, or of this model folder, instead of training one.
        users: a table of users, with their group.
        top: select this many posts, instead of estimating how many are on the topic.
        sample: take a quick look at this many random posts.
        screen: of a large corpus, encode only the posts that may be selected.
        recipe: a file, or a shipped recipe such as multilingual.
        encoder: in place of the recipe's.
        heads: in place of the recipe's, as in: leace relevance lexicon.
        labeller: in place of the recipe's.
        substring: match keywords inside words too.
        use_gold: train on the gold labels as well.
        devices: how many GPUs, or CPU processes, to use. By default it is one.
        seed: for the samples and the training. By default it is 0.
        settings: sections of a recipe, for anything that has no argument here.
        overwrite: replace the run that the folder holds.
        wandb: also log to this project of Weights & Biases.
        **layout: `text`, `id`, `group`, `user`, `split`, `gold`, `export` and `encoding`; and
            for several topics, `time`, `time_format` and `timezone`.

    Returns:
        The selected posts, every post's score, the metrics and a methods paragraph.

    Examples:
        >>> found = zoo.retrieve("simulated", ["rent", "tenant"], recipe="ngram", top=50)
        >>> found.selected.columns, len(found.selected)
        (['id', 'text', 'group', 'user', 'time', 'gold', 'score'], 50)
    """
    if (keywords is None) == (run is None):
        raise ZooError("Give either --keywords FILE, to train a model, or --run DIR, to reuse one.")
    if run is not None and (use_gold or about or exclude or judge):
        raise ZooError(
            "--run reuses a model as it is. Leave out --about, --exclude, --judge and --use-gold."
        )
    if ask is not None and (judge is None or ask < 0):
        raise ZooError("--ask is how many posts to put to a judge. Give 0 or more, and --judge.")
    posts = as_table(posts)
    options: dict[str, Any] = {
        "users": users,
        "exclude": exclude,
        "sample": sample,
        "substring": substring,
    }
    options |= {"top": top, "screen": screen, "recipe": recipe, "settings": settings, "seed": seed}
    options |= {"encoder": encoder, "heads": heads, "labeller": labeller, "devices": devices}
    of_one_topic = {"about": about, "labels": labels, "judge": judge, "use_gold": use_gold}
    if keywords is None:
        assert run is not None
        kind, chosen = "run", chosen_topics(topic_runs(run) or {"": run}, topics, str(run))
    else:
        kind, chosen = "keywords", read_topics(keywords, layout.get("encoding"), topics)
    with nullcontext(local(out)) if out else scratch_run("retrieve") as folder:
        if len(chosen) > 1:
            gold = None if layout.get("gold") == "none" else layout.get("gold")
            _refuse_for_several(of_one_topic | {"gold": gold, "use_gold": use_gold or None}, chosen)
            recorded = {kind: located(run) or chosen, "topics": list(chosen)}
            result = retrieve_topics(
                {topic: {kind: own} for topic, own in chosen.items()},
                partial(_retrieve_one, posts, layout=layout | {"gold": "none"}, **options),
                Inputs(posts, users, layout, recorded | options),
                folder,
                overwrite,
                wandb,
            )
        else:
            # A file that is taken whole keeps its name, for the messages.
            is_file = is_path(keywords) and local(str(keywords)).is_file() and "" in chosen
            own = keywords if is_file else next(iter(chosen.values()))
            given = {kind: own, "ask": ask} | options | of_one_topic
            result = _retrieve_one(posts, folder, overwrite, wandb, layout=layout, **given)
        return result if out else result.without_folder()


def _refuse_for_several(options: Mapping[str, Any], topics: Mapping[str, Any]) -> None:
    if given := [name.replace("_", "-") for name, value in options.items() if value is not None]:
        raise ZooError(
            f"--{given[0]} is about one topic, and there are {len(topics)}. Leave it out, or take "
            f"one topic at a time, as with --topics {min(topics)}."
        )


def _retrieve_one(
    posts: Source, out: Path, overwrite: bool, wandb: Wandb, *, layout: Layout, **options: Any
) -> RetrievalResult:
    """`options` are those of `retrieve`."""

    def given(*names: str) -> dict[str, Any]:
        return {name: options[name] for name in names if options.get(name) is not None}

    data = {"posts": posts} | ({"columns": layout} if layout else {})
    data |= given("keywords", "users", "sample", "substring", "use_gold", "seed")
    stated = {
        "data": data | given("about", "exclude", "labels"),
        "model": given("encoder", "heads", "labeller"),
        "trainer": given("devices"),
    } | ({"seed_everything": options["seed"]} if given("seed") else {})
    recipe = merge_recipes([options["recipe"], options["settings"] or {}], stated)
    _hold_out_only_what_is_needed(recipe)
    check_scoring(recipe, options["top"])
    selection = Selection(options["top"], options["screen"])
    if run := options.get("run"):
        trained = Trained(with_pretrained(recipe, run), None, {"run": located(run)})
        return score_with("retrieve", trained, selection, out, overwrite, wandb)
    ask = given("ask").get("ask", _QUESTIONS)
    return _fit_and_score(recipe, selection, options.get("judge"), ask, Run(out), overwrite, wandb)


def _hold_out_only_what_is_needed(recipe: Recipe) -> None:
    """That is, to stop early, or to judge a model that trains on gold labels."""
    stops_early = any(layer.get("patience") is not None for layer in recipe.layers)
    recipe.data.setdefault("val_share", _HELD_OUT_SHARE if stops_early else 0.0)
    recipe.data.setdefault("test_share", _HELD_OUT_SHARE if recipe.data.get("use_gold") else 0.0)


def _fit_and_score(
    recipe: Recipe,
    selection: Selection,
    judge: registry.Spec | JudgeFunction | None,
    ask: int,
    run: Run,
    overwrite: bool,
    wandb: Wandb,
) -> RetrievalResult:
    options: dict[str, Any] = selection._asdict()
    asker: Judge | None = None
    if callable(judge):
        asker = FunctionJudge(judge)
        options |= {"judge": asker.source, "ask": ask}
    elif judge is not None:
        asker = registry.create("judges", judge)
        options |= {"judge": registry.resolve("judges", judge).as_spec(), "ask": ask}
    with quietly():
        experiment = experiment_of(recipe, "retrieve", run)
        module, data, trainer = experiment.model, experiment.datamodule, experiment.trainer
        if data.about and not (asker or module.labeller.reads_name):
            raise ZooError(
                "This recipe's labeller does not read the topic's name, so --about has no effect. "
                "Leave it out, or use a frozen encoder with the labeller self_training."
            )
        log = AnswerLog(run.folder / ANSWERS, data.about)
        data.earlier_answers = _earlier_answers(log, experiment)
        with running(experiment, options, run.folder, overwrite, wandb) as (recorder, resumed):
            check_examples(module.scorer, data.train_set)
            asking = None
            if resumed and (run.stage / MODEL).exists():
                module.scorer = load_scorer(run.stage / MODEL)
            else:
                if asker and (
                    left := _questions_left(
                        ask, run, data.earlier_answers, recorder.run is not None
                    )
                ):
                    asker.begin(data.topic, left)
                    trainer.callbacks.insert(0, asking := AskJudge(asker, left, log))  # type: ignore[attr-defined]
                trainer.callbacks.insert(0, CheckTopic())  # type: ignore[attr-defined]
                announce_cost(experiment, selection.screen)
                run_fit(trainer, module, data, run if resumed else None)
            judged = asking.answers if asking else FOUND
            if recorder.run:
                (run.stage / _ASKED_BEFORE).unlink(missing_ok=True)
            result = score_and_report(experiment, recorder, run, selection, module.findings, judged)
            if recorder.run:  # they served only to resume; a user's own checkpoints stay
                for name in ("last.ckpt", "best.ckpt"):
                    (run.stage / CHECKPOINTS / name).unlink(missing_ok=True)
                with suppress(OSError):
                    (run.stage / CHECKPOINTS).rmdir()
    return result


def _earlier_answers(log: AnswerLog, experiment: Experiment) -> pl.DataFrame | None:
    """A judge's answers in the folder hold for any keywords, but not for another topic."""
    answers = log.read()
    if answers is None:
        return None
    given = [*map(located, experiment.datamodule.labels)]
    others = set(answers["about"].drop_nulls().str.to_lowercase()) - {"", log.about.lower()}
    if log.about and others and located(log.path) not in given:
        raise ZooError(
            f"{log.path} holds answers about {min(others)!r}. If that is the same topic, give the "
            "file as --labels. Otherwise move it, or choose another --out."
        )
    if experiment.trainer.is_global_zero:
        note(f"Using the answers in {log.path}. Move that file to start without them.")
    return answers


def _questions_left(ask: int, run: Run, answers: pl.DataFrame | None, writes: bool) -> int:
    """A run that was interrupted has used up some of its questions."""
    asked = 0 if answers is None else answers.select("id", "text").n_unique()
    marker = run.stage / _ASKED_BEFORE
    if marker.exists():
        return max(ask - (asked - int(marker.read_text("utf-8"))), 0)
    if writes:
        run.write(_ASKED_BEFORE, str(asked))
    return ask
