"""A small site to look at, and a real dashboard server in front of it."""

import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache

import numpy as np

from qadaemon.analysis.session import analyze_session
from qadaemon.model.acquisition import Scanner
from qadaemon.service.judge.recording import record_results
from qadaemon.service.judge.scheduler import tick
from qadaemon.service.site import open_site
from qadaemon.settings.phantoms import load_phantoms
from qadaemon.simulation.scan import simulate_session, slice_positions_mm
from qadaemon.simulation.setup import Imaging

# Markup for Markdown, HTML, Plotly, Typst, matplotlib and a spreadsheet, as a header or a comment might hold it.
MARKUP = "=![x](/fetched) <img src=/fetched> #emph[a] $b^$ Łódź"
STEADY, DRIFTING, ODD = "Acme One 1", "Acme One 2", f"{MARKUP} One 3"
DAYS = 16


@cache
def water_result():
    phantoms, imaging = load_phantoms(), Imaging(matrix=256)
    session = simulate_session(
        phantoms["water"], imaging, z_mm=slice_positions_mm(3, 5.0), rng=np.random.default_rng(0)
    )
    return analyze_session(session, phantoms)[0]


def varied(result, rng, noise_gain=1.0):
    def vary(each):
        shift = each.value * (rng.normal(0, 0.005) + (noise_gain - 1) * (each.metric == "noise_sd"))
        low, high = (end if end is None else end + shift for end in (each.low, each.high))
        return replace(each, value=each.value + shift, low=low, high=high)

    return replace(result, measurements=tuple(map(vary, result.measurements)))


def build_site(folder):
    """Three scanners with a session a day up to today. One has had 7% more noise for its last four."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "qadaemon.toml").write_text('[site]\ntime_zone = "UTC"\n')
    site, rng, now = open_site(folder, create=True), np.random.default_rng(1), datetime.now(UTC)
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
    with site.write() as db:
        for batch, (day, serial) in enumerate(np.ndindex(DAYS, 3), start=1001):
            result = replace(
                varied(water_result(), rng, 1.07 if serial == 1 and day >= DAYS - 4 else 1.0),
                scanner=Scanner(maker=MARKUP if serial == 2 else "Acme", model="One", serial=str(serial + 1)),
                acquired_at=midnight - timedelta(days=DAYS - 1 - day),
            )
            record_results(site, db, batch, [result], notify=False, now=result.acquired_at)
    return site


def copy_site(site, folder, *, dashboard="", alive=True):
    """A copy to change, with this ``[dashboard]`` table, whose daemon seems to be running."""
    shutil.copytree(site.data, folder, dirs_exist_ok=True)
    with (folder / "qadaemon.toml").open("a", encoding="utf-8") as file:
        file.write(f"[dashboard]\n{dashboard}\n")
    copy = open_site(folder)
    if alive:
        tick(copy, datetime.now(UTC))
    return copy


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def server_command(site, port):
    return [sys.executable, "-m", "qadaemon.ui.server", "--data", site.data, "--port", str(port), "--exit-with-stdin"]


@contextmanager
def serving(site):
    """Run the dashboard as ``qadaemon serve`` does, and give its process and its port."""
    port = free_port()
    with subprocess.Popen(server_command(site, port), stdin=subprocess.PIPE) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            assert process.poll() is None, "The dashboard did not start."
            yield process, port
        finally:
            process.terminate()
