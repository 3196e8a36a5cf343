"""The CUDA paths against the CPU's. The other tests also use a GPU where there is one."""

import numpy as np
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal

import zoo
from tests.helpers import TINY, TINY_BERT, zoo_process
from zoo.elections import FactorProfile

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def test_a_model_trained_on_a_gpu_scores_alike_on_a_cpu(files, retrieved, tmp_path):
    posts, keywords = files / "posts.csv", files / "keywords.txt"
    zoo_process("retrieve", posts, "--run", retrieved.folder, "--out=reused", cwd=tmp_path)
    zoo_process(
        "retrieve", posts, "--keywords", keywords, "--encoder", TINY, "--out=anew", cwd=tmp_path
    )
    for run, tolerance in (("reused", 1e-4), ("anew", 1e-2)):
        scores = pl.read_parquet(tmp_path / run / "scores.parquet")
        assert_frame_equal(scores[:, :2], retrieved.scores[:, :2], abs_tol=tolerance)


@pytest.mark.parametrize(
    "model",
    [
        {"encoder": "minilm"},
        {"encoder": "ngram"},
        {"encoder": TINY, "heads": ["relevance", "group"]},
        {"encoder": f"transformer:model={TINY_BERT},trainable=true,window=8"},
        {"encoder": "minilm:trainable=true"},
    ],
    ids=str,
)
def test_the_same_seed_gives_the_same_scores(town, tmp_path, monkeypatch, model):
    monkeypatch.setenv("ZOO_CACHE_GB", "0")
    posts = town.posts.with_columns(
        pl.col("text").repeat_by(pl.row_index() % 12 + 1).list.join(" ")
    )
    first, again = (
        zoo.retrieve(posts, town.keywords, out=tmp_path / name, **model).scores for name in "ab"
    )
    assert first.equals(again)


@pytest.mark.parametrize("matmul", ["highest", "medium"])
@pytest.mark.parametrize("rule", ["stv", "meek", "pav"])
def test_a_gpu_counts_exactly_as_the_cpu_does(rule, matmul):
    rng = np.random.default_rng(0)
    voters, items = rng.normal(size=(40_000, 6)).round(1), rng.normal(size=(300, 6)).round()  # ties
    torch.set_float32_matmul_precision(matmul)
    try:
        on_gpu = zoo.elect(FactorProfile(voters, items, device="cuda"), rule=rule)
    finally:
        torch.set_float32_matmul_precision("highest")
    assert on_gpu.to_dict() == zoo.elect(FactorProfile(voters, items), rule=rule).to_dict()
