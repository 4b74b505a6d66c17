from contextlib import contextmanager

import pytest
from pydicom.uid import CTImageStorage
from pynetdicom import AE, evt

from qadaemon.dicom.send import send_images
from qadaemon.errors import StorageError
from tests.dicom.samples import water


@contextmanager
def peer(on_store):
    entity = AE()
    entity.add_supported_context(CTImageStorage)
    server = entity.start_server(("127.0.0.1", 0), block=False, evt_handlers=[(evt.EVT_C_STORE, on_store)])
    try:
        yield server.server_address[1]
    finally:
        server.shutdown()


def test_a_refusal_is_not_sent_again_and_names_its_status():
    seen = []

    with peer(lambda event: seen.append(event) or 0xA700) as port, pytest.raises(StorageError, match="A700"):
        send_images(water(scans=1, slices=2), "127.0.0.1", port, called_ae="ANY")

    assert len(seen) == 1


def test_an_unanswered_image_is_sent_again():
    seen = []

    def hang_up_once(event):
        seen.append(event.dataset.InstanceNumber)
        if len(seen) == 2:
            event.assoc.abort()
        return 0

    with peer(hang_up_once) as port:
        send_images(water(scans=1, slices=3), "127.0.0.1", port, called_ae="ANY")

    assert seen == [1, 2, 2, 3]
