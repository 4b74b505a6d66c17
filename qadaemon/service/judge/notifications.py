"""Empties the outbox. A crash between sending and noting it repeats a message, and never loses one."""

import logging
from datetime import datetime, timedelta

from qadaemon.errors import ConfigError
from qadaemon.model.judgement import Severity
from qadaemon.service.judge.alerting import Desk
from qadaemon.service.site import Site
from qadaemon.settings.config import Route
from qadaemon.store import marks, outbox

log = logging.getLogger(__name__)

_FIRST_RETRY = timedelta(seconds=30)
_DOUBLINGS = 6
_ATTEMPTS_BEFORE_ALERT = 3


def deliver(site: Site, now: datetime) -> None:
    """Send what is due. A route that fails is tried again later, for ever, and holds up no other."""
    with site.read() as db:
        waiting = outbox.due(db, now)
    if waiting:
        # This fails on a full disk, where a message could not be noted as sent, and would be sent without end.
        with site.write() as db:
            marks.put(db, "delivery", now)
    routes = {route.name: route for route in site.config.routes}
    failed: set[str] = set()
    for entry in waiting:
        name, severity, title, body = entry.message
        if name in failed:
            continue
        problem = _send(routes[name], title, body, severity) if name in routes else ""
        with site.write() as db:
            desk = Desk(site=site, db=db, now=now)
            if problem:
                failed.add(name)
                _retry_later(desk, entry, problem)
                continue
            if name in routes:
                outbox.mark_sent(db, entry.id, now)
            else:
                log.warning('A message for the route "%s" was dropped: it is no longer configured.', name)
                outbox.cancel_route(db, name)
            desk.clear_system(f"route {name}")


def try_routes(site: Site) -> dict[str, str]:
    """Send a test message on every route. Gives each route's name with what went wrong, or an empty string."""
    if not site.config.routes:
        raise ConfigError("No alert would reach anybody: the configuration has no [[routes]].")
    title = " ".join(filter(None, ["Test from qadaemon", site.config.site.name]))
    return {
        route.name: _send(route, title, f'This is a test of the route "{route.name}". Nothing is wrong.', None)
        for route in site.config.routes
    }


def unusable_routes(site: Site) -> tuple[str, ...]:
    """The names of the routes whose address is not understood. Nothing is sent."""
    from qadaemon.notify.send import is_usable

    return tuple(route.name for route in site.config.routes if not is_usable(route.url))


def _send(route: Route, title: str, body: str, severity: Severity | None) -> str:
    from qadaemon.notify.send import send  # Apprise takes long to load, and most days nothing is sent.

    return send(route.url, title, body, severity)


def _retry_later(desk: Desk, entry: outbox.Waiting, problem: str) -> None:
    name = entry.message.route
    text = f'Alerts are not getting through on the route "{name}": {problem}.'
    log.warning(text)
    if entry.attempts + 1 >= _ATTEMPTS_BEFORE_ALERT:
        desk.raise_system(f"route {name}", f"{text} They are kept and tried again.", "fail")
    outbox.postpone_route(desk.db, name, desk.now + _FIRST_RETRY * 2 ** min(entry.attempts, _DOUBLINGS))
