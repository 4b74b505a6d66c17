"""Sends images as a console would."""

from collections.abc import Iterable

from pydicom import Dataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian
from pynetdicom.ae import ApplicationEntity

from qadaemon.errors import StorageError


def send_images(datasets: Iterable[Dataset], host: str, port: int, *, called_ae: str) -> None:
    """C-STORE classic CT images over one association."""
    entity = ApplicationEntity("SIMULATOR")
    entity.add_requested_context(CTImageStorage, ExplicitVRLittleEndian)
    association = entity.associate(host, port, ae_title=called_ae)
    try:
        for dataset in datasets:
            if not association.is_established or association.send_c_store(dataset).get("Status") != 0:
                raise StorageError(f"The listener on port {port} did not take an image.")
    finally:
        association.release()
