"""Run a command in this checkout's locked environment, setting it up first. It needs only Python 3.11 or later.

python3 deploy/run.py qadaemon demo
"""

import os
import signal
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TOOLS = ROOT / ".tools"
SCRIPTS = TOOLS / ("Scripts" if os.name == "nt" else "bin")


def main() -> int:
    if not any(SCRIPTS.glob("uv*")):
        print("Setting up; this takes a minute the first time.", file=sys.stderr)
        venv.create(TOOLS, with_pip=True)
        subprocess.run([SCRIPTS / "python", "-m", "pip", "install", "--quiet", "uv>=0.8"], check=True)
    command = [
        str(SCRIPTS / "uv"),
        "run",
        "--locked",
        "--project",
        str(ROOT),
        "--python",
        sys.executable,
        *sys.argv[1:],
    ]
    if os.name != "nt":
        os.execv(command[0], command)
    # Ctrl-C reaches the command itself, which needs time to stop.
    signal.signal(signal.SIGINT, lambda *_: None)
    return subprocess.call(command)


if __name__ == "__main__":
    sys.exit(main())
