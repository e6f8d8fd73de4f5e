"""Every stream is judged, capped and masked as a request of HTTP/1 is."""
import base64
import contextlib
import gzip
import time

import pytest

from lab import eventually
from lab.http2 import Code
from lab.inspecting import BEARER, HTTP1_ORIGIN, HTTP2_ORIGIN, SECRET, inspected
from lab.wire import Cut, request, response

MASK = "*" * len(SECRET)
SMUGGLED = "GET /smuggled HTTP/1.1\r\nHost: ok.example\r\n\r\n"
both_origins = pytest.mark.parametrize("target", [HTTP1_ORIGIN, HTTP2_ORIGIN], ids=["to HTTP/1.1", "to HTTP/2"])


def outcome(stream):
    """The response's status, or the code that ended the stream or its connection."""
    with contextlib.suppress(Cut):
        return stream.head().status
    return stream.connection.goaway if stream.reset_code is None else stream.reset_code


def changed(client, changes, method="GET"):
    """A request's fields with some replaced or added, and those set to None removed."""
    fields = {**dict(client.pseudo("/", method)), **changes}
    return [(name, value) for name, value in fields.items() if value is not None]


def test_each_stream_is_judged(inspecting, h2_origin, dns):
    proxy = inspecting('methods: [GET], paths: ["/v1/*"], query: [limit], limits: {target_bytes: 100}')
    client = proxy.http2()
    cases = [({":method": "DELETE"}, (403, "method_not_allowed")),
             ({":path": "/v2/a"}, (403, "path_not_allowed")),
             ({":path": "/v1/%2e%2e"}, (403, "path_not_allowed")),
             ({":path": "/v1/a?x=1"}, (403, "query_not_allowed")),
             ({":path": "/v1/" + "a" * 100}, (431, "headers_too_large")),
             ({":authority": "other.example:4443"}, (403, "host_mismatch")),
             ({":authority": "ok.example:8443"}, (403, "host_mismatch")),
             ({":authority": None, "host": "other.example:4443"}, (403, "host_mismatch")),
             ({":path": "/v1/a?limit=1"}, (200, ""))]
    for changes, refusal in cases:
        answer = client.open(changed(client, {":path": "/v1/a", **changes})).message()
        assert answer.refusal == refusal, changes
        assert answer.body.startswith(f"Blocked by Sallyport: {refusal[1]}".encode() if refusal[1] else b"hello")
    assert [seen.final.target for seen in h2_origin.streams] == ["/v1/a?limit=1"] and dns.asked("other.example") == 0
    assert [(line["protocol"], line["status"], line["reason"] or "") for line in proxy.requests(len(cases))] == [
        ("h2", *refusal) for _, refusal in cases]


def test_a_scheme_that_is_not_http_is_refused(inspecting, h2_origin):
    client = inspecting().http2()
    assert outcome(client.open(changed(client, {":scheme": "ftp"}))) in (400, 403, Code.PROTOCOL_ERROR)
    assert h2_origin.streams == []


def test_each_stream_has_its_address_judged(inspecting, h2_origin, dns):
    client = inspecting().http2()
    assert client.ask().status == 200
    dns.set("ok.example", "10.1.2.3")
    assert client.ask().refusal == (403, "reserved_address") and len(h2_origin.streams) == 1


def test_redirects_of_an_http2_origin_are_judged(inspecting, h2_origin, origin):
    client = inspecting("redirects: follow").http2()
    for location, refusal in [("https://internal.example/", (403, "redirect_denied")), ("/next", (200, ""))]:
        h2_origin.routes["/"] = lambda stream: stream.respond(302, b"moved", location=location)
        assert client.ask().refusal == refusal
    assert [seen.final.target for seen in h2_origin.streams] == ["/", "/", "/next"] and origin.visits == []


