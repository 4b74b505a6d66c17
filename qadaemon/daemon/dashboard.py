"""Keeps the dashboard's process running beside the daemon."""

import logging
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress

from msgspec.structs import replace

from qadaemon.errors import ConfigError
from qadaemon.service.site import Site

log = logging.getLogger(__name__)

_START_S, _STOP_S = 120.0, 5.0


class Dashboard:
    """The child ends when its standard input closes, so it cannot outlive us even if we are killed."""

    def __init__(self, site: Site, port: int) -> None:
        """Start it. Port 0 stands for any free one."""
        self._host = site.config.dashboard.host
        self.port = free_port(self._host, port, "--dashboard-port")
        self.address = replace(site.config.dashboard, port=self.port).address
        self._command = [sys.executable, "-P", "-m", "qadaemon.ui.server", "--data", str(site.data)]
        self._command += ["--port", str(self.port), "--exit-with-stdin"]
        self._command += ["--config", str(site.config_file)] if site.config_file else []
        self._process = self._start()

    def wait_until_ready(self) -> None:
        """Return once it takes connections."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self._host, self._host)
        deadline = time.monotonic() + _START_S
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection((host, self.port), timeout=1):
                return
            time.sleep(0.05)
        raise ConfigError("The dashboard did not start. Its own message, if any, is above.")

    def revive(self) -> None:
        """Start it again if it has ended."""
        if (status := self._process.poll()) is not None:
            log.error("The dashboard ended with status %d, and is being started again.", status)
            self.close()
            self._process = self._start()

    def close(self) -> None:
        with self._process as process:
            process.terminate()
            try:
                process.wait(_STOP_S)
            except subprocess.TimeoutExpired:
                process.kill()

    def _start(self) -> "subprocess.Popen[bytes]":
        # In a session of its own, Ctrl-C reaches only us, and we stop things in order.
        return subprocess.Popen(self._command, stdin=subprocess.PIPE, start_new_session=True)


def free_port(host: str, port: int, option: str) -> int:
    """This port if we can listen on it, or any free one for 0."""
    try:
        with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise ConfigError(f"Cannot listen on {host} port {port}: {cause}. Choose another with {option}.") from error
