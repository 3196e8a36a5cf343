"""An .npz file of factors `voters` and `items`, and optionally `names`, `weights` and `groups`."""

import tokenize
import zipfile
import zlib
from pathlib import Path

import numpy as np

from zoo.elections.factors import FactorProfile
from zoo.elections.formats.ballot_file import BallotFile
from zoo.elections.metrics import Groups
from zoo.errors import ZooError

_DAMAGED = (zipfile.BadZipFile, zlib.error, tokenize.TokenError, EOFError, OSError, RuntimeError)


def read_npz(path: Path, seed: int, device: str | None) -> BallotFile:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            if not {"voters", "items"} <= set(archive.files):
                raise ZooError(
                    f"It holds {archive.files}. Save it with np.savez(path, voters=..., items=...)."
                )
            known = ("voters", "items", "names", "weights", "groups")
            arrays = {name: archive[name] for name in known if name in archive}
    except (ValueError, MemoryError, *_DAMAGED) as error:
        raise ZooError(f"It cannot be read ({error}). Save plain arrays with np.savez.") from None
    names = [str(name) for name in np.ravel(arrays["names"])] if "names" in arrays else None
    weights = arrays.get("weights")
    profile = FactorProfile(
        arrays["voters"], arrays["items"], names, weights, seed=seed, device=device
    )
    if "groups" in arrays and arrays["groups"].shape != (profile.rows,):
        raise ZooError(f"groups needs one label for each of the {profile.rows:,} voters.")
    return BallotFile(profile, groups=Groups.of(arrays["groups"]) if "groups" in arrays else None)
