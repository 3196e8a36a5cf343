import copy
import gzip
import json
import sqlite3
import threading
import zipfile
from contextlib import suppress
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModel, AutoTokenizer, ByT5Tokenizer

from tests.helpers import TINY, TINY_BERT
from zoo import registry
from zoo.errors import ZooError
from zoo.relevance.ngrams import ngram_keys
from zoo.relevance.scorer import Scorer
from zoo.support.hashing import text_keys
from zoo_plugins.encoders import elmo, vectors
from zoo_plugins.encoders.bilm import BiLm
from zoo_plugins.encoders.precision import freeze_in
from zoo_plugins.encoders.tokens import WindowCutter

TEXTS = [
    "Rents are rising again",
    "We won",
    "A much longer post about the new bridge and its tolls",
]
GLOVE = b"the 1 2\n. . . 3 4\nthe 5 6\n\xff\xfe 7 8\nRent 9 10\nrent 11 12\n"


@pytest.mark.parametrize(
    ("weights", "golden"), [("lm_weights", "golden"), ("stress_weights", "golden_stress")]
)
def test_elmo_matches_allennlp_in_any_batch(real_data, weights, golden):
    folder = real_data / "elmo"
    model, expected = (
        BiLm(folder / "options.json", folder / f"{weights}.hdf5"),
        np.load(folder / f"{golden}.npz"),
    )
    sentences = json.loads((folder / "golden_sentences.json").read_text())
    alone = [model([sentence])[0] for sentence in sentences]
    for number, (sentence, batched) in enumerate(zip(sentences, model(sentences))):
        for found in (alone[number], batched[:, : len(sentence) + 2]):
            np.testing.assert_allclose(found, expected[f"act_{number}"], atol=1e-5, rtol=0)


def test_an_error_page_is_not_cached(tmp_path, monkeypatch):
    name = elmo._OFFICIAL["small"]
    (tmp_path / name).mkdir()
    for file in ("options.json", "weights.hdf5"):
        (tmp_path / name / f"elmo_{name}_{file}").write_text("<html>Please log in</html>")
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(elmo, "_HOME", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("ZOO_CACHE", str(tmp_path / "cache"))
        with pytest.raises(ZooError, match="To work offline"):
            elmo.Elmo("small")
        server.shutdown()
    assert not [path for path in (tmp_path / "cache").iterdir() if path.is_dir()]


def vector_of(table, word):
    (row,) = table.find(text_keys([word]))
    return None if row < 0 else table.table[row].tolist()


def test_glove_reads_spaces_duplicates_and_every_container(tmp_path, monkeypatch):
    (tmp_path / "a.txt").write_bytes(GLOVE)
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(b"6 2\r\n" + GLOVE.replace(b"\n", b" \r\n")))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("glove.42B.300d.txt", GLOVE)
    monkeypatch.setattr(vectors, "hf_hub_download", lambda repo, name: tmp_path / "a.zip")
    for source in (*map(str, tmp_path.iterdir()), "42B.300d"):
        table = vectors.WordVectors(source)
        assert [vector_of(table, word) for word in ("the", ". . .", "x")] == [[1, 2], [3, 4], None]
    (tmp_path / "a.txt").write_bytes(b"the 0 0\n")
    assert vector_of(vectors.WordVectors(str(tmp_path / "a.txt")), "the") == [0, 0]


def test_glove_reads_the_official_samples(real_data):
    assert vectors.WordVectors(str(real_data / "glove/glove.840B.300d.sample.zip")).table.shape == (
        100,
        300,
    )
    with pytest.raises(ZooError, match="member"):
        vectors.WordVectors(str(real_data / "glove/glove.6B.sample.zip"))
    table = vectors.WordVectors(str(real_data / "glove/glove.6B.100d.sample.txt.gz"))
    assert vector_of(table, "the")[0] == pytest.approx(-0.038194)


def test_a_word_unseen_in_training_keeps_its_vector(tmp_path):
    (tmp_path / "a.txt").write_bytes(GLOVE)
    encoder = registry.create("encoders", f"glove:vectors={tmp_path}/a.txt")
    encoder.adapt(["The end"])
    encoder.corrections.data += 100
    assert encoder.embed([["Rent", "RENT", "the", "end", "?"]]).tolist() == [
        [[9, 10], [11, 12], [101, 102], [100, 100], [0, 0]]
    ]


@given(
    st.lists(st.binary(max_size=12) | st.text("a 1.e-n\r", max_size=12).map(str.encode), max_size=5)
)
def test_any_bytes_give_vectors_or_our_own_error(lines):
    with suppress(ZooError):
        parsed = [vector for _, vector in vectors.parse_vectors(lines, "a.txt")]
        assert np.isfinite(np.stack(parsed)).all()


