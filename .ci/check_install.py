"""Installs the project offline from a folder of wheels, and from a git URL, and runs the main job with each."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from itertools import takewhile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).resolve().parents[1]
UV = os.environ.get("UV", "uv")
BROWSER = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def run(*command: object, cwd: Path = ROOT) -> str:
    return subprocess.run(list(map(str, command)), cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def check(folder: Path, *source: object) -> None:
    run(UV, "venv", "--quiet", "--python", sys.executable, folder)
    run(UV, "pip", "install", "--quiet", "--python", folder, *source, cwd=folder)
    qadaemon = folder / "bin" / "qadaemon"
    run(qadaemon, "simulate", "water", "scans", "--seed", 1, cwd=folder)
    command = [qadaemon, "serve", "--port", "0", "--dashboard-port", "0", "--settle", "0.5"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as daemon:
        try:
            said = "".join(takewhile(lambda line: "Ctrl-C" not in line, daemon.stdout))
            port, address = re.search(r"port (\d+).*Dashboard: (\S+)", said, re.S).groups()
            run(folder / "bin" / "python", "-m", "pynetdicom", "storescu", "127.0.0.1", port, folder / "scans", "-cx")
            open_every_page(address)
        finally:
            daemon.terminate()
    (session,) = json.loads(run(qadaemon, "export", "--json", cwd=folder))["sessions"]
    assert (daemon.returncode, session["phantom"]) == (0, "water")
    print(f"Installed and ran from {folder.name}")


def open_every_page(address: str) -> None:
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=BROWSER).new_page()
        page.goto(address)
        expect(page.locator(".qa-table")).to_contain_text("Simulated CT 1")
        for link in page.get_by_test_id("stSidebarNavLink").all():
            link.click()
            expect(page).to_have_title(f"{link.inner_text()} · qadaemon")
            expect(page.locator("[data-test-script-state=notRunning]")).to_be_visible()
            expect(page.get_by_test_id("stException")).to_have_count(0)


with tempfile.TemporaryDirectory() as scratch:
    run(sys.executable, "deploy/bundle.py", wheels := Path(scratch) / "bundle")
    check(Path(scratch) / "wheels", "--offline", "--no-index", "--find-links", wheels, "qadaemon")
    check(Path(scratch) / "git", f"git+{ROOT.as_uri()}")
