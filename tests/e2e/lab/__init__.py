"""The sealed lab's inhabitants: a scripted DNS server, recording origins, a test CA and the proxy."""
import os
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("SALLYPORT_BUILD", ROOT / "build/release"))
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
