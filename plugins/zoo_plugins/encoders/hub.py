"""Loading a Hugging Face model whole, without running any code of its own."""

from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers
from transformers.utils import cached_file, logging

from zoo.errors import ZooError
from zoo.support import local


class Pretrained(NamedTuple):
    tokenizer: Any
    model: Any
    folder: Path  # the model's own, or its snapshot in the Hub's cache
    commit: str | None


def load_pretrained(name: str, revision: str | None) -> Pretrained:
    logging.set_verbosity_error()  # it lists the weights left unused, such as a masked-word head's
    logging.disable_progress_bar()
    for offline in (True, False):  # a copy on disk saves asking the Hub about every file
        try:
            return _load(name, revision, offline)
        except ZooError:
            raise
        except Exception as error:  # the Hub, its HTTP client and each file format have their own
            failure = str(error).strip().partition("\n")[0]
    raise ZooError(
        f"Cannot load the model {name!r}: {failure} Check the name. To work offline, give a folder "
        "that holds the model (transformer:model=FOLDER), or use the ngram encoder."
    )


def optional_file(name: str, pretrained: Pretrained, path: str) -> Path | None:
    """One of the model's other files, from the same commit, or None if it has no such file."""
    if pretrained.commit is None or (pretrained.folder / path).is_file():
        return pretrained.folder / path if (pretrained.folder / path).is_file() else None
    try:
        # With a commit, the Hub's cache also remembers which files do not exist.
        found = cached_file(
            name, path, revision=pretrained.commit, _raise_exceptions_for_missing_entries=False
        )
    except OSError as error:
        raise ZooError(
            f"Cannot tell whether {name} has a {path} ({str(error).splitlines()[0]}). Connect "
            "once, or name a pooling, as in pooling=mean."
        ) from None
    return Path(found) if found else None


def _load(name: str, revision: str | None, offline: bool) -> Pretrained:
    if local(name).is_dir():
        source, folder, commit = str(local(name)), local(name), None
    else:
        config_file = cached_file(name, "config.json", revision=revision, local_files_only=offline)
        source, folder = name, Path(config_file).parent
        commit = folder.name  # the cache names each snapshot after its commit
    safely = {"trust_remote_code": False, "local_files_only": offline, "revision": commit}
    config = transformers.AutoConfig.from_pretrained(source, **safely)
    loader = transformers.AutoModel
    if type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING:  # T5's encoder alone, for one
        loader = transformers.AutoModelForTextEncoding
    elif config.is_encoder_decoder:
        raise ZooError(
            f"{name} is an encoder-decoder whose encoder cannot be loaded alone. Choose an "
            "encoder, such as a sentence-transformers model."
        )
    # A config can name an attention kernel to download and run; None overrules it.
    config._attn_implementation = None
    model, loading = loader.from_pretrained(
        source,
        config=config,
        dtype=torch.float32,
        attn_implementation=None,
        output_loading_info=True,
        **safely,
    )
    _refuse_missing_weights(name, model, sorted(loading["missing_keys"]))
    tokenizer = transformers.AutoTokenizer.from_pretrained(source, **safely)
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise ValueError("it has no tokenizer files.")
    return Pretrained(tokenizer, model, folder, commit)


def _refuse_missing_weights(name: str, model: Any, missing: list[str]) -> None:
    """transformers fills them at random. Many checkpoints lack a pooler, which is then dropped."""
    needed = [key for key in missing if not key.startswith("pooler.")]
    if needed:
        raise ZooError(
            f"{len(needed):,} weights are missing from {name}, such as {needed[0]}. Get the model "
            "again, or check that its config.json belongs to its weights."
        )
    if missing:
        model.pooler = None
