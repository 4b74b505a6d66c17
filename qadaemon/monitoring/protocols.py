"""Tells a mistaken protocol from one of the several that a site uses on purpose."""

from collections.abc import Iterable

from qadaemon.model.acquisition import Protocol

REGULAR = 3
"""A protocol is in regular use once it has this many sessions."""


def wrong_protocol(protocol: Protocol, usual: Iterable[Protocol]) -> str:
    """Name each setting that differs from the nearest of the usual protocols; empty when there are none.

    >>> wrong_protocol(Protocol(kv=100, fov_mm=250, matrix=512), [Protocol(kv=120, fov_mm=250, matrix=512)])
    'Not the usual protocol: tube voltage 100 kV, not 120 kV.'
    """
    differences = min((protocol.differences(other) for other in usual), key=len, default=())
    return f"Not the usual protocol: {'; '.join(differences)}." if differences else ""
