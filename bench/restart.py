"""Successors take over from a proxy that is under load."""
import socket
import subprocess
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from stage import IDLE, PLAIN, SMALL, Running, Stage, on_proxy_core, open_tunnel, require

DRAIN_SECONDS = 2


def repeat(stop: threading.Event, work: Callable[[], object], count: int) -> int:
    """`work` makes `count` requests. Returns how many were made."""
    total = 0
    while not stop.is_set():
        work()
        total += count
    return total


def reach_control_socket(path: Path) -> None:
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as client:
        client.connect(str(path))


def replace(lab: Stage, proxy: Running, command: list[object]) -> None:
    """Makes `proxy` the successor. An idle tunnel is open meanwhile, and has to work while the old process drains."""
    old = proxy.process
    with socket.create_connection(("127.0.0.1", proxy.port), 10) as client:
        open_tunnel(client, IDLE)
        client.sendall((lab.folder / "hello").read_bytes())
        with lab.idle_origin.accept()[0] as origin:
            proxy.process = subprocess.Popen(on_proxy_core([*command, "--take-over"]), stderr=subprocess.PIPE)
            try:
                assert proxy.process.stderr is not None
                require(any(b"ready" in line for line in proxy.process.stderr), "the successor did not start")
                origin.sendall(b"x")
                require(client.recv(1) == b"x", "the restart cut an open tunnel")
                require(old.wait(DRAIN_SECONDS + 10) == 0, "the old process did not end cleanly")
            finally:
                old.kill()
                old.wait()


def restart_under_load(lab: Stage, program: Path, restarts: int) -> str:
    control = lab.folder / "control"
    command = [*lab.serve_command(lab.policy(), program), "--listen-socks", f"127.0.0.1:{lab.next_port + 2}",
               "--control-socket", control, "--drain-time", f"{DRAIN_SECONDS}s"]
    proxy, stop = lab.start(command), threading.Event()
    proxy.await_ready()

    def probe() -> None:
        proxy.admin("/healthz")
        reach_control_socket(control)
        stop.wait(0.005)

    with ThreadPoolExecutor(4) as pool:
        loads = {
            "tunnels": pool.submit(repeat, stop, lambda: lab.load("tunnel", proxy, 8, 2000, SMALL, 1024, 30), 2000),
            "SOCKS tunnels": pool.submit(repeat, stop, lambda: lab.load("socks", proxy, 2, 500, SMALL, 1024, 30), 500),
            "kept-alive GETs": pool.submit(repeat, stop, lambda: lab.load("get", proxy, 8, 2000, PLAIN, 0, 30), 2000),
            "probes of the admin port and the control socket": pool.submit(repeat, stop, probe, 1)}
        try:
            for _ in range(restarts):
                replace(lab, proxy, command)
            stop.set()
            made = ", ".join(f"{load.result():,} {name}" for name, load in loads.items())
        finally:
            stop.set()
            proxy.stop()
    return f"{restarts} restarts lost none of {made}"
