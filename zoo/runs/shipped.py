"""Finding the recipes and studies that ship with the package."""

from importlib.resources import files
from pathlib import Path

from zoo.errors import ZooError, choices_hint
from zoo.support.paths import PathLike, local


def shipped_configs(folder: str = "") -> dict[str, Path]:
    return {path.stem: path for path in (Path(str(files("zoo.configs"))) / folder).glob("*.yaml")}


def find_config(config: PathLike, folder: str = "") -> Path:
    """The file itself or, if there is none, the shipped config of that name."""
    if local(config).is_file():
        return local(config)
    known = shipped_configs(folder)
    if Path(config).stem in known and Path(config).parent.name in ("", "configs", folder):
        return known[Path(config).stem]
    raise ZooError(
        f"{config} is neither a file nor a shipped config. {choices_hint(Path(config).stem, known)}"
    )
