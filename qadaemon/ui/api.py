"""The read-only JSON API, and the downloads."""

import io
from collections.abc import Callable, Iterable
from datetime import date, datetime, time, timedelta
from typing import Annotated, Any, TypeVar
from urllib.parse import quote

import msgspec
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from qadaemon import __version__
from qadaemon.errors import InputError, NotFoundError
from qadaemon.model.oversight import Health
from qadaemon.model.phantom import Definition
from qadaemon.reporting import records
from qadaemon.service.history import fleet, reports, results, trends
from qadaemon.service.judge import alerting
from qadaemon.service.site import Site
from qadaemon.ui.identity import TOKEN_PATHS

MAX_SESSIONS = 5000
T = TypeVar("T")
_Id = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]


class _Sessions(Definition, frozen=True, kw_only=True):
    scanner: str | None = None
    since: date | None = None
    until: date | None = None
    limit: Annotated[int, msgspec.Meta(ge=1, le=MAX_SESSIONS)] | None = None


class _Session(Definition, frozen=True, kw_only=True):
    id: _Id


class _Alerts(Definition, frozen=True, kw_only=True):
    scanner: str | None = None
    live: bool | None = None


class _Trends(Definition, frozen=True, kw_only=True):
    scanner: str
    metric: str
    since: date | None = None


class _Month(Definition, frozen=True, kw_only=True):
    scanner: str
    month: str


def routes(site: Site) -> list[Route]:
    """Every route answers GET alone."""
    handlers: dict[str, tuple[Callable[[Site, Any], Response], type]] = {
        "/api/health": (_health, Definition),
        "/api/scanners": (_scanners, Definition),
        "/api/sessions": (_sessions, _Sessions),
        "/api/sessions/{id}": (_session, _Session),
        "/api/alerts": (_alerts, _Alerts),
        "/api/trends": (_trends, _Trends),
        "/records/sessions.csv": (_sessions_csv, _Sessions),
        "/records/session.pdf": (_session_pdf, _Session),
        "/records/monthly.pdf": (_monthly_pdf, _Month),
    }
    known = [Route(path, _endpoint(site, *entry)) for path, entry in handlers.items()]
    # Or Streamlit would answer a misspelt path with its page and status 200.
    return [*known, *(Route(prefix + "{_:path}", _unknown) for prefix in TOKEN_PATHS)]


def explain(request: Request, error: Exception) -> Response:
    """An expected failure as JSON."""
    status = 404 if isinstance(error, NotFoundError) else 400 if isinstance(error, InputError) else 503
    return JSONResponse({"error": str(error)}, status)


def _endpoint(site: Site, handler: Callable[[Site, T], Response], query: type[T]) -> Callable[[Request], Response]:
    def endpoint(request: Request) -> Response:
        try:
            arguments = msgspec.convert({**request.query_params, **request.path_params}, query, strict=False)
        except msgspec.ValidationError as error:
            raise InputError(f"The query is wrong: {error}") from error
        return handler(site, arguments)

    return endpoint


def _unknown(request: Request) -> Response:
    raise NotFoundError("The API has no such path.")


def _json(site: Site, content: records.Record, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content | {"simulated": site.simulated}), status, media_type="application/json")


def _health(site: Site, query: Definition) -> Response:
    health = fleet.health(site)
    return _json(site, _health_record(site, health), 200 if _is_sound(health) else 503)


def _is_sound(health: Health) -> bool:
    return health.daemon_running and not any(alert.severity == "fail" for alert in health.system_alerts)


def _health_record(site: Site, health: Health) -> records.Record:
    return {
        "status": "ok" if _is_sound(health) else "failing" if health.daemon_running else "down",
        "version": __version__,
        "last_heartbeat": records.iso(health.last_heartbeat, site.config.zone()),
        "unsent_messages": health.unsent_messages,
        "problems": [alert.message for alert in health.system_alerts],
    }


