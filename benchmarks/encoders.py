"""Encoding, scoring and fine-tuning beside the fastest peers, on real tweets."""

import json
import os
import tempfile
from pathlib import Path

import h5py
import numpy as np
import polars as pl
import torch
import transformers

import zoo
from benchmarks.common import real_data, run_parts, seconds, show
from benchmarks.peers import tuned_peers
from zoo import registry
from zoo.relevance.keywords import Keywords
from zoo.relevance.saved import load_scorer
from zoo.relevance.scorer import Scorer
from zoo.support.devices import best_device
from zoo.support.text import cleaned

DEVICE = best_device()
SCALE = 1 if DEVICE.type == "cpu" else 5  # a GPU gets more posts
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def tweets(count: int, on_topic: int = 0) -> list[str]:
    """Distinct random tweets, of which `on_topic` match the immigration keywords."""
    texts = pl.read_parquet(real_data() / "text/congress_tweets.parquet").select(
        cleaned(pl.col("text"))
    )
    texts = texts["text"].unique(maintain_order=True).sample(fraction=1, shuffle=True, seed=0)
    matches = texts[Keywords.read("immigration_all").find(texts)["at"].unique().sort()]
    chosen = pl.concat([matches.head(on_topic), texts.filter(~texts.is_in(matches.implode()))])
    return chosen.head(count).sample(fraction=1, shuffle=True, seed=0).to_list()


def encoding() -> None:
    """On a CPU, beside the fastest runtimes. The least of three turns, taken in rotation."""
    from sentence_transformers import SentenceTransformer

    texts, formats = tweets(2000), ["int8", "float32"]
    formats += [] if "ONEDNN_MAX_CPU_ISA" in os.environ else ["bfloat16"]
    ways = {f"ours, {f}": registry.create("encoders", f"minilm:precision={f}") for f in formats}
    ways = {name: encoder.eval() for name, encoder in ways.items()} | tuned_peers(texts[:256])
    ways["sentence-transformers"] = SentenceTransformer(MINILM, device="cpu").encode
    with torch.no_grad():
        features = {name: torch.as_tensor(encode(texts[:500])) for name, encode in ways.items()}
        turns = [[seconds(lambda e=e: e(texts)) for e in ways.values()] for _ in range(3)]
    rows = []
    for name, taken in zip(ways, np.min(turns, axis=0)):
        cosines = torch.cosine_similarity(features[name].float(), features["sentence-transformers"])
        accuracy = {"mean cosine": f"{cosines.mean():.4f}", "least": f"{cosines.min():.4f}"}
        rows.append({"encoder": name, "posts a second": len(texts) / taken} | accuracy)
    show("Encoding with MiniLM", rows)


def scoring() -> None:
    """In each number format. On a GPU, sentence-transformers is the peer."""
    from sentence_transformers import SentenceTransformer

    os.environ["ZOO_CACHE_GB"] = "0"
    texts, rows, top = tweets(4000 * SCALE, on_topic=300), [], {}
    sentences = SentenceTransformer(MINILM)
    sentences.encode(texts[:64])
    theirs = seconds(lambda: sentences.encode(texts))
    with tempfile.TemporaryDirectory() as out:
        zoo.retrieve(
            pl.DataFrame({"text": texts}),
            "immigration_all",
            encoder="minilm:precision=float32",
            out=out,
        )
        trained = load_scorer(out)
    for precision in ("float32", "bfloat16", "int8" if DEVICE.type == "cpu" else "float16"):
        scorer = Scorer(f"minilm:precision={precision}", trained.options()["heads"])
        scorer.load_state_dict(trained.state_dict())
        scorer.to(DEVICE)
        with torch.no_grad():
            scorer(texts[:64])
            taken = seconds(lambda into=precision, model=scorer: top.update({into: model(texts)}))
        n = int((top["float32"] >= 0.5).sum())
        kept = np.intersect1d(top["float32"].topk(n).indices, top[precision].topk(n).indices)
        row = {"precision": scorer.encoder.precision, "posts a second": len(texts) / taken}
        row["times encode"] = theirs / taken
        error = float((top[precision] - top["float32"]).abs().max())
        rows.append(row | {"top N kept": len(kept) / n, "largest change of score": error})
    show("Scoring with MiniLM, cache off", rows)


