"""Words for whatever stopped one session's analysis, so that the others can go on."""

import logging

from qadaemon.errors import QAError

log = logging.getLogger(__name__)


def explained(error: BaseException) -> str:
    """The reason to show. A fault of our own is logged in full."""
    if isinstance(error, QAError):
        return str(error)
    log.error("A fault in the analysis", exc_info=error)
    return f"qadaemon failed on it ({type(error).__name__}). The log has the details."
