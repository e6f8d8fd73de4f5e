"""A restart refuses no connection: by `--take-over`, or with sockets that a service manager holds."""
import json
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab import BUILD, eventually
from lab.proxy import allowing, sallyport
from lab.wire import Wire, request, response

TCP = "{host: ok.example, ports: [22], protocol: tcp}"
OLD, NEW = allowing("ok.example", TCP), allowing("ok.example", TCP, "other.example")
LISTEN, SOCKS, ADMIN = "127.0.0.1:4750", "127.0.0.1:1080", "127.0.0.1:9810"
FIRST_REQUESTS = [(LISTEN, request("http://ok.example/")), (ADMIN, request("/readyz", Host="admin"))]


def dial(address):
    return Wire(socket.create_connection(address.split(":")))


def status(path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as control:
        control.settimeout(30)
        control.connect(str(path))
        control.send(b'{"version": 1, "type": "status"}')
        return json.loads(control.recv(65536))


@pytest.fixture
def control(tmp_path):
    return tmp_path / "control"


@pytest.fixture
def flags(control):
    return ["--listen", LISTEN, "--listen-socks", SOCKS, "--admin", ADMIN, "--control-socket", control, "--take-over"]


def test_a_successor_takes_everything_while_the_old_proxy_drains(serve, origin, control, flags):
    finish = threading.Event()
    origin.route("/slow", lambda _: finish.wait(30) and response(200, b"whole"))
    old = serve(OLD, *flags)
    old_digest = status(control)["policy"]
    tunnel, busy = old.tunnel("ok.example:22"), old.connect().send(request("http://ok.example/slow"))
    eventually(lambda: origin.requests)

    new = serve(NEW, *flags)
    eventually(lambda: all(new.get("http://other.example/").status == 200 for _ in range(10)))
    digest = status(control)["policy"]
    assert digest != old_digest and new.metric("sallyport_policy_info", digest=digest) == 1
    assert {new.admin("/readyz").status for _ in range(10)} == {200}

    finish.set()
    with busy, tunnel:
        assert busy.response().body == b"whole" and old.process.poll() is None
        tunnel.send("still here").socket.shutdown(socket.SHUT_WR)
        assert tunnel.rest() == b"still here"
    assert old.process.wait(20) == 0
    assert status(control)["policy"] == digest, "the old proxy leaves the socket's file alone"
    assert new.get("http://other.example/").status == 200 and dial(SOCKS).send(b"\5\1\0").take(2) == b"\5\0"


@pytest.mark.parametrize("address, message", FIRST_REQUESTS, ids=["proxy", "admin"])
def test_a_client_that_was_accepted_just_before_the_restart_is_answered(serve, flags, address, message):
    old = serve(OLD, *flags)
    with dial(address) as wire:
        # Connections are accepted in order, so the old proxy has the first once it has answered this one.
        assert dial(address).send(message).response().status == 200
        serve(NEW, *flags)
        eventually(lambda: "draining" in old.log)
        assert wire.send(message).response().status == 200


def test_restarts_under_load_lose_no_request(serve, flags):
    proxies, done, answers = [serve(OLD, *flags)], threading.Event(), []

    def load(address, message):
        while not done.is_set():
            with dial(address) as wire:
                answers.append((address, wire.send(message).response().status))

    with ThreadPoolExecutor(4) as pool:
        clients = [pool.submit(load, *job) for job in FIRST_REQUESTS * 2]
        try:
            for _ in range(4):
                before = len(answers)
                eventually(lambda: len(answers) > before + 100 or any(client.done() for client in clients))
                proxies.append(serve(NEW, *flags))
                assert proxies[-2].process.wait(30) == 0
        finally:
            done.set()
    assert [client.exception() for client in clients] == [None] * 4 and set(answers) == {(LISTEN, 200), (ADMIN, 200)}
    eventually(lambda: sum(len(proxy.audit(0)) for proxy in proxies) == answers.count((LISTEN, 200)))


@pytest.mark.parametrize("mistake", [["--policy", "/missing.yaml"],
                                     ["--allow", "a.example", "--listen", "127.0.0.1:53"],
                                     ["--allow", "a.example", "--audit-log", "/missing/audit"]],
                         ids=["policy", "a port in use", "audit log"])
def test_a_successor_that_fails_to_start_leaves_the_old_proxy_serving(serve, control, flags, mistake):
    old = serve(OLD, *flags)
    before = status(control)
    assert sallyport("serve", *flags, *mistake).returncode == 2
    assert (old.get("http://ok.example/").status, old.admin("/readyz").status, status(control)) == (200, 200, before)
    serve(NEW, *flags)
    assert old.process.wait(20) == 0


def test_a_successor_may_change_the_listeners(serve, control, flags):
    old = serve(OLD, *flags)
    serve(NEW, "--listen", LISTEN, "--listen", "127.0.0.1:4751", "--admin", "127.0.0.1:9811",
          "--control-socket", control, "--take-over")
    assert old.process.wait(20) == 0
    for address in (LISTEN, "127.0.0.1:4751"):
        assert dial(address).send(request("http://other.example/")).response().status == 200
    for address in (SOCKS, ADMIN):
        with pytest.raises(ConnectionRefusedError):
            dial(address)


def test_a_dead_proxys_socket_is_no_obstacle(serve, control, flags):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as dead:
        dead.bind(str(control))
    assert serve(OLD, *flags).get("http://ok.example/").status == 200 and status(control)["admin"] == [ADMIN]


def test_sockets_that_a_service_manager_passes_are_matched_by_address(dns, origin):
    command = ["systemd-socket-activate", "-l", ADMIN, "-l", SOCKS, "-l", LISTEN, BUILD / "sallyport", "serve",
               "--allow", "ok.example", "--listen", LISTEN, "--listen", "127.0.0.1:4751", "--listen-socks", SOCKS,
               "--admin", ADMIN, "--audit-log", "/dev/null"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any(LISTEN in line for line in process.stderr)
            # This connection is what starts the proxy, so it waits in the socket that is passed.
            assert dial(LISTEN).send(request("http://ok.example/")).response().body == b"hello"
            assert dial("127.0.0.1:4751").send(request("http://ok.example/")).response().body == b"hello"
            assert dial(ADMIN).send(request("/readyz", Host="admin")).response().status == 200
            assert dial(SOCKS).send(b"\5\1\0").take(2) == b"\5\0"
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0
