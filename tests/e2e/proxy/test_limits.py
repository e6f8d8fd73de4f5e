"""The limits of a policy, and the roles that they belong to."""
import hashlib
import socket
import time

import pytest

from lab import eventually
from lab.proxy import allowing, basic
from lab.wire import Cut, request, response

TCP = "{host: ok.example, ports: [22], protocol: tcp}"


def limited(limits):
    return allowing("ok.example", TCP, top=f"limits: {{{limits}}}")


def endless(head, piece, pause=0):
    def send(wire, *_):
        wire.send(head)
        for _ in range(2000):
            wire.send(piece)
            time.sleep(pause)
    return send


def test_request_bytes(serve, origin):
    proxy = serve(limited("request_bytes: 1kB"))
    assert proxy.get("http://ok.example/", "POST", bytes(5_000_000)).refusal == (413, "request_too_large")
    assert origin.visits == []
    with proxy.connect() as wire:
        wire.send(request("http://ok.example/", "POST", Transfer_Encoding="chunked"))
        assert wire.send(b"3e9\r\n" + bytes(1001) + b"\r\n0\r\n\r\n").response().refusal == (413, "request_too_large")
    assert not any(seen.body for seen in origin.requests)
    assert proxy.get("http://ok.example/", "POST", bytes(1000)).status == 200


def test_response_bytes(serve, origin):
    proxy = serve(limited("response_bytes: 200kB"))
    origin.route("/fits", response(200, bytes(200_000)))
    origin.route("/announced", response(200, bytes(200_001)))
    assert len(proxy.get("http://ok.example/fits").body) == 200_000
    assert proxy.get("http://ok.example/announced").refusal == (502, "response_too_large")


@pytest.mark.parametrize("version", ["1.0", "1.1"])
@pytest.mark.parametrize("reply, reason", [
    (endless("HTTP/1.1 200 OK\r\n\r\n", bytes(1000)), "response_too_large"),
    (endless("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", "400\r\n" + "x" * 1024 + "\r\n"),
     "response_too_large"),
    (endless("HTTP/1.1 200 OK\r\n\r\n", "x", 0.05), "timeout"),
    (lambda wire, _: wire.send(response(200, bytes(150_000))[:-1]), "bad_response"),
], ids=["unframed", "chunked", "slow", "short"])
def test_a_cut_body_never_looks_complete(serve, origin, version, reply, reason):
    origin.route("/", reply, raw=True)
    proxy = serve(limited("response_bytes: 200kB, total_time: " + ("500ms" if reason == "timeout" else "1m")))
    with pytest.raises(Cut):
        proxy.connect().send(f"GET http://ok.example/ HTTP/{version}\r\n\r\n").response()
    assert proxy.audit()[0]["reason"] == reason


def test_a_silent_origin(serve, origin):
    origin.route("/", lambda wire, _: wire.rest(), raw=True)
    assert serve(limited("idle_time: 200ms")).get("http://ok.example/").refusal == (504, "timeout")


def test_a_client_that_leaves_frees_the_origin(serve, origin):
    origin.route("/", lambda wire, _: wire.rest(), raw=True)
    proxy = serve(limited(""))
    wire = proxy.connect().send(request("http://ok.example/"))
    eventually(lambda: origin.requests)
    wire.reset()
    assert proxy.audit()[0]["reason"] == "client_closed" and eventually(lambda: origin.visits[0].ended)


@pytest.mark.parametrize("limits, cap", [("response_bytes: 100kB", 165_536),
                                         ("response_bytes: 1, tunnel_bytes: 1MB", 10**6)])
def test_a_tunnel_is_capped_as_a_whole(serve, origin, limits, cap):
    proxy = serve(limited(limits))
    origin.tcp = lambda wire: wire.send(bytes(cap))
    with proxy.tunnel("ok.example:22") as wire:
        assert len(wire.rest()) == cap
    origin.tcp = lambda wire: wire.send(bytes(cap + 1))
    with proxy.tunnel("ok.example:22") as wire, pytest.raises(Cut):
        wire.rest()
    assert len(wire.pending) <= cap
    assert {line["reason"] for line in proxy.audit(2)} == {None, "response_too_large"}


