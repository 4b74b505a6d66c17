"""What the daemon is doing, for any process to see."""

from dataclasses import dataclass

from qadaemon.service.site import Site
from qadaemon.sessions.grouping import grouped
from qadaemon.spool.files import Spool
from qadaemon.spool.locks import is_held
from qadaemon.store import batches, images, traffic
from qadaemon.store.traffic import Endpoint, RefusedCaller


@dataclass(frozen=True, slots=True, kw_only=True)
class DaemonStatus:
    """A snapshot."""

    running: bool
    endpoint: Endpoint
    """Where the running daemon listens; otherwise where the configuration says."""
    receiving: int
    """About how many sessions are still arriving or settling."""
    waiting: int
    """Sessions that are queued or being analysed."""
    refused: tuple[RefusedCaller, ...]

    @property
    def idle(self) -> bool:
        """Whether all that was accepted has its result or is in the inbox."""
        return not (self.receiving or self.waiting)


def daemon_status(site: Site) -> DaemonStatus:
    """Look now."""
    running, listener = is_held(site.data, "daemon"), site.config.listener
    configured = Endpoint(
        host=listener.host,
        port=listener.port,
        ae_title=listener.ae_title,
        reference_ae_title=listener.reference_ae_title,
        tls=bool(listener.certificate),
    )
    # Files before rows: an image leaves the lane only after its row is in.
    arriving = bool(Spool(site.data).arrivals("incoming"))
    with site.read() as db:
        return DaemonStatus(
            running=running,
            endpoint=(running and traffic.endpoint(db)) or configured,
            receiving=len(grouped(images.settling(db), lambda part: (part.settings_id, part.role))) or int(arriving),
            waiting=batches.count_waiting(db, live=True) + batches.count_waiting(db, live=False),
            refused=tuple(traffic.refused(db)),
        )
