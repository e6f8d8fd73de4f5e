"""The package, installed in a root with no checkout. scripts/test-fresh-root runs this."""
import os
import subprocess

import requests

from lab import PRIVATE

NOBODY = ["chroot", "--userspec=65532:65532", os.environ["SALLYPORT_FRESH_ROOT"]]


def test_it_serves_its_default_policy(dns, origin, authority):
    subprocess.run([*NOBODY, "sallyport-runner", "--version"], check=True)
    command = [*NOBODY, "sallyport", "serve", "--policy", "/etc/sallyport/policy.yaml"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as proxy:
        try:
            assert any("ready" in line for line in proxy.stderr)
            session = requests.Session()
            session.proxies = dict.fromkeys(("http", "https"), "http://127.0.0.1:4750")
            assert session.get("https://ok.example/", verify=authority.path).text == "hello"
            assert session.get(f"http://{PRIVATE}/").reason == "Blocked by Sallyport: reserved_address"
            session.close()
        finally:
            proxy.terminate()
