"""A real gRPC client and server, under `paths` and with a key that the client never holds."""
import gzip
import os
import queue
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from grpc import StatusCode

from lab import PUBLIC, eventually
from lab.http2_origin import PORT
from lab.inspecting import BEARER, SECRET
from lab.world import in_world

SERVER = 50051
NARROW = f'methods: [POST], paths: ["/lab.Open/*"], {BEARER}'
MASK = "*" * len(SECRET)


class Service(grpc.GenericRpcHandler):
    """Messages are plain bytes, so no generated code is needed. Every call needs the key."""

    def __init__(self):
        self.calls, self.cancelled = [], []

    def service(self, details):
        self.calls.append(details.method)
        if [value for key, value in details.invocation_metadata if key == "authorization"] != [f"Bearer {SECRET}"]:
            return grpc.unary_unary_rpc_method_handler(lambda _, call: call.abort(StatusCode.UNAUTHENTICATED, "no key"))
        return grpc.stream_stream_rpc_method_handler(getattr(self, details.method.rpartition("/")[2]))

    def echo(self, messages, call):
        call.set_trailing_metadata([("note", "done"), ("data-bin", b"\0\1\2")])
        yield from messages

    def leak(self, _, call):
        key = dict(call.invocation_metadata())["authorization"]
        metadata = [("key", key), *((f"key{shift}-bin", bytes(shift) + key.encode()) for shift in range(3))]
        call.send_initial_metadata(metadata)
        call.set_trailing_metadata(metadata)
        yield key.encode()
        call.abort(StatusCode.FAILED_PRECONDITION, f"bad {key}")

    def compressed(self, _, call):
        call.set_compression(grpc.Compression.Gzip)
        yield SECRET.encode() * 100

    def fail(self, _, call):
        call.abort(StatusCode.NOT_FOUND, "no such caf\u00e9: 100%")

    def wait(self, _, call):
        call.add_callback(lambda: self.cancelled.append(True))
        yield b"waiting"
        eventually(lambda: not call.is_active(), 60)


@pytest.fixture
def service(authority):
    identity, service = authority.issue("ok.example").read_bytes(), Service()
    server = grpc.server(ThreadPoolExecutor(20), [service])
    with in_world():
        server.add_secure_port(f"{PUBLIC}:{SERVER}", grpc.ssl_server_credentials([(identity, identity)]))
    server.start()
    yield service
    server.stop(None).wait()


@pytest.fixture
def dial(ca, service):
    channels = []

    def open_channel(proxy, port=SERVER):
        channels.append(grpc.secure_channel(
            f"ok.example:{port}", grpc.ssl_channel_credentials((ca / "ca.pem").read_bytes()),
            [("grpc.http_proxy", proxy.url), ("grpc.use_local_subchannel_pool", 1)]))
        return channels[-1]

    yield open_channel
    for channel in channels:
        channel.close()


def unary(channel, method, message=b"x", **options):
    return channel.unary_unary(method)(message, timeout=30, **options)


def streaming(channel, method):
    """A queue of messages to send, where None ends them, and the call."""
    outbox = queue.Queue()
    return outbox, channel.stream_stream(method)(iter(outbox.get, None), timeout=30)


def failure(action, *arguments):
    with pytest.raises(grpc.RpcError) as caught:
        action(*arguments)
    return caught.value.code(), caught.value.details()


def test_unary_calls(inspecting, dial):
    proxy = inspecting(NARROW)
    channel = dial(proxy)
    for message in (b"", b"ping", os.urandom(3_000_000)):
        answer, call = channel.unary_unary("/lab.Open/echo").with_call(message, 30, [("authorization", "mine")])
        assert answer == message and dict(call.trailing_metadata()) == {"note": "done", "data-bin": b"\0\1\2"}
    assert [(line["protocol"], line["target"], line["reason"]) for line in proxy.requests(3)] == [
        ("h2", "/lab.Open/echo", None)] * 3


def test_without_the_rule_the_client_has_no_key(inspecting, dial):
    assert failure(unary, dial(inspecting()), "/lab.Open/echo") == (StatusCode.UNAUTHENTICATED, "no key")


def test_streams_go_both_ways_and_no_message_is_held_back(inspecting, dial):
    channel = dial(inspecting(NARROW))
    calls = [streaming(channel, "/lab.Open/echo") for _ in range(5)]
    # A message that ends with the start of the secret tempts the mask to wait for the rest.
    for message in (b"ping", b"", b"ends in " + SECRET[:-1].encode(), b"s", os.urandom(200_000), b"last"):
        for outbox, call in calls:
            outbox.put(message)
            assert next(call) == message
    for outbox, call in calls:
        outbox.put(None)
        assert (list(call), call.code()) == ([], StatusCode.OK)


def test_the_secret_is_masked_in_metadata_messages_and_the_status(inspecting, dial):
    call = dial(inspecting(NARROW)).unary_stream("/lab.Open/leak")(b"x", timeout=30)
    assert next(call) == f"Bearer {MASK}".encode()
    assert failure(next, call) == (StatusCode.FAILED_PRECONDITION, f"bad Bearer {MASK}")
    assert dict(call.initial_metadata()) == dict(call.trailing_metadata()) == {"key": f"Bearer {MASK}"}


