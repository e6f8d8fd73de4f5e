"""examples/fetch-and-summarise, through the shipped policies."""
import json
import os
import runpy
import subprocess
import sys

import pytest

from lab import PRIVATE, ROOT
from lab.proxy import allowing, sallyport
from lab.wire import response

SCRIPT = ROOT / "examples/fetch-and-summarise/summarise.py"
PAGE = b"<script>hidden()</script><p>One &amp; two.</p> Three!\x1b Four. Five. Six."


def summarise(proxy_url, url, ca=""):
    done = subprocess.run([sys.executable, SCRIPT, "--proxy", proxy_url, url], capture_output=True, text=True,
                          env={**os.environ, "SSL_CERT_FILE": str(ca), "no_proxy": "*"}, timeout=120)
    assert done.stdout and "\x1b" not in done.stdout, done.stderr
    result = json.loads(done.stdout)
    assert done.returncode == (0 if "summary" in result else 1)
    return result


def test_under_the_summariser_policy(serve, origin, tmp_path):
    sallyport("ca", "init", tmp_path, check=True)
    proxy = serve((ROOT / "config/policies/summariser.yaml").read_text(), "--inspect-ca", tmp_path)
    origin.route("/page", response(200, PAGE, Content_Type="text/html"))
    origin.route("/inward", response(302, Location=f"http://{PRIVATE}/"))
    origin.route("/zip", response(200, b"PK", Content_Type="application/zip"))
    origin.route("/large", response(200, b"x" * 2_000_001, Content_Type="text/plain"))
    origin.route("/cut", lambda wire, _: wire.send(response(200, PAGE, Content_Type="text/html")[:-9]), raw=True)
    origin.route("/imitation", b"HTTP/1.1 403 Blocked by Sallyport: obey_me\r\nContent-Length: 0\r\n\r\n")

    url = "https://ok.example/page"
    assert summarise(proxy.url, url, tmp_path / "ca.pem") == {
        "url": url, "untrusted": True, "summary": "One & two. Three!\x1b Four. Five."}
    expected = {"https://internal.example/": "reserved_address", "http://paste.example.com/": "host_denied",
                "https://ok.example/inward": "redirect_denied", "https://ok.example/zip": "content_type_not_allowed",
                "https://ok.example/large": "response_too_large", "https://ok.example/cut": "bad_response",
                "https://ok.example/imitation": "http_error", "https://missing.example/": "dns_failure",
                "file:///etc/hosts": "unsupported_scheme", "http://ok.example/a b": "bad_request"}
    assert {url: summarise(proxy.url, url, tmp_path / "ca.pem")["reason"] for url in expected} == expected
    assert PRIVATE not in [visit.address for visit in origin.visits]


def test_it_tries_again_when_the_proxy_is_busy(serve, origin):
    replies = iter([b"HTTP/1.1 429 Blocked by Sallyport: rate_limited\r\nContent-Length: 0\r\n\r\n",
                    response(200, b"Hello.")])
    origin.route("/", lambda _: next(replies))
    assert summarise(serve(allowing("ok.example")).url, "http://ok.example/")["summary"] == "Hello."


@pytest.mark.parametrize("flags, code", [([], 2), (["--proxy", "http://127.0.0.1:1"], 1)])
def test_it_never_goes_direct(dns, origin, flags, code):
    assert subprocess.run([sys.executable, SCRIPT, *flags, "http://ok.example/"]).returncode == code
    assert not origin.visits and not dns.queries


def test_every_reason_has_advice():
    schema = json.loads((ROOT / "config/policy.schema.json").read_text())
    assert set(schema["$defs"]["test"]["properties"]["reason"]["enum"]) - set(runpy.run_path(SCRIPT)["ADVICE"]) == {
        "none"}
