"""`qadaemon serve` as a process of its own."""

import re
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil


class Served:
    """A daemon that has begun to listen."""

    def __init__(self, process):
        self.process, self.output = process, ""
        while "Ctrl-C" not in self.output:
            line = process.stdout.readline()
            assert line, self.output
            self.output += line
        self.port = int(re.search(r"port (\d+)", self.output)[1])
        self.children = psutil.Process(process.pid).children(recursive=True)

    def orphans(self):
        """The children that are still running some seconds after the daemon has ended."""

        def running(child):
            with suppress(psutil.NoSuchProcess):
                return child.status() != psutil.STATUS_ZOMBIE

        wait_for(lambda: not any(map(running, self.children)), 30)
        return list(filter(running, self.children))


@contextmanager
def served(data, *options, log=subprocess.DEVNULL):
    """Start a daemon on a free port. Whatever is left of it is killed when the block ends."""
    command = [sys.executable, "-m", "qadaemon", "serve", "--data", data, "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, start_new_session=True) as process:
        try:
            yield Served(process)
        finally:
            process.kill()


def wait_for(condition, timeout_s=120, pause_s=0.05):
    """The condition's first true value, or its last when the time is up."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(pause_s)
    return value
