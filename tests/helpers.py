import json
import os
import subprocess
import sys

TINY_BERT = "google/bert_uncased_L-2_H-128_A-2"
TINY = f"transformer:model={TINY_BERT},precision=float32"
FROZEN = "ngram:bits=12,dim=64,trainable=false"


def zoo_process(*arguments, cwd, launcher=(), env=None):
    """Run `zoo` as a process of its own, on the CPU, as DDP needs. Returns its JSON."""
    done = subprocess.run(
        [sys.executable, *launcher, "-m", "zoo", *map(str, arguments), "--json"],
        cwd=cwd,
        env=os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""} | (env or {}),
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
