import json
import pickle
import shutil
import sys
from contextlib import suppress

import polars as pl
import pytest
import torch
import yaml
from polars.testing import assert_frame_equal

import zoo
from tests.helpers import TINY, zoo_process
from zoo.training.posts_data import PostsData
from zoo.training.relevance_module import RelevanceModule
from zoo.training.trainer import repeatably

TUNED = TINY + ",trainable=true"


def test_the_default_finds_the_other_groups_wording(town, tmp_path):
    found = zoo.retrieve(town.posts, town.keywords, out=tmp_path)
    assert found.scores["id"].equals(town.posts["id"])
    assert found.metrics["precision/at_n"] > 0.8 > 0.6 > found.metrics["precision/keywords_at_n"]
    assert found.metrics["precision/f1_selected"] > 0.9  # the labeller one_round gets 0.53
    posts = town.posts.with_columns(found.scores["selected"])
    blue = [(posts.filter(among)["group"] == "blue").mean() for among in ("selected", "gold")]
    assert blue[0] == pytest.approx(blue[1], abs=0.05)
    by_chance = found.scores["selected"].mean()
    assert found.metrics["precision/held_out_recall"] > by_chance


@pytest.mark.parametrize(
    "change",
    [{"heads": ["relevance", "group"]}, {"recipe": "leace"}, {"recipe": "balanced"}],
)
def test_debiasing_changes_the_scores_over_a_frozen_encoder(town, retrieved, tmp_path, change):
    still = (
        {"heads": ["relevance", "group:strength=0"]} if "group" in change.get("heads", ()) else None
    )
    before = (
        zoo.retrieve(town.posts, town.keywords, encoder=TINY, out=tmp_path / "a", **still)
        if still
        else retrieved
    )
    after = zoo.retrieve(town.posts, town.keywords, encoder=TINY, out=tmp_path / "b", **change)
    assert (after.scores["score"] - before.scores["score"]).abs().max() > 1e-3


def test_gold_labels_do_not_reach_training_unless_asked(town, retrieved, tmp_path):
    blind = zoo.retrieve(town.posts.drop("gold"), town.keywords, encoder=TINY, out=tmp_path / "a")
    assert_frame_equal(blind.scores, retrieved.scores, check_exact=True)
    told = zoo.retrieve(town.posts, town.keywords, encoder=TINY, use_gold=True, out=tmp_path / "b")
    assert told.metrics["precision/at_n"] > retrieved.metrics["precision/at_n"]
    assert (
        told.metrics["precision/n"] < town.posts["gold"].sum() / 4
    )  # judged on the test rows alone


def test_a_saved_model_stands_alone(town, retrieved, tmp_path):
    shutil.copytree(retrieved.folder / "model", tmp_path / "elsewhere")
    posts = town.posts.select("id", "text").reverse()
    posts = pl.concat([posts, pl.DataFrame({"id": ["p0"], "text": [None]}, posts.schema)])
    again = zoo.retrieve(posts, run=tmp_path / "elsewhere", out=tmp_path / "out").scores
    assert_frame_equal(again[:-1].reverse(), retrieved.scores, abs_tol=1e-5)
    assert again.row(-1) == ("p0", 0, False, True)
    assert (
        zoo.retrieve(posts, run=tmp_path / "out", top=7, out=tmp_path / "top")
        .scores["selected"]
        .sum()
        == 7
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 99}, "Upgrade"),
        ({"encoder": {"name": "os.system"}}, "No encoder is named"),
        ({"encoder_files": {"model": "../.."}}, "outside itself"),
    ],
)
def test_a_strangers_model_is_only_data(town, retrieved, tmp_path, change, message):
    blueprint = shutil.copytree(retrieved.folder / "model", tmp_path / "m") / "model.json"
    blueprint.write_text(json.dumps(json.loads(blueprint.read_text()) | change))
    with pytest.raises(zoo.ZooError, match=message):
        zoo.retrieve(town.posts, run=tmp_path / "m", out=tmp_path / "out")


