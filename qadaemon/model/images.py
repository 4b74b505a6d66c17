"""A stack of images that stay where they are in memory."""

from collections.abc import Iterable, Iterator
from typing import Self

import numpy as np

from qadaemon.model.arrays import Floats, Ints, Mask


class Images:
    """Slices of several scans, indexed like an array shaped (image, row, column). Only what is asked for is copied.

    >>> images = Images(np.arange(12.0).reshape(3, 2, 2))
    >>> images.only(slice(1, 3))[:, 0:1, 1:2].ravel(), images.mean()[0]
    (array([5., 9.]), array([4., 5.]))
    """

    def __init__(self, images: Iterable[Floats]) -> None:
        self._images = list(images)

    def __len__(self) -> int:
        return len(self._images)

    def __iter__(self) -> Iterator[Floats]:
        return iter(self._images)

    def __getitem__(self, key: int | slice | Ints | Mask | tuple[slice | Ints, slice, slice]) -> Floats:
        if isinstance(key, int | np.integer):
            return self._images[key]
        chosen, region = (key[0], key[1:]) if isinstance(key, tuple) else (key, ())
        return np.array([image[region] for image in self.only(chosen)])

    def only(self, chosen: slice | Ints | Mask) -> Self:
        """Some of the images, without a copy."""
        return type(self)(self._images[index] for index in np.arange(len(self))[chosen])

    def mean(self) -> Floats:
        """The mean image."""
        total = self._images[0].copy()
        for image in self._images[1:]:
            total += image
        return total / len(self)
