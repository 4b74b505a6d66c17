"""The DICOM listener: C-ECHO and C-STORE. Success is answered only once an image is on the disk."""

import logging
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from pydicom import Dataset, uid
from pynetdicom import AE, AllStoragePresentationContexts, _config, build_context, evt, register_uid
from pynetdicom.association import Association
from pynetdicom.service_class import StorageServiceClass
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from qadaemon import __version__
from qadaemon.daemon import wire
from qadaemon.dicom import limits
from qadaemon.dicom.clean import clean_images
from qadaemon.dicom.parse import NotForAnalysisError, UnusableImageError, parse_dataset, require_ct
from qadaemon.dicom.stored import IMPLEMENTATION_UID
from qadaemon.errors import ConfigError, InputError, StorageError
from qadaemon.model.session import Role
from qadaemon.service.intake.receiving import Endpoint, Reception, RefusedCaller
from qadaemon.settings.intake import ListenerSettings

log = logging.getLogger(__name__)

SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000
SIEMENS_NON_IMAGE = "1.3.12.2.1107.5.9.1"
_UNKNOWN_CALLER, _UNKNOWN_TITLE = 0x03, 0x07
_DIRECTORY_RECORDS = 0x00041220

register_uid(SIEMENS_NON_IMAGE, "SiemensNonImageStorage", StorageServiceClass)
# Refusing a class can stall a console's queue, so all are taken, and those that are not CT are only counted.
ACCEPTED_CLASSES = frozenset(
    {Verification, SIEMENS_NON_IMAGE, *(context.abstract_syntax for context in AllStoragePresentationContexts)}
)
_ANY_SYNTAX = list(dict.fromkeys([*limits.SYNTAXES, *uid.AllTransferSyntaxes]))
# Its standard handlers format every message for a log that we do not keep.
_config.LOG_HANDLER_LEVEL = "none"


@contextmanager
def listening(reception: Reception, settings: ListenerSettings) -> Iterator[Endpoint]:
    """Listen until the block ends."""
    handlers = _Handlers(reception, settings)
    entity = AE(settings.ae_title)
    entity.implementation_class_uid = IMPLEMENTATION_UID
    entity.implementation_version_name = f"QADAEMON_{__version__}"[:16]
    entity.maximum_pdu_size, entity.maximum_associations = wire.MAX_PDU_BYTES, wire.MAX_ASSOCIATIONS
    entity.acse_timeout, entity.network_timeout = wire.GREETING_S, settings.timeout_s
    entity.add_supported_context(Verification)
    tls = tls_context(settings, reception.site.data)
    try:
        server = entity.make_server(
            (settings.host, settings.port),
            evt_handlers=[
                (evt.EVT_REQUESTED, handlers.requested),
                (evt.EVT_C_STORE, handlers.store),
            ],
            server_class=wire.Server,
            tls=tls,
            timeout_s=settings.timeout_s,
            is_listed=handlers.is_listed,
            on_refusal=handlers.note_refusal,
        )
    except OSError as error:
        raise ConfigError(
            f"Cannot listen on {settings.host} port {settings.port}: {error.strerror}. Choose another with --port."
        ) from error
    threading.Thread(target=server.serve_forever, args=(0.1,), name="listener", daemon=True).start()
    try:
        yield Endpoint(
            host=settings.host,
            port=server.server_address[1],
            ae_title=settings.ae_title,
            reference_ae_title=settings.reference_ae_title,
            tls=tls is not None,
        )
    finally:
        server.shutdown()


def tls_context(settings: ListenerSettings, data: Path) -> ssl.SSLContext | None:
    """The listener's side of TLS, if it is configured."""
    if not settings.certificate:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    for name in filter(None, (settings.certificate, settings.private_key, settings.sender_authority)):
        (data / name).open("rb").close()  # OpenSSL would not say which file is missing.
    try:
        context.load_cert_chain(data / settings.certificate, data / settings.private_key, password="")
        if settings.sender_authority:
            context.load_verify_locations(data / settings.sender_authority)
            context.verify_mode = ssl.CERT_REQUIRED
    except OSError as error:
        raise ConfigError(
            f"The listener's `certificate`, `private_key` or `sender_authority` cannot be loaded: {error}. "
            "They must be PEM files with no password."
        ) from error
    return context