def fine_tuning() -> None:
    """One epoch over the same examples; ours includes reading, matching and saving."""
    rows = []
    for model, count in ((MINILM, 1000), ("google-bert/bert-base-uncased", 300)):
        texts = tweets(count * SCALE, on_topic=min(count * SCALE // 2, 1000))
        matched = set(Keywords.read("immigration_all").find(pl.Series(texts))["at"])
        with tempfile.TemporaryDirectory() as out:

            def ours(model: str = model, texts: list[str] = texts, out: str = out) -> None:
                data = {"posts": pl.DataFrame({"text": texts}), "keywords": "immigration_all"}
                encoder = {"name": "bert", "model": model, "trainable": True, "pooling": "pooler"}
                changes = {"model": {"encoder": encoder}, "trainer": {"max_epochs": 1}}
                zoo.fit(
                    "bert",
                    changes,
                    data=data | {"val_share": 0, "test_share": 0, "negatives": "all"},
                    out=f"{out}/a",
                )

            def theirs(
                model: str = model, texts: list[str] = texts, out: str = out, matched: set = matched
            ) -> None:
                tokenizer = transformers.AutoTokenizer.from_pretrained(model)
                examples = [
                    dict(tokenizer(text, truncation=True, max_length=128), label=int(at in matched))
                    for at, text in enumerate(texts)
                ]
                classifier = transformers.AutoModelForSequenceClassification.from_pretrained(model)
                settings = transformers.TrainingArguments(
                    f"{out}/b", num_train_epochs=1, disable_tqdm=True
                )
                transformers.Trainer(
                    classifier, settings, train_dataset=examples, processing_class=tokenizer
                ).train()

            zoo.fit  # noqa: B018 - neither side's imports are timed
            times = seconds(ours), seconds(theirs)
        rows.append(
            {"model": model, "seconds": times[0], "Trainer": times[1], "ratio": times[1] / times[0]}
        )
    show("Fine-tuning, beside the Trainer's defaults", rows)


def elmo() -> None:
    """At the size of the original model, with random weights."""
    filters = [[1, 32], [2, 32], [3, 64], [4, 128], [5, 256], [6, 512], [7, 1024]]
    shapes = {"char_embed": (261, 16), "CNN_proj/W_proj": (2048, 512), "CNN_proj/b_proj": (512,)}
    for k, (width, count) in enumerate(filters):
        shapes |= {f"CNN/W_cnn_{k}": (1, width, 16, count), f"CNN/b_cnn_{k}": (count,)}
    for k in range(2):
        for gate in ("carry", "transform"):
            shapes |= {f"CNN_high_{k}/W_{gate}": (2048, 2048), f"CNN_high_{k}/b_{gate}": (2048,)}
        for direction in range(2):
            cell = f"RNN_{direction}/RNN/MultiRNNCell/Cell{k}/LSTMCell"
            shapes |= {
                f"{cell}/W_0": (1024, 16384),
                f"{cell}/B": (16384,),
                f"{cell}/W_P_0": (4096, 512),
            }
    options = {
        "lstm": {
            "cell_clip": 3,
            "proj_clip": 3,
            "use_skip_connections": True,
            "n_layers": 2,
            "projection_dim": 512,
        },
        "char_cnn": {
            "filters": filters,
            "n_highway": 2,
            "max_characters_per_token": 50,
            "activation": "relu",
        },
    }
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        Path(folder, "options.json").write_text(json.dumps(options))
        with h5py.File(f"{folder}/weights.hdf5", "w") as file:
            for name, shape in shapes.items():
                file[name] = 0.02 * torch.randn(shape).numpy()
        encoder, texts = (
            registry.create("encoders", f"elmo:weights={folder}/weights.hdf5").eval(),
            tweets(256),
        )
        show(
            "ELMo, original size",
            [{"posts a second": len(texts) / seconds(lambda: encoder(texts))}],
        )


if __name__ == "__main__":
    run_parts(encoding, scoring, fine_tuning, elmo)
