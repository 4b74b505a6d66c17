"""Sends images as a console would."""

from collections import deque
from collections.abc import Iterable

from pydicom import Dataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian
from pynetdicom.ae import ApplicationEntity

from qadaemon.errors import StorageError

_ATTEMPTS = 3
_PATIENCE_S = 5


def send_images(datasets: Iterable[Dataset], host: str, port: int, *, called_ae: str) -> None:
    """C-STORE classic CT images. One that gets no answer is sent again, on a new association.

    In a busy process, pynetdicom's own reactor thread can take an answer that the sender is waiting for.
    """
    entity = ApplicationEntity("SIMULATOR")
    entity.dimse_timeout = _PATIENCE_S
    entity.add_requested_context(CTImageStorage, ExplicitVRLittleEndian)
    unanswered = deque(datasets)
    for _ in range(_ATTEMPTS):
        association = entity.associate(host, port, ae_title=called_ae)
        try:
            while unanswered and association.is_established:
                if (status := association.send_c_store(unanswered[0]).get("Status")) is None:
                    break
                if status:
                    raise StorageError(f"The listener on port {port} refused an image with status {status:04X}.")
                unanswered.popleft()
        finally:
            association.release()
        if not unanswered:
            return
    raise StorageError(f"The listener on port {port} does not answer.")
