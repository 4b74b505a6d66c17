"""Tells the slices that hold rods from the uniform ones, from each image's evidence for the whole layout."""

from collections.abc import Iterator

import numpy as np

from qadaemon.model.arrays import Floats, Mask

_END_COST = 5.0
"""The log-likelihood that an end of the rods must gain. Without it, slices would be dropped for their noise."""
_PROTOCOL_SLICES = 10


def slabs(z_mm: Floats, images: Mask) -> Iterator[Mask]:
    """The chosen images together, then overlapping halves, quarters and so on, down to about 5 mm."""
    yield images
    first_mm, span_mm = z_mm[images].min(), np.ptp(z_mm[images])
    parts = 2
    while parts <= min(len(np.unique(z_mm[images])), float(span_mm) / 4, 8):
        for start in np.arange(2 * parts - 1) / 2:
            slab = images & (np.abs(z_mm - first_mm - (start + 0.5) * span_mm / parts) <= span_mm / parts / 2 + 1e-6)
            if slab.any():
                yield slab
        parts *= 2


def rod_run(z_mm: Floats, gains: Floats, gain: float, sd: float) -> tuple[float, float]:
    """The first and last z of the likeliest unbroken run of rods.

    Each image has a measured gain, with the given SD, about ``gain`` where there are rods and about zero elsewhere.
    """
    positions_mm, position = np.unique(z_mm, return_inverse=True)
    for _ in range(2):
        evidence = np.concatenate([[0], np.cumsum(np.bincount(position, gain * (gains - gain / 2) / sd**2))])
        before, through = evidence[:-1].copy(), evidence[1:].copy()
        before[1:] += _END_COST
        through[:-1] -= _END_COST
        last = int(np.argmax(through - np.minimum.accumulate(before)))
        first = int(np.argmin(before[: last + 1]))
        gain = float(gains[(position >= first) & (position <= last)].mean())
    return float(positions_mm[first]), float(positions_mm[last])


def whole_slices(z_mm: Floats, gains: Floats, run_mm: tuple[float, float], sd: float, thickness_mm: float) -> Mask:
    """The images of the run, less those at its ends that the rods may fill only in part.

    Where the rods end within the scan, the last slice goes unseen if the protocol can spare it. Otherwise an end
    slice goes only if it is measurably fainter than the rest.
    """
    kept = (z_mm >= run_mm[0]) & (z_mm <= run_mm[1])
    for end_mm, ends_inside in ((run_mm[0], z_mm.min() < run_mm[0]), (run_mm[1], z_mm.max() > run_mm[1])):
        end = kept & (np.abs(z_mm - end_mm) < max(0.99 * thickness_mm, 0.01))
        rest = kept & ~end
        if not (end.any() and rest.any()):
            continue
        error = sd * np.sqrt(1 / end.sum() + 1 / rest.sum())
        fainter = gains[end].mean() < 0.95 * gains[rest].mean() - (2 if ends_inside else 3.5) * error
        if fainter or (ends_inside and len(np.unique(z_mm[rest].round(1))) >= _PROTOCOL_SLICES):
            kept = rest
    return kept
