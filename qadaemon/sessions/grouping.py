"""Sorts images into scans and batches by their headers. The order in which they came plays no part.

A *batch* is the images of one session. No single tag names a scan on every make, so scans are told apart by what
defines a repeat: a table position that comes round again.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from statistics import median_low
from typing import TypeAlias, TypeVar

from qadaemon.model.acquisition import Protocol
from qadaemon.model.image import ImageHeader

T = TypeVar("T")
Images: TypeAlias = list[ImageHeader]

SESSION_GAP = timedelta(minutes=30)
UNNAMED_MODULATION = "automatic mA"
_SLICE_GAP = timedelta(minutes=2)
_CURRENT_JITTER = 0.02


def batches_of(images: Iterable[ImageHeader]) -> list[Images]:
    """Every image in exactly one batch, with the batches in order of acquisition."""
    batches = []
    for alike in grouped(sorted(images, key=_order), lambda image: (image.common, image.role)):
        for visit in runs_of(alike, lambda image: image.acquired_at):
            for same_dose in _by_current(scans_of(visit)):
                batches += runs_of(same_dose, lambda image: image.acquired_at)
    return sorted((sorted(batch, key=_order) for batch in batches), key=lambda batch: _order(batch[0]))


def scans_of(images: Iterable[ImageHeader]) -> list[Images]:
    """The independent acquisitions among images of one protocol, in order of time, each in order of z."""
    ordered = sorted(images, key=_order)
    series_sizes = Counter(image.series_uid for image in ordered)
    pieces = [
        piece
        for acquisition in grouped(ordered, lambda image: (image.series_uid, image.acquisition))
        for piece in _passes(acquisition)
    ]
    # Pieces of one series can make up a scan, and so can series of one slice each.
    families = grouped(
        sorted(pieces, key=lambda piece: _order(piece[0])),
        lambda piece: piece[0].series_uid if series_sizes[piece[0].series_uid] > 1 else None,
    )
    scans = [scan for family in families for scan in _joined(family)]
    return [sorted(scan, key=lambda image: image.z_mm) for scan in sorted(scans, key=lambda scan: _order(scan[0]))]


def without_copies(images: Sequence[ImageHeader]) -> Images:
    """One of each image that was copied under new UIDs, taken from the most complete copy of its series."""
    sizes = Counter(image.series_uid for image in images)
    preferred = sorted(images, key=lambda image: (-sizes[image.series_uid], image.series_uid, _order(image)))
    return [copies[0] for copies in grouped(preferred, lambda image: (image.digest, image.z_mm))]


def protocol_of(scans: Sequence[Images]) -> Protocol:
    """The protocol of a batch's scans, with the tube current if that was a setting."""
    protocol = scans[0][0].common.protocol
    if protocol.modulation or any(map(_is_modulated, scans)):
        return replace(protocol, modulation=protocol.modulation or UNNAMED_MODULATION)
    currents_ma = [current for current in map(_current_ma, scans) if current]
    return replace(protocol, tube_current_ma=median_low(currents_ma) if currents_ma else None)


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """Items with equal keys, in the order in which they came."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def runs_of(items: Iterable[T], time_of: Callable[[T], datetime]) -> list[list[T]]:
    """Items in order of time, split wherever the gap is too long for one session."""
    runs: list[list[T]] = []
    for item in sorted(items, key=time_of):
        if not runs or time_of(item) - time_of(runs[-1][-1]) > SESSION_GAP:
            runs.append([])
        runs[-1].append(item)
    return runs


def _order(image: ImageHeader) -> tuple[datetime, int, float, str, str, str]:
    return image.acquired_at, image.instance, image.z_mm, image.digest, image.series_uid, image.id


def _passes(acquisition: Images) -> list[Images]:
    """Split what the tags call one acquisition, if it visits a position twice: by time, then by turn."""
    if len({image.z_mm for image in acquisition}) == len(acquisition):
        return [acquisition]
    turns: Counter[Hashable] = Counter()

    def time_and_turn(image: ImageHeader) -> Hashable:
        turns[image.acquired_at, image.z_mm] += 1
        return image.acquired_at, turns[image.acquired_at, image.z_mm]

    return grouped(acquisition, time_and_turn)


def _joined(pieces: Sequence[Images]) -> list[Images]:
    """Add each piece to the newest scan that has not been where it is."""
    scans: list[Images] = []
    places: list[set[int]] = []
    for piece in pieces:
        # Repeats land within a fraction of a slice of each other, and neighbouring slices further apart.
        step_mm = max(piece[0].common.protocol.thickness_mm or 1.0, 0.4) / 20
        low, high = (round(end(image.z_mm for image in piece) / step_mm) for end in (min, max))
        index = next(
            (
                index
                for index in reversed(range(max(len(scans) - 100, 0), len(scans)))
                if places[index].isdisjoint(_span(low - 1, high + 1)) and _continues(scans[index], piece)
            ),
            len(scans),
        )
        if index == len(scans):
            scans.append([])
            places.append(set())
        scans[index] += piece
        places[index].update(_span(low, high))
    return scans


def _span(low: int, high: int) -> range:
    # No table travels further, and a header that says otherwise must not cost memory.
    return range(low, min(high, low + 200_000) + 1)


def _continues(scan: Images, piece: Images) -> bool:
    return scan[-1].series_uid == piece[0].series_uid or piece[0].acquired_at - scan[-1].acquired_at <= _SLICE_GAP


def _current_ma(scan: Images) -> float:
    return median_low([image.current_ma for image in scan if image.current_ma] or [0.0])


def _is_modulated(scan: Images) -> bool:
    currents_ma = [image.current_ma for image in scan if image.current_ma] or [0.0]
    return bool(scan[0].common.protocol.modulation) or not _same_current(min(currents_ma), max(currents_ma))


def _same_current(low_ma: float, high_ma: float) -> bool:
    return high_ma - low_ma <= max(1, _CURRENT_JITTER * low_ma)


def _by_current(scans: Sequence[Images]) -> list[Images]:
    """The images of the modulated scans, then those of each fixed tube current."""
    groups = [[image for scan in scans if _is_modulated(scan) for image in scan]]
    lowest_ma = None
    for scan in sorted((scan for scan in scans if not _is_modulated(scan)), key=_current_ma):
        if lowest_ma is None or not _same_current(lowest_ma, _current_ma(scan)):
            lowest_ma = _current_ma(scan)
            groups.append([])
        groups[-1] += scan
    return groups
