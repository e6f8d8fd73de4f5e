"""usage: put_and_get.py FILE URL...

Uploads the file to each URL, downloads it again, and prints the protocol and the SHA-256 of what came back.
"""
import hashlib
import sys
from pathlib import Path

import httpx

with httpx.Client(http2=True, timeout=60) as client:
    for url in sys.argv[2:]:
        client.put(url, content=Path(sys.argv[1]).read_bytes()).raise_for_status()
        answer = client.get(url)
        print(answer.http_version, hashlib.sha256(answer.content).hexdigest())
