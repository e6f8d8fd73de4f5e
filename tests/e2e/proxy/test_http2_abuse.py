"""The bounds of HTTP/2. Each flood shares one worker with a neighbour, who keeps being served."""
import pytest
from hyperframe import frame as frames

from lab import SANITIZED, eventually
from lab.http2 import MAX_STREAMS, WINDOW, Code
from lab.inspecting import HTTP1_ORIGIN, HTTP2_ORIGIN
from lab.wire import Cut, request


@pytest.fixture
def proxy(inspecting):
    return inspecting("paths: [/, /held]", "--workers", 1)


@pytest.fixture
def served(proxy):
    """Whether a client that came before the abuse, and one that comes now, both get an answer."""
    neighbour = proxy.http2(HTTP1_ORIGIN)
    return lambda: neighbour.ask().body == proxy.http2().ask().body == b"hello"


def test_a_hundred_streams_at_once(proxy, served, h2_origin):
    h2_origin.hold("/held")
    client = proxy.http2()
    assert client.settings[MAX_STREAMS] == 100
    assert client.ask().status == 200
    for _ in range(100):
        client.start("/held")
    eventually(lambda: len(h2_origin.streams) == 101)
    extra = client.start("/held")
    with pytest.raises(Cut):
        extra.head()
    assert extra.reset_code == Code.REFUSED_STREAM or client.goaway == Code.PROTOCOL_ERROR
    assert len(h2_origin.streams) == 101 and served()


@pytest.mark.parametrize("fits, too_large", [
    ([(f"x{n}", "a" * 10_000) for n in range(6)], [(f"x{n}", "a" * 10_000) for n in range(7)]),
    ([(f"x{n}", "a") for n in range(490)], [(f"x{n}", "a") for n in range(501)]),
    ([("x", "a" * 3000)] * 20, [("x", "a" * 3000)] * 30),
], ids=["bytes", "fields", "one table entry repeated"])
def test_a_header_list(proxy, served, origin, fits, too_large):
    client = proxy.http2(HTTP1_ORIGIN)
    assert client.open([*client.pseudo(), *too_large]).message().refusal == (431, "headers_too_large")
    assert origin.requests == [] and proxy.requests()[0]["reason"] == "headers_too_large"
    assert client.open([*client.pseudo(), *fits]).message().status == 200
    assert origin.requests[0].fields[1:] == fits and served()


def test_a_header_list_that_expands_to_megabytes_ends_its_connection(proxy, served, origin):
    client = proxy.http2(HTTP1_ORIGIN)
    client.open([*client.pseudo(), *[("x", "a" * 3000)] * 2000])
    assert client.await_close() == Code.ENHANCE_YOUR_CALM and origin.requests == [] and served()


def test_an_origins_header_list(proxy, served, h2_origin):
    h2_origin.routes["/held"] = lambda far: far.send_fields([(":status", 200), *[("x", "a" * 3000)] * 400], end=True)
    assert proxy.http2().ask("/held").refusal == (502, "bad_response") and served()


def continued(client, count):
    """A request whose head is followed by empty CONTINUATION frames."""
    stream = client.stream(next(client.numbers))
    pieces = [frames.HeadersFrame(stream.id, client.encoder.encode(client.pseudo()), flags=["END_STREAM"]),
              *(frames.ContinuationFrame(stream.id) for _ in range(count))]
    pieces[-1].flags.add("END_HEADERS")
    client.send(*pieces)
    return stream


@pytest.mark.parametrize("count", [9, 20_000])
def test_continuation_frames(proxy, served, h2_origin, count):
    client = proxy.http2()
    assert continued(client, 8).message().status == 200
    refused = continued(client, count)
    client.await_close()
    assert refused.final is None and len(h2_origin.streams) == 1 and served()


def test_streams_that_are_reset_at_once(proxy, served):
    def reset(count):
        with client.changed:
            for _ in range(count):
                client.start("/refused", "POST").reset()
    client = proxy.http2()
    for _ in range(18):
        reset(50)
        assert client.ask().status == 200
    reset(3000)
    assert served() and client.await_close() is not None
    eventually(lambda: proxy.metric("sallyport_open_requests") <= 2)