class _Handlers:
    def __init__(self, reception: Reception, settings: ListenerSettings) -> None:
        self._reception, self._settings = reception, settings

    def is_listed(self, address: str) -> bool:
        return not self._settings.senders or any(sender.is_at(address) for sender in self._settings.senders)

    def requested(self, event: evt.Event) -> None:
        association = event.assoc
        try:
            self._negotiate(association)
        except Exception:
            # pynetdicom would swallow it and let the caller in.
            log.exception("A request for an association could not be checked")
            association.abort()

    def store(self, event: evt.Event) -> Dataset | int:
        calling_ae, called_ae = _titles(event.assoc)
        role: Role = "reference" if called_ae == self._settings.reference_ae_title else "routine"
        try:
            try:
                require_ct(event.request.AffectedSOPClassUID or "")
                parsed = parse_dataset(event.encoded_dataset(include_meta=False), event.context.transfer_syntax)
                if _DIRECTORY_RECORDS in parsed[0]:
                    # Some senders label a directory file with the class of the first image that it lists.
                    require_ct(uid.MediaStorageDirectoryStorage)
                for image in clean_images(*parsed, calling_ae):
                    self._reception.keep(image, role, live=True)
            except InputError as error:
                self._reception.skip(calling_ae, error)
                if not isinstance(error, NotForAnalysisError):
                    log.warning("An image from %s was not kept. %s", calling_ae, error)
                if not isinstance(error, NotForAnalysisError | UnusableImageError):
                    return _failure(CANNOT_UNDERSTAND, str(error))
        except (StorageError, OSError, MemoryError) as error:
            log.error("An image from %s was refused. %s", calling_ae, error)
            return _failure(OUT_OF_RESOURCES, "The QA server cannot store images. Try again later.")
        except Exception as error:
            # Its text could quote the header.
            log.error("An image from %s was refused after a fault (%s).", calling_ae, type(error).__name__)
            return _failure(CANNOT_UNDERSTAND, "The image cannot be read.")
        return SUCCESS

    def note_refusal(self, address: str, reason: str, calling_ae: str = "", called_ae: str = "") -> None:
        called = called_ae and f", calling {called_ae}"
        log.warning("Refused %s at %s%s. %s", calling_ae or "a caller", address, called, reason)
        caller = RefusedCaller(
            address=address, calling_ae=calling_ae, called_ae=called_ae, reason=reason, last_at=datetime.now(UTC)
        )
        with suppress(StorageError, OSError):
            self._reception.refuse(caller)

    def _negotiate(self, association: Association) -> None:
        address, (calling_ae, called_ae) = association.requestor.address, _titles(association)
        if refusal := self._refusal(address, calling_ae, called_ae):
            self.note_refusal(address, refusal[1], calling_ae, called_ae)
            association.acse.send_reject(0x01, 0x01, refusal[0])
            association.kill()
            return
        # Only what it asks for: negotiating every class costs a console 40 ms an association.
        asked = {str(context.abstract_syntax) for context in association.requestor.requested_contexts}
        association.acceptor.supported_contexts = [
            build_context(sop_class, [*(limits.SYNTAXES if sop_class in limits.CT_CLASSES else _ANY_SYNTAX)])
            for sop_class in asked & ACCEPTED_CLASSES
        ]

    def _refusal(self, address: str, calling_ae: str, called_ae: str) -> tuple[int, str] | None:
        settings = self._settings
        if not self.is_listed(address):
            return _UNKNOWN_CALLER, "Its address is not among [[listener.senders]]."
        if settings.senders and not any(
            each.is_at(address) and each.ae_title == calling_ae for each in settings.senders
        ):
            return _UNKNOWN_CALLER, "Its AE title is not the one listed for its address."
        titles = (settings.ae_title, settings.reference_ae_title)
        # A tool on this machine may call any title, but a misspelt reference title must not pass as routine.
        if called_ae not in titles and (settings.senders or settings.ae_title.casefold() in called_ae.casefold()):
            return _UNKNOWN_TITLE, f"It must call {titles[0]}, or {titles[1]} for a reference."
        return None


def _titles(association: Association) -> tuple[str, str]:
    request = association.requestor.primitive
    assert request is not None
    return request.calling_ae_title.strip(), request.called_ae_title.strip()


def _failure(code: int, comment: str) -> Dataset:
    status = Dataset()
    status.Status, status.ErrorComment = code, comment.replace("×", "x")[:64]
    return status
