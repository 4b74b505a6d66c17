"""A throw-away site, and simulated consoles that fill it through its listener."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

import numpy as np

from qadaemon.dicom.send import send_images
from qadaemon.dicom.write import datasets_of
from qadaemon.service.history.results import list_sessions
from qadaemon.service.intake.receiving import Endpoint
from qadaemon.service.progress import Progress, tracked
from qadaemon.service.site import SIMULATED_NAME, Site, open_site
from qadaemon.simulation import demo


@contextmanager
def demo_site() -> Iterator[Site]:
    """A site in a temporary folder, so that simulated data can never join a real site's."""
    with TemporaryDirectory(prefix="qadaemon-demo-") as folder:
        (Path(folder) / SIMULATED_NAME).touch()
        yield open_site(folder, create=True)


def push_demo(site: Site, endpoint: Endpoint, progress: Progress | None = None) -> None:
    """Simulate three scanners' recent scans and send them."""
    now, rng = datetime.now(UTC), np.random.default_rng(0)
    sessions = list(chain(demo.daily_sessions(site.phantoms, now, rng), demo.rod_sessions(site.phantoms, now, rng)))
    for session in tracked(sessions, "Sending simulated scans", progress):
        called_ae = endpoint.reference_ae_title if session.role == "reference" else endpoint.ae_title
        send_images(datasets_of(session), endpoint.host, endpoint.port, called_ae=called_ae)


def study_path(site: Site) -> str:
    """Where the dashboard shows the demo's acceptance study, once it has been analysed."""
    sessions = list_sessions(site, scanner=demo.UPGRADED.key)
    after = [session for session in sessions if session.protocol.algorithm == demo.NEW_ALGORITHM]
    before = [old for old in sessions for new in after if old.acquired_at == new.acquired_at and old is not new]
    sides = {name: ",".join(str(each.id) for each in side) for name, side in (("before", before), ("after", after))}
    return f"acceptance?{urlencode({'name': demo.UPGRADED.key} | sides, safe=',')}"
