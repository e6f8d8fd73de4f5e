"""The sealed lab's inhabitants: a scripted DNS server, recording origins, a test CA and the proxy."""
import os
import shlex
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("SALLYPORT_BUILD", ROOT / "build/release"))
ALONE = ROOT / "tests/e2e/alone"
SANITIZED = bool(os.environ.get("SALLYPORT_SANITIZERS"))

# Addresses that count as public and private. Inside the lab, the world's namespace owns them all.
PUBLIC = "11.22.33.44"
PUBLIC_2 = "11.22.33.45"
PUBLIC_V6 = "2a00:22::44"
PRIVATE = "10.1.2.3"
HOST = "11.0.0.1"


def eventually(probe, timeout=15):
    """The first true value of probe()."""
    deadline = time.monotonic() + timeout
    while not (value := probe()):
        assert time.monotonic() < deadline, "the condition never became true"
        time.sleep(0.01)
    return value


def stand_in_for_build(folder):
    """Makes a folder of both programs, for scripts that start the runner themselves."""
    folder.mkdir(parents=True)
    (folder / "sallyport").symlink_to(BUILD / "sallyport")
    runner = folder / "sallyport-runner"
    runner.write_text(f'#!/bin/sh\nexec {shlex.join([str(ALONE), str(BUILD / runner.name)])} "$@"\n')
    runner.chmod(0o755)
    return folder
