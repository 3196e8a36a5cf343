"""Rating factors trained under Lightning, with an election at each validation."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
import torch
from lightning import Callback
from torch import Tensor, nn

from zoo import registry
from zoo.elections.formats.npz import ballots_of
from zoo.elections.profile import Profile
from zoo.errors import ZooError
from zoo.relevance.weights import resize_on_load
from zoo.runs.folder import FACTORS
from zoo.support.parallel import all_gather
from zoo.training.base_module import BaseModule
from zoo.training.callbacks.elections import ProfileElections
from zoo.training.loaders import all_columns, columns_of, training_loader
from zoo.training.ratings_data import RatingBatch, Ratings, RatingsData

_FIELDS = ("user", "item", "rating")
_UNKNOWN = -1


class FactorModule(BaseModule):
    """Biased matrix factorisation. Call it on users' and items' names for predicted ratings.

    It logs the held-out RMSE beside each rule's election metrics.

    Args:
        kind: `nmf` keeps the factors from going negative.
        rank: the number of factors.
        penalty: on the factors' squares, for each rating.
        learning_rate: Adam's.
        rules: the voting rules, as plugins.
        k: how many items to elect.
        candidates: how many of the most rated items stand.

    Examples:
        >>> from lightning import Trainer
        >>> from zoo.simulation import simulate_ratings
        >>> module = FactorModule(rank=4, rules=["stv"])
        >>> trainer = Trainer(max_epochs=2)
        >>> trainer.fit(module, RatingsData(simulate_ratings()))
        >>> module(["u1", "u2"], ["i7", "i7"]).shape
        torch.Size([2])
    """

    monitor = "preferences/rmse"
    data_class = RatingsData
    mean: Tensor

    def __init__(
        self,
        kind: Literal["svd", "nmf"] = "svd",
        rank: int = 32,
        penalty: float = 0.1,
        learning_rate: float = 0.01,
        rules: Sequence[registry.Spec] = ("weighted", "plurality:among=all", "stv"),
        k: int = 10,
        candidates: int = 1000,
    ) -> None:
        super().__init__()
        self.save_hyperparameters()
        self.kind, self.rank, self.penalty, self.learning_rate = kind, rank, penalty, learning_rate
        self.k, self.candidates = k, candidates
        self.elections = ProfileElections(rules, k)
        # A row for each user and item, once a fit has seen them. Column 0 is the bias.
        self.users = nn.Parameter(torch.zeros(0, 1 + rank))
        self.items = nn.Parameter(torch.zeros(0, 1 + rank))
        self.register_buffer("mean", torch.tensor(0.0))
        resize_on_load(self)
        self._user_rows: dict[str, int] = {}
        self._item_rows: dict[str, int] = {}
        self._split: dict[str, Any] | None = None  # of the data that it was trained on
        self._known: Ratings | None = None  # the training ratings, which are the users' own votes
        self._errors: list[tuple[Tensor, Tensor]] = []

    @torch.no_grad()
    def forward(self, users: Sequence[str], items: Sequence[str]) -> Tensor:
        """A rating for each pair. A user or item that training did not see adds nothing to it."""
        if not self._user_rows:
            raise ZooError("This model knows no users by name. Fit it first.")
        return self._predict(self._indexed(users, items).to(self.device))[0].cpu()

    def setup(self, stage: str) -> None:
        super().setup(stage)
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        if stage != "fit":
            self._known = getattr(data, "train_set", self._known)
            return
        self._known = known = _training_ratings(training_loader(self.trainer))
        self._split = getattr(data, "split", None)
        if not self._has_names_of(known):
            self._name_rows(known.users, known.items)
            for factors, names in ((self.users, known.users), (self.items, known.items)):
                factors.data = 0.1 * torch.rand(len(names), 1 + self.rank).to(factors)
                factors.grad = None
        self.mean.fill_(known.columns.rating.double().mean())

    def configure_optimizers(self) -> Any:
        return self.adam(self.learning_rate)

    def default_callbacks(self) -> list[Callback]:
        return [self.elections]

    def on_before_batch_transfer(self, batch: Any, dataloader_idx: int) -> RatingBatch:
        """A plain loader gives (user, item, rating) tuples, or dicts with those keys."""
        if isinstance(batch, RatingBatch):
            return batch
        columns = columns_of(batch, _FIELDS)
        users, items = self._indexed(columns["user"], columns["item"])
        ratings = torch.tensor(columns.get("rating", [torch.nan] * len(users))).float()
        return RatingBatch(torch.full_like(users, _UNKNOWN), users, items, ratings)

    def training_step(self, batch: RatingBatch, batch_idx: int = 0) -> Tensor:
        predicted, size = self._predict((batch.user, batch.item))
        loss = ((predicted - batch.rating).square() + self.penalty * size).mean()
        self.log("loss/ratings", loss, batch_size=len(predicted))
        return loss

    def optimizer_step(self, *arguments: Any, **options: Any) -> None:
        super().optimizer_step(*arguments, **options)
        if self.kind == "nmf":
            for factors in (self.users, self.items):
                factors.data[:, 1:].clamp_(min=0)

    def on_validation_start(self) -> None:
        """The ratings must be numbered as in training, and those held out must not be in it."""
        if self._known is not None and not self._has_names_of(self._known):
            raise ZooError("These ratings have other users or items than the model. Fit it again.")
        split = getattr(self.trainer.datamodule, "split", None)  # type: ignore[attr-defined]
        if split and self._split and split != self._split:
            raise ZooError(
                f"The model was trained with {self._split}, so {split} would hold out ratings that "
                "it has seen. Keep the split, or fit it again."
            )
        super().on_validation_start()

    def validation_step(self, batch: RatingBatch, batch_idx: int = 0) -> None:
        errors = self.predict_step(batch) - batch.rating
        self._errors.append((batch.number.cpu(), errors.cpu()))

    def on_validation_epoch_end(self) -> None:
        parts = [part for process in all_gather(self._errors) for part in process]
        numbers, errors = (torch.cat(column).numpy() for column in zip(*parts))
        self._errors = []
        if numbers.min() != _UNKNOWN:  # a distributed sampler repeats rows; count each once
            errors = errors[np.unique(numbers, return_index=True)[1]]
        self.log_dict({self.monitor: np.sqrt(np.mean(errors**2)), "ratings": float(len(errors))})

    on_test_start, test_step = on_validation_start, validation_step
    on_test_epoch_end = on_validation_epoch_end

    def predict_step(self, batch: RatingBatch, batch_idx: int = 0) -> Tensor:
        return self._predict((batch.user, batch.item))[0]

    def factors(self) -> dict[str, np.ndarray]:
        """The arrays of `factors.npz`. A dot product of a voter and an item is a rating."""
        users, items = (side.detach().cpu().numpy().copy() for side in (self.users, self.items))
        users[:, 0] += float(self.mean)
        arrays = {
            "voters": np.insert(users, 1, 1, axis=1),
            "items": np.insert(items, 0, 1, axis=1),
            "voter_names": np.array(list(self._user_rows)),
            "names": np.array(list(self._item_rows)),
            "seats": np.array(self.k),
        }
        if self._known is not None:
            _, user, item, rating = (column.numpy() for column in self._known.columns)
            by_popularity = np.argsort(-np.bincount(item, minlength=len(items)), kind="stable")
            arrays["own_votes"] = np.column_stack([user, item, rating])
            arrays["withdrawn"] = np.sort(by_popularity[self.candidates :])
        return arrays

    def profile(self) -> Profile:
        """The election that `zoo elect` holds on the saved factors: among the most rated items,
        with each user's training ratings at the head of their ballot."""
        file = ballots_of(self.factors())
        return file.profile.only(~np.isin(np.arange(len(self.items)), file.withdrawn))

    def save(self, folder: Path) -> None:
        np.savez(folder / FACTORS, **self.factors())  # type: ignore[arg-type]

    def get_extra_state(self) -> dict[str, Any]:
        return {"users": [*self._user_rows], "items": [*self._item_rows], "split": self._split}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self._name_rows(state["users"], state["items"])
        self._split = state["split"]

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        state = checkpoint["state_dict"]
        if "_extra_state" not in state:  # format 1 left the names to the data
            state["_extra_state"] = {"users": [], "items": [], "split": None}
            known, sizes = self._known, (len(state["users"]), len(state["items"]))
            if known is not None and (len(known.users), len(known.items)) == sizes:
                state["_extra_state"] |= {"users": known.users, "items": known.items}

    def _name_rows(self, users: list[str], items: list[str]) -> None:
        self._user_rows = {name: row for row, name in enumerate(users)}
        self._item_rows = {name: row for row, name in enumerate(items)}

    def _has_names_of(self, ratings: Ratings) -> bool:
        return (ratings.users, ratings.items) == ([*self._user_rows], [*self._item_rows])

    def _indexed(self, users: Sequence[Any], items: Sequence[Any]) -> Tensor:
        sides = ((users, self._user_rows), (items, self._item_rows))
        indexes = [[rows.get(str(name), _UNKNOWN) for name in names] for names, rows in sides]
        return torch.tensor(indexes, dtype=torch.long)

    def _predict(self, indexes: Any) -> tuple[Tensor, Tensor]:
        """The ratings of users' and items' rows, and the squared size of their factors."""
        users, items = (
            nn.functional.embedding(rows.clamp(min=0), factors) * (rows != _UNKNOWN)[:, None]
            for rows, factors in zip(indexes, (self.users, self.items))
        )
        predicted = self.mean + users[:, 0] + items[:, 0] + (users * items)[:, 1:].sum(dim=1)
        return predicted, (users.square() + items.square()).sum(dim=1)


def _training_ratings(loader: Any) -> Ratings:
    if isinstance(ratings := getattr(getattr(loader, "dataset", None), "examples", None), Ratings):
        return ratings
    table = pl.DataFrame(all_columns(loader, _FIELDS, needed=3), strict=False)
    table = table.with_columns(pl.col("user", "item").cast(pl.String))
    table = table.unique(["user", "item"], keep="last", maintain_order=True)
    return Ratings(table, table["user"].unique().sort(), table["item"].unique().sort())
