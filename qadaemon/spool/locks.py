"""Who is at work in a data folder. The system frees a lock when its holder dies, however it dies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TypeAlias

from filelock import FileLock, Timeout

Holder: TypeAlias = Literal["daemon", "command"]
"""The one daemon, and the one command that is importing or analysing."""


@contextmanager
def holding(data: Path, holder: Holder, wait_s: float) -> Iterator[bool]:
    """Take a lock if it comes free in time, and say whether it did. A negative wait has no end."""
    lock = FileLock(data / f"{holder}.lock", mode=0o600, thread_local=False)
    try:
        lock.acquire(timeout=wait_s)
        held = True
    except Timeout:
        held = False
    try:
        yield held
    finally:
        lock.release()


def is_held(data: Path, holder: Holder) -> bool:
    """Whether someone holds a lock just now."""
    with holding(data, holder, 0) as held:
        return not held
