"""One session in full or, without an ``id``, a scanner's sessions."""

import streamlit as st

from qadaemon.model.history import SessionSummary
from qadaemon.reporting import session_report, words
from qadaemon.reporting.blocks import Facts, Heading, Table
from qadaemon.reporting.listings import link, notes_table, sessions_table
from qadaemon.service.history import baselines, results, review
from qadaemon.service.history.trends import baseline_curves
from qadaemon.ui import forms, widgets
from qadaemon.ui.choices import asked_id, choose_scanner
from qadaemon.ui.context import current_site

LISTED = 100
site = current_site()


def show_list() -> None:
    widgets.title("Sessions", f"The newest {LISTED}. Older ones are in the monthly log.")
    with st.container(width=420):
        scanner = choose_scanner()
    sessions = results.list_sessions(site, scanner=scanner, limit=LISTED)
    widgets.listing(sessions_table(sessions, site.config.zone, site.phantoms), "This scanner has sent nothing yet.")


def show_session(session_id: int) -> None:
    session = results.get_session(site, session_id)
    summary, result, zone = session.summary, session.result, site.config.zone(session.summary.scanner)
    links = [
        link("Trends", "scanner", name=summary.scanner, setup=summary.setup_id),
        link("Download PDF", "records/session.pdf", id=session_id),
    ]
    widgets.title(
        summary.scanner, f"Session of {words.moment(summary.acquired_at, zone)} · {summary.protocol.label}", links
    )
    widgets.show(*session_report.caveats(summary), session_report.verdict_banner(result, session.judgement))
    headline, others = session_report.split_checks(session.judgement)
    if headline:
        widgets.show(*session_report.checks_blocks(headline))
    if others:
        with st.expander(f"Further results ({len(others)})"):
            widgets.show(*session_report.checks_blocks(others))
    if result.not_measured:
        with st.expander("Not measured, and why"):
            widgets.show(session_report.not_measured_table(result))
    widgets.show(*session_report.figure_blocks(result, baseline_curves(site, session_id)))
    facts = [*session_report.session_facts(result, zone, site.phantoms).items, *session_report.record_facts(summary)]
    widgets.show(Heading("Acquisition"), Facts(facts))
    show_revisions(summary)
    widgets.show(Heading("Review"))
    widgets.listing(notes_table(review.notes_on(site, "session", session_id), zone), "No comments yet.")
    if forms.may_change() and not summary.superseded:
        with forms.form(f"session-{session_id}"):
            forms.submit(changes(summary), why="Comment or reason")


def show_revisions(summary: SessionSummary) -> None:
    zone = site.config.zone(summary.scanner)
    rows = [
        (
            link(words.moment(each.recorded_at, zone), "session", id=each.id),
            words.VERDICTS[each.verdict],
            "Superseded" if each.superseded else "Current",
            f"{each.images} in {words.count(each.scans, 'scan')}",
        )
        for each in results.revisions(site, summary.id)
        if each.id != summary.id
    ]
    if rows:
        widgets.show(Heading("Other analyses of these images"), Table(("Analysed", "Verdict", "State", "Images"), rows))


def changes(summary: SessionSummary) -> dict[str, forms.Change]:
    number = summary.id
    offered: dict[str, forms.Change] = {}
    if not summary.signed_by:
        offered["Sign off"] = lambda actor, why: review.sign_off_sessions(site, [number], actor=actor, comment=why)
    offered["Comment"] = lambda actor, why: review.comment(site, "session", number, actor=actor, text=why)
    if summary.excluded:
        offered["Include again"] = lambda actor, why: baselines.include_session(site, number, actor=actor, reason=why)
    elif summary.trended:
        offered["Exclude as an outlier"] = lambda actor, why: baselines.exclude_session(
            site, number, actor=actor, reason=why
        )
    return offered


if (asked := asked_id()) is None:
    show_list()
else:
    show_session(asked)
