"""The modules under a plain Trainer, as a Lightning user meets them."""

import re
import subprocess
import sys

import lightning
import numpy as np
import polars as pl
import pytest
import torch
from lightning import Trainer, seed_everything
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.cli import LightningCLI
from torch.utils.data import DataLoader

import zoo
from tests.helpers import FROZEN, TINY
from zoo.simulation import simulate_ratings
from zoo.training import GroupProbe, HeldOutKeywords, RetrievalMetrics, RunFolder, TopicElections

pytestmark = pytest.mark.filterwarnings("ignore")

TEXTS = ["Tenants need rent control https://t.co/x", "We won the cup", "", "Stop the evictions"]


def fitted(module, data, **options):
    options = {"max_epochs": 2, "enable_progress_bar": False, "logger": False} | options
    (trainer := Trainer(enable_model_summary=False, **options)).fit(module, data)
    return trainer


@pytest.fixture
def data(town):
    return zoo.PostsData(town.posts, town.keywords)


def test_a_bare_trainer_gives_what_retrieve_does(town, retrieved):
    module, trainer = zoo.RelevanceModule(encoder=TINY), Trainer()
    assert list(module.parameters())
    data = zoo.PostsData(town.posts, town.keywords, val_share=0, test_share=0)
    trainer.fit(module, data)
    assert (trainer.global_step, trainer.limit_train_batches) == (1, 1.0)
    expected = retrieved.scores["score"].to_list()
    assert module(town.posts["text"]).tolist() == pytest.approx(expected, abs=1e-5)
    assert torch.cat(trainer.predict(module, data)).tolist() == pytest.approx(expected, abs=1e-5)


def test_a_data_module_serves_one_model_after_another(town, data):
    before = {name: v.clone() for name, v in vars(data.train_set).items() if torch.is_tensor(v)}
    fitted(zoo.RelevanceModule(encoder=TINY, balance_groups=True), data)
    assert all(getattr(data.train_set, name).equal(value) for name, value in before.items())
    assert data.train_set.features is None
    reused, fresh = (zoo.RelevanceModule(encoder=TINY, labeller="keywords") for _ in range(2))
    fitted(reused, data)
    fitted(fresh, zoo.PostsData(town.posts, town.keywords))
    assert reused(TEXTS).equal(fresh(TEXTS))


@pytest.mark.parametrize("val_share", [0, 0.1])
@pytest.mark.parametrize(
    "options",
    [
        {"encoder": TINY, "heads": ["leace", "relevance", "lexicon:share=0.1"]},
        {"encoder": "ngram:bits=10", "heads": ["relevance", "lexicon", "group"]},
        {"encoder": FROZEN, "heads": ["relevance"], "cut_off": {"position": 0.2}},
    ],
    ids=["solved", "trained", "no lexicon"],
)
def test_a_checkpoint_is_the_whole_model(town, options, val_share):
    posts = town.posts.with_columns(group=pl.format("g{}", pl.row_index() % 3))
    module = zoo.RelevanceModule(**options)
    trainer = fitted(module, zoo.PostsData(posts, town.keywords, val_share=val_share))
    assert module.hparams.heads == options["heads"]
    assert (module.monitor in trainer.callback_metrics) == bool(val_share)
    loaded = zoo.RelevanceModule.load_from_checkpoint(trainer.checkpoint_callback.best_model_path)
    torch.testing.assert_close(loaded(TEXTS), module(TEXTS))
    assert loaded.findings == module.findings


