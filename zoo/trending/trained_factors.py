"""The factors that a ratings fit leaves in its run folder."""

from typing import NamedTuple

import numpy as np

from zoo.elections.formats.npz import read_arrays
from zoo.errors import ZooError
from zoo.runs.folder import FACTORS, is_finished
from zoo.support.paths import PathLike, local
from zoo.tables.files import check_archive


class TrainedFactors(NamedTuple):
    """A dot product of a voter's row and an item's is a rating.

    The first column of `voters` is the voter's mean rating, and that of `items` is 1.
    """

    voters: np.ndarray
    items: np.ndarray
    voter_names: np.ndarray
    names: np.ndarray


def load_factors(run: PathLike) -> TrainedFactors:
    """Read the factors of a ratings fit.

    Args:
        run: the folder of `zoo fit --config svd` or `nmf`, or its `factors.npz`.

    Returns:
        The users' and items' factors, with their names.

    Examples:
        >>> _ = zoo.fit("svd", model={"rank": 4}, trainer={"max_epochs": 1}, out="svd")
        >>> load_factors("svd").voters.shape
        (500, 6)
    """
    path = local(run) / FACTORS if is_finished(local(run)) else local(run)
    if not path.is_file():
        raise ZooError(f"{run} holds no {FACTORS}. Give the --out folder of zoo fit --config svd.")
    check_archive(path)
    try:
        arrays = read_arrays(path)
    except ZooError as error:
        raise ZooError(f"{path}: {error}") from None
    for rows, names in (("voters", "voter_names"), ("items", "names")):
        named = names in arrays and arrays[names].dtype.kind == "U" and arrays[rows].ndim == 2
        if not named or arrays[names].shape != arrays[rows].shape[:1]:
            raise ZooError(
                f"{path} does not name its {rows}, so they cannot be found in a log. Write it "
                "again, with zoo repeat on the run's config.yaml."
            )
    return TrainedFactors(*(arrays[name] for name in TrainedFactors._fields))