def _scanners(site: Site, query: Definition) -> Response:
    found, zone = fleet.fleet(site), site.config.zone
    scanners = [
        {name: getattr(each, name) for name in ("scanner", "identity", "standing", "answer", "reasons", "drifting")}
        | {
            "live_alerts": len(each.alerts),
            "last_session_id": each.last_session and each.last_session.id,
            "last_session_at": each.last_session and records.iso(each.last_session.acquired_at, zone(each.scanner)),
        }
        for each in found.scanners
    ]
    return _json(site, {"scanners": scanners, "health": _health_record(site, found.health)})


def _sessions(site: Site, query: _Sessions) -> Response:
    return _json(site, {"sessions": list(_records(site, query, query.limit or 100))})


def _session(site: Site, query: _Session) -> Response:
    session = results.get_session(site, query.id)
    curves = [
        {"kind": each.kind, "target": each.target, "method": each.method, "x": each.x.tolist(), "y": each.y.tolist()}
        for each in session.result.curves
    ]
    details = {"reasons": session.judgement.reasons, "superseded": session.summary.superseded, "curves": curves}
    return _json(site, records.stored_record(session, site.config.zone(session.summary.scanner)) | details)


def _alerts(site: Site, query: _Alerts) -> Response:
    alerts = alerting.list_alerts(site, scanner=query.scanner, live=query.live)
    return _json(
        site, {"alerts": [records.alert_record(each, zone=site.config.zone(each.scanner or "")) for each in alerts]}
    )


def _trends(site: Site, query: _Trends) -> Response:
    found, since = [], _midnight(site, query.scanner, query.since)
    for setup in trends.setups(site, query.scanner):
        keys = [info.key for info in trends.trend_list(site, setup.id) if info.key.metric == query.metric]
        for trend in trends.trends(site, setup.id, keys, since=since) if keys else ():
            found.append(records.trend_record(setup, trend, site.config.zone(query.scanner)))
    return _json(site, {"trends": found})


def _sessions_csv(site: Site, query: _Sessions) -> Response:
    sessions = list(_records(site, query, query.limit or MAX_SESSIONS + 1))
    if len(sessions) > MAX_SESSIONS:
        raise InputError(f"That is over {MAX_SESSIONS} sessions. Narrow the query, or use `qadaemon export --csv`.")
    text = io.StringIO()
    records.write_csv(text, sessions)
    # The byte-order mark is how Excel knows UTF-8.
    return _download(site, text.getvalue().encode("utf-8-sig"), f"{query.scanner or 'all'}-sessions", "csv")


def _session_pdf(site: Site, query: _Session) -> Response:
    return _download(site, reports.session_pdf(site, query.id), f"session-{query.id}", "pdf")


def _monthly_pdf(site: Site, query: _Month) -> Response:
    pdf = reports.monthly_pdf(site, query.scanner, *reports.parse_month(query.month))
    return _download(site, pdf, f"{query.scanner}-{query.month}", "pdf")


def _download(site: Site, content: bytes, name: str, kind: str) -> Response:
    name = ("simulated-" if site.simulated else "") + records.file_stem(name)
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}.{kind}"}
    return Response(content, headers=headers, media_type={"csv": "text/csv", "pdf": "application/pdf"}[kind])


def _records(site: Site, query: _Sessions, limit: int | None) -> Iterable[records.Record]:
    since = _midnight(site, query.scanner, query.since)
    until = _midnight(site, query.scanner, query.until and min(query.until, date(9998, 1, 1)) + timedelta(days=1))
    for session in results.iter_sessions(site, scanner=query.scanner, since=since, until=until, limit=limit):
        yield records.stored_record(session, site.config.zone(session.summary.scanner))


def _midnight(site: Site, scanner: str | None, day: date | None) -> datetime | None:
    return datetime.combine(day, time(), site.config.zone(scanner or "")) if day else None
