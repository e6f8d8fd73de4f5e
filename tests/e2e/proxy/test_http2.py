"""Ordinary HTTP/2 traffic through an inspected rule, frame by frame."""
import hashlib
import os
import signal
import time

import pytest
from hyperframe.frame import GoAwayFrame

from lab import eventually
from lab.http2 import DEFAULT_WINDOW, MAX_STREAMS, Code
from lab.inspecting import HTTP1_ORIGIN, HTTP2_ORIGIN, inspected
from lab.proxy import basic
from lab.wire import Cut, request, response

CHUNKED = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
both_origins = pytest.mark.parametrize("target", [HTTP1_ORIGIN, HTTP2_ORIGIN], ids=["to HTTP/1.1", "to HTTP/2"])


@pytest.fixture
def proxy(inspecting):
    """With one worker, all clients share one pool of origin connections."""
    return inspecting("", "--workers", 1)


def held(h2_origin, client, path="/held", method="GET"):
    """Both ends of a stream that the origin has not answered."""
    h2_origin.hold(path)
    before = len(h2_origin.streams)
    near = client.start(path, method)
    return near, eventually(lambda: h2_origin.streams[before:])[0]


def settled(measure):
    """The value of measure(), once it has stopped growing."""
    values = [0]
    eventually(lambda: time.sleep(0.2) or values.append(measure()) or values[-1] == values[-2] > 0, 60)
    return values[-1]


def test_each_side_negotiates_on_its_own(proxy, origin, h2_origin):
    for target in (HTTP1_ORIGIN, HTTP2_ORIGIN):
        assert proxy.http2(target).ask("/from-2").body == b"hello"
        assert proxy.http1(target).send(request("/from-1", Host=target)).response().body == b"hello"
    assert [seen.line for seen in origin.requests] == ["GET /from-2 HTTP/1.1", "GET /from-1 HTTP/1.1"]
    assert [seen.final.line for seen in h2_origin.streams] == ["GET /from-2 HTTP/2", "GET /from-1 HTTP/2"]
    assert sorted((line["target"], line.get("protocol", "absent"), line["status"]) for line in proxy.requests(4)) == [
        ("/from-1", "absent", 200)] * 2 + [("/from-2", "h2", 200)] * 2


def test_heads_are_translated_for_an_http1_origin(proxy, origin):
    origin.route("/a", response(200, b"ok", Connection="X-Hop", X_Hop="1", Keep_Alive="timeout=5", X_Mixed_Case="V"))
    client = proxy.http2(HTTP1_ORIGIN)
    answer = client.open([*client.pseudo("/a?x[]=1"), ("cookie", "a=1"), ("x-forwarded-for", "1"), ("cookie", "b=2")])
    assert sorted(answer.message().fields) == [(":status", "200"), ("content-length", "2"), ("x-mixed-case", "V")]
    [seen] = origin.requests
    assert (seen.target, [(name.lower(), value) for name, value in seen.fields]) == (
        "/a?x[]=1", [("host", "ok.example"), ("cookie", "a=1; b=2")])


def test_heads_are_translated_for_an_http2_origin(proxy, h2_origin):
    h2_origin.routes["/a"] = lambda stream: stream.respond(200, b"ok", alt_svc='h3=":443"', sallyport_final_url="x")
    wire = proxy.http1(HTTP2_ORIGIN).send(request("/a", Host=HTTP2_ORIGIN, Connection="keep-alive, X-Hop", X_Hop="1",
                                                  Keep_Alive="5", TE="gzip", X_Mixed_Case="V"))
    answer = wire.response()
    assert (answer.body, answer.get("Alt-Svc"), answer.get("Sallyport-Final-URL")) == (b"ok", None, None)
    assert sorted(h2_origin.streams[0].final.fields) == [
        (":authority", HTTP2_ORIGIN), (":method", "GET"), (":path", "/a"), (":scheme", "https"), ("x-mixed-case", "V")]


@pytest.mark.parametrize("fields, status", [
    (dict(Connection="Upgrade", Upgrade="websocket", Sec_WebSocket_Key="k"), 101),
    (dict(Authorization="NTLM abc"), 200),
], ids=["WebSocket", "NTLM"])
def test_what_needs_a_connection_of_its_own_goes_out_as_http1(inspecting, origin, h2_origin, fields, status):
    origin.route("/", response(status, Upgrade="websocket"))
    wire = inspecting("websocket: true").http1(HTTP2_ORIGIN)
    assert wire.send(request("/first", Host=HTTP2_ORIGIN)).response().status == 200
    assert wire.send(request("/", Host=HTTP2_ORIGIN, **fields)).head().status == status
    assert (len(h2_origin.streams), len(origin.requests)) == (1, 1)


