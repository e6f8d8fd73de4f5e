"""What the proxy demands of an origin's TLS, and how it passes on the way that the connection ended."""
import gzip
import json

import pytest

from lab import PUBLIC
from lab.inspecting import BEARER, HTTP1_ORIGIN
from lab.proxy import allowing, sallyport
from lab.wire import Cut, request


def close_delimited(body, alert, field="A: b"):
    def send(wire, _):
        wire.send(f"HTTP/1.1 200 OK\r\n{field}\r\n\r\n".encode() + body)
        if alert:
            wire.socket.unwrap()
    return send


@pytest.fixture
def fetch(authority, dns):
    return lambda *words: sallyport("fetch", "--upstream-ca", authority.path, *words, "https://ok.example/")


def test_a_common_name_alone_names_no_host(inspecting, authority, origin, fetch):
    origin.certificates["ok.example"] = authority.server_context("ok.example", common_name_only=True)
    assert inspecting(BEARER).http1().send(request("/", Host="ok.example")).response().refusal == (502, "tls_failed")
    assert fetch().returncode == 3 and origin.requests == []


def test_a_common_name_alone_names_no_address(serve, authority, origin):
    origin.certificates[PUBLIC] = authority.server_context(PUBLIC, common_name_only=True)
    assert serve(allowing(PUBLIC)).get(f"https://{PUBLIC}/").refusal == (502, "tls_failed") and origin.requests == []


@pytest.mark.parametrize("fault, reason", [("certificate", "tls_failed"), ("response", "bad_response"),
                                           ("name", "dns_failure")])
def test_fetch_in_report_mode_does_not_take_a_failure_for_the_page(fetch, authority, dns, origin, tmp_path, fault,
                                                                   reason):
    if fault == "certificate":
        origin.certificates["ok.example"] = authority.server_context("other.example")
    if fault == "name":
        dns.reset()
    origin.route("/", "not HTTP\r\n\r\n")
    (tmp_path / "policy.yaml").write_text(allowing("other.example", role="mode: report"))
    plain, described = (fetch("--policy", tmp_path / "policy.yaml", *flags) for flags in ([], ["--json"]))
    assert (plain.returncode, plain.stdout, described.returncode) == (3, "", 3) and reason in plain.stderr
    assert json.loads(described.stdout)["reason"] == reason and "body" not in json.loads(described.stdout)


@pytest.mark.parametrize("alert", [True, False], ids=["closure alert", "none"])
def test_an_http1_client_sees_a_close_delimited_body_end_as_it_did(inspecting, origin, alert):
    origin.route("/", close_delimited(b"body", alert), raw=True)
    proxy = inspecting()
    wire = proxy.http1().send(request("/", Host="ok.example"))
    head = wire.head()
    assert (head.get("Transfer-Encoding"), head.get("Content-Length"), wire.take(4)) == (None, None, b"body")
    if alert:
        assert wire.rest() == b""
    else:
        with pytest.raises(Cut):
            wire.rest()
    assert ("closure alert" in (proxy.requests()[0].get("detail") or "")) != alert


@pytest.mark.parametrize("alert", [True, False], ids=["closure alert", "none"])
def test_an_http2_client_gets_the_body_and_the_audit_line_says_how_it_ended(inspecting, origin, alert):
    origin.route("/", close_delimited(b"x" * 200_000, alert), raw=True)
    proxy = inspecting()
    stream = proxy.http2(HTTP1_ORIGIN).start()
    assert stream.message().body == b"x" * 200_000
    assert ("closure alert" in (proxy.requests()[0].get("detail") or "")) != alert


@pytest.mark.parametrize("reply, complete", [
    (close_delimited(b"body", True), True),
    (close_delimited(b"body", False), False),
    (close_delimited(b"body", False, "Content-Length: 4"), True),
    (close_delimited(gzip.compress(b"body"), False, "Content-Encoding: gzip"), True),
], ids=["closure alert", "none", "length", "gzip"])
def test_fetch_says_whether_a_body_is_known_to_be_whole(fetch, origin, reply, complete):
    origin.route("/", reply, raw=True)
    result = json.loads(fetch("--json").stdout)
    assert (result["body"], result.get("complete", True)) == ("body", complete)
