"""Spares work when files are read twice: first for their headers, and for their pixels when their session comes."""

from dataclasses import replace

from qadaemon.dicom.clean import CleanImage, clean_images
from qadaemon.dicom.parse import parse_file
from qadaemon.dicom.sources import Source

_KEPT_BYTES = 64 << 20


class ImageCache:
    """The usual file ends in its plain pixels, so its tags are all that is kept. Others are kept whole while few."""

    def __init__(self) -> None:
        self._room = _KEPT_BYTES
        self._whole: dict[Source, list[CleanImage]] = {}
        self._tails: dict[Source, tuple[CleanImage, int]] = {}
        self._last: tuple[Source, list[CleanImage]] | None = None

    def first_read(self, source: Source) -> list[CleanImage]:
        """As `Source.images`."""
        data = source.read()
        images = clean_images(*parse_file(data))
        usual = len(images) == 1 and data.endswith(images[0].pixels)
        if (source.zipped or not usual) and len(data) <= self._room:
            self._room -= len(data)
            self._whole[source] = images
        elif usual:
            self._tails[source] = replace(images[0], pixels=b""), len(images[0].pixels)
        return images

    def second_read(self, source: Source) -> list[CleanImage]:
        """The same again. A file of many frames is asked for once a frame."""
        if source in self._tails:
            image, size = self._tails.pop(source)
            return [replace(image, pixels=source.read()[-size:])]
        if self._last is None or self._last[0] is not source:
            self._last = source, self._whole.pop(source, None) or source.images()
        return self._last[1]