@both_origins
@pytest.mark.parametrize("with_length", [True, False])
def test_large_bodies_both_ways(proxy, origin, h2_origin, target, with_length):
    origin.route("/", lambda seen: response(200, seen.body))
    h2_origin.routes["/"] = lambda stream: stream.respond(200, stream.message().body)
    body = os.urandom(3_000_000)
    fields = dict(content_length=len(body)) if with_length else {}
    assert proxy.http2(target).ask("/", "PUT", body, **fields).body == body
    [line] = proxy.requests()
    assert len(body) < line["bytes_up"] < len(body) * 1.1 and len(body) < line["bytes_down"] < len(body) * 1.1


def test_streams_are_answered_in_any_order_and_audited_one_by_one(proxy, h2_origin):
    client = proxy.http2()
    pairs = [held(h2_origin, client, f"/{number}") for number in range(20)]
    assert proxy.metric("sallyport_open_requests") >= 20
    for number, (near, far) in reversed(list(enumerate(pairs))):
        far.respond(200, b"%d" % number)
        assert near.message().body == b"%d" % number
    lines = proxy.requests(20)
    assert sorted(line["target"] for line in lines) == sorted(f"/{number}" for number in range(20))
    assert len({line["id"] for line in lines}) == 20
    client.close()
    eventually(lambda: proxy.metric("sallyport_open_requests") == proxy.metric("sallyport_open_connections") == 0)


@both_origins
def test_responses_without_a_body(proxy, origin, h2_origin, target):
    client = proxy.http2(target)
    for method, status, length in [("HEAD", 200, "1234"), ("GET", 204, None), ("GET", 304, None)]:
        origin.route("/", f"HTTP/1.1 {status} Status\r\n{'Content-Length: 1234' if length else 'A: b'}\r\n\r\n")
        fields = {"content_length": length} if length else {}
        h2_origin.routes["/"] = lambda stream: stream.respond(status, b"", **fields)
        answer = client.ask("/", method)
        assert (answer.status, answer.get("content-length"), answer.body) == (status, length, b"")


@both_origins
def test_interim_responses(proxy, origin, h2_origin, target):
    origin.route("/", lambda wire, head: wire.send("HTTP/1.1 103 Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 100 Go\r\n\r\n")
                 .send(response(200, wire.body(head).body)), raw=True)
    h2_origin.routes["/"] = lambda far: far.respond(103, link="</a>").respond(100).respond(200, far.message().body)
    stream = proxy.http2(target).start("/", "POST", expect="100-continue")
    stream.wait(lambda: len(stream.interim) == 2)
    assert [(head.status, head.get("link")) for head in stream.interim] == [(103, "</a>"), (100, None)]
    assert stream.send(b"data", end=True).message().body == b"data"


def test_an_origin_that_answers_before_the_upload_ends(proxy, h2_origin):
    h2_origin.routes["/"] = lambda stream: stream.respond(401, b"who are you?").reset(Code.NO_ERROR)
    assert proxy.http2().ask("/", "POST", bytes(5_000_000)).body == b"who are you?"
    wire = proxy.http1(HTTP2_ORIGIN).send(request("/", "POST", bytes(5_000_000), Host=HTTP2_ORIGIN))
    assert wire.response().body == b"who are you?"


@both_origins
def test_response_trailers_reach_the_clients_that_take_them(proxy, origin, h2_origin, target):
    origin.route("/", CHUNKED + "2\r\nok\r\n0\r\nx-sum: 1\r\nproxy-status: forged\r\n\r\n")
    h2_origin.routes["/"] = lambda stream: stream.respond().send(b"ok").send_trailers(x_sum=1, proxy_status="forged")
    stream = proxy.http2(target).start()
    assert (stream.message().body, stream.trailers) == (b"ok", {"x-sum": "1"})
    for fields, end in [(dict(TE="trailers", Connection="TE"), b"0\r\nx-sum: 1"), ({}, b"0")]:
        wire = proxy.http1(target).send(request("/", Host=target, **fields))
        assert (wire.head().status, wire.chunk(), wire.until(b"\r\n\r\n")) == (200, b"ok", end)