def test_a_secret_that_is_split_between_frames_is_masked(inspecting, dial, h2_origin):
    def split(stream):
        stream.message()
        stream.respond(content_type="application/grpc").send(len(SECRET).to_bytes(5, "big") + SECRET[:9].encode())
        time.sleep(0.1)
        stream.send(SECRET[9:].encode()).send_trailers(grpc_status=0)
    h2_origin.routes["/lab.Open/split"] = split
    assert unary(dial(inspecting(NARROW), PORT), "/lab.Open/split") == MASK.encode()


def test_a_server_that_insists_on_compressing_cannot_leak_the_secret(inspecting, dial, service):
    _, details = failure(unary, dial(inspecting(NARROW)), "/lab.Open/compressed")
    assert details.startswith("Blocked by Sallyport: bad_response") and service.calls == ["/lab.Open/compressed"]


@pytest.mark.parametrize("keys, refused", [("", False), (BEARER, True), ("limits: {decoded_bytes: 1MB}", True)],
                         ids=["plain", "inject", "decoded_bytes"])
def test_a_compressed_reply_is_refused_where_it_has_to_be_read(inspecting, dial, h2_origin, keys, refused):
    packed = gzip.compress(SECRET.encode())
    h2_origin.routes["/lab.Open/packed"] = lambda stream: stream.message() and stream.respond(
        content_type="application/grpc", grpc_encoding="gzip").send(
        b"\1" + len(packed).to_bytes(4, "big") + packed).send_trailers(grpc_status=0)
    channel = dial(inspecting(keys), PORT)
    if refused:
        assert failure(unary, channel, "/lab.Open/packed")[1].startswith("Blocked by Sallyport: bad_response")
    else:
        assert unary(channel, "/lab.Open/packed") == SECRET.encode()
    assert ("gzip" in h2_origin.streams[0].final.get("grpc-accept-encoding")) != refused


def test_the_servers_own_status_passes(inspecting, dial):
    proxy = inspecting(NARROW)
    assert failure(unary, dial(proxy), "/lab.Open/fail") == (StatusCode.NOT_FOUND, "no such caf\u00e9: 100%")
    assert (proxy.requests()[0]["decision"], proxy.requests()[0]["reason"]) == ("allow", None)


def test_cancellation_reaches_the_server(inspecting, dial, service):
    proxy = inspecting(NARROW)
    channel = dial(proxy)
    call = channel.unary_stream("/lab.Open/wait")(b"x", timeout=100)
    assert next(call) == b"waiting" and service.cancelled == []
    call.cancel()
    eventually(lambda: service.cancelled)
    assert proxy.requests()[0]["reason"] == "client_closed" and unary(channel, "/lab.Open/echo") == b"x"


@pytest.mark.parametrize("limits, port, method, code, reason", [
    ("", SERVER, "/lab.Closed/echo", StatusCode.PERMISSION_DENIED, "path_not_allowed"),
    ("", 81, "/lab.Open/echo", StatusCode.UNAVAILABLE, "connect_failed"),
    ("total_time: 500ms", PORT, "/lab.Open/held", StatusCode.DEADLINE_EXCEEDED, "timeout"),
], ids=["path", "network", "time"])
def test_a_refusal_is_a_status_that_the_client_can_print(inspecting, dial, service, h2_origin, limits, port, method,
                                                         code, reason):
    h2_origin.hold("/lab.Open/held")
    proxy = inspecting(f"{NARROW}, limits: {{{limits}}}")
    seen, details = failure(unary, dial(proxy, port), method)
    [line] = proxy.requests()
    assert (seen, line["reason"], service.calls) == (code, reason, [])
    assert details.startswith(f"Blocked by Sallyport: {reason}") and line["id"] in details


def test_a_call_past_the_roles_connections(inspecting, dial, service):
    channel = dial(inspecting(f"{NARROW}, limits: {{connections: 1}}"))
    first = channel.unary_stream("/lab.Open/wait")(b"x", timeout=30)
    assert next(first) == b"waiting"
    code, details = failure(unary, channel, "/lab.Open/echo")
    assert code == StatusCode.RESOURCE_EXHAUSTED and details.startswith("Blocked by Sallyport: rate_limited")
    assert service.calls == ["/lab.Open/wait"] and first.is_active()


@pytest.mark.parametrize("limits, code, reason", [
    ("request_bytes: 50kB", StatusCode.RESOURCE_EXHAUSTED, "request_too_large"),
    ("response_bytes: 50kB", StatusCode.RESOURCE_EXHAUSTED, "response_too_large"),
    ("idle_time: 1s", StatusCode.DEADLINE_EXCEEDED, "timeout"),
], ids=["request_bytes", "response_bytes", "idle_time"])
def test_a_limit_ends_a_stream_with_a_status(inspecting, dial, limits, code, reason):
    proxy = inspecting(f"{NARROW}, limits: {{{limits}}}")
    outbox, call = streaming(dial(proxy), "/lab.Open/echo")
    for _ in range(4):
        outbox.put(bytes(10_000))
        assert next(call) == bytes(10_000)
    if reason != "timeout":
        outbox.put(bytes(40_000))
    seen, details = failure(next, call)
    outbox.put(None)
    assert seen == code and details.startswith(f"Blocked by Sallyport: {reason}"), details
    assert proxy.requests()[0]["reason"] == reason
