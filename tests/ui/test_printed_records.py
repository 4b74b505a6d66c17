"""The PDFs of a stored history, as ``qadaemon report`` writes them."""

from datetime import UTC, datetime, timedelta

from pypdf import PdfReader

from qadaemon import __version__
from qadaemon.cli import main
from qadaemon.service.history import results, review
from qadaemon.service.judge.recording import record_results
from tests.ui.sites import DRIFTING, MARKUP, copy_site


def report(site, folder, *words):
    assert main(["report", *words, "--data", str(site.data), "--out", str(folder)]) == 0
    newest = max(folder.glob("*.pdf"), key=lambda path: path.stat().st_mtime_ns)
    return " ".join(" ".join(page.extract_text() for page in PdfReader(newest).pages).split())


def test_a_session_report_gives_the_values_the_baseline_and_the_review(history, tmp_path):
    site = copy_site(history, tmp_path / "site")
    session = results.get_session(site, results.list_sessions(site, scanner=DRIFTING)[0].id)
    review.sign_off_sessions(site, [session.summary.id], actor="reviewer", comment=MARKUP)
    (site.data / "SIMULATED").touch()

    text = report(site, tmp_path, "session", str(session.summary.id))

    noise = next(check for check in session.judgement.checks if check.measurement.metric == "noise_sd")
    expected = (f"{noise.measurement.value:.2f}", f"{noise.baseline:.2f}", "Radial NPS", "reviewer", MARKUP)
    assert [words for words in (*expected, "Simulated data", f"qadaemon {__version__}") if words not in text] == []


def test_a_monthly_log_shows_gaps_limits_comments_and_whether_its_signature_still_holds(history, tmp_path):
    site = copy_site(
        history, tmp_path / "site", dashboard='[calendar]\ndays = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]'
    )
    sessions = results.list_sessions(site, scanner=DRIFTING, until=datetime.now(UTC) - timedelta(days=2))
    # Two days in a row of one month.
    kept, lost = sessions[:2] if sessions[0].acquired_at.day > 1 else sessions[1:3]
    with site.write() as db:
        record_results(site, db, lost.batch_id, [], notify=False, now=datetime.now(UTC))
    review.comment(site, "session", kept.id, actor="first", text=MARKUP)
    review.sign_off_month(site, DRIFTING, kept.acquired_at.year, kept.acquired_at.month, actor="second")
    words = ("month", f"{kept.acquired_at:%Y-%m}", "--scanner", DRIFTING)

    text = report(site, tmp_path, *words)

    expected = (f"{lost.acquired_at:%a %d} ✕ Missed", MARKUP, "Signed off by second", "Limits (warning)", "roi v1")
    assert [words for words in expected if words not in text] == []
    assert "Simulated" not in text
    with site.write() as db:
        record_results(site, db, kept.batch_id, [], notify=False, now=datetime.now(UTC))
    assert "Changed since it was signed off" in report(site, tmp_path, *words)
    assert len(list(tmp_path.glob("*.pdf"))) == 2
