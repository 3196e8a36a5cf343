"""What a user asks of `zoo fit` has its effect, or is refused."""

import json
import sys
from pathlib import Path

import polars as pl
import pytest
import torch
import yaml

import zoo
from tests.helpers import FROZEN
from zoo.runs import read_run

SMALL = ["--config=ngram", "--data.sample=800", "--model.encoder.bits=10"]
SUBCLASS = """
import zoo
open("imported", "w")

class Mine(zoo.RelevanceModule):
    def __init__(self, shift: float = 0.0, **kwargs):
        super().__init__(**kwargs)
        self.save_hyperparameters()

    def validation_step(self, batch, batch_idx=0):
        self.log("shift", self.hparams.shift, batch_size=1)
        return super().validation_step(batch)

class MyFactors(zoo.FactorModule):
    def on_train_epoch_end(self):
        self.log("mine", 1.0)
"""


def last_checkpoint(run):
    return torch.load(Path(run, "checkpoints/last.ckpt"))


def test_a_plugins_options_are_flags(cli):
    flags = ["--model.encoder.dim", "16", "--model.heads.lexicon.share=0.2", "--model.heads+=group"]
    cli("fit", *SMALL, *flags, "--model.cut_off.position=0.3", "--out=run")
    model = read_run("run")[0]["model"]
    assert zoo.load("run").encoder.table.weight.shape == (2**10, 16)
    assert [head["name"] for head in model["heads"]] == ["relevance", "lexicon", "group"]
    assert (model["heads"][1]["share"], model["cut_off"]["position"]) == (0.2, 0.3)
    assert "Did you mean dim" in cli("fit", *SMALL, "--model.encoder.dimm=1", fails=True)
    assert "no option 'dim'" in cli("fit", "--model.encoder.dim=16", fails=True)


@pytest.mark.parametrize("recipe", [SMALL, ["--config=svd"]], ids=["relevance", "ratings"])
@pytest.mark.parametrize("optimizer", [[], ["--optimizer=SGD", "--optimizer.lr=0.01"]])
def test_an_optimizer_and_a_scheduler_are_used(cli, recipe, optimizer):
    scheduler = ["--lr_scheduler=ExponentialLR", "--lr_scheduler.gamma=0.5"]
    cli("fit", *recipe, *optimizer, *scheduler, "--trainer.max_epochs=2", "--out=run")
    (group,) = last_checkpoint("run")["optimizer_states"][0]["param_groups"]
    assert ("momentum" in group) == bool(optimizer)
    assert group["lr"] == pytest.approx(group["initial_lr"] / 4)
    cli("repeat", "run", "--out=again")
    assert last_checkpoint("again")["optimizer_states"][0]["param_groups"] == [group]


@pytest.mark.parametrize(
    "flags",
    [
        "--optimizer=SGD",
        "--lr_scheduler=ConstantLR",
        "--model.learning_rate=0.1",
        "--patience=2",
        "--model.encoder=ngram --optimizer=SGD --model.learning_rate=0.1",
    ],
)
def test_a_setting_without_effect_is_refused(cli, flags):
    said = cli("fit", f"--model.encoder={FROZEN}", *flags.split(), "--out=run", fails=True)
    assert said.splitlines()[-1].startswith("zoo: ") and "no effect" in said
    assert not Path("run").exists()


def test_a_users_callbacks_and_checkpoint_settings_are_kept(cli):
    callbacks = [
        {"class_path": "ModelCheckpoint", "init_args": {"save_top_k": -1, "filename": "{epoch}"}},
        {"class_path": "EarlyStopping", "init_args": {"monitor": "posts", "patience": 1}},
    ]
    cli("fit", *SMALL, f"--trainer.callbacks={json.dumps(callbacks)}", "--out=kept")
    names = {path.name for path in Path("kept/checkpoints").iterdir()}
    assert names == {"epoch=0.ckpt", "epoch=1.ckpt", "last.ckpt"}
    cli("fit", *SMALL, "--trainer.enable_checkpointing=false", "--out=none")
    assert not list(Path("none").rglob("*.ckpt"))


def test_patience_keeps_the_best_epoch_of_a_strangers_head(cli, install):
    folder = Path(cli("plugins", "new", "head", "deep")["folder"]).absolute()
    install("deep", "[zoo.heads]\ndeep = zoo_deep:MyDeep\n", folder)
    flags = ["--model.heads=[deep]", "--model.learning_rate=0.5", "--trainer.max_epochs=30"]
    fitted = cli("fit", *SMALL, *flags, "--patience=1", "--out=run")["metrics"]
    best = torch.load("run/checkpoints/best.ckpt")
    assert best["epoch"] == last_checkpoint("run")["epoch"] - 1
    weights = best["state_dict"]["scorer.encoder.table.weight"]
    assert zoo.load("run", "cpu").encoder.table.weight.equal(weights.cpu())
    assert cli("validate", "--run=run")["metrics"]["loss/held_out"] == fitted["loss/held_out"]


