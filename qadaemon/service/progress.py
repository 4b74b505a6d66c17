"""How long work reports its progress."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias, TypeVar

T = TypeVar("T")

Progress: TypeAlias = Callable[[str, int, int], None]
"""Called with the name of a stage, how many of its steps are done, and how many there are."""


def tracked(items: Sequence[T], stage: str, progress: Progress | None) -> Iterator[T]:
    """The items, with a report before the first and after each."""
    for done, item in enumerate(items):
        if progress:
            progress(stage, done, len(items))
        yield item
    if progress and items:
        progress(stage, len(items), len(items))
