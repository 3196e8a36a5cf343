"""Work split over threads, and sums taken over the processes of torch.distributed."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

In = TypeVar("In")
Out = TypeVar("Out")


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Keyed on the process too, because threads do not survive a fork."""
    return ThreadPoolExecutor(threads)


def thread_count() -> int:
    """As many threads as BLAS may use, so OMP_NUM_THREADS and threadpoolctl govern both."""
    return min((library.num_threads for library in _blas().lib_controllers), default=1)


def map_threads(work: Callable[[In], Out], jobs: Iterable[In]) -> Iterator[Out]:
    """`map` over threads, running only a little ahead so that memory stays bounded.

    Args:
        work: a function that releases the GIL, as NumPy's do.
        jobs: its arguments.

    Returns:
        Its results, in order.

    Examples:
        >>> list(map_threads(abs, [-1, 2, -3]))
        [1, 2, 3]
    """
    jobs = list(jobs)
    threads = thread_count() if len(jobs) > 1 else 1
    if threads == 1:
        yield from map(work, jobs)
        return
    pending: deque[Future[Out]] = deque()
    with _blas().limit(limits=1):
        for job in jobs:
            pending.append(_pool(threads, os.getpid()).submit(work, job))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def slices(length: int, size: int) -> list[slice]:
    """Cut a range into blocks.

    Args:
        length: of the range.
        size: of each block but the last.

    Returns:
        A slice for each block.

    Examples:
        >>> slices(5, 3)
        [slice(0, 3, None), slice(3, 5, None)]
    """
    size = max(size, 1)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def process_rank() -> tuple[int, int]:
    """This process's rank and the number of processes; never imports torch."""
    distributed = sys.modules.get("torch.distributed")
    if distributed is None or not distributed.is_initialized():
        return 0, 1
    return distributed.get_rank(), distributed.get_world_size()


def own_share(length: int) -> slice:
    """This process's part of that many rows."""
    rank, processes = process_rank()
    return slice(length * rank // processes, length * (rank + 1) // processes)


def all_sum(values: NDArray[np.int64]) -> NDArray[np.int64]:
    """Integers only: their sum is the same in any order."""
    import torch
    import torch.distributed as distributed

    tensor = torch.tensor(values, device="cuda" if distributed.get_backend() == "nccl" else "cpu")
    distributed.all_reduce(tensor)
    return tensor.cpu().numpy()


def all_gather(value: Any) -> list[Any]:
    """Every process's value, by rank."""
    _, processes = process_rank()
    if processes == 1:
        return [value]
    import torch.distributed as distributed

    gathered = [None] * processes
    distributed.all_gather_object(gathered, value)
    return gathered
