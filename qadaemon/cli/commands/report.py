"""``qadaemon report``."""

import argparse
from pathlib import Path

from qadaemon.cli.options import Commands, add_action, add_actions, natural, site_from


def register(commands: Commands) -> None:
    actions = add_actions(commands, "report", "write the PDF of a session, or a scanner's monthly log")
    session = add_action(actions, "session", "write the PDF of a stored session", _session)
    session.add_argument("session", type=natural, metavar="SESSION", help="its ID in `qadaemon sessions`")
    month = add_action(actions, "month", "write monthly logs", _month)
    month.add_argument("month", metavar="YYYY-MM")
    month.add_argument("--scanner", action="append", metavar="NAME", help="may be repeated (default: every scanner)")
    for parser in (session, month):
        parser.add_argument("--out", type=Path, default=Path(), metavar="DIR", help="where to write (default: here)")


def _session(args: argparse.Namespace) -> None:
    from qadaemon.service.history.reports import session_pdf

    _write(args.out, f"session-{args.session}", session_pdf(site_from(args), args.session))


def _month(args: argparse.Namespace) -> None:
    from qadaemon.reporting.records import file_stem
    from qadaemon.service.history import fleet, reports

    (year, month), site = reports.parse_month(args.month), site_from(args)
    for scanner in args.scanner or fleet.scanners(site):
        _write(args.out, f"{file_stem(scanner)}-{year}-{month:02}", reports.monthly_pdf(site, scanner, year, month))


def _write(folder: Path, stem: str, pdf: bytes) -> None:
    """A log that has been filed is never overwritten: a later one gets a number."""
    folder.mkdir(parents=True, exist_ok=True)
    path, copy = folder / f"{stem}.pdf", 1
    while path.exists():
        copy += 1
        path = folder / f"{stem}({copy}).pdf"
    path.write_bytes(pdf)
    print(path)
