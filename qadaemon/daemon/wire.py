"""The listener's sockets, with the limits that pynetdicom lacks."""

import socket
import ssl
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from socketserver import TCPServer
from typing import Any

from pydicom.uid import CTImageStorage
from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.transport import ThreadedAssociationServer

from qadaemon.dicom.limits import MAX_OBJECT_BYTES

MAX_PDU_BYTES = 1 << 20
MAX_IMAGE_BYTES = 32 << 20
"""Of a single-frame CT image."""
MAX_ASSOCIATIONS = 64
GREETING_S = 5.0
"""How long a new connection has to ask for an association."""
_MAX_CONNECTIONS, _MAX_UNLISTED_CONNECTIONS = 400, 16
_MAX_UNANSWERED_BYTES = MAX_OBJECT_BYTES + 2 * MAX_PDU_BYTES
"""Over all associations together."""
_MAX_UNANSWERED_REQUESTS = 16
_ASSOCIATE_REQUEST, _TLS_HANDSHAKE = b"\x01", b"\x16"


class Server(ThreadedAssociationServer):
    """Gives an association slot only to a connection that has begun to speak DICOM."""

    request_queue_size = 128
    daemon_threads = True

    def __init__(
        self,
        *args: Any,
        tls: ssl.SSLContext | None,
        timeout_s: float,
        is_listed: Callable[[str], bool],
        on_refusal: Callable[[str, str], None],
        **kwargs: Any,
    ) -> None:
        self._tls, self._timeout_s, self._is_listed, self._on_refusal = tls, timeout_s, is_listed, on_refusal
        self._connections: dict[socket.socket, bool] = {}
        self._unanswered: dict[Association, int] = {}
        self._this_thread = threading.local()
        super().__init__(*args, **kwargs)
        self.bind(evt.EVT_CONN_OPEN, self._opened)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        """Strangers get a few connections, enough to learn their titles, and cannot crowd out the consoles."""
        for closed in [each for each in list(self._connections) if each.fileno() < 0]:
            del self._connections[closed]
        listed = self._is_listed(client_address[0])
        if list(self._connections.values()).count(listed) >= (
            _MAX_CONNECTIONS if listed else _MAX_UNLISTED_CONNECTIONS
        ):
            return False
        self._connections[request] = listed
        return True

    def process_request_thread(self, request: Any, client_address: Any) -> None:
        """Wait for the greeting, and shake hands, in this connection's own thread, where silence holds up no other."""
        problem = ""
        try:
            request.settimeout(GREETING_S)
            request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            greeting = request.recv(1, socket.MSG_PEEK)
            if greeting == (_TLS_HANDSHAKE if self._tls else _ASSOCIATE_REQUEST):
                if self._tls:
                    request = self._tls.wrap_socket(request, server_side=True)
                    self._connections[request] = self._is_listed(client_address[0])
                self.finish_request(request, client_address)
                self._this_thread.association.join()
                self._unanswered.pop(self._this_thread.association, None)
            elif greeting in (_TLS_HANDSHAKE, _ASSOCIATE_REQUEST):
                problem = "It must use TLS." if self._tls else "It uses TLS, and the listener has no certificate."
        except ssl.SSLError as error:
            problem = f"The TLS handshake failed ({error.reason})."
        except OSError:
            pass
        finally:
            # pynetdicom leaves a socket open when its caller has reset it.
            self.shutdown_request(request)
        if problem:
            self._on_refusal(client_address[0], problem)

    def shutdown(self) -> None:
        """Stop accepting, and cut every connection. A console sends again what it has no answer for."""
        TCPServer.shutdown(self)
        self.server_close()
        associations = self.active_associations
        for connection in list(self._connections):
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)
        for association in associations:
            association.join(GREETING_S + 1)

    def _opened(self, event: evt.Event) -> None:
        self._this_thread.association = event.assoc
        _Reader(event.assoc, self._timeout_s, self._unanswered)


class _Reader:
    """Replaces an association's own reading, which has no limit on length and no deadline."""

    def __init__(self, association: Association, timeout_s: float, unanswered: dict[Association, int]) -> None:
        """``unanswered`` holds the bytes that each association has sent since its last answer."""
        self._association, self._timeout_s, self._unanswered = association, timeout_s, unanswered
        transport = association.dul.socket
        assert transport is not None and transport.socket is not None
        self._socket = transport.socket
        transport.recv = self.receive  # type: ignore[method-assign]
        association.bind(evt.EVT_DATA_SENT, self._answered)

    def receive(self, nr_bytes: int) -> bytearray:
        """Read this many bytes. pynetdicom drops the connection on an OSError."""
        association = self._association
        if nr_bytes > MAX_PDU_BYTES or association.dimse.msg_queue.qsize() > _MAX_UNANSWERED_REQUESTS:
            raise OSError("The sender exceeded what was negotiated.")
        held = self._unanswered[association] = self._unanswered.get(association, 0) + nr_bytes
        # Ordinary images get through, whatever others are sending.
        if held > MAX_IMAGE_BYTES and (
            self._sop_class() in (None, CTImageStorage) or sum(list(self._unanswered.values())) > _MAX_UNANSWERED_BYTES
        ):
            raise OSError("Too much data is waiting in memory.")
        deadline = time.monotonic() + (self._timeout_s if association.is_established else GREETING_S)
        data = bytearray(nr_bytes)
        rest = memoryview(data)
        while rest:
            self._socket.settimeout(max(deadline - time.monotonic(), 1e-6))
            if not (count := self._socket.recv_into(rest)):
                return data[: nr_bytes - len(rest)]
            rest = rest[count:]
        return data

    def _sop_class(self) -> str | None:
        message = self._association.dimse.message
        return message.command_set.get("AffectedSOPClassUID") if message else None

    def _answered(self, _: evt.Event) -> None:
        self._unanswered.pop(self._association, None)
        # pynetdicom polls each millisecond, twice an image. A lone sender is worth polling faster; a crowd is not.
        self._association.dul._run_loop_delay = min(0.0002 * (1 + len(self._unanswered)), 0.001)
        if sys.platform == "linux":
            # Or a console that uses Nagle's algorithm waits 40 ms for our acknowledgement, with every image.
            with suppress(OSError):
                self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