def test_ngram_keys_stand_for_words_pairs_and_runs():
    keys, offsets = ngram_keys(["Gun, LAW!", "", "gun — law", "law gun", "住宅"])
    first, empty, same, turned, unspaced = np.split(keys, offsets[1:-1])
    assert (first.tolist(), len(empty), len(unspaced)) == (same.tolist(), 0, 3)
    assert len(set(first) & set(turned)) == 2
    assert len(ngram_keys(["abcd"], characters=4)[0]) == 1 + 3


def test_the_transformer_equals_plain_mean_pooling_and_fast_formats_stay_close():
    batch = AutoTokenizer.from_pretrained(TINY_BERT)(TEXTS, padding=True, return_tensors="pt")
    states = AutoModel.from_pretrained(TINY_BERT)(**batch).last_hidden_state
    expected = torch.nn.functional.normalize((states * batch["attention_mask"][..., None]).sum(1))
    exact = registry.create("encoders", TINY)
    torch.testing.assert_close(exact(TEXTS), expected, atol=1e-5, rtol=0)
    torch.testing.assert_close(copy.deepcopy(exact)(TEXTS), expected, atol=1e-5, rtol=0)
    freeze_in(exact.model, "int8", torch.device("cpu"))
    for fast in (exact, registry.create("encoders", f"transformer:model={TINY_BERT}")):
        assert (fast(TEXTS) * expected).sum(1).min() > 0.995
    torch.testing.assert_close(exact(TEXTS)[1], exact(TEXTS[1:2])[0], atol=5e-3, rtol=0)


@pytest.mark.parametrize("fast", [True, False])
def test_windows_hold_every_token_between_the_models_marks(fast):
    tokenizer = AutoTokenizer.from_pretrained(TINY_BERT) if fast else ByT5Tokenizer()
    texts = ["", "one", "the rent is too high and " * 9]
    windows = WindowCutter(tokenizer, 10)(texts)
    rows = [
        ids[real].tolist() for ids, real in zip(*windows.padded(np.arange(len(windows.lengths)), 0))
    ]
    assert rows[:2] == tokenizer(texts[:2])["input_ids"]
    assert (windows.counts.tolist(), max(map(len, rows))) == ([1, 1, len(rows) - 2], 10)
    inner = [token for row in rows[2:] for token in row[fast:-1]]
    assert inner == tokenizer(texts[2], add_special_tokens=False)["input_ids"]


def test_remote_code_is_not_run(tmp_path):
    config = {"model_type": "mine", "auto_map": {"AutoConfig": "evil.C", "AutoModel": "evil.M"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "evil.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(ZooError, match="Cannot load the model"):
        registry.create("encoders", f"transformer:model={tmp_path}")
    assert not (tmp_path / "ran").exists()


def test_a_config_cannot_choose_the_attention_code(tmp_path):
    registry.create("encoders", TINY).save(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    for key in ("attn_implementation", "_attn_implementation", "_attn_implementation_internal"):
        (tmp_path / "config.json").write_text(json.dumps(config | {key: "flex_attention"}))
        loaded = registry.create("encoders", f"transformer:model={tmp_path}")
        assert loaded.model.config._attn_implementation == "sdpa"


def test_features_are_cached_until_anything_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("ZOO_CACHE", str(tmp_path))

    def encoded_anew(spec, nudge=0.0):
        scorer, seen = Scorer(spec, ["relevance"]), []
        next(scorer.encoder.parameters()).data += nudge
        scorer.encoder.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs[0]))
        assert scorer.encode([*TEXTS, TEXTS[0]]).shape == (4, 128)
        return len(seen)

    assert [encoded_anew(TINY), encoded_anew(TINY)] == [3, 0]
    assert [encoded_anew(TINY, nudge=1e-3), encoded_anew(TINY + ",window=9")] == [3, 3]


def test_the_cache_is_bounded_and_optional(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("ZOO_CACHE", str(tmp_path))
    monkeypatch.setenv("ZOO_CACHE_GB", "0.0005")
    Scorer(TINY, ["relevance"]).encode([str(number) for number in range(2000)])
    (kept,) = (
        sqlite3.connect(tmp_path / "features.sqlite")
        .execute("SELECT count(*) FROM features")
        .fetchone()
    )
    assert 0 < kept < 0.0005e9 / 512
    (tmp_path / "features.sqlite").write_text("damaged " * 1000)
    assert Scorer(TINY, ["relevance"]).encode(TEXTS).isfinite().all()
    assert "without the feature cache" in capsys.readouterr().err
