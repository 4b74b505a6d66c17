"""Plain HTTP and WebSocket clients for a dashboard that a test has started."""

import json
import socket
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage, HTTPSConnection
from ssl import SSLContext
from urllib.parse import urlencode

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect


@dataclass
class Reply:
    status: int
    headers: HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)


@dataclass
class Client:
    port: int
    tls: SSLContext | None = None
    source: str = "127.0.0.1"

    def request(self, path, headers=None, *, method="GET", form=None):
        options = {"port": self.port, "timeout": 60, "source_address": (self.source, 0)}
        kind, options = (HTTPSConnection, options | {"context": self.tls}) if self.tls else (HTTPConnection, options)
        with closing(kind("127.0.0.1", **options)) as connection:
            connection.request(method, path, form and urlencode(form), headers or {})
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())

    def status(self, path, headers=None):
        return self.request(path, headers).status

    def websocket(self, headers=None):
        link = socket.create_connection(("127.0.0.1", self.port), 60, (self.source, 0))
        url = f"{'wss' if self.tls else 'ws'}://127.0.0.1:{self.port}/_stcore/stream"
        return connect(url, sock=link, ssl=self.tls, additional_headers=headers, open_timeout=60, max_size=None)

    def websocket_opens(self, headers=None):
        try:
            with self.websocket(headers):
                return True
        except InvalidStatus:
            return False


def draw(link, page, query=""):
    """Ask for a page as the browser does, and give all that the server sends for it."""
    request = BackMsg()
    request.rerun_script.page_name, request.rerun_script.query_string = page, query
    link.send(request.SerializeToString())
    drawn = b""
    while not ForwardMsg.FromString(message := link.recv(60)).HasField("script_finished"):
        drawn += message
    return drawn.decode(errors="replace")