def test_resets_that_a_client_provokes_count_too(proxy, served):
    client = proxy.http2()
    for _ in range(60):
        with client.changed:
            streams = [client.start("/refused", "POST") for _ in range(50)]
            # A window that overflows is an error of that stream alone.
            client.send(*(frames.WindowUpdateFrame(stream.id, 2 ** 31 - 1) for stream in streams))
        client.wait(lambda: all(stream.broken for stream in streams))
        assert client.goaway or Code.FLOW_CONTROL_ERROR in {stream.reset_code for stream in streams}
    assert served() and client.goaway is not None


FLOODS = {
    "PING": lambda _: frames.PingFrame(0),
    "SETTINGS": lambda _: frames.SettingsFrame(0),
    "PRIORITY": lambda stream: frames.PriorityFrame(stream.id + 2, stream.id),
    "WINDOW_UPDATE": lambda stream: frames.WindowUpdateFrame(stream.id, 1),
    "empty DATA": lambda stream: frames.DataFrame(stream.id),
}


@pytest.mark.parametrize("kind", FLOODS)
def test_frames_that_carry_nothing_from_a_client_that_does_not_read(proxy, served, h2_origin, kind):
    h2_origin.hold("/held")
    client = proxy.http2()
    stream = client.start("/held", "POST")
    assert served()
    before = proxy.memory()
    # The client's thread needs this lock to read.
    with client.changed:
        client.outgoing += FLOODS[kind](stream).serialize() * 300_000
        for _ in range(5):
            client.write()
            assert served()
        assert SANITIZED or proxy.memory() - before < 10_000_000
        client.close()


def test_the_preface_has_to_come_within_the_head_time(inspecting):
    proxy = inspecting("", "--head-time", "1s")
    with proxy.tunnel_with_tls(HTTP1_ORIGIN, "h2"):
        eventually(lambda: proxy.metric("sallyport_open_connections") == 0)


def test_a_head_has_to_end_within_the_head_time(inspecting, h2_origin):
    client = inspecting("", "--head-time", "1s").http2()
    assert client.ask().status == 200
    client.send(frames.HeadersFrame(3, client.encoder.encode(client.pseudo())))
    assert eventually(lambda: client.closed) and len(h2_origin.streams) == 1


def test_an_idle_connection_is_closed(inspecting):
    client = inspecting("limits: {idle_time: 1s}").http2()
    assert client.ask().status == 200 and client.await_close() == Code.NO_ERROR


@pytest.mark.parametrize("named", ["ok.example", "other.example"], ids=["path refused", "host mismatch"])
def test_unread_refusals_hold_no_more_than_the_roles_share(inspecting, named):
    proxy = inspecting("", "--max-connections", 80, "--head-time", "2m")
    proxy.reload("version: 1\nroles: {default: {allow: [{host: ok.example, paths: [/ok]}]},"
                 " other: {source_addresses: [127.0.0.2], allow: [ok.example]}}")
    client = proxy.http2(HTTP1_ORIGIN)
    client.authority = named
    client.send(frames.SettingsFrame(0, {WINDOW: 0}))
    for _ in range(100):
        client.start("/refused").head()
    eventually(lambda: proxy.metric("sallyport_open_connections") <= 61)
    assert proxy.connect("127.0.0.2").send(request("http://ok.example/")).response().status == 200


def test_interim_responses_are_bounded_in_size(inspecting, origin):
    origin.route("/", (b"HTTP/1.1 103 Hint\r\nLink: " + b"x" * 30_000 + b"\r\n\r\n") * 50)
    proxy = inspecting()
    proxy.http2(HTTP1_ORIGIN).start()
    [line] = proxy.requests()
    assert line["reason"] == "bad_response" and line["bytes_down"] < 200_000


def test_an_upload_that_uses_up_the_origins_window_holds_up_no_other(inspecting, h2_origin, monkeypatch):
    serialize = frames.WindowUpdateFrame.serialize
    monkeypatch.setattr(frames.WindowUpdateFrame, "serialize",
                        lambda frame: serialize(frame) if frame.stream_id else b"")
    h2_origin.unread.add("/stuck")
    h2_origin.hold("/stuck")
    proxy = inspecting("", "--workers", 1)
    stuck, other = proxy.http1(HTTP2_ORIGIN), proxy.http1(HTTP2_ORIGIN)
    stuck.send(request("/stuck", "POST", bytes(70_000), Host=HTTP2_ORIGIN))
    eventually(lambda: proxy.metric("sallyport_bytes_total", direction="up") >= 65_535)
    assert other.send(request("/", "POST", b"hi", Host=HTTP2_ORIGIN)).response().status == 200