def test_a_strangers_checkpoint_imports_nothing(data, tmp_path, monkeypatch):
    (tmp_path / "bait.py").write_text("open('ran', 'w')\nclass Trap: ...")
    monkeypatch.syspath_prepend(tmp_path)
    fitted(zoo.RelevanceModule(encoder=FROZEN), data).save_checkpoint("a.ckpt")
    checkpoint = torch.load("a.ckpt")
    checkpoint["hyper_parameters"]["_instantiator"] = "lightning.pytorch.cli.instantiate_module"
    checkpoint["hyper_parameters"]["encoder"]["dim"] = {"class_path": "bait.Trap"}
    torch.save(checkpoint | {"zoo_class": "zoo.RelevanceModule"}, "a.ckpt")
    with pytest.raises(zoo.ZooError, match="cannot take dim"):
        zoo.RelevanceModule.load_from_checkpoint("a.ckpt")
    with pytest.raises(zoo.ZooError, match="not plain"):
        zoo.test(ckpt_path="a.ckpt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("shape", ["tuples", "dicts", "own dataset", "own loader"])
@pytest.mark.parametrize("encoder", [TINY, "ngram"], ids=["frozen", "trainable"])
def test_a_plain_loader_trains(town, data, shape, encoder):
    rows = town.posts.select("text", "gold", "group").rename({"gold": "label"})
    loader = {
        "tuples": lambda: DataLoader(rows.rows(), 64, shuffle=True),
        "dicts": lambda: DataLoader(rows.drop("group").to_dicts(), 64, shuffle=True),
        "own dataset": lambda: DataLoader(data.train_set, 64, shuffle=True),
        "own loader": data.train_dataloader,
    }[shape]()
    seed_everything(0)
    trainer = fitted(module := zoo.RelevanceModule(encoder=encoder), loader, max_epochs=4)
    labelled = DataLoader(town.posts.select("text", "group", "gold").to_dicts(), 500)
    (found,) = trainer.test(module, labelled, verbose=False)
    assert found["precision/at_n"] > 2 * town.posts["gold"].mean()
    assert "bias/excess" in found
    assert torch.cat(trainer.predict(module, DataLoader(TEXTS, 3))).tolist() == pytest.approx(
        module(TEXTS).tolist()
    )


def test_an_untrained_module_and_a_loader_without_labels_say_so():
    module = zoo.RelevanceModule(encoder="ngram")
    with pytest.raises(zoo.ZooError, match="not been trained"):
        module(TEXTS)
    with pytest.raises(zoo.ZooError, match=r"\(text, label\) tuples"):
        fitted(module, DataLoader(TEXTS, 2))


def test_lightnings_own_cli_trains_layers_that_the_data_resizes(town, tmp_path):
    town.posts.with_columns(group=pl.format("g{}", pl.row_index() % 3)).write_csv("posts.csv")
    arguments = [
        *("--model.encoder=ngram:bits=8", "--model.heads=[relevance, group]", "--optimizer=SGD"),
        *("--data.posts=posts.csv", "--data.keywords=[rent]", "--trainer.max_epochs=1"),
    ]
    cli = LightningCLI(zoo.RelevanceModule, zoo.PostsData, args=arguments, run=False)
    cli.trainer.fit(cli.model, cli.datamodule)
    (optimizer,) = cli.trainer.optimizers
    assert cli.model.scorer.heads[1].linear.weight.shape == (3, 8)
    assert set(optimizer.param_groups[0]["params"]) == set(cli.model.parameters())
    loaded = zoo.RelevanceModule.load_from_checkpoint(next(tmp_path.rglob("*.ckpt")))
    torch.testing.assert_close(loaded(TEXTS), cli.model(TEXTS))


def test_load_scores_raw_strings_without_lightning(town, retrieved):
    code = (
        "import sys, zoo; model = zoo.load(sys.argv[1]); print(model(sys.argv[2:]).tolist()); "
        "assert not {'lightning', 'pytorch_lightning'} & sys.modules.keys()"
    )
    texts = town.posts["text"][:5]
    command = [sys.executable, "-c", code, retrieved.folder / "model", *texts]
    expected = retrieved.scores["score"][:5].to_list()
    assert eval(subprocess.check_output(command)) == pytest.approx(expected, abs=1e-5)
    assert zoo.load(retrieved.folder)([]).tolist() == []


def test_leace_reaches_the_lexicons_part_of_the_score(town):
    def gap(lexicon):
        module = zoo.RelevanceModule(encoder=FROZEN, heads=["relevance", lexicon, "leace"])
        every_post = {"val_share": 0, "test_share": 0, "keep_copies": True}
        fitted(module, zoo.PostsData(town.posts, town.keywords, **every_post))
        logits, blue = module(town.posts["text"]).logit().numpy(), town.posts["group"] == "blue"
        return abs(logits[blue].mean() - logits[~blue].mean())

    assert gap("lexicon") < 1e-3 < 0.02 < gap("lexicon:exposed=false")


def test_two_heads_of_one_name_both_train(data):
    module = zoo.RelevanceModule(encoder=FROZEN, heads=["relevance", "group", "group:strength=2"])
    before = [head.linear.weight.clone() for head in module.scorer.heads[1:]]
    logged = fitted(module, data).callback_metrics
    assert {"loss/group", "loss/group_2"} <= logged.keys()
    assert not any(h.linear.weight.equal(w) for h, w in zip(module.scorer.heads[1:], before))


def test_labellers_and_the_cut_off_take_options(town, data):
    def selected(**options):
        fitted(module := zoo.RelevanceModule(encoder=TINY, **options), data)
        return int((module(town.posts["text"]) >= module.threshold).sum())

    usual = selected()
    assert selected(labeller="self_training") == usual != selected(labeller="keywords")
    assert selected(labeller="self_training:position=0.3") != usual
    assert selected(cut_off={"position": 0.3}) > usual
    with pytest.raises(zoo.ZooError, match="needs a frozen encoder"):
        zoo.RelevanceModule(encoder="ngram", labeller="self_training")
    with pytest.raises(zoo.ZooError, match="Did you mean position"):
        zoo.RelevanceModule(encoder="ngram", cut_off={"postion": 1})


def on_rent(text):
    return bool(re.search("(?i)rent|tenant|hous|home|evict|zoning", text))


class Stranger(lightning.LightningModule):
    """Knows nothing of the zoo but the shape of a batch."""

    def __init__(self):
        super().__init__()
        self.slope = torch.nn.Parameter(torch.tensor(10.0))

    def forward(self, texts):
        return (self.slope * torch.tensor([on_rent(text) - 0.5 for text in texts])).sigmoid()

    def training_step(self, batch):
        return torch.nn.functional.binary_cross_entropy(self(batch.texts), batch.target)

    def validation_step(self, batch):
        pass

    def training_features(self):
        examples = self.trainer.datamodule.train_set
        return examples, self(examples.texts)[:, None]

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def test_callbacks_give_any_module_all_three_kinds_of_metric(data):
    callbacks = [RetrievalMetrics(), GroupProbe(), TopicElections(k=1), RunFolder("run")]
    logged = fitted(Stranger(), data, callbacks=callbacks).callback_metrics
    chosen = torch.tensor([on_rent(text) for text in data.val_set.texts])
    assert logged["precision/selected"] == pytest.approx(data.val_set.gold[chosen].float().mean())
    assert {"bias/excess", "bias/probe_auc", "election/stv/satisfaction"} <= logged.keys()
    assert zoo.compare("run").table["split", "precision/at_n"].row(0) == (
        "validation",
        pytest.approx(logged["precision/at_n"]),
    )


def test_a_users_callback_takes_the_place_of_the_default(data):
    mine, module = HeldOutKeywords(every=0), zoo.RelevanceModule(encoder=FROZEN)
    trainer = fitted(module, data, callbacks=[mine, RunFolder("run")])
    assert [c for c in trainer.callbacks if isinstance(c, HeldOutKeywords)] == [mine]
    assert "precision/held_out_recall" not in module.findings
    (tested,) = trainer.test(module, data, verbose=False)
    assert zoo.runs.read_run("run")[1]["precision/n"] == tested["precision/n"]
    assert zoo.load("run")(TEXTS).equal(module(TEXTS))
    with pytest.raises(zoo.ZooError, match="already holds"):
        fitted(module, data, callbacks=[RunFolder("run")])


@pytest.mark.parametrize("plain", [False, True])
def test_the_ratings_module_is_plain_lightning_too(plain):
    ratings = simulate_ratings(60, 30, 1500)
    triples = DataLoader(ratings.select("user", "item", "value").rows(), 128, shuffle=True)
    module = zoo.FactorModule(rank=4, learning_rate=0.05, k=3)
    assert module.hparams.rank == 4 and len(list(module.parameters())) == 2
    data = triples if plain else zoo.RatingsData(ratings, batch_size=128)
    trainer = fitted(module, data, max_epochs=8, callbacks=[ModelCheckpoint()])
    predicted = module(ratings["user"], ratings["item"])
    assert np.sqrt(((predicted.numpy() - ratings["value"].to_numpy()) ** 2).mean()) < (
        0.9 * ratings["value"].std()
    )
    loaded = zoo.FactorModule.load_from_checkpoint(trainer.checkpoint_callback.best_model_path)
    assert loaded(ratings["user"], ratings["item"]).equal(predicted)
    assert loaded(["nobody"], ["nothing"]).item() == pytest.approx(ratings["value"].mean(), abs=0.1)
    (found,) = trainer.validate(module, data, verbose=False)
    assert {module.monitor, "election/stv/satisfaction"} <= found.keys()