def test_a_clients_reset_reaches_the_origin(proxy, origin, h2_origin):
    client = proxy.http2()
    (near, far), (kept, kept_far) = held(h2_origin, client), held(h2_origin, client)
    near.reset()
    assert far.await_reset() == Code.CANCEL
    kept_far.respond(200, b"kept")
    assert kept.message().body == b"kept"

    origin.route("/", lambda wire, _: wire.rest(), raw=True)
    near = proxy.http2(HTTP1_ORIGIN).start()
    eventually(lambda: origin.requests)
    near.reset()
    eventually(lambda: origin.visits[0].ended)
    assert [line["reason"] for line in proxy.requests(3)].count("client_closed") == 2


def test_a_client_that_leaves_cancels_all_its_streams(proxy, h2_origin):
    client = proxy.http2()
    pairs = [held(h2_origin, client, method=method) for method in ("GET", "POST")]
    client.close()
    eventually(lambda: all(far.broken for _, far in pairs))
    assert not pairs[1][1].ended
    assert [line["reason"] for line in proxy.requests(2)] == ["client_closed"] * 2


@pytest.mark.parametrize("code", [Code.CANCEL, Code.INTERNAL_ERROR, Code.ENHANCE_YOUR_CALM])
def test_an_origins_reset_reaches_the_client(proxy, h2_origin, code):
    client = proxy.http2()
    near, far = held(h2_origin, client)
    far.respond().send(b"part")
    assert near.take(4) == b"part"
    far.reset(code)
    assert near.await_reset() == code and not near.ended
    assert client.ask().body == b"hello"


@pytest.mark.parametrize("cut", [
    lambda far: far.reset(Code.NO_ERROR),
    lambda far: far.connection.close(),
    lambda far: far.send(b"", end=True),
], ids=["reset with no error", "connection lost", "short of its length"])
def test_a_body_that_an_http2_origin_cuts_never_looks_complete(proxy, h2_origin, cut):
    near, far = held(h2_origin, proxy.http2())
    far.respond(content_length=10).send(b"part")
    assert near.take(4) == b"part"
    cut(far)
    assert near.await_reset() != Code.NO_ERROR and not near.ended

    wire = proxy.http1(HTTP2_ORIGIN).send(request("/held", Host=HTTP2_ORIGIN))
    far = eventually(lambda: h2_origin.streams[1:])[0].respond(content_length=10).send(b"part")
    head = wire.head()
    cut(far)
    with pytest.raises(Cut):
        wire.body(head, until_close=True)
    assert [line["reason"] for line in proxy.requests(2)] == ["bad_response"] * 2


@pytest.mark.parametrize("reply", [response(200, b"part and more")[:-9], CHUNKED + "4\r\npart\r\n"])
def test_a_body_that_an_http1_origin_cuts_ends_in_a_reset(proxy, origin, reply):
    origin.route("/cut", lambda wire, _: wire.send(reply), raw=True)
    client = proxy.http2(HTTP1_ORIGIN)
    stream = client.start("/cut")
    assert stream.await_reset() != Code.NO_ERROR and not stream.ended
    assert proxy.requests()[0]["reason"] == "bad_response" and client.ask().body == b"hello"


@both_origins
def test_a_stream_that_is_not_read_stops_its_origin_and_no_other_stream(proxy, origin, h2_origin, target):
    size = 10_000_000
    origin.route("/large", response(200, bytes(size)))
    h2_origin.routes["/large"] = lambda stream: stream.respond(200, bytes(size))
    origin.route("/", response(200, bytes(1_000_000)))
    h2_origin.routes["/"] = lambda stream: stream.respond(200, bytes(1_000_000))
    client = proxy.http2(target)
    unread = client.start("/large", reading=False)
    unread.wait(lambda: len(unread.data) == DEFAULT_WINDOW)
    assert settled(lambda: proxy.metric("sallyport_bytes_total", direction="down")) < size / 4
    assert all(stream.sent < size / 4 for stream in h2_origin.streams)
    assert len(client.ask().body) == len(proxy.http2(target).ask().body) == 1_000_000
    assert len(unread.resume().message().body) == size


def test_uploads_that_the_origin_does_not_read_stop_no_other_stream(proxy, h2_origin):
    h2_origin.unread.add("/held")
    client = proxy.http2()
    stalled = [held(h2_origin, client, method="POST")[0] for _ in range(8)]

    def push():
        for stream in stalled:
            stream.send(bytes(min(stream.window, client.window)))
        return sum(stream.sent for stream in stalled)
    assert settled(push) < len(stalled) * 2_000_000
    assert client.ask("/", "POST", bytes(1_000_000)).body == b"hello"


