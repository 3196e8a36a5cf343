"""A saved model: plugin names and plain options in JSON, and weights in safetensors."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from zoo.atomic import replacing
from zoo.errors import ZooError
from zoo.paths import PathLike, local
from zoo.relevance.scorer import Scorer
from zoo.runs import is_finished
from zoo.serial import read_json, to_json

FORMAT = 1
FOLDER = "model"
_BLUEPRINT, _WEIGHTS, _ENCODER = "model.json", "heads.safetensors", "encoder"


def save_scorer(scorer: Scorer, folder: Path, findings: dict[str, float]) -> None:
    """`findings` are the metrics that only training can measure."""
    (folder / _ENCODER).mkdir(parents=True, exist_ok=True)
    changed = scorer.encoder.save(folder / _ENCODER)
    files = {key: value for key, value in changed.items() if isinstance(value, Path)}
    options = scorer.choice.as_spec() | changed
    blueprint = {
        "format": FORMAT,
        "encoder": {key: value for key, value in options.items() if key not in files},
        "encoder_files": {key: path.relative_to(folder).as_posix() for key, path in files.items()},
        "heads": [choice.as_spec() for choice in scorer.head_choices],
        "lexicon": scorer.lexicon_share,
        "groups": scorer.groups,
        "findings": findings,
    }
    (folder / _BLUEPRINT).write_text(to_json(blueprint), "utf-8")
    save_heads(scorer, folder)


def save_heads(scorer: Scorer, folder: Path) -> None:
    """All but the encoder, the cut-off included."""
    state = scorer.state_dict().items()
    rest = {name: value.contiguous() for name, value in state if not name.startswith("encoder.")}
    with replacing(folder / _WEIGHTS) as scratch:
        save_file(rest, scratch)


def heads_file(run: PathLike) -> Path:
    return (local(run) / FOLDER if is_finished(local(run)) else local(run)) / _WEIGHTS


def read_findings(folder: Path) -> dict[str, float]:
    return read_json(folder / _BLUEPRINT)["findings"]


def load_scorer(run: PathLike) -> Scorer:
    """From a run folder, or from its `model` folder alone."""
    folder = heads_file(run).parent
    if not (folder / _BLUEPRINT).exists():
        raise ZooError(
            f"{run} holds no finished relevance model. Give the --out folder of zoo retrieve "
            "--keywords or of zoo fit."
        )
    try:
        blueprint = read_json(folder / _BLUEPRINT)
        if blueprint["format"] > FORMAT:
            raise ZooError(f"{run} has model format {blueprint['format']}. Upgrade fairzoo.")
        files = {key: (folder / name).resolve() for key, name in blueprint["encoder_files"].items()}
        if not all(path.is_relative_to(folder.resolve()) for path in files.values()):
            raise ValueError("it points to files outside itself")
        encoder = blueprint["encoder"] | {key: str(path) for key, path in files.items()}
        scorer = Scorer(encoder, blueprint["heads"], blueprint["lexicon"])
        scorer.encoder.restore(folder / _ENCODER)
        scorer.build(blueprint["groups"])
        state = scorer.encoder.state_dict(prefix="encoder.") | load_file(folder / _WEIGHTS)
        scorer.load_state_dict(state)
    except (KeyError, TypeError, ValueError, RuntimeError, OSError, SafetensorError) as error:
        raise ZooError(f"The model in {run} is damaged ({error!r}). Copy it again.") from None
    return scorer.eval()
