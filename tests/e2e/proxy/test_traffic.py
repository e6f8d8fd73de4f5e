"""Ordinary traffic never breaks."""
import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab import PUBLIC, PUBLIC_2, PUBLIC_V6, eventually
from lab.proxy import allowing
from lab.wire import Cut, client_hello, request, response
from lab.world import black_hole

ANY = allowing('"*"', "{host: ok.example, ports: [22], protocol: tcp}", "ok.example")


@pytest.fixture
def proxy(serve):
    return serve(ANY, "--workers", 1)


def test_odd_but_valid_urls(proxy, dns, origin):
    dns.set("*", PUBLIC)
    for url, host, target in [
        ("http://a_b.example.com/", "a_b.example.com", "/"),
        ("http://ok.example./", "ok.example", "/"),
        ("http://ok.example/?x[]=1&y={2}", "ok.example", "/?x[]=1&y={2}"),
        ("http://ok.example/a/../%2F//b%zz|?", "ok.example", "/a/../%2F//b%zz|?"),
        ("http://ok.example:80?q", "ok.example", "/?q"),
        ("http://b\u00fccher.example/", "xn--bcher-kva.example", "/"),
        (f"http://[{PUBLIC_V6}]/", f"[{PUBLIC_V6}]", "/"),
    ]:
        assert proxy.get(url).body == b"hello", url
        assert (origin.requests[-1].get("Host"), origin.requests[-1].target) == (host, target)


@pytest.mark.parametrize("script, dialled", [
    (dict(addresses=["64:ff9b::b16:212c"]), "64:ff9b::b16:212c"),
    (dict(addresses=[PUBLIC], fail=["AAAA"]), PUBLIC),
    (dict(addresses=[PUBLIC], silent=["AAAA"]), PUBLIC),
    (dict(addresses=[PUBLIC], truncate=True), PUBLIC),
    (dict(addresses=[PUBLIC], cname_ttl=5), PUBLIC),
    (dict(addresses=[PUBLIC, PUBLIC_V6]), PUBLIC_V6),
])
def test_dns_answers(serve, dns, origin, script, dialled):
    script = dict(script)
    dns.set("name.example", *script.pop("addresses"), **script)
    # Waiting out a silent server would take longer than this limit.
    assert serve(allowing('"*"', top="limits: {total_time: 3s}")).get("http://name.example/").body == b"hello"
    assert origin.visits[0].address == dialled


def test_dns_cache(proxy, dns):
    dns.set("slow.example", PUBLIC, ttl=60, delay={"A": 0.3})
    with ThreadPoolExecutor(8) as pool:
        assert {answer.body for answer in pool.map(proxy.get, ["http://slow.example/"] * 9)} == {b"hello"}
    assert dns.asked("slow.example") == 1
    assert proxy.metric("sallyport_dns_lookups_total", cache="hit") >= 1

    dns.set("alias.example", PUBLIC, ttl=60, cname_ttl=0)
    for _ in range(2):
        proxy.get("http://alias.example/")
        assert proxy.get("http://missing.example/").refusal == (502, "dns_failure")
    assert (dns.asked("alias.example"), dns.asked("missing.example")) == (2, 1)


def test_the_hosts_file(proxy, dns, origin):
    with open("/etc/hosts", "a") as hosts:
        hosts.write(f"{PUBLIC_2} first.example Listed.Example # note\n")
    assert eventually(lambda: proxy.get("http://listed.example/").status == 200)
    assert origin.visits[0].address == PUBLIC_2


def test_the_next_address_is_tried_when_the_first_drops_packets(serve, dns, origin):
    dns.set("two.example", PUBLIC, PUBLIC_2)
    proxy = serve(allowing('"*"', top="limits: {connect_time: 900ms}"))
    with black_hole(PUBLIC):
        assert proxy.get("http://two.example/").body == b"hello"
        assert proxy.get("http://ok.example/").refusal == (504, "timeout")
    assert [visit.address for visit in origin.visits] == [PUBLIC_2]