def test_a_head_that_http1_would_read_differently_never_leaves(inspecting, origin):
    proxy = inspecting()
    for changes in [
        {"x": "a\r\n\r\n" + SMUGGLED}, {"x": "a\nb: c"}, {"x": "a\rb"}, {"x": "a\0b"},
        {"x: a\r\ny": "b"}, {"x:y": "a"}, {"x y": "a"}, {"": "a"}, {"Transfer-Encoding": "chunked"},
        {"transfer-encoding": "chunked"}, {"connection": "close"}, {"upgrade": "h2c"}, {"te": "chunked"},
        {"content-length": "5"}, {"content-length": "-1"}, {"content-length": "0x0"},
        {":method": "GET /smuggled HTTP/1.1\r\nx:"}, {":method": "GET /smuggled"}, {":method": None},
        {":path": "/ HTTP/1.1\r\n\r\n" + SMUGGLED}, {":path": "/a b"}, {":path": "/a\tb"}, {":path": ""},
        {":path": "https://other.example/"}, {":path": "@other.example/"}, {":path": "*"}, {":path": None},
        {":authority": "ok.example\r\nx: a"}, {":authority": "ok.example/smuggled"}, {":authority": None},
        {":authority": "ok.example@other.example"}, {"host": "other.example"},
        {":scheme": "https://other.example/?"}, {":protocol": "websocket"}, {":status": "200"},
        {":method": "CONNECT", ":scheme": None, ":path": None, ":authority": "ok.example:22"},
    ]:
        client = proxy.http2(HTTP1_ORIGIN)
        assert outcome(client.open(changed(client, changes))) in (400, 403, Code.PROTOCOL_ERROR), changes
        client.close()
    client = proxy.http2(HTTP1_ORIGIN)
    for twice in ([(":path", "/smuggled")], [("content-length", "0"), ("content-length", "5")]):
        assert outcome(client.open([*client.pseudo(), *twice])) in (400, Code.PROTOCOL_ERROR), twice
        client = proxy.http2(HTTP1_ORIGIN)
    assert client.ask("/last").status == 200 and [seen.target for seen in origin.requests] == ["/last"]


@pytest.mark.parametrize("length", [0, 2, 1000])
def test_a_body_that_belies_its_length_starts_no_second_request(inspecting, origin, length):
    proxy = inspecting("", "--workers", 1)
    stream = proxy.http2(HTTP1_ORIGIN).start("/first", "POST", content_length=length)
    with contextlib.suppress(Cut):
        stream.send(b"ab" + SMUGGLED.encode(), end=True)
    assert outcome(stream) in (400, Code.PROTOCOL_ERROR, *[200] * (length == 0))
    origin.route("/next", response(200, b"its own"))
    assert proxy.http2(HTTP1_ORIGIN).ask("/next").body == b"its own"
    assert {seen.target for seen in origin.requests} <= {"/first", "/next"}


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_a_body_with_no_length_is_framed_for_an_http1_origin(inspecting, origin, method):
    client, body = inspecting().http2(HTTP1_ORIGIN), b"0\r\n\r\n" + SMUGGLED.encode()
    assert client.open(client.pseudo("/", method), end=False).send(body, end=True).message().status == 200
    assert client.ask("/next").status == 200
    assert [(seen.target, seen.body) for seen in origin.requests] == [("/", body), ("/next", b"")]


def test_an_upload_that_is_reset_never_looks_complete(inspecting, origin):
    stream = inspecting().http2(HTTP1_ORIGIN).start("/", "POST").send(b"part")
    eventually(lambda: origin.requests)
    stream.reset()
    eventually(lambda: origin.visits[0].ended)
    assert origin.requests[0].body == b""


def test_a_response_head_that_http1_would_read_differently_never_arrives(inspecting, h2_origin):
    proxy = inspecting()

    def answer(*fields):
        h2_origin.routes["/"] = lambda stream: stream.send_fields(fields, end=True)
        return proxy.http1(HTTP2_ORIGIN).send(request("/", Host=HTTP2_ORIGIN)).response()
    for fields in [[(":status", "200 OK\r\nx: a")], [("x", "a")], [(":status", "101")],
                   [(":status", "200"), ("transfer-encoding", "chunked")]]:
        assert answer(*fields).refusal == (502, "bad_response"), fields
    # As from an HTTP/1 origin, a field that is merely invalid is left out.
    sloppy = answer((":status", "200"), ("x", "a\r\nevil: b"), ("y\r\nevil", "b"), ("z", "kept"))
    assert (sloppy.status, sloppy.get("z")) == (200, "kept") and "evil" not in str(sloppy)


@pytest.mark.parametrize("keys, passed", [
    ("", {"x-sum", "x-note", "authorization"}),
    ("strip_headers: [X-Note]", {"x-sum", "authorization"}),
    ("allow_headers: [X-Sum]", {"x-sum"}),
    (BEARER, {"x-sum", "x-note"}),
], ids=["plain", "strip_headers", "allow_headers", "inject"])
def test_request_trailers_pass_under_the_header_rules(inspecting, h2_origin, keys, passed):
    stream = inspecting(keys).http2().start("/", "POST").send(b"data")
    stream.send_trailers(x_sum=1, x_note=1, authorization=1, x_forwarded_for=1, proxy_authorization=1)
    assert stream.message().status == 200
    assert set(h2_origin.streams[0].trailers) == passed


def test_request_trailers_cannot_change_the_host_or_the_framing(inspecting, origin):
    ends = []
    origin.route("/", lambda wire, _: ends.append((wire.chunk(), wire.until(b"\r\n\r\n"))) or wire.send(response()),
                 raw=True)
    stream = inspecting().http2(HTTP1_ORIGIN).start("/", "POST").send(b"data")
    assert stream.send_trailers(x_sum=1, host="other.example").message().status == 200
    assert ends == [(b"data", b"0\r\nx-sum: 1")]


