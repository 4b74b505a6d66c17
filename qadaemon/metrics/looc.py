"""The leave-one-out covariance of Hoffbeck and Landgrebe, as in Tseng, Fan and Kupinski (2016), Eqs. 21 to 29."""

import numpy as np

from qadaemon.model.arrays import Floats

MIXTURES = 100


def class_covariances(samples: Floats) -> Floats:
    """Each class's sample covariance (Eq. 11), from samples shaped (..., sample, channel)."""
    deviations = samples - samples.mean(axis=-2, keepdims=True)
    return np.asarray(deviations.swapaxes(-1, -2) @ deviations / (samples.shape[-2] - 1))


def leave_one_out_covariance(samples: Floats, mixtures: Floats) -> Floats:
    """The mean over classes of each one's likeliest mixture of covariances.

    Parameters
    ----------
    samples
        (class, sample, channel).
    mixtures
        (mixture, 4): weights, summing to one, of diag Σ, Σ, S and diag S, where Σ is a class's own covariance and S
        the mean over classes.
    """
    own = class_covariances(samples)
    best = mixtures[np.argmax(leave_one_out_likelihoods(samples, mixtures), axis=0)]
    parts = _parts(own, np.broadcast_to(own.mean(axis=0), own.shape))
    return np.asarray(np.einsum("cm,mcij->ij", best, parts) / len(samples))


def leave_one_out_likelihoods(samples: Floats, mixtures: Floats) -> Floats:
    """Eq. 23 up to a constant, shaped (mixture, class)."""
    classes, count, channels = samples.shape
    deviations = samples - samples.mean(axis=1, keepdims=True)
    # In units of each channel's SD the diagonal terms keep every mixture well enough conditioned for float32.
    deviations = deviations / deviations.std(axis=(0, 1))
    own = class_covariances(deviations)[:, None]
    outer = deviations[..., None] * deviations[..., None, :]
    without = ((count - 1) * own - count / (count - 1) * outer) / (count - 2)
    parts = _parts(without, own.mean(axis=0) + (without - own) / classes)
    left_out = np.broadcast_to((deviations * count / (count - 1))[:, :, None], (4, classes, count, 1, channels))
    bordered = np.concatenate([parts, left_out], axis=3).transpose(1, 4, 3, 0, 2).astype(np.float32, order="C")
    weights = mixtures.astype(np.float32)
    return np.stack([_log_likelihoods(each, weights).mean(axis=1) for each in bordered], axis=1)


def _parts(own: Floats, common: Floats) -> Floats:
    diagonal = np.eye(own.shape[-1])
    return np.stack([own * diagonal, own, common, common * diagonal])


def _log_likelihoods(bordered: Floats, weights: Floats) -> Floats:
    """Gaussian log-likelihoods, shaped (mixture, sample), from parts shaped (column, row, 4, sample).

    The last row holds the left-out sample, which Cholesky's elimination whitens along the way. It runs on thousands
    of small matrices at once, one column at a time, which is many times faster than LAPACK on each.
    """
    channels, rows, _, count = bordered.shape
    factor = np.empty((channels, rows, len(weights) * count), dtype=np.float32)
    for j in range(channels):
        column = factor[j, j:]
        np.matmul(weights, bordered[j, j:], out=column.reshape(rows - j, len(weights), count))
        column -= np.einsum("kib,kb->ib", factor[:j, j:], factor[:j, j])
        column[0] = np.maximum(column[0], 1e-7)
        column *= 1 / np.sqrt(column[0])
    pivots, whitened = factor[np.arange(channels), np.arange(channels)], factor[:, -1]
    return np.asarray(-np.log(pivots.prod(axis=0)) - 0.5 * (whitened**2).sum(axis=0)).reshape(len(weights), count)
