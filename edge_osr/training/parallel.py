"""Long offline work: on all cores, with a progress bar once it has taken a moment."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_limits
from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def with_progress(items: Iterable[Item], doing: str, total: int | None = None) -> Iterable[Item]:
    """The bar is drawn on a terminal only."""
    bar: Iterable[Item] = tqdm(items, doing, total, leave=False, delay=0.5, disable=None, unit="")
    return bar


def map_on_cores(
    work: Callable[[Item], Result], items: Sequence[Item], doing: str, most: int = CORES
) -> list[Result]:
    """For work that releases the GIL. BLAS is held to one thread meanwhile, so that cores are not overbooked."""
    if len(items) < 2:
        return [work(item) for item in items]
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(min(CORES, most)) as pool:
        return list(with_progress(pool.map(work, items), doing, len(items)))