@both_origins
def test_request_bytes(inspecting, origin, h2_origin, target):
    client = inspecting("limits: {request_bytes: 1kB}").http2(target)
    assert client.ask("/", "POST", bytes(1001), content_length=1001).refusal == (413, "request_too_large")
    assert origin.visits == h2_origin.connections == []
    assert client.ask("/", "POST", bytes(500_000)).refusal == (413, "request_too_large")
    assert not any(seen.body for seen in origin.requests)
    assert not any(seen.ended or len(seen.data) > 1000 for seen in h2_origin.streams)
    assert client.ask("/", "POST", bytes(1000)).status == 200


@pytest.mark.parametrize("limits, body, fields, reason", [
    ("response_bytes: 100kB", bytes(100_000), {}, "response_too_large"),
    ("decoded_bytes: 100kB", gzip.compress(bytes(100_001)), dict(content_encoding="gzip"), "response_too_large"),
    ("idle_time: 1s", b"", {}, "timeout"),
    ("total_time: 1s", b"", {}, "timeout"),
], ids=["response_bytes", "decoded_bytes", "idle_time", "total_time"])
def test_a_limit_resets_both_ends_of_a_stream(inspecting, h2_origin, limits, body, fields, reason):
    h2_origin.hold("/")
    proxy = inspecting(f"limits: {{{limits}}}")
    near = proxy.http2().start()
    far = eventually(lambda: h2_origin.streams)[0].respond(**fields).send(gzip.compress(b"first"))
    assert near.head().status == 200
    with contextlib.suppress(Cut):
        far.send(body)
    assert near.await_reset() != Code.NO_ERROR and not near.ended and len(near.data) <= 100_000
    assert eventually(lambda: far.broken) and proxy.requests()[0]["reason"] == reason


@pytest.mark.parametrize("keys, flags, refusal, room", [
    ("limits: {connections: 3}", [], (429, "rate_limited"), range(3, 4)),
    ("", ["--max-connections", 10], (503, "overloaded"), range(9, 11)),
], ids=["connections", "--max-connections"])
def test_a_stream_counts_as_a_connection(inspecting, h2_origin, keys, flags, refusal, room):
    h2_origin.hold("/held")
    client = inspecting(keys, *flags).http2()
    streams = [client.start("/held") for _ in range(15)]
    eventually(lambda: len(h2_origin.streams) + sum(stream.ended for stream in streams) == 15)
    assert len(h2_origin.streams) in room and {stream.final.refusal for stream in streams if stream.ended} == {refusal}
    h2_origin.streams[0].respond(200, b"")
    eventually(lambda: client.ask().status == 200)


def test_each_stream_is_charged_to_the_rate(inspecting, h2_origin):
    proxy = inspecting()
    client = proxy.http2()
    proxy.reload(inspected("limits: {requests_per_second: 2}"))
    answers = [stream.message().refusal for stream in [client.start() for _ in range(30)]]
    assert set(answers) == {(200, ""), (429, "rate_limited")} and answers.count((200, "")) == len(h2_origin.streams)


def test_the_secret_is_masked_in_heads_data_and_trailers(inspecting, h2_origin):
    def echo(stream):
        text = stream.final.get("authorization")
        # Base64 has three alignments.
        binary = {f"echo{n}_bin": base64.b64encode((" " * n + text).encode()).decode().rstrip("=") for n in range(3)}
        stream.respond(103, echo=text).respond(200, echo=text, set_cookie="a=b", other_bin="AAEC", **binary)
        for at in range(0, len(text), 7):
            stream.send(text[at:at + 7].encode())
            time.sleep(0.005)
        stream.send_trailers(echo=text, other_bin="AAEC", **binary)
    h2_origin.routes["/"] = echo
    proxy = inspecting(BEARER)
    stream = proxy.http2().start(authorization="mine", cookie="mine", range="bytes=0-5", accept_encoding="gzip")
    answer, kept = stream.message(), {"echo": f"Bearer {MASK}", "other-bin": "AAEC"}
    assert [field for field in h2_origin.streams[0].final.fields if field[0][0] != ":"] == [
        ("accept-encoding", "identity"), ("authorization", f"Bearer {SECRET}")]
    assert (dict(answer.fields), stream.trailers) == ({":status": "200", **kept}, kept)
    assert stream.interim[0].get("echo") == answer.body.decode() == f"Bearer {MASK}"

    wire = proxy.http1(HTTP2_ORIGIN).send(request("/", Host=HTTP2_ORIGIN, TE="trailers", Connection="TE, close"))
    everything = f"{wire.rest()} {proxy.requests(2)} {proxy.log}"
    assert everything.count(f"echo: Bearer {MASK}") == 3 and "echo0-bin" not in everything and SECRET not in everything
