"""Under each abuse or fault, a well-behaved client keeps being served."""
import contextlib
import os
import resource
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab import PUBLIC, SANITIZED, eventually
from lab.proxy import allowing
from lab.wire import Cut, request, response
from lab.world import in_world

ANY = allowing('"*:1-65535"')
# A sanitizer's own memory hides ours, and it is slow.
CROWD = 300 if SANITIZED else 2000
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)


@pytest.fixture
def sink():
    """Port 81 of the world takes connections, and never reads or writes."""
    with in_world():
        listener = socket.create_server(("", 81), backlog=4096)
    with listener:
        yield


@pytest.fixture
def wires():
    opened = []
    yield opened
    for wire in opened:
        wire.socket.close()


def served(proxy, source="127.0.0.1"):
    with contextlib.suppress(Cut, ConnectionError), proxy.connect(source) as wire:
        return wire.send(request("http://ok.example/")).response().status == 200


@pytest.mark.parametrize("opening", [
    b"GET http://ok.example/ HTTP/1.1\r\nA: ",
    request("http://ok.example:81/", "POST", Content_Length=1000),
    request("ok.example:81", "CONNECT") + b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc",
], ids=["head", "body", "client hello"])
def test_clients_that_trickle(serve, dns, sink, wires, opening):
    dns.set("ok.example", PUBLIC, ttl=300)
    proxy = serve(ANY, "--head-time", "2m")
    before = proxy.memory()
    wires += [proxy.connect().send(opening) for _ in range(CROWD)]
    for _ in range(3):
        for wire in wires:
            wire.send("a")
        assert served(proxy)
    assert proxy.metric("sallyport_open_connections") >= CROWD
    assert SANITIZED or proxy.memory() - before < CROWD * 16_000


def test_clients_that_never_read_an_endless_origin(serve, origin, wires):
    def endless(wire, *_):
        wire.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 65536)
        for piece in (b"HTTP/1.1 200 OK\r\n\r\n", *[bytes(65536)] * 2000):
            wire.send(piece)
    origin.route("/endless", endless, raw=True)
    origin.tcp = endless
    proxy = serve(allowing("ok.example", "{host: other.example, ports: [22], protocol: tcp}"))
    before = proxy.memory()
    for _ in range(40):
        wires += [proxy.connect().send(request("http://ok.example/endless")), proxy.tunnel("other.example:22")]
    totals = [0]
    eventually(lambda: time.sleep(0.2) or totals.append(proxy.metric("sallyport_bytes_total")) or
               totals[-1] == totals[-2], 60)
    assert served(proxy) and totals[-1] < 80 * 20_000_000, "reading has stopped"
    assert SANITIZED or proxy.memory() - before < 80 * 300_000


def test_a_client_that_never_reads_its_refusals(serve):
    proxy = serve(ANY, "--audit-log", "/dev/null")
    before = proxy.memory()
    with proxy.connect() as wire, pytest.raises(TimeoutError):
        wire.socket.settimeout(1)
        for _ in range(5000):
            wire.send(request("http://10.0.0.1/") * 1000)
    assert served(proxy) and (SANITIZED or proxy.memory() - before < 20_000_000)


def test_origins_that_trickle_stall_or_reset(serve, origin, sink):
    def trickle(wire, _):
        for byte in b"HTTP/1.1 200 OK\r\nA: " + b"a" * 100:
            wire.send(bytes([byte]))
            time.sleep(0.1)
    origin.route("/trickle", trickle, raw=True)
    origin.route("/reset", lambda wire, _: wire.reset(), raw=True)
    origin.route("/hints", b"HTTP/1.1 103 Hint\r\n\r\n" * 200)
    proxy = serve(allowing("ok.example", "{host: 'other.example:80-81', limits: {total_time: 1s}}"))
    urls = [f"http://other.example{tail}" for tail in ("/trickle", ":81/", "/reset")] * 10
    with ThreadPoolExecutor(len(urls)) as pool:
        answers = pool.map(proxy.get, urls)
        assert served(proxy)
        assert {answer.status for answer in answers} <= {502, 504}
    with proxy.connect() as wire:
        wire.send(request("http://ok.example/hints"))
        assert [wire.response().status for _ in range(101)] == [103] * 100 + [502]
    eventually(lambda: proxy.metric("sallyport_open_connections") == 0)


def test_the_connection_limit(serve, wires):
    proxy = serve(allowing("ok.example", "{host: ok.example, ports: [22], protocol: tcp}"), "--max-connections", 20)
    wires += [proxy.tunnel("ok.example:22") for _ in range(20)]
    assert proxy.connect().response().refusal == (503, "overloaded")
    wires.pop().reset()
    eventually(lambda: served(proxy))


def test_silent_clients_make_room(serve, wires):
    proxy = serve(ANY, "--max-connections", 20, "--head-time", "2m")
    wires += [proxy.connect().send("GET ") for _ in range(20)]
    eventually(lambda: served(proxy))
    assert proxy.metric("sallyport_evicted_connections_total") >= 1


def test_one_role_cannot_starve_another(serve, wires):
    proxy = serve("version: 1\nroles: {default: {allow: [{host: ok.example, ports: [22], protocol: tcp}]},"
                  " other: {source_addresses: [127.0.0.2], allow: [ok.example]}}", "--max-connections", 40)
    statuses = []
    for _ in range(60):
        wire, head = proxy.ask_tunnel("ok.example:22")
        statuses.append(head.status)
        wires.append(wire) if head.status == 200 else wire.reset()
    assert statuses == [200] * 30 + [503] * 30
    assert all(served(proxy, "127.0.0.2") for _ in range(20))


