"""Fill a folder with the wheels of qadaemon and its locked dependencies, for a server with no internet.

Run it on a machine with the server's operating system, processor and Python version:

    python3 deploy/run.py python deploy/bundle.py wheels
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def uv(*arguments: object) -> None:
    subprocess.run([os.environ.get("UV", "uv"), "--quiet", *map(str, arguments)], cwd=ROOT, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--dask", action="store_true", help="include the Dask extra")
    args = parser.parse_args()
    folder = args.folder.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    locked = folder / "requirements.txt"
    uv("export", "--frozen", "--no-dev", "--no-emit-project", "--output-file", locked, *["--extra=dask"] * args.dask)
    download = ["download", "--quiet", "--only-binary=:all:", "--require-hashes", "--dest", folder, "-r", locked]
    uv("tool", "run", "--python", sys.executable, "pip", *download)
    uv("build", "--wheel", "--out-dir", folder)
    install = f"pip install --upgrade --no-index --find-links {folder.name} qadaemon"
    print(f"Copy {folder} to the server, and there run: {install}")


if __name__ == "__main__":
    main()
