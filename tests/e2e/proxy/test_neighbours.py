"""Work that one client, scraper or log reader causes is bounded, and holds up nobody else."""
import fcntl
import gzip
import hashlib
import os
import select
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lab import eventually
from lab.proxy import Proxy, allowing, basic
from lab.wire import Wire, request, response


def not_reading(port):
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.connect(("127.0.0.1", port))
    return Wire(connection)


def test_a_gzip_bomb_takes_turns_with_other_requests(serve, origin):
    bomb = gzip.compress(bytes(10_000_000)) * 99
    origin.route("/bomb", response(200, bomb, Content_Encoding="gzip"))
    proxy = serve(allowing("ok.example", role="limits: {decoded_bytes: 1GB}"), "--workers", 1)
    with proxy.connect() as neighbour, proxy.connect() as wire, ThreadPoolExecutor(1) as pool:
        download = pool.submit(wire.body, wire.send(request("http://ok.example/bomb")).head())
        # The bomb is a few dozen reads, so a worker that gives way only between reads finishes it first.
        for _ in range(100):
            assert neighbour.send(request("http://other.example/")).response().status == 403
        assert not download.done()
        assert download.result().body == bomb


def queued_bytes():
    """What the kernel holds in the TCP sockets of the lab's host."""
    rows = [line.split() for name in ("tcp", "tcp6") for line in Path("/proc/net", name).read_text().splitlines()[1:]]
    return sum(int(queue, 16) for row in rows for queue in row[4].split(":"))


@pytest.mark.parametrize("opening", [request("http://ok.example/"), request("other.example:22", "CONNECT")],
                         ids=["requests", "tunnels"])
def test_clients_that_do_not_read_hold_little_of_the_kernels_memory(serve, origin, opening):
    def large(wire, *_):
        wire.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 65536)
        for piece in (b"HTTP/1.1 200 OK\r\n\r\n", *[bytes(65536)] * 300):
            wire.send(piece)
    origin.route("/", large, raw=True)
    origin.tcp = large
    proxy = serve(allowing("ok.example", "{host: other.example, ports: [22], protocol: tcp}"))
    wires = []

    def stall(count):
        wires.extend(not_reading(proxy.port).send(opening) for _ in range(count))
        totals = [0]
        eventually(lambda: time.sleep(0.2) or totals.append(queued_bytes()) or
                   len(origin.visits) == len(wires) and totals[-1] == totals[-2], 60)
        return totals[-1]

    # The first ones use up the role's large buffers, whose size the kernel chooses.
    first, all_of_them = stall(20), stall(80)
    for wire in wires:
        wire.reset()
    assert all_of_them - first < 80 * 1_000_000


def test_a_stalled_reader_of_standard_error(tmp_path, dns, origin):
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)

    class Piped(Proxy):
        """Reads the pipe only while the proxy starts."""
        text = ""

        @property
        def log(self):
            while "ready" not in self.text:
                self.text += os.read(reader, 4096).decode()
            return self.text

    app = f"app: {{token_sha256: [{hashlib.sha256(b'token').hexdigest()}], allow: [ok.example]}}"
    proxy = Piped(tmp_path, f"version: 1\nroles: {{{app}}}", stderr=writer)
    try:
        # Each of these rules is a warning in the log, since an opaque tunnel shows no redirects.
        noisy = ", ".join(f"{{host: n{number}.example, redirects: follow}}" for number in range(1000))
        for _ in range(6):
            proxy.reload(f"version: 1\nroles: {{{app}, noisy: {{allow: [{noisy}]}}}}")
        assert proxy.metric("sallyport_log_lines_lost_total") > 0
        assert proxy.get("http://ok.example/", Proxy_Authorization=basic("app", "token")).status == 200
        proxy.reload("version: 1\nroles: {other: {allow: [ok.example]}}")
        assert proxy.get("http://ok.example/", Proxy_Authorization=basic("app", "token")).status == 407
        proxy.process.send_signal(signal.SIGTERM)
        assert proxy.process.wait(20) == 0
    finally:
        proxy.process.kill()
        os.close(reader)
        os.close(writer)


def roles(count):
    return allowing("ok.example") + "".join(f"  team{number}: {{allow: [ok.example]}}\n" for number in range(count))


def test_the_series_of_a_removed_role_go(serve):
    proxy = serve(roles(0))
    assert proxy.get("http://ok.example/").status == 200
    before = proxy.admin("/metrics").body.count(b"\n")
    proxy.reload(roles(200))
    assert proxy.metric("sallyport_requests_total", role="team7") == 0
    proxy.reload(roles(0))
    eventually(lambda: proxy.admin("/metrics").body.count(b"\n") == before)
    assert proxy.metric("sallyport_requests_total", role="default", decision="allow") == 1


def test_probes_do_not_wait_for_a_scrape(serve):
    proxy = serve(roles(5000))
    scrape = not_reading(proxy.admin_port).send(request("/metrics", Host="admin"))
    for path in ("/healthz", "/readyz") * 3:
        assert proxy.admin(path).status == 200
    assert select.select([scrape.socket], [], [], 0)[0] == [], "the scrape is still being made"
    assert scrape.head().status == 200
    assert proxy.admin("/healthz").status == 200, "the scrape is still being sent"
    scrape.reset()
