"""A saved model: plugin names and plain options in JSON, and weights in safetensors."""

from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from zoo.errors import ZooError
from zoo.relevance.correction import Correction
from zoo.relevance.scorer import Scorer
from zoo.runs.atomic import replacing, write_atomically
from zoo.runs.folder import MODEL, is_finished, refuse_several_topics
from zoo.runs.provenance import file_fingerprint
from zoo.runs.upgrade import FORMAT_1_CUT_OFF, with_lexicon
from zoo.support.devices import best_device, own_device
from zoo.support.paths import PathLike, local
from zoo.support.serial import read_json, to_json

FORMAT = 2
_DESCRIPTION, _WEIGHTS, _ENCODER = "model.json", "heads.safetensors", "encoder"
_CHECKSUMS = "checksums.json"
_EXTRA_STATE = "_extra_state"  # torch's key for what `get_extra_state` returns


def load(folder: PathLike, device: str | None = None) -> Scorer:
    """Open a trained relevance model, without importing Lightning.

    Args:
        folder: a run of `zoo retrieve` or `zoo fit`, or its `model` folder alone.
        device: where to run it. By default that is a GPU, if there is one.

    Returns:
        The model. Call it on raw strings for their scores; its `threshold` is the cut-off.

    Examples:
        >>> _ = zoo.retrieve("simulated", ["rent", "tenant"], recipe="ngram", out="topic")
        >>> model = zoo.load("topic")
        >>> (model(["Tenants need rent control", "We won the cup"]) >= model.threshold).tolist()
        [True, False]
    """
    return load_scorer(folder).to(own_device(device) if device else best_device())


def save_scorer(scorer: Scorer, folder: Path) -> None:
    (folder / _ENCODER).mkdir(parents=True, exist_ok=True)
    changed = scorer.encoder.save(folder / _ENCODER)
    files = {key: value for key, value in changed.items() if isinstance(value, Path)}
    options = scorer.options()
    encoder = options["encoder"] | changed
    description = {
        "format": FORMAT,
        **options,
        "encoder": {key: value for key, value in encoder.items() if key not in files},
        "encoder_files": {key: path.relative_to(folder).as_posix() for key, path in files.items()},
        **scorer.get_extra_state(),
    }
    (folder / _DESCRIPTION).write_text(to_json(description), "utf-8")
    save_heads(scorer, folder)


def save_heads(scorer: Scorer, folder: Path) -> None:
    """All but the encoder, the cut-off included."""
    tensors = {
        name: value.contiguous()
        for name, value in scorer.state_dict().items()
        if name != _EXTRA_STATE and not name.startswith("encoder.")
    }
    with replacing(folder / _WEIGHTS) as scratch:
        save_file(tensors, scratch)
    write_atomically(folder / _CHECKSUMS, to_json(_checksums(folder)))


def _checksums(folder: Path) -> dict[str, str]:
    files = [folder / _WEIGHTS, *(folder / _ENCODER).rglob("[!.]*")]
    return {
        path.relative_to(folder).as_posix(): file_fingerprint([path])
        for path in sorted(files)
        if path.is_file()
    }


def heads_file(run: PathLike) -> Path:
    refuse_several_topics(run)
    return (local(run) / MODEL if is_finished(local(run)) else local(run)) / _WEIGHTS


def load_scorer(run: PathLike) -> Scorer:
    """From a run folder, or from its `model` folder alone."""
    folder = heads_file(run).parent
    if not (folder / _DESCRIPTION).exists():
        raise ZooError(
            f"{run} holds no finished relevance model. Give the --out folder of zoo retrieve "
            "--keywords or of zoo fit."
        )
    try:
        saved, state = read_json(folder / _DESCRIPTION), load_file(folder / _WEIGHTS)
        if saved["format"] > FORMAT:
            raise ZooError(f"{run} has model format {saved['format']}. Upgrade fairzoo.")
        if saved["format"] > 1:
            found = _checksums(folder)
            if changed := [
                n for n, then in read_json(folder / _CHECKSUMS).items() if found.get(n) != then
            ]:
                raise ValueError(f"{changed[0]} is not as it was saved")
        else:
            heads = with_lexicon(saved["heads"], saved["lexicon"])
            saved |= {"heads": heads, "cut_off": FORMAT_1_CUT_OFF}
        files = {key: (folder / name).resolve() for key, name in saved["encoder_files"].items()}
        if not all(path.is_relative_to(folder.resolve()) for path in files.values()):
            raise ValueError("it points to files outside itself")
        encoder = saved["encoder"] | {key: str(path) for key, path in files.items()}
        scorer = Scorer(encoder, saved["heads"], saved["cut_off"])
        scorer.encoder.restore(folder / _ENCODER)
        if saved["format"] == 1:
            state = upgraded_state(scorer, state, saved["groups"])
        state[_EXTRA_STATE] = {key: saved[key] for key in scorer.get_extra_state()}  # type: ignore[assignment]
        scorer.load_state_dict(scorer.encoder.state_dict(prefix="encoder.") | state)
    except (KeyError, TypeError, ValueError, RuntimeError, OSError, SafetensorError) as error:
        raise ZooError(f"The model in {run} is damaged ({error!r}). Copy it again.") from None
    return scorer.eval()


def upgraded_state(scorer: Scorer, old: dict[str, Any], groups: list[str]) -> dict[str, Any]:
    """A state of format 1, which had one scoring head and kept the lexicon beside the heads."""
    # An encoder used to keep the random weights of a layer that its checkpoint lacked.
    present = scorer.state_dict().keys()
    state = {
        name: value
        for name, value in old.items()
        if name in present or not name.startswith(("lexicon.", "encoder."))
    }
    last = len(scorer.heads) - 1
    if scorer.heads[last].width:
        state |= {f"heads.{last}.{name}": old[f"lexicon.{name}"] for name in ("phrases", "rates")}
    elif len(old["lexicon.phrases"]):
        raise ZooError("The model was trained with a lexicon. Give its own config.yaml, unchanged.")
    of_head, of_blend = state.pop("scales")
    head_scales = of_head.new_tensor([[0.0, 1.0]] * len(scorer.heads))
    head_scales[min(scorer.shares)] = of_head
    threshold = state.pop("cut_off")
    return state | {
        "head_scales": head_scales,
        "cut_off.scale": of_blend,
        "cut_off.threshold": threshold,
        "trained_on": scorer.trained_on,
        **Correction().state_dict(prefix="correction."),
        _EXTRA_STATE: {"groups": groups, "findings": {}},
    }
