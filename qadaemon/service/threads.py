"""Keeps the linear-algebra library from competing with the analysis's own threads."""

from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits


@contextmanager
def on_one_blas_thread() -> Iterator[None]:
    """Our matrices are too small to gain from more. On a busy machine its waiting threads double the time."""
    with threadpool_limits(1):
        yield
