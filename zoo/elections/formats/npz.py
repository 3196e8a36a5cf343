"""An .npz file of factors `voters` and `items`, and what else an election on them may need."""

import tokenize
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from zoo.elections.factors import FactorProfile
from zoo.elections.formats.ballot_file import BallotFile
from zoo.elections.metrics import Groups
from zoo.elections.own_votes import OwnVotes
from zoo.errors import ZooError

_DAMAGED = (zipfile.BadZipFile, zlib.error, tokenize.TokenError, EOFError, OSError, RuntimeError)
_OPTIONAL = ("names", "voter_names", "weights", "groups", "own_votes", "withdrawn", "seats")


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            if not {"voters", "items"} <= set(archive.files):
                raise ZooError(
                    f"It holds {archive.files}. Save it with np.savez(path, voters=..., items=...)."
                )
            return {key: archive[key] for key in ("voters", "items", *_OPTIONAL) if key in archive}
    except (ValueError, MemoryError, *_DAMAGED) as error:
        raise ZooError(f"It cannot be read ({error}). Save plain arrays with np.savez.") from None


def ballots_of(
    arrays: Mapping[str, np.ndarray], seed: int = 0, device: str | None = None
) -> BallotFile:
    """The election that these arrays describe."""
    voters, items = arrays["voters"], arrays["items"]
    names = [str(name) for name in np.ravel(arrays["names"])] if "names" in arrays else None
    own = None
    if "own_votes" in arrays and voters.ndim and items.ndim:
        own = _own_votes(arrays["own_votes"], len(voters), len(items))
    weights = arrays.get("weights")
    profile = FactorProfile(voters, items, names, weights, own=own, seed=seed, device=device)
    file = BallotFile(profile)
    if "groups" in arrays:
        if arrays["groups"].shape != (profile.rows,):
            raise ZooError(f"groups needs one label for each of the {profile.rows:,} voters.")
        file.groups = Groups.of(arrays["groups"])
    if "withdrawn" in arrays:
        file.withdrawn = np.unique(_indexes(arrays["withdrawn"], len(items), "withdrawn")).tolist()
    if "seats" in arrays:
        if arrays["seats"].size != 1 or arrays["seats"].dtype.kind not in "iu":
            raise ZooError("seats must be one whole number.")
        file.seats = arrays["seats"].item()
    return file


def _own_votes(table: np.ndarray, voters: int, items: int) -> OwnVotes:
    if table.ndim != 2 or table.shape[1] != 3 or table.dtype.kind not in "iuf":
        raise ZooError("own_votes needs a row of three numbers for each: voter, item and rating.")
    rows, columns = (
        _indexes(table[:, 0], voters, "own_votes"),
        _indexes(table[:, 1], items, "own_votes"),
    )
    pairs = np.sort(rows * items + columns)
    if (pairs[1:] == pairs[:-1]).any() or not np.isfinite(table[:, 2]).all():
        raise ZooError("own_votes needs one finite rating for each pair of voter and item.")
    return OwnVotes.of_ratings(voters, rows, columns, table[:, 2])


def _indexes(values: np.ndarray, size: int, name: str) -> np.ndarray:
    numeric = values.dtype.kind in "iuf"
    if not numeric or not ((values >= 0) & (values < size) & (values == np.floor(values))).all():
        raise ZooError(f"{name} holds an index outside 0 to {size - 1:,}. Mend it.")
    return values.astype(np.int64)