@pytest.mark.parametrize("flood, status", [("127.0.0.1", 200), ("127.0.0.3", 407)])
def test_busy_kept_alive_connections_cannot_starve_a_role(serve, wires, flood, status):
    proxy = serve("version: 1\nroles: {one: {source_addresses: [127.0.0.1], allow: [ok.example]},"
                  " other: {source_addresses: [127.0.0.2], allow: [ok.example]}}", "--max-connections", 40)
    for _ in range(45):
        wire = proxy.connect(flood)
        answer = wire.send(request("http://ok.example/")).response()
        assert answer.status in (status, 503)
        wire.reset() if answer.get("Connection") == "close" else wires.append(wire)
    eventually(lambda: proxy.metric("sallyport_open_connections") <= 30)
    assert served(proxy, "127.0.0.2")


def test_running_out_of_descriptors(serve, wires):
    proxy = serve(allowing("ok.example", "{host: ok.example, ports: [22], protocol: tcp}"), "--max-connections", 1000)
    assert served(proxy)
    resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE, (100, 100))
    answers = [proxy.ask_tunnel("ok.example:22") for _ in range(100)]
    wires += [wire for wire, _ in answers]
    assert {head.refusal for _, head in answers} == {(200, ""), (503, "overloaded")}
    before = proxy.cpu_seconds()
    time.sleep(1)
    assert proxy.cpu_seconds() - before < 0.3, "it spins"
    for wire in wires:
        wire.reset()
    eventually(lambda: served(proxy) and proxy.metric("sallyport_open_connections") == 0)


def test_dns_that_is_down_or_asked_for_endless_names(serve, dns, wires):
    dns.set("ok.example", PUBLIC, ttl=300)
    dns.set("*", silent=("A", "AAAA"))
    proxy = serve(ANY)
    assert served(proxy)
    wires += [proxy.connect().send(request(f"http://n{count}.example/")) for count in range(CROWD + 200)]
    assert served(proxy)
    assert {wire.response().refusal for wire in wires} - {(503, "overloaded")} == {(502, "dns_failure")}
    dns.set("*", PUBLIC)
    eventually(lambda: proxy.get("http://new.example/").status == 200, 30)
    assert proxy.metric("sallyport_dns_cache_entries") == 1


def test_the_pool_is_bounded(serve, dns, origin):
    dns.set("*", PUBLIC)
    proxy = serve(ANY, "--max-connections", 40, "--workers", 1)
    with proxy.connect() as wire:
        assert {wire.send(request(f"http://n{count}.example/")).response().status for count in range(60)} == {200}
    eventually(lambda: sum(not visit.ended for visit in origin.visits) == 10)


def test_a_full_audit_sink(serve):
    proxy = serve(ANY, "--audit-log", "/dev/full")
    assert all(served(proxy) for _ in range(5))
    eventually(lambda: proxy.metric("sallyport_audit_lines_lost_total") == 5)
    strict = serve(ANY, "--audit-log", "/dev/full", "--audit-required")
    eventually(lambda: strict.get("http://ok.example/").refusal == (503, "overloaded"))
    assert strict.admin("/readyz").status == 503


def test_readiness_returns_with_the_audit_sink(serve, tmp_path):
    (tmp_path / "audit").symlink_to("/dev/full")
    proxy = serve(ANY, "--audit-required", audit=tmp_path / "audit")
    assert served(proxy) and eventually(lambda: proxy.admin("/readyz").status == 503)
    (tmp_path / "audit").unlink()
    proxy.reload()
    assert eventually(lambda: proxy.admin("/readyz").status == 200) and proxy.audit()[0]["host"] == "ok.example"


@pytest.mark.parametrize("flags", [[], ["--audit-required"]])
def test_a_blocked_audit_sink(serve, origin, flags):
    reader, writer = os.pipe()
    proxy = serve(ANY, "--audit-log", "-", "--audit-targets", *flags, stdout=writer)
    os.close(writer)
    with proxy.connect() as wire:
        for _ in range(1200):
            answer = wire.send(request("http://10.0.0.1/" + "a" * 16_000)).response()
            if answer.status == 503:
                break
    if flags:
        assert answer.refusal == (503, "overloaded") and proxy.metric("sallyport_audit_lines_lost_total") == 0
    else:
        assert served(proxy) and proxy.metric("sallyport_audit_lines_lost_total") > 0
    threading.Thread(target=open(reader, "rb").read, daemon=True).start()
    eventually(lambda: served(proxy))


def load(proxy, until):
    """Requests on kept-alive connections. Returns how many were answered."""
    def client(_):
        count = 0
        with proxy.connect() as wire:
            while not until.is_set():
                answer = wire.send(request("http://ok.example/")).response()
                assert answer.body == b"hello"
                count += 1
                if answer.get("Connection") == "close":
                    break
        return count
    return ThreadPoolExecutor(8).map(client, range(8))


def test_reloads_under_load(serve):
    proxy, done = serve(ANY), threading.Event()
    counts = load(proxy, done)
    for number in range(20):
        proxy.reload(allowing("ok.example", f"n{number}.example"))
        time.sleep(0.1)
    done.set()
    total = sum(counts)
    assert len({line["id"] for line in proxy.audit(total)}) == total > 0


def test_sigterm_under_load(serve, origin):
    origin.route("/", lambda _: time.sleep(0.02) or response(200, b"hello"))
    proxy = serve(ANY)
    counts = load(proxy, threading.Event())
    eventually(lambda: len(origin.requests) > 40 and proxy.metric("sallyport_open_connections") == 8)
    proxy.process.send_signal(signal.SIGTERM)
    total = sum(counts)
    assert proxy.process.wait(40) == 0
    assert [line["decision"] for line in proxy.audit()] == ["allow"] * total