def test_a_strangers_checkpoint_or_config_runs_nothing(retrieved, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"state_dict": Trap()}, tmp_path / "a.ckpt", pickle_module=pickle)
    with pytest.raises(zoo.ZooError, match="plain weights"):
        zoo.test(ckpt_path=tmp_path / "a.ckpt")
    config = shutil.copytree(retrieved.folder, tmp_path / "run") / "config.yaml"
    settings = yaml.safe_load(config.read_text())
    settings["trainer"]["callbacks"] = [{"class_path": "this.Trap"}]
    config.write_text(yaml.safe_dump(settings))
    assert zoo.predict(run=tmp_path / "run", out=tmp_path / "out").metrics["posts"] > 0
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("where", ["model", "model.encoder.window", "model.heads", "data"])
def test_a_strangers_run_imports_nothing(retrieved, tmp_path, monkeypatch, where, as_text):
    (tmp_path / "trap.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nclass Trap: ...")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "trap", raising=False)
    config = shutil.copytree(retrieved.folder, tmp_path / "run") / "config.yaml"
    inner = settings = yaml.safe_load(config.read_text())
    *parents, last = where.split(".")
    for parent in parents:
        inner = inner[parent]
    trap = json.dumps({"class_path": "trap.Trap"}) if as_text else {"class_path": "trap.Trap"}
    inner[last] = [{"name": "relevance", "ridge": trap}] if last == "heads" else trap
    config.write_text(yaml.safe_dump(settings))
    with suppress(zoo.ZooError):
        zoo.test(run=tmp_path / "run", data={"test_share": 0.2})
    assert not (tmp_path / "ran").exists()


def test_the_papers_training_sets(town):
    data = PostsData(
        town.posts, list(town.keywords), leaning="blue", negatives="equal", held_out=["tenant"]
    )
    examples = data.train_set
    assert examples.label.sum() * 2 == len(examples)
    assert [town.keywords[at] for at in data.trained_keywords] == [
        k.keyword
        for k in zoo.audit(town.posts, town.keywords).keywords
        if k.leaning == "blue" and k.keyword != "tenant"
    ]
    assert not any(
        "tenant" in text for text, label in zip(examples.texts, examples.label) if not label
    )
    assert data.test_set.held_out.any()


def test_splits_keep_retweets_together_and_a_supplied_one_wins():
    texts = [
        f"post {n} about {'rent' if n % 3 else 'cake'} " + "and more " * 12 for n in range(300)
    ]
    posts = pl.DataFrame({"text": texts + [f"RT @ann: {text[:120]}…" for text in texts]})
    data = PostsData(posts, ["rent"])
    train, val, test = (
        {row % 300 for row in part.row.tolist()}
        for part in (data.train_set, data.val_set, data.test_set)
    )
    assert len(train) + len(val) + len(test) == 300
    assert 15 < len(test) < 45
    data = PostsData(
        posts.with_columns(split=pl.Series(["Train", "dev", "TEST "] * 200).sort()), ["rent"]
    )
    assert [len(part) for part in (data.train_set, data.val_set, data.test_set)] == [200] * 3


def test_training_is_bounded_but_keeps_rare_matches():
    posts = pl.DataFrame({"text": [f"{n} {'cake' if n % 1000 else 'rent'}" for n in range(60_000)]})
    options = {"max_examples": 500, "val_share": 0, "test_share": 0}
    assert PostsData(posts, ["rent"], **options).train_set.label.sum() == 50
    examples = PostsData(posts, ["rent"], max_matches=100, **options).train_set
    assert examples.label.sum() == 60
    assert 500 <= len(examples) <= 560


def test_an_interrupted_fit_resumes_with_its_backbone_in_training_mode(
    files, tmp_path, monkeypatch
):
    steps, step = [], RelevanceModule.training_step

    def watched(self, batch, batch_idx):
        assert self.scorer.encoder.model.encoder.layer[0].output.dropout.training
        steps.append(self.current_epoch)
        if steps == [0, 0, 1]:
            raise OSError("No space left on device")
        return step(self, batch)

    monkeypatch.setattr(RelevanceModule, "training_step", watched)
    settings = {
        "data": {
            "posts": files / "posts.csv",
            "keywords": files / "keywords.txt",
            "batch_size": 16,
        },
        "model": {"encoder": TUNED},
        "trainer": {"limit_train_batches": 2},
    }
    with pytest.raises(OSError):
        zoo.fit(settings, out=tmp_path)
    assert not list(tmp_path.glob("[!.]*"))
    zoo.fit(settings, out=tmp_path)
    assert steps == [0, 0, 1, 1, 1, 2, 2]
    by_checkpoint = zoo.test(tmp_path / "config.yaml", ckpt_path=tmp_path / "checkpoints/last.ckpt")
    assert by_checkpoint.metrics == zoo.test(run=tmp_path).metrics


