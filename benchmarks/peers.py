"""MiniLM under the fastest runtimes, each with sorted batches and nothing else around it."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from benchmarks.common import seconds
from zoo.support.parallel import slices, thread_count

Encode = Callable[[Sequence[str]], np.ndarray]
Run = Callable[[list[dict[str, np.ndarray]]], list[np.ndarray]]  # token states for each batch

_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_FLOAT, _INT8 = "onnx/model.onnx", "onnx/model_quantized.onnx"
_BATCH_SIZES = (1, 8, 32)


def tuned_peers(sample: Sequence[str], int8_only: bool = False) -> dict[str, Encode]:
    """Each runtime and number format, at the batch size that is its quickest on the sample."""
    runs = {"OpenVINO, int8": _openvino(_INT8, "f32")}
    if "ONEDNN_MAX_CPU_ISA" not in os.environ:  # ONNX Runtime cannot imitate an older CPU
        runs["ONNX Runtime, int8"] = _onnx_runtime(_INT8)
        if not int8_only:
            runs["ONNX Runtime, float32"] = _onnx_runtime(_FLOAT)
            runs["OpenVINO, bfloat16"] = _openvino(_FLOAT, "bf16")
    if not int8_only:
        runs["OpenVINO, float32"] = _openvino(_FLOAT, "f32")
    peers = {}
    for name, run in runs.items():
        ways = [_encoder(run, size) for size in _BATCH_SIZES]
        ways[0](sample[:32])
        peers[name] = min(ways, key=lambda encode: seconds(lambda: encode(sample)))
    return peers


def _onnx_runtime(file: str) -> Run:
    """A batch on each thread, which is quicker than its default of all threads on one batch."""
    from concurrent.futures import ThreadPoolExecutor

    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(hf_hub_download(_REPOSITORY, file), options)
    pool = ThreadPoolExecutor(thread_count())
    return lambda batches: list(pool.map(lambda batch: session.run(None, batch)[0], batches))


def _openvino(file: str, precision: str) -> Run:
    os.environ["CI"] = "true"  # which turns its telemetry off
    import openvino

    settings = {"INFERENCE_PRECISION_HINT": precision, "NUM_STREAMS": thread_count()}
    model = openvino.Core().compile_model(hf_hub_download(_REPOSITORY, file), "CPU", settings)
    queue = openvino.AsyncInferQueue(model)

    def run(batches: list[dict[str, np.ndarray]]) -> list[np.ndarray]:
        states: list[Any] = [None] * len(batches)

        def keep(request: Any, number: int) -> None:
            states[number] = request.get_output_tensor().data.copy()

        queue.set_callback(keep)
        for number, batch in enumerate(batches):
            queue.start_async(batch, number)
        queue.wait_all()
        return states

    return run


def _encoder(run: Run, batch_size: int) -> Encode:
    tokenizer = Tokenizer.from_file(hf_hub_download(_REPOSITORY, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)

    def encode(texts: Sequence[str]) -> np.ndarray:
        ids = [encoding.ids for encoding in tokenizer.encode_batch_fast(list(texts))]
        order = np.argsort([len(row) for row in ids])
        features = np.empty((len(texts), 384), np.float32)
        for chunk in slices(len(texts), 1024):  # which bounds the memory
            groups = [order[chunk][part] for part in slices(len(order[chunk]), batch_size)]
            batches = [_padded([ids[at] for at in group]) for group in groups]
            for group, batch, states in zip(groups, batches, run(batches)):
                features[group] = (batch["attention_mask"][:, None].astype(np.float32) @ states)[
                    :, 0
                ]
        return features / np.linalg.norm(features, axis=1, keepdims=True)

    return encode


def _padded(rows: list[list[int]]) -> dict[str, np.ndarray]:
    ids = np.array([row + [0] * (len(rows[-1]) - len(row)) for row in rows])
    return {"input_ids": ids, "attention_mask": (ids != 0) * 1, "token_type_ids": ids * 0}
