import numpy as np

from zoo.support import Keys, text_keys
from zoo.trending import Activity, PreferenceModel, Preferences, load_factors, places


class Factors(PreferenceModel):
    """The factors that `zoo fit --config svd` or `nmf` trained. They do not learn from the log.

    A user whom the fit did not see ranks only their own votes. An item that it did not see is
    predicted each user's usual rating.

    Args:
        run: the folder of that fit, or its factors.npz.
    """

    value = "rating"

    def __init__(self, run: str) -> None:
        self.factors = load_factors(run)
        self.users, self.items = (
            _SortedKeys(names) for names in (self.factors.voter_names, self.factors.names)
        )

    def infer(self, votes: Activity, voters: Keys, candidates: Keys) -> Preferences:
        rows, columns = self.users.find(voters), self.items.find(candidates)
        users = self.factors.voters[rows] * (rows >= 0)[:, None]
        items = self.factors.items[columns] * (columns >= 0)[:, None]
        items[:, 0] = 1  # it multiplies the user's mean rating
        return Preferences(users, items)


class _SortedKeys:
    def __init__(self, names: np.ndarray) -> None:
        keys = text_keys(names.tolist())
        self.order = np.argsort(keys)
        self.keys = keys[self.order]

    def find(self, keys: Keys) -> np.ndarray:
        """Each key's index among the names, or -1."""
        return np.append(self.order, -1)[places(keys, self.keys)]
