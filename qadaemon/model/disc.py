"""The image that a rod is expected to leave."""

import math

import numpy as np
from scipy.special import chndtr

from qadaemon.model.arrays import Floats

USUAL_TTF50_PER_MM = 0.4
"""That of a standard body kernel, assumed until the images tell better."""


def blurred_disc(dx_mm: Floats, dy_mm: Floats, diameter_mm: float, ttf50_per_mm: float = USUAL_TTF50_PER_MM) -> Floats:
    """A disc of unit contrast seen through a Gaussian TTF, at column and row offsets from its centre.

    Each value is the chance that a Gaussian step from that pixel lands in the disc.

    >>> blurred_disc(np.array([0.0, 50.0, 60.0]), np.zeros(1), 100).round(2)
    array([[1. , 0.5, 0. ]], dtype=float32)
    """
    sd_mm = math.sqrt(math.log(4)) / (2 * math.pi * ttf50_per_mm)
    knots_mm = np.linspace(max(diameter_mm / 2 - 5 * sd_mm, 0), diameter_mm / 2 + 5 * sd_mm, 81)
    chance = chndtr((diameter_mm / 2 / sd_mm) ** 2, 2, (knots_mm / sd_mm) ** 2)
    image = np.zeros((len(dy_mm), len(dx_mm)), dtype=np.float32)
    near = np.ix_(np.abs(dy_mm) < knots_mm[-1], np.abs(dx_mm) < knots_mm[-1])
    image[near] = np.interp(np.hypot(dy_mm[near[0]], dx_mm[near[1]]), knots_mm, chance)
    return image