def test_failures_have_their_own_reasons(serve, origin):
    proxy = serve(allowing('"*:1-65535"'))
    assert proxy.get("http://ok.example:81/").refusal == (502, "connect_failed")
    for reply in (b"", b"hello\r\n\r\n", b"HTTP/1.1 200 OK\r\nContent-Length: x\r\n\r\n", response(101, Upgrade="h2c")):
        origin.route("/", lambda wire, _: wire.send(reply), raw=True)
        assert proxy.get("http://ok.example/").refusal == (502, "bad_response"), reply
    assert {line["decision"] for line in proxy.audit(5)} == {"error"}


def test_keep_alive_and_pipelining(proxy, origin):
    origin.route("/*", lambda seen: response(200, seen.target.encode() + seen.body))
    with proxy.connect() as wire:
        wire.send(request("http://ok.example/1") + request("http://ok.example/2", "POST", b"x") + b"\r\n" +
                  request("http://internal.example/") + request("http://ok.example/3"))
        assert [wire.response().body[:7] for _ in range(4)] == [b"/1", b"/2x", b"Blocked", b"/3"]
    assert len(origin.visits) == 1


def test_http_1_0(proxy, origin):
    origin.route("/chunked", b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n")
    with proxy.connect() as wire:
        kept = wire.send("GET http://ok.example/ HTTP/1.0\r\nConnection: keep-alive\r\n\r\n").response()
        assert (kept.get("Connection"), kept.body) == ("keep-alive", b"hello")
        last = wire.send("GET http://ok.example/chunked HTTP/1.0\r\nConnection: keep-alive\r\n\r\n").response()
        assert (last.get("Transfer-Encoding"), last.body) == (None, b"ab")


@pytest.mark.parametrize("reply", [
    b"HTTP/1.1 200\r\nContent-Length: 2\r\n\r\nok",
    b"HTTP/1.0 200 OK\nA: b\n\nok",
    b"HTTP/1.1 200 OK\r\nA: b\r\n Content-Length: 1\r\nNo name: c\r\nno colon\r\n\r\nok",
    b"HTTP/1.1 200 OK\r\n" + b"Transfer-Encoding: chunked\r\n" * 2 + b"\r\n2\r\nok\r\n0\r\n\r\n",
])
def test_sloppy_origins(proxy, origin, reply):
    origin.route("/", lambda wire, _: wire.send(reply), raw=True)
    assert proxy.get("http://ok.example/").body == b"ok"


def test_responses_without_a_body(proxy, origin):
    origin.route("/head", b"HTTP/1.1 200 OK\r\nContent-Length: 1234\r\n\r\n")
    origin.route("/204", b"HTTP/1.1 204 No Content\r\n\r\n")
    origin.route("/304", b"HTTP/1.1 304 Not Modified\r\nTransfer-Encoding: chunked\r\n\r\n")
    with proxy.connect() as wire:
        assert wire.send(request("http://ok.example/head", "HEAD")).head().get("Content-Length") == "1234"
        assert wire.send(request("http://internal.example/", "HEAD")).head().status == 403
        for status in (204, 304):
            assert wire.send(request(f"http://ok.example/{status}")).head().status == status
        assert wire.send(request("http://ok.example/")).response().line == "HTTP/1.1 200 Status"


def test_a_connection_that_may_still_send_an_omitted_body_is_not_shared(proxy, origin):
    origin.route("/head", b"HTTP/1.1 200 OK\r\nContent-Length: 1234\r\n\r\n")
    proxy.connect().send(request("http://ok.example/head", "HEAD")).head()
    assert proxy.get("http://ok.example/").body == b"hello" and len(origin.visits) == 2


def test_large_bodies_both_ways(proxy, origin):
    body = os.urandom(8_000_000)
    origin.route("/", lambda seen: response(200, seen.body))
    assert proxy.get("http://ok.example/", "PUT", body).body == body
    assert proxy.get("https://ok.example/", "PUT", body).body == body


def test_expect_continue(proxy, origin):
    def answer(wire, head):
        wire.send("HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 100 Continue\r\n\r\n")
        wire.send(response(200, wire.body(head).body))
    origin.route("/", answer, raw=True)
    with proxy.connect() as wire:
        wire.send(request("http://ok.example/", "POST", Content_Length=2, Expect="100-continue"))
        assert [wire.head().status, wire.head().status] == [103, 100]
        assert wire.send("ok").response().body == b"ok"


def test_an_origin_that_answers_before_the_upload_ends(proxy, origin):
    def refuse_early(wire, _):
        wire.send(response(401, b"who are you?", Connection="close")).socket.shutdown(socket.SHUT_WR)
        wire.leftovers()
    origin.route("/", refuse_early, raw=True)
    assert proxy.get("http://ok.example/", "POST", bytes(20_000_000)).body == b"who are you?"

    origin.route("/", lambda wire, head: wire.send(response(202)).body(head), raw=True)
    assert proxy.get("http://ok.example/", "POST", bytes(20_000_000)).status == 202
    eventually(lambda: len(origin.requests[-1].body) == 20_000_000)


@pytest.mark.parametrize("method, retried", [("GET", True), ("PUT", True), ("POST", False)])
def test_a_pooled_connection_that_dies_is_retried_only_if_that_is_safe(proxy, origin, method, retried):
    proxy.get("http://ok.example/")
    origin.route("/", lambda wire, head: wire.send(response(200, wire.body(head).body))
                 if len(origin.visits) > 1 else wire.reset(), raw=True)
    answer = proxy.get("http://ok.example/", method, b"data")
    assert answer.body == b"data" if retried else answer.refusal == (502, "bad_response")
    assert len(origin.visits) == 1 + retried


def test_a_pooled_connection_that_has_closed_is_not_used(proxy, origin):
    origin.route("/", lambda wire, head: wire.body(head) and wire.send(response(200)), raw=True)
    for count in range(1, 4):
        assert proxy.get("http://ok.example/", "POST", b"x").status == 200
        eventually(lambda: origin.visits[count - 1].ended and origin.visits[count - 1].wire.socket.fileno() < 0)


def test_connections_are_not_shared_across_hosts_addresses_or_logins(proxy, dns, origin):
    dns.set("twin.example", PUBLIC)
    proxy.get("http://ok.example/")
    proxy.get("http://twin.example/")
    dns.set("ok.example", PUBLIC_2)
    proxy.get("http://ok.example/", Authorization="NTLM abc")
    proxy.get("http://ok.example/")
    assert [visit.address for visit in origin.visits] == [PUBLIC, PUBLIC, PUBLIC_2, PUBLIC_2]


def test_events_are_delivered_at_once(proxy, origin):
    got_first = threading.Event()

    def stream(wire, _):
        wire.send("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: 1\n\n")
        wire.send("data: 2\n\n" if got_first.wait(20) else "")
    origin.route("/", stream, raw=True)
    with proxy.connect() as wire:
        wire.send(request("http://ok.example/")).head()
        assert wire.chunk() == b"data: 1\n\n"
        got_first.set()
        assert (wire.chunk(), wire.chunk()) == (b"data: 2\n\n", b"")


def test_websocket(proxy, origin):
    def echo(wire, head):
        assert (head.get("Connection"), head.get("Upgrade")) == ("Upgrade", "websocket")
        wire.send("HTTP/1.1 101 Go\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\nfirst").send(wire.take(4))
    origin.route("/", echo, raw=True)
    with proxy.connect() as wire:
        head = wire.send(request("http://ok.example/", Connection="keep-alive, Upgrade", Upgrade="websocket")).head()
        assert (head.status, head.get("Upgrade")) == (101, "websocket")
        assert wire.send("ping").rest() == b"firstping"


def test_https_urls_are_verified_against_the_name(proxy, authority, origin):
    assert proxy.get("https://ok.example/").body == b"hello"
    assert proxy.get(f"https://{PUBLIC}/").body == b"hello"
    origin.certificates["other.example"] = authority.server_context(PUBLIC_2)
    assert proxy.get("https://other.example/").refusal == (502, "tls_failed")
    assert len(origin.requests) == 2


@pytest.mark.parametrize("connect", ["CONNECT ok.example:443 HTTP/1.0\r\n\r\n",
                                     "CONNECT OK.example.:443 HTTP/1.1\r\nHost: ok.example\r\n\r\n"])
def test_tls_through_a_tunnel(proxy, authority, connect):
    with proxy.connect() as wire:
        assert wire.send(connect).socket.recv(1000) == b"HTTP/1.1 200 Connection established\r\n\r\n"
        wire.start_tls(authority.client_context(), "ok.example")
        assert wire.send(request("/", Host="ok.example")).response().body == b"hello"


def test_a_tunnel_to_an_address_needs_no_server_name(proxy, authority):
    wire = proxy.tunnel(f"{PUBLIC}:443").start_tls(authority.client_context(), PUBLIC)
    assert wire.send(request("/", Host=PUBLIC)).response().body == b"hello"


def test_a_client_hello_with_the_connect_or_in_pieces(proxy):
    hello = client_hello("ok.example")
    with proxy.connect() as wire:
        assert wire.send(request("ok.example:443", "CONNECT") + hello).head().status == 200
        assert wire.take(1) == b"\x16"
    with proxy.tunnel("ok.example:443") as wire:
        for at in range(5, len(hello), 100):
            piece = hello[at:at + 100]
            wire.send(hello[:3] + len(piece).to_bytes(2, "big") + piece)
            time.sleep(0.01)
        assert wire.take(1) == b"\x16"


def test_plain_http_in_a_tunnel(proxy, origin):
    with proxy.tunnel("ok.example:80") as wire:
        for _ in range(2):
            assert wire.send(request("/", Host="ok.example", X_Forwarded_For="1")).response().body == b"hello"
    assert len(origin.visits) == 1 and origin.requests[0].get("X-Forwarded-For") is None
    assert [line["method"] for line in proxy.audit(3)] == ["CONNECT", "GET", "GET"]


def test_half_close_with_bulk_bytes(proxy):
    data = os.urandom(20_000_000)
    with proxy.tunnel("ok.example:22") as wire:
        wire.send(data).socket.shutdown(socket.SHUT_WR)
        assert wire.rest() == data
    [line] = proxy.audit()
    assert (line["decision"], line["bytes_up"], line["bytes_down"]) == ("allow", len(data), len(data))


def test_an_urgent_byte_does_not_end_a_tunnel(proxy, origin):
    origin.tcp = lambda wire: wire.send(bytes(500_000)).socket.send(b"!", socket.MSG_OOB) and wire.send("after")
    assert proxy.tunnel("ok.example:22").rest()[499_999:] == b"\0after"


def test_one_idle_timer_for_both_directions(serve, origin):
    def trickle(wire):
        for _ in range(15):
            wire.send("x")
            time.sleep(0.1)
        wire.rest()
    origin.tcp = trickle
    proxy = serve(allowing("{host: ok.example, ports: [22], protocol: tcp, limits: {idle_time: 1s}}"))
    assert proxy.tunnel("ok.example:22").leftovers() == b"x" * 15
    assert proxy.audit()[0]["reason"] == "timeout"


def test_a_reset_is_passed_on_after_the_bytes_before_it(proxy, origin):
    origin.tcp = lambda wire: wire.send(wire.take(1) + b"bye").reset()
    with proxy.tunnel("ok.example:22") as wire:
        assert wire.send("!").take(4) == b"!bye"
        with pytest.raises(Cut):
            wire.rest()
