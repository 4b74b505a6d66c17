"""Runs array work on two cores. NumPy lets go of the interpreter while it computes, so threads suffice."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_AHEAD = 16


def in_parallel(function: Callable[[T], R], items: Iterable[T], threads: int = 2) -> Iterator[R]:
    """Like ``map``. The items are drawn in the caller's thread, and only a few ahead, so that they need not all exist.

    >>> list(in_parallel(abs, [-1, 2, -3]))
    [1, 2, 3]
    """
    pending: deque[Future[R]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > _AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