def test_a_tunnels_upload_cap_and_time(serve, origin):
    proxy = serve(limited("request_bytes: 0, tunnel_time: 1s"))
    assert proxy.tunnel("ok.example:22").send(bytes(65_537)).leftovers() == b""
    assert proxy.tunnel("ok.example:22").leftovers() == b""
    assert [line["reason"] for line in proxy.audit(2)] == ["request_too_large", "timeout"]
    assert origin.visits[0].wire.received <= 65_536


def test_the_rate_is_shared_by_workers_and_outlives_a_reload(serve):
    proxy = serve(limited("requests_per_second: 3"))
    start, allowed = time.monotonic(), 0
    for _ in range(4):
        answers = [proxy.get("http://ok.example/").refusal for _ in range(5)]
        assert set(answers) <= {(200, ""), (429, "rate_limited")}
        allowed += answers.count((200, ""))
        proxy.reload()
    assert 3 <= allowed <= 3 + 3 * (time.monotonic() - start)
    eventually(lambda: proxy.get("http://ok.example/").status == 200)


def test_a_request_in_a_tunnel_is_charged_once(serve):
    with serve(limited("requests_per_second: 1, connections: 1")).tunnel("ok.example:80") as wire:
        assert wire.send(request("/", Host="ok.example")).response().status == 200


def test_connections(serve):
    proxy = serve(limited("connections: 2"))
    first, second = proxy.tunnel("ok.example:22"), proxy.tunnel("ok.example:22")
    assert proxy.get("http://ok.example/").refusal == (429, "rate_limited")
    first.socket.shutdown(socket.SHUT_WR)
    eventually(lambda: proxy.get("http://ok.example/").status == 200)
    second.reset()


def test_the_time_to_send_a_head(serve):
    proxy = serve(limited(""), "--head-time", "300ms")
    assert proxy.connect().rest() == b""
    assert proxy.connect().send("GET http://ok.example/ HTTP/1.1\r\nA").response().refusal == (504, "timeout")
    assert proxy.tunnel("ok.example:443").send(b"\x16\x03\x01\x02").leftovers() == b""
    assert [line["reason"] for line in proxy.audit(2)] == ["timeout", "timeout"]


ROLES = f"""version: 1
roles:
  summariser: {{token_sha256: [{hashlib.sha256(b"s3:cret").hexdigest()}], allow: [ok.example]}}
  wide: {{source_addresses: [127.8.0.0/16], allow: [ok.example]}}
  narrow: {{source_addresses: [127.8.1.0/24], allow: [other.example]}}
"""


def test_roles(serve, origin):
    proxy = serve(ROLES, "--workers", 1)
    cases = [("127.0.0.1", None, 407, None), ("127.8.0.1", None, 200, "wide"), ("127.8.1.1", None, 403, "narrow"),
             ("127.8.1.1", basic("summariser", "s3:cret"), 200, "summariser"),
             ("127.8.0.1", basic("", ""), 200, "wide"),
             ("127.8.0.1", basic("summariser", "wrong"), 407, None), ("127.8.0.1", basic("wide", ""), 407, None),
             ("127.8.0.1", "Bearer x", 407, None)]
    for source, token, status, _ in cases:
        fields = {"Proxy_Authorization": token} if token else {}
        assert proxy.connect(source).send(request("http://ok.example/", **fields)).response().status == status
    assert [line["role"] for line in proxy.audit(len(cases))] == [case[3] for case in cases]
    assert len(origin.visits) == 2, "each role has connections of its own"
    assert "cret" not in proxy.audit_path.read_text()


def test_a_challenged_connect_is_retried_on_the_same_socket(serve):
    with serve(ROLES).connect() as wire:
        challenge = wire.send(request("ok.example:80", "CONNECT")).response()
        assert (challenge.refusal, challenge.get("Proxy-Authenticate")[:6]) == ((407, "auth_required"), "Basic ")
        wire.send(request("ok.example:80", "CONNECT", Proxy_Authorization=basic("summariser", "s3:cret")))
        assert wire.head().status == 200
        assert wire.send(request("/", Host="ok.example")).response().body == b"hello"


def test_a_token_counts_for_its_own_request_only(serve):
    with serve(ROLES).connect() as wire:
        token = basic("summariser", "s3:cret")
        assert wire.send(request("http://ok.example/", Proxy_Authorization=token)).response().status == 200
        assert wire.send(request("http://ok.example/")).response().status == 407