def test_interrupted_scoring_resumes(files, retrieved, tmp_path, monkeypatch):
    batches, step = [], RelevanceModule.predict_step

    def watched(self, batch, batch_idx):
        batches.append(batch.number)
        if batches == [0, 1]:
            raise OSError("No space left on device")
        return step(self, batch)

    monkeypatch.setattr(RelevanceModule, "predict_step", watched)
    monkeypatch.setattr("zoo.training.parts.PREDICT_ROWS", 800)
    with pytest.raises(OSError):
        zoo.retrieve(files / "posts.csv", files / "keywords.txt", encoder=TINY, out=tmp_path)
    resumed = zoo.retrieve(files / "posts.csv", files / "keywords.txt", encoder=TINY, out=tmp_path)
    assert batches == [0, 1, 1, 2]
    assert_frame_equal(resumed.scores, retrieved.scores)
    assert resumed.metrics == pytest.approx(retrieved.metrics)


def test_the_same_seed_gives_the_same_model(town, tmp_path):
    first, again, other = (
        zoo.retrieve(
            town.posts, town.keywords, recipe="ngram", seed=seed, out=tmp_path / name
        ).scores
        for name, seed in (("a", 1), ("b", 1), ("c", 2))
    )
    assert first.equals(again)
    assert not first.equals(other)


def test_deterministic_kernels_are_asked_for_only_while_a_gpu_trains():
    with repeatably(torch.device("cpu")):
        assert not torch.are_deterministic_algorithms_enabled()
    with repeatably(torch.device("cuda")):
        assert torch.is_deterministic_algorithms_warn_only_enabled()
    assert not torch.are_deterministic_algorithms_enabled()


def test_two_processes_train_and_measure_as_one(cli, town, tmp_path):
    posts = town.posts.head(1001).with_columns(split=pl.Series(["train"] * 700 + ["test"] * 301))
    posts.write_parquet(tmp_path / "posts.parquet")
    data = ["--data.posts=posts.parquet", "--data.keywords=[rent, tenant]", "--data.batch_size=64"]
    model = ["--config=joint", f"--model.encoder={TUNED}", "--model.k=3", "--trainer.max_epochs=1"]
    fitted = zoo_process(
        "fit",
        *data,
        *model,
        "--trainer.devices=2",
        "--test",
        "--out=fit",
        "--wandb=p",
        cwd=tmp_path,
    )
    alone = cli("test", "--run=fit")["metrics"]
    assert alone["posts"] == 301
    assert {name.split("/")[0] for name in alone} >= {"precision", "bias", "election"}
    assert {name: fitted["metrics"][name] for name in alone} == pytest.approx(alone, abs=1e-4)
    assert len(list(tmp_path.glob("wandb/offline-run-*"))) == 1


@pytest.mark.slow
def test_two_processes_retrieve_as_one(cli, town, tmp_path):
    pl.concat([town.posts.select("text")] * 10).head(16_385).write_csv(tmp_path / "posts.csv")
    command = ["retrieve", "posts.csv", "--keywords", "k.txt", "--encoder", TINY]
    (tmp_path / "k.txt").write_text("rent\ntenant")
    zoo_process(*command, "--devices=2", "--out=two", cwd=tmp_path)
    zoo_process("predict", "--run=two", "--trainer.devices=2", "--out=predicted", cwd=tmp_path)
    cli(*command, "--out=one")
    one, *others = (
        pl.read_parquet(tmp_path / name / "scores.parquet") for name in ("one", "two", "predicted")
    )
    assert one["id"].to_list() == [str(number + 1) for number in range(16_385)]
    for other in others:
        assert_frame_equal(other, one, abs_tol=1e-3)
