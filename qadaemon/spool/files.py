"""Image files. One is durable in a *lane* before anything is said about it, and is shelved once it is indexed."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from qadaemon.model.session import Role

Lane: TypeAlias = Literal["incoming", "importing"]
"""The daemon owns the first, and whoever holds the command lock owns the second."""
IMAGES = "images"


@dataclass(frozen=True, slots=True, kw_only=True)
class Arrival:
    """A file in a lane. Its name carries what the image itself cannot."""

    path: Path
    name: str
    role: Role
    live: bool


@dataclass(frozen=True, slots=True)
class Spool:
    """The image files of one data folder."""

    data: Path

    def open_lane(self, lane: Lane) -> None:
        """Make a lane, and clear away files whose writing was cut short. Only its owner may."""
        (self.data / lane).mkdir(mode=0o700, exist_ok=True)
        (self.data / IMAGES).mkdir(mode=0o700, exist_ok=True)
        sync(self.data)
        for path in (self.data / lane).glob("*.part"):
            path.unlink()

    def put(self, lane: Lane, name: str, chunks: Iterable[bytes], *, role: Role, live: bool) -> Path:
        """Write a file that survives a power cut, or leave nothing."""
        partial = self.data / lane / f"{secrets.token_hex(8)}.part"
        path = partial.with_name(f"{name}.{role}.{'live' if live else 'quiet'}")
        try:
            with open(partial, "xb", opener=private_opener) as stream:
                stream.writelines(chunks)
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(path)
        except OSError:
            partial.unlink(missing_ok=True)
            raise
        sync(path.parent)
        return path

    def arrivals(self, lane: Lane) -> list[Arrival]:
        """The complete files in a lane."""
        named = ((path, path.name.split(".")) for path in (self.data / lane).glob("*"))
        return [
            Arrival(
                path=path,
                name=parts[0],
                role="reference" if parts[1] == "reference" else "routine",
                live=parts[2] == "live",
            )
            for path, parts in named
            if parts[2:] in (["live"], ["quiet"])
        ]

    def shelve(self, arrival: Arrival) -> None:
        """Move an indexed file to its place. Should the move be lost, the file is indexed again, to no effect."""
        self.path(arrival.name).parent.mkdir(mode=0o700, exist_ok=True)
        arrival.path.replace(self.path(arrival.name))

    def path(self, name: str) -> Path:
        """Where a shelved file is."""
        return self.data / IMAGES / name[:2] / f"{name}.dcm"

    def shelved(self) -> set[str]:
        """The names of all shelved files."""
        return {path.stem for path in (self.data / IMAGES).glob("*/*.dcm")}

    def unshelve(self, name: str, lane: Lane) -> None:
        """Have a file indexed afresh, as a routine image."""
        self.path(name).replace(self.data / lane / f"{name}.routine.quiet")

    def delete(self, names: Iterable[str]) -> None:
        """Remove shelved files, if they are there."""
        for name in names:
            self.path(name).unlink(missing_ok=True)

    def is_short_of(self, megabytes: int, fraction: float) -> bool:
        """Whether less is free than the smaller of an amount and a fraction of the disk."""
        usage = shutil.disk_usage(self.data)
        return usage.free < min(megabytes * 1e6, fraction * usage.total)


def private_opener(path: str, flags: int) -> int:
    """For `open`: a new file is its owner's alone."""
    return os.open(path, flags, 0o600)


def sync(path: Path) -> None:
    """Make a closed file, or a folder's entries, durable. Windows has no such call."""
    if sys.platform != "win32":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
