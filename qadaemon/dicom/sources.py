"""Finds the files in paths, folders and zips."""

import os
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Self

from qadaemon.dicom import limits
from qadaemon.dicom.clean import CleanImage, clean_images
from qadaemon.dicom.parse import SNIFF_BYTES, parse_file, require_dicom
from qadaemon.errors import InputError

_READ_ERRORS = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True, slots=True)
class Source:
    """A file, on disk or in a zip. Its name may hold a patient's, so it is for the user's screen alone."""

    name: str
    size: int
    open: Callable[[], IO[bytes]]
    zipped: bool = False

    def images(self) -> list[CleanImage]:
        """Its axial images, or an InputError that says why there are none."""
        return clean_images(*parse_file(self.read()))

    def read(self) -> bytes:
        """Its content, unless that is plainly no DICOM."""
        try:
            with self.open() as stream:
                require_dicom(head := stream.read(SNIFF_BYTES))
                if self.size > limits.MAX_OBJECT_BYTES:
                    raise InputError(f"The file is over the limit of {limits.MAX_OBJECT_BYTES >> 20:,} MiB.")
                return head + stream.read(self.size)
        except _READ_ERRORS as error:
            cause = getattr(error, "strerror", None) or "it is damaged or encrypted"
            raise InputError(f"The file cannot be read: {cause}.") from None


class Sources:
    """The files under some paths, in order of name. They can be read until this is closed."""

    def __init__(self, paths: Iterable[Path | str], leave_out: Sequence[Path] = ()) -> None:
        self._open_zip: zipfile.ZipFile | None = None
        roots = [Path(path) for path in paths]
        for root in roots:
            if not root.exists():
                raise InputError(f"{root} does not exist.")
        self.files = [each for root in roots for path in files_under(root, leave_out) for each in self._sources(path)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._open_zip:
            self._open_zip.close()

    def _sources(self, path: Path) -> list[Source]:
        try:
            with path.open("rb") as stream:
                is_zip = stream.read(4) == b"PK\x03\x04"
            if not is_zip:
                return [Source(str(path), path.stat().st_size, lambda: path.open("rb"))]
            members = [member for member in self._zip(path).infolist() if not member.is_dir()]
            if sum(member.file_size for member in members) > limits.expansion_limit(path.stat().st_size):
                return [_refused(path, "The zip unpacks to far more than any set of CT images.")]
            if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
                return [_refused(path, "The zip uses a compression method other than deflate. Unpack it first.")]
        except (*_READ_ERRORS, ValueError) as error:
            return [_refused(path, f"The file cannot be read: {getattr(error, 'strerror', None) or 'a damaged zip'}.")]
        members.sort(key=lambda member: member.filename)
        return [
            Source(f"{path}/{m.filename}", m.file_size, partial(self._member, path, m), zipped=True) for m in members
        ]

    def _member(self, path: Path, member: zipfile.ZipInfo) -> IO[bytes]:
        return self._zip(path).open(member)

    def _zip(self, path: Path) -> zipfile.ZipFile:
        # One at a time: an archive of daily scans holds more zips than a process may keep open.
        if self._open_zip is None or self._open_zip.filename != str(path):
            self.__exit__()
            self._open_zip = None
            self._open_zip = zipfile.ZipFile(path)
        return self._open_zip


def files_under(root: Path, leave_out: Sequence[Path] = ()) -> Iterator[Path]:
    """The regular files at or under a path, in order of name. Links are followed, but into no folder twice."""
    if root.is_file():
        yield root
    seen = {folder.resolve() for folder in leave_out}
    for folder, subfolders, names in os.walk(root, followlinks=True):
        if (real := Path(folder).resolve()) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders.sort()
        yield from filter(os.path.isfile, (Path(folder, name) for name in sorted(names)))


def _refused(path: Path, reason: str) -> Source:
    def refuse() -> IO[bytes]:
        raise InputError(reason)

    return Source(str(path), 0, refuse)