@pytest.fixture
def subclasses(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(SUBCLASS)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("mine", None)


def test_a_subclass_is_named_by_its_class_path(cli, subclasses):
    recipe = {"model": {"class_path": "mine.Mine", "init_args": {"shift": 2, "encoder": FROZEN}}}
    Path("mine.yaml").write_text(yaml.safe_dump(recipe))
    assert cli("fit", "--config=mine.yaml", "--out=run")["metrics"]["shift"] == 2
    flags = ["--model", "mine.Mine", "--model.init_args.shift=3"]
    assert cli("fit", *SMALL, *flags)["metrics"]["shift"] == 3
    assert cli("fit", "--config=svd", "--model=mine.MyFactors")["metrics"]["mine"] == 1
    assert sys.modules["mine"].Mine.load_from_checkpoint("run/checkpoints/last.ckpt").hparams.shift
    del sys.modules["mine"]
    Path("imported").unlink()
    assert "shift" not in cli("validate", "--run=run")["metrics"]
    assert not Path("imported").exists()
    assert cli("validate", "--run=run", "--config=run/config.yaml")["metrics"]["shift"] == 2
    assert "PYTHONPATH" in cli("fit", "--model=absent.Mine", fails=True)


def test_retrieve_is_fit_and_then_predict(cli, files, retrieved):
    config = retrieved.folder / "config.yaml"
    cli("fit", "--config", config, "--out=fit")
    assert read_run("fit")[0].keys() - {"test", "ckpt_path"} == read_run(config.parent)[
        0
    ].keys() - {"top", "screen"}
    for source in (["--run=fit/model"], ["--ckpt_path=fit/checkpoints/last.ckpt"]):
        cli("predict", *source, "--data.posts", files / "posts.csv", "--out=p", "--overwrite")
        assert pl.read_parquet("p/scores.parquet").equals(retrieved.scores)
    assert "as it is" in cli("predict", "--run=fit", "--model.encoder=ngram", fails=True)


def test_training_rows_are_never_reported_as_held_out(cli, town, retrieved):
    with pytest.raises(zoo.ZooError, match="not held out"):
        zoo.test(run=retrieved.folder, data={"test_share": 0.3})
    with pytest.raises(zoo.ZooError, match="not held out"):  # the model alone, and another table
        zoo.test(run=retrieved.folder / "model", data={"posts": town.posts.reverse()})
    other = town.posts.with_columns(text="Again: " + pl.col("text"))
    mixed = {"posts": pl.concat([other, town.posts[:50]]), "test_share": 0.99, "val_share": 0}
    unseen = zoo.test(run=retrieved.folder, data=mixed | {"posts": other}).metrics
    assert zoo.test(run=retrieved.folder, data=mixed).metrics["posts"] == unseen["posts"]
    zoo.fit("svd", trainer={"max_epochs": 1}, out="svd")
    assert "has seen" in cli("test", "--run=svd", "--data.val_share=0.5", fails=True)


def test_gold_in_settings_is_judged_on_rows_that_training_did_not_see(town):
    options = {"encoder": FROZEN, "settings": {"data": {"use_gold": True}}}
    told = zoo.retrieve(town.posts, town.keywords, out="a", **options)
    reused = zoo.retrieve(town.posts, run="a", out="b")
    assert (told.metrics["split"], reused.metrics["split"]) == ("test", "unseen")
    assert (
        0
        < told.metrics["precision/n"]
        == reused.metrics["precision/n"]
        < town.posts["gold"].sum() / 4
    )
    caption = next(s.caption for s in told.report.sections if s.title == "Measures")
    assert f"the test rows, of which {told.metrics['precision/n']:.0f} are" in caption


def test_the_factors_elect_what_the_fit_reported_and_serve_trends(cli, real_data):
    columns = {"user": "userId", "item": "movieId", "value": "rating", "time": "timestamp"}
    events = real_data / "activity/ml-latest-small/ratings.csv"
    data = {"events": events, "columns": columns}
    fitted = zoo.fit("svd", data=data, model={"k": 7}, trainer={"max_epochs": 2}, out="svd")
    lists = fitted.report.sections[1].table.drop("rank").to_dict(as_series=False)
    for rule, reported in lists.items():
        elected = zoo.elect("svd/factors.npz", rule=rule)
        assert [winner.name for winner in elected.winners] == reported
        name = f"election/{rule}/satisfaction"
        assert elected.metrics[name] == pytest.approx(fitted.metrics[name])

    # Three accounts use each of three films. The silent users elect the one predicted best.
    module = zoo.FactorModule.load_from_checkpoint("svd/checkpoints/last.ckpt")
    users = pl.read_csv(events, infer_schema=False)["userId"].unique().sort()
    films = ["1", "318", "780"]
    best = torch.stack([module(users, [film] * len(users)) for film in films]).argmax(0).mode()[0]
    log = pl.DataFrame({"user": [*"abcdefghi"], "item": films * 3, "time": "2020-01-01"})
    options = {"k": 1, "rules": ["plurality:among=all"], "users": users.to_frame("user")}
    result = zoo.trends(log, model="factors:run=svd", **options)
    assert result.winners["item"].to_list() == [films[best]]
    assert result.cycles["voters"][0] == len(users) + 9
