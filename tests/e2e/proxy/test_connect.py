"""`sallyport connect`."""
import hashlib
import os
import socket
import subprocess

import pytest

from lab import BUILD
from lab.forwarder import forwarding
from lab.proxy import allowing
from lab.wire import Cut, Wire

TCP = "{host: ok.example, ports: [22], protocol: tcp}"


def connect(*arguments, variables=(), **options):
    return subprocess.run([BUILD / "sallyport", "connect", *arguments], env={**os.environ, **dict(variables)},
                          capture_output=True, timeout=60, **options)


def echo(wire):
    while wire.fill():
        wire.send(wire.take(len(wire.pending)))


def test_standard_streams_pass_both_ways_at_once(serve, origin, tmp_path):
    origin.tcp = echo
    proxy, data = serve(allowing(TCP)), os.urandom(20_000_000)
    (tmp_path / "data").write_bytes(data)
    with open(tmp_path / "data") as file:
        for source in (dict(input=data), dict(stdin=file)):
            result = connect("--proxy", proxy.url, "ok.example", "22", **source)
            assert (result.returncode, result.stderr) == (0, b"") and result.stdout == data


def test_it_ends_when_the_server_does_though_its_input_stays_open(serve, origin):
    origin.tcp = lambda wire: wire.send("banner")
    reader, writer = os.pipe()
    with open(reader) as source, open(writer, "w"):
        result = connect("--proxy", serve(allowing(TCP)).url, "ok.example", "22", stdin=source)
    assert (result.returncode, result.stdout) == (0, b"banner")


@pytest.mark.parametrize("variable", ["https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"])
def test_the_proxy_and_the_role_come_from_the_usual_variables(serve, variable):
    digest = hashlib.sha256(b"a@b").hexdigest()
    proxy = serve(f"version: 1\nroles: {{app: {{token_sha256: [{digest}], allow: [{TCP}]}}}}")
    result = connect("ok.example", "22", input=b"ping", variables={variable: proxy.url.replace("//", "//app:a%40b@")})
    assert (result.returncode, result.stdout, proxy.audit()[0]["role"]) == (0, b"ping", "app")


def test_a_refusal_is_explained(serve, origin):
    proxy = serve(allowing(TCP, "internal.example:22", "'[::1]:23'"))
    for host, port, reason in [("other.example", "22", "host_not_allowed"), ("ok.example", "25", "port_not_allowed"),
                               ("internal.example", "22", "reserved_address"), ("::1", "22", "port_not_allowed")]:
        result = connect("--proxy", proxy.url, host, port, input=b"data")
        assert (result.returncode, result.stdout) == (1, b"") and reason in result.stderr.decode(), result.stderr
    assert origin.visits == []


def test_it_never_goes_round_the_proxy(dns, origin):
    for flags in ([], ["--proxy", "http://127.0.0.1:1"]):
        result = connect(*flags, "ok.example", "22", input=b"data")
        assert result.returncode != 0 and b"proxy" in result.stderr
    assert origin.visits == dns.queries == []


def test_a_tunnel_that_is_cut_is_a_failure(serve, origin):
    origin.tcp = lambda wire: wire.send(bytes(200_000))
    proxy = serve(allowing(TCP, role="limits: {tunnel_bytes: 100kB}"))
    result = connect("--proxy", proxy.url, "ok.example", "22", input=b"")
    assert result.returncode != 0 and len(result.stdout) <= 100_000


def test_a_local_port_carries_several_connections_and_outlives_a_refusal(serve, origin):
    origin.tcp = echo
    proxy = serve(allowing(TCP))
    with forwarding(proxy, "ok.example", 22) as (port, process):
        def dial():
            return Wire(socket.create_connection(("127.0.0.1", port)))
        wires = [dial().send(f"client {number}") for number in range(3)]
        assert [wire.take(8) for wire in wires] == [b"client 0", b"client 1", b"client 2"]
        wires[0].send("last").socket.shutdown(socket.SHUT_WR)
        assert wires[0].rest() == b"last"

        proxy.reload(allowing("other.example"))
        with pytest.raises(Cut):
            dial().take(1)
        assert any("host_not_allowed" in line for line in process.stderr) and len(origin.visits) == 3
        proxy.reload(allowing(TCP))
        assert dial().send("again").take(5) == b"again"


def test_a_cut_never_looks_like_an_end(serve, origin):
    proxy = serve(allowing(TCP, top="limits: {tunnel_bytes: 1MB}"))
    origin.tcp = lambda wire: wire.rest()
    assert {connect("--proxy", proxy.url, "ok.example", "22", input=bytes(30_000_000)).returncode
            for _ in range(10)} == {3}
    origin.tcp = lambda wire: wire.send(bytes(3_000_000))
    with forwarding(proxy, "ok.example", 22) as (port, _), pytest.raises(Cut):
        Wire(socket.create_connection(("127.0.0.1", port))).rest()
