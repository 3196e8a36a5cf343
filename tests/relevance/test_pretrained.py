"""The `transformer` encoder beside sentence-transformers itself."""

import json
import re

import pytest
import torch
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from transformers import AutoTokenizer, BartConfig, T5Config, T5ForConditionalGeneration

import zoo
from tests.helpers import TINY, TINY_BERT
from zoo import registry
from zoo.runs import read_run

TEXTS = ["Rents are rising again", "We won", "A much longer post about the bridge and its tolls"]


def encoder_of(model, **options):
    spec = {"name": "transformer", "model": str(model), "precision": "float32", **options}
    return registry.create("encoders", spec).eval()


def assert_same(encoder, peer, **options):
    expected = peer.encode(TEXTS, convert_to_tensor=True, normalize_embeddings=True, **options)
    found = torch.nn.functional.normalize(encoder(TEXTS))
    torch.testing.assert_close(found, expected.cpu(), atol=1e-5, rtol=0)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("include_prompt", [True, False])
@pytest.mark.parametrize(
    "pooling",
    ["cls", "lasttoken", "weightedmean", ("max", "mean_sqrt_len_tokens", "mean")],
    ids=str,
)
def test_a_models_own_pooling_dense_layers_and_prompt(tmp_path, pooling, include_prompt):
    pool = modules.Pooling(128, pooling, include_prompt)
    layers = [
        *(modules.Transformer(TINY_BERT), pool, modules.Dense(pool.get_embedding_dimension(), 24)),
        *(modules.Normalize(), modules.Dense(24, 12, False, torch.nn.Identity())),
    ]
    peer = SentenceTransformer(
        modules=layers, prompts={"q": "the topic: "}, default_prompt_name="q"
    )
    peer.save(str(tmp_path / "theirs"))
    encoder = encoder_of(tmp_path / "theirs")
    assert encoder.dim == 12
    assert_same(encoder, peer)
    assert_same(
        encoder_of(tmp_path / "theirs", prefix="find ", trainable=True), peer, prompt="find "
    )
    encoder.save(tmp_path / "ours")
    assert_same(encoder_of(tmp_path / "ours"), peer)


def test_a_model_on_the_hub_with_a_prefix_and_its_commit(town, tmp_path):
    name = "sentence-transformers/all-MiniLM-L6-v2"
    assert_same(encoder_of(name, prefix="query: "), SentenceTransformer(name), prompt="query: ")
    zoo.retrieve(town.posts[:300], town.keywords, encoder=TINY, out=tmp_path)
    commit = read_run(tmp_path)[0]["model"]["encoder"]["revision"]
    assert re.fullmatch("[0-9a-f]{40}", commit)
    assert encoder_of(TINY_BERT, revision=commit)(TEXTS).equal(encoder_of(TINY_BERT)(TEXTS))


def test_every_window_of_a_long_post_has_the_prefix():
    encoder = encoder_of(TINY_BERT, prefix="query: ", window=8)
    windows = encoder.cut(["one two three four five six"])
    assert encoder.tokenizer.decode(windows.ids) == (
        "[CLS] query : one two three four [SEP] [CLS] query : five six [SEP]"
    )


def test_missing_weights_are_refused_but_a_missing_pooler_is_not(tmp_path):
    encoder_of(TINY_BERT).save(tmp_path)
    weights = load_file(tmp_path / "model.safetensors")

    def without(part):
        kept = {name: value.clone() for name, value in weights.items() if part not in name}
        save_file(kept, tmp_path / "new")
        (tmp_path / "new").replace(tmp_path / "model.safetensors")
        return tmp_path

    assert encoder_of(without("pooler"))(TEXTS).equal(encoder_of(TINY_BERT)(TEXTS))
    with pytest.raises(zoo.ZooError, match="has no pooler"):
        encoder_of(tmp_path, pooling="pooler")
    with pytest.raises(zoo.ZooError, match=r"16 weights are missing .* encoder\.layer\.1"):
        encoder_of(without("layer.1"))


def test_t5s_encoder_works_and_other_encoder_decoders_are_refused(tmp_path):
    config = T5Config(vocab_size=30_522, d_model=16, d_kv=4, d_ff=32, num_layers=1, num_heads=2)
    T5ForConditionalGeneration(config).save_pretrained(tmp_path / "t5")
    AutoTokenizer.from_pretrained(TINY_BERT).save_pretrained(tmp_path / "t5")
    encoder = encoder_of(tmp_path / "t5")
    assert_same(encoder, SentenceTransformer(str(tmp_path / "t5")))
    encoder.save(tmp_path / "saved")
    assert encoder_of(tmp_path / "saved")(TEXTS).equal(encoder(TEXTS))
    BartConfig().save_pretrained(tmp_path / "bart")
    with pytest.raises(zoo.ZooError, match="encoder-decoder"):
        encoder_of(tmp_path / "bart")


@pytest.mark.parametrize(
    "module", [{"type": "os.system", "path": ""}, {"type": "Dense", "path": ".."}]
)
def test_a_module_that_cannot_be_followed_is_refused(tmp_path, module):
    encoder_of(TINY_BERT).save(tmp_path)
    (tmp_path / "modules.json").write_text(json.dumps([module]))
    with pytest.raises(zoo.ZooError, match="pooling=mean"):
        encoder_of(tmp_path)
    assert encoder_of(tmp_path, pooling="mean").dim == 128