def test_streams_finish_on_a_connection_that_the_origin_is_closing(proxy, h2_origin):
    client = proxy.http2()
    near, far = held(h2_origin, client)
    far.connection.send(GoAwayFrame(0, last_stream_id=far.id))
    far.respond().send(b"part")
    assert near.take(4) == b"part"
    assert client.ask("/", "POST", b"data").body == b"hello" and h2_origin.streams[1].connection is not far.connection
    far.send(b"rest", end=True)
    assert near.message().body == b"rest" and client.goaway is None


@pytest.mark.parametrize("turn_away", [
    lambda far: far.reset(Code.REFUSED_STREAM),
    lambda far: far.connection.send(GoAwayFrame(0, last_stream_id=max(far.id - 2, 0))),
], ids=["REFUSED_STREAM", "GOAWAY"])
def test_a_request_that_the_origin_did_not_process_is_sent_again(proxy, h2_origin, turn_away):
    client = proxy.http2()
    assert client.ask().status == 200
    for method, body in [("GET", None), ("POST", b"data")]:
        tries = iter([turn_away, lambda far: far.respond(200, b"got " + far.message().body)])
        h2_origin.routes["/once"] = lambda far: next(tries)(far)
        assert client.ask("/once", method, body).body == b"got " + (body or b"")
    h2_origin.routes["/always"] = turn_away
    assert client.ask("/always").status == 502
    assert sum(stream.final.target == "/always" for stream in h2_origin.streams) <= 4


def test_a_post_that_the_origin_may_have_processed_is_not_sent_again(proxy, h2_origin):
    h2_origin.routes["/pay"] = lambda far: far.message() and far.connection.close()
    client = proxy.http2()
    assert client.ask().status == 200
    assert client.ask("/pay", "POST", b"data").refusal == (502, "bad_response")
    assert [stream.final.target for stream in h2_origin.streams] == ["/", "/pay"]


def test_an_origins_stream_limit_holds_no_request_up(proxy, h2_origin):
    h2_origin.settings = {MAX_STREAMS: 1}
    client = proxy.http2()
    assert client.ask().status == 200
    pairs = [held(h2_origin, client) for _ in range(3)]
    assert len({far.connection for _, far in pairs}) == 3


def test_an_origin_connection_is_reused_within_a_role_only(proxy, h2_origin):
    rule, digest = f"{{host: '{HTTP2_ORIGIN}', inspect: true}}", hashlib.sha256(b"token").hexdigest()
    proxy.reload(inspected() + f"  app: {{token_sha256: [{digest}], allow: [{rule}]}}\n")
    for fields in ({}, {}, dict(Proxy_Authorization=basic("app", "token"))):
        assert proxy.http2(**fields).ask().body == b"hello"
    first, second, third = (stream.connection for stream in h2_origin.streams)
    assert first is second and first is not third
    assert [line["role"] for line in proxy.requests(3)] == ["default", "default", "app"]


def test_sigterm_sends_goaway_and_lets_open_streams_finish(proxy, h2_origin):
    idle, busy = proxy.http2(), proxy.http2()
    near, far = held(h2_origin, busy)
    proxy.process.send_signal(signal.SIGTERM)
    assert idle.await_close() == Code.NO_ERROR
    busy.wait(lambda: busy.goaway == Code.NO_ERROR)
    far.respond(200, bytes(500_000))
    assert len(near.message().body) == 500_000
    assert proxy.process.wait(20) == 0 and [line["reason"] for line in proxy.requests()] == [None]


def test_a_reload_revokes_only_the_streams_that_it_refuses(proxy, h2_origin):
    client = proxy.http2()
    (kept, kept_far), (revoked, revoked_far) = held(h2_origin, client, "/kept"), held(h2_origin, client, "/revoked")
    revoked_far.respond().send(b"part")
    assert revoked.take(4) == b"part"
    proxy.reload(inspected("paths: [/kept]"))
    assert revoked.await_reset() != Code.NO_ERROR and revoked_far.await_reset() == Code.CANCEL
    kept_far.respond(200, b"whole")
    assert kept.message().body == b"whole"
    assert client.ask("/revoked").refusal == (403, "path_not_allowed")
    assert [line["reason"] for line in proxy.requests(3)] == ["revoked", None, "path_not_allowed"]
    proxy.reload(inspected().replace("ok.example", "other.example"))
    client.await_close()
