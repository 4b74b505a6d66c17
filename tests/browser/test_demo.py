import re
import signal
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

from playwright.sync_api import expect
from pypdf import PdfReader

from qadaemon import list_sessions, open_site


def test_the_demo_shows_a_drift_flag_and_an_acceptance_study_and_leaves_nothing_behind(page, tmp_path):
    command = [sys.executable, "-m", "qadaemon", "demo"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as demo:
        try:
            said = "".join(takewhile(lambda line: "Ctrl-C" not in line, demo.stdout))
            data, fleet, study = re.search(r"in (\S+) until.*Dashboard: (\S+).*study: (\S+)", said, re.S).groups()

            page.goto(fleet)
            rows = page.locator(".qa-table tbody tr")
            expect(rows.filter(has_text="Simulated CT 2").first).to_contain_text("Drift")
            expect(rows.filter(has_text="Simulated CT 1").first).to_contain_text("Pass")
            expect(page.locator(".qa-simulated")).to_contain_text("Simulated data")
            assert "tube output" in said
            # Though it came with its history, today's scan was judged after it.
            newest = list_sessions(open_site(data), scanner="Simulated CT 2", limit=1)
            assert [session.verdict for session in newest] == ["drift"]

            page.goto(study)
            expect(page.get_by_text("paired reconstructions of the same raw scans")).to_be_visible()
            with page.expect_download() as download:
                page.get_by_role("button", name="Download the report").click()
            assert "Simulated data" in PdfReader(download.value.path()).pages[0].extract_text()
            page.get_by_label("Your name").fill("Physicist")
            page.get_by_role("button", name="Accept the upgrade").click()
            expect(page.get_by_text("Done: accept the upgrade")).to_be_visible()
            expect(page.get_by_text("By Physicist, in use from")).to_be_visible()
            page.get_by_role("link", name="Service events").click()
            expect(page.locator(".qa-table")).to_contain_text("Acceptance test:")
        finally:
            demo.send_signal(signal.SIGTERM)

    assert demo.returncode == 0
    assert not Path(data).exists()
    assert not list(tmp_path.iterdir())
