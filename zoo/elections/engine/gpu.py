"""Voters' top items found on a GPU. Rows that rounding could have misordered go back to the CPU."""

from typing import Any

import torch

from zoo.elections.engine.arrays import Floats, Ints, Mask
from zoo.elections.engine.scoring import is_sparse
from zoo.errors import ZooError
from zoo.support.devices import announce, own_device
from zoo.support.parallel import slices

BLOCK_ENTRIES = 2**27


class Accelerator:
    def __init__(self, voters: Any, items: Floats, device: str) -> None:
        if is_sparse(voters):
            raise ZooError("Sparse factors are counted on the CPU. Leave out the device.")
        # The error bounds assume true float32; TF32 would break them.
        exact = torch.get_float32_matmul_precision() == "highest"
        dtype = torch.float32 if exact else torch.float64
        try:
            self.items = torch.as_tensor(items, dtype=dtype, device=own_device(device))
        except (AssertionError, RuntimeError) as error:
            raise ZooError(f"Cannot use the device {device!r} ({error}). Leave it out.") from None
        self.voters = torch.as_tensor(voters, dtype=dtype, device=self.items.device)
        announce(self.items.device)

    def top(self, rows: Ints, columns: Ints, bounds: Floats, out: Ints) -> Mask:
        """Fill `out`, and say which of its rows are unsure."""
        chosen, among, margins = (
            torch.as_tensor(array, device=self.items.device) for array in (rows, columns, bounds)
        )
        against = self.items[among].T
        tops, unsure = [], []
        with torch.autocast(self.items.device.type, enabled=False):
            for block in slices(len(rows), BLOCK_ENTRIES // len(columns)):
                scores = self.voters[chosen[block]] @ against
                best = scores.topk(min(out.shape[1] + 1, len(columns)))
                tops.append(among[best.indices[:, : out.shape[1]]].int())
                unsure.append((-best.values.diff() <= margins[block, None]).any(dim=1))
        out[:, : len(columns)] = torch.cat(tops).cpu().numpy()
        return torch.cat(unsure).cpu().numpy()
