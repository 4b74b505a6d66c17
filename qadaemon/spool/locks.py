"""Who is at work in a data folder. The system frees a lock when its holder dies, however it dies."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TypeAlias

from filelock import FileLock, Timeout

from qadaemon.errors import StorageError

Holder: TypeAlias = Literal["daemon", "command"]
"""The one daemon, and the one command that is importing or analysing."""


def require_owner(data: Path) -> None:
    """Keep root from leaving files in another user's data folder, which that user's daemon could not open."""
    if sys.platform != "win32" and os.geteuid() == 0 and (uid := data.stat().st_uid):
        raise StorageError(
            f"{data} belongs to another user, who could not open the files that root would leave there. "
            f"Run this as that user: sudo -u '#{uid}' ..."
        )


@contextmanager
def holding(data: Path, holder: Holder, wait_s: float) -> Iterator[bool]:
    """Take a lock if it comes free in time, and say whether it did. A negative wait has no end."""
    require_owner(data)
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
