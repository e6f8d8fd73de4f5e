"""The corners of HTTP that real peers use: repeated fields, OPTIONS, Max-Forwards and Proxy-Status."""
import gzip
import re
from pathlib import Path

import pytest

from lab import PUBLIC_2
from lab.proxy import allowing, sallyport
from lab.wire import request, response
from lab.world import black_hole


@pytest.fixture
def proxy(serve):
    return serve(allowing("ok.example"))


def test_a_bodys_encoding_stays_with_it_under_allow_headers(inspecting, origin):
    wire, body = inspecting("allow_headers: [Accept]").http1(), gzip.compress(b"want")
    assert wire.send(request("/", "POST", body, Host="ok.example", Content_Encoding="gzip")).response().status == 200
    assert wire.send(request("/", Host="ok.example", Content_Encoding="data")).response().status == 200
    assert [(seen.get("Content-Encoding"), seen.body) for seen in origin.requests] == [("gzip", body), (None, b"")]


@pytest.mark.parametrize("lengths, agree", [("2, 2", True), ("2,2", True), ("2\r\nContent-Length: 2", True),
                                            ("2, 3", False), ("2\r\nContent-Length: 3", False)])
def test_a_repeated_length(proxy, origin, lengths, agree):
    origin.route("/reply", f"HTTP/1.1 200 OK\r\nContent-Length: {lengths}\r\n\r\nok")
    down = proxy.get("http://ok.example/reply")
    up = proxy.connect().send(request("http://ok.example/", "POST", Content_Length=lengths) + b"ok").response()
    if agree:
        assert [(seen.all("Content-Length"), seen.body) for seen in (down, origin.requests[1])] == [(["2"], b"ok")] * 2
    else:
        assert (down.refusal, up.refusal, len(origin.requests)) == ((502, "bad_response"), (400, "bad_request"), 1)


def test_two_equal_locations_count_as_one(proxy, origin):
    origin.route("/", response(302, Location="/a\r\nLocation: /a"))
    assert proxy.get("http://ok.example/").all("Location") == ["http://ok.example/a"]
    origin.route("/", response(302, Location="/a\r\nLocation: /b"))
    assert proxy.get("http://ok.example/").refusal == (403, "redirect_denied")


@pytest.mark.parametrize("mode", ["check", "follow"])
@pytest.mark.parametrize("location, kept", [("http://ok.example/a", True), ("http://internal.example/", False)])
def test_a_304_with_a_location_is_no_redirect(serve, origin, mode, location, kept):
    origin.route("/", f"HTTP/1.1 304 Not Modified\r\nLocation: {location}\r\n\r\n")
    answer = serve(allowing("ok.example", role=f"redirects: {mode}")).get("http://ok.example/")
    assert (answer.status, answer.get("Location"), len(origin.requests)) == (304, location if kept else None, 1)


@pytest.mark.parametrize("tail", [b"\n", bytes(100), b"<!-- cached -->"], ids=["line end", "zeros", "text"])
def test_bytes_after_a_gzip_stream(serve, origin, tail):
    body = gzip.compress(b"page") + tail
    origin.route("/", response(200, body, Content_Encoding="gzip"))
    assert serve(allowing("ok.example", role="limits: {decoded_bytes: 1MB}")).get("http://ok.example/").body == body
    result = sallyport("fetch", "http://ok.example/")
    assert (result.returncode, result.stdout) == (0, "page")


@pytest.mark.parametrize("keys", ["", "allow_headers: [Accept]"])
def test_expect_in_any_letter_case(inspecting, origin, keys):
    origin.route("/", lambda wire, head: wire.send("HTTP/1.1 100 Continue\r\n\r\n").send(
        response(200, wire.body(head).body)), raw=True)
    wire = inspecting(keys).http1()
    wire.send(request("/", "PUT", Host="ok.example", Content_Length=2, Expect="100-Continue"))
    assert wire.head().status == 100 and wire.send("ok").response().body == b"ok"
    assert (origin.requests[0].get("Expect") or "").lower() == "100-continue"


def test_options_about_a_whole_server(inspecting, origin):
    proxy = inspecting()
    assert proxy.get("*", "OPTIONS", Host="127.0.0.1").status == 200 and origin.visits == []
    assert proxy.get("*", Host="127.0.0.1").refusal == (400, "bad_request")
    for url in ("http://ok.example", "http://ok.example/", "http://ok.example?a"):
        assert proxy.get(url, "OPTIONS", Host="ok.example").body == b"hello"
    assert proxy.http1().send(request("*", "OPTIONS", Host="ok.example")).response().body == b"hello"
    assert [seen.target for seen in origin.requests] == ["*", "/", "/?a", "*"]


def test_options_about_a_whole_server_matches_no_path(inspecting, origin):
    wire = inspecting("paths: [/v1/**]").http1().send(request("*", "OPTIONS", Host="ok.example"))
    assert wire.response().refusal == (403, "path_not_allowed") and origin.requests == []


@pytest.mark.parametrize("method", ["OPTIONS", "TRACE"])
def test_max_forwards(proxy, origin, method):
    answer = proxy.get("http://ok.example/", method, Max_Forwards=0, Authorization="private", Cookie="private")
    assert answer.status == 200 and b"private" not in answer.body and origin.requests == []
    for sent_as, hops in [(method, 1), (method, 10), ("GET", 0)]:
        assert proxy.get("http://ok.example/", sent_as, Max_Forwards=hops).body == b"hello"
    assert [(seen.get("Max-Forwards"), seen.get("Via")) for seen in origin.requests] == [
        ("0", None), ("9", None), ("0", None)]


def test_proxy_status_has_the_error_types_of_rfc_9209(serve, authority, origin):
    origin.route("/silent", lambda wire, _: wire.rest(), raw=True)
    origin.route("/cut", lambda wire, _: wire.send("HTTP/1.1 200 OK\r\nA: "), raw=True)
    origin.certificates["ok.example"] = authority.server_context("other.example")
    proxy = serve(allowing("ok.example:81-443", "{host: 'ok.example:80', limits: {idle_time: 500ms}}",
                           "{host: other.example, limits: {connect_time: 300ms}}"))
    with black_hole(PUBLIC_2):
        for url, status, error, reason in [("http://ok.example:81/", 502, "connection_refused", "connect_failed"),
                                           ("http://other.example/", 504, "connection_timeout", "timeout"),
                                           ("http://ok.example/silent", 504, "http_response_timeout", "timeout"),
                                           ("https://ok.example/", 502, "tls_certificate_error", "tls_failed"),
                                           ("http://ok.example/cut", 502, "http_response_incomplete", "bad_response")]:
            answer = proxy.get(url)
            assert answer.refusal == (status, reason)
            assert answer.get("Proxy-Status") == f'sallyport; error={error}; details="{reason}"'


def delayed_acks():
    """How often the timer for a delayed ACK has run out in the lab's host."""
    names, values = re.findall("^TcpExt: (.*)", Path("/proc/net/netstat").read_text(), re.M)
    return int(values.split()[names.split().index("DelayedACKs")])


def test_a_client_with_nagle_on_waits_for_no_delayed_ack(inspecting):
    proxy = inspecting("paths: [/open]")

    def waits():
        before = delayed_acks()
        with proxy.http1() as wire:
            assert wire.send(request("/", Host="ok.example")).response().status == 403
            return delayed_acks() > before
    # On a busy machine the timer can run out by itself, but not every time.
    assert not all(waits() for _ in range(20))
