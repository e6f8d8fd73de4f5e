"""Mixed traffic and reloads for a long time. Fails unless memory and descriptors stay flat and each request leaves
exactly one audit line. Start it with bench/run soak."""
import argparse
import json
import os
import signal
import socket
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import frames
from lab.wire import Wire
from stage import BULK, BULK_BYTES, HTTP2, PLAIN, SMALL, TLS, Running, Stage, inspected, stage


def mishaps(proxy: Running, turn: int) -> int:
    """Refusals, new names and clients that leave. Returns how many requests were made."""
    texts = [text for number in range(50) for text in (
        f"GET http://n{turn}-{number}.example/ HTTP/1.1\r\n\r\n", "GET /nonsense\r\n\r\n",
        f"CONNECT {SMALL} HTTP/1.1\r\n\r\nSSH-2.0\r\n", f"GET http://{PLAIN}/ HTTP/1.1\r\nUnfinished: ",
        f"POST http://{PLAIN}/ HTTP/1.1\r\nContent-Length: 9\r\n\r\nhalf")]
    for text in texts:
        with socket.create_connection(("127.0.0.1", proxy.port)) as client:
            client.sendall(text.encode())
    return len(texts)


def socks_mishaps(proxy: Running, turn: int) -> int:
    """Refused names, and tunnels that carry the wrong protocol."""
    for number in range(50):
        name = b"ok.example" if number % 2 else f"s{turn}-{number}.example".encode()
        with socket.create_connection(("127.0.0.1", proxy.socks_port), 30) as client:
            client.sendall(b"\5\1\0")
            client.recv(2, socket.MSG_WAITALL)
            client.sendall(b"\5\1\0\3" + bytes([len(name)]) + name + (443).to_bytes(2, "big"))
            if client.recv(64).startswith(b"\5\0"):
                client.sendall(b"SSH-2.0\r\n")
    return 50


def http2_mishaps(proxy: Running) -> int:
    """Streams for another host, cancelled ones, and ones whose client leaves. The tunnel has a line of its own."""
    ours, foreign = frames.get(HTTP2), frames.get("other.example:8444")
    kinds: list[Callable[[int], bytes]] = [
        lambda stream: frames.request(stream, foreign), lambda stream: frames.request(stream, ours),
        lambda stream: frames.request(stream, ours) + frames.cancel(stream)] * 10
    mark = b"all read"
    with inspected(socket.create_connection(("127.0.0.1", proxy.port), 30), HTTP2) as client:
        client.sendall(frames.PREFACE + b"".join(kind(2 * index + 1) for index, kind in enumerate(kinds))
                       + frames.frame(frames.PING, 0, 0, mark))
        # The answer to the PING shows that the proxy has seen every stream.
        Wire(client).until(mark)
    return 1 + len(kinds)


def one_turn(lab: Stage, proxy: Running, turn: int) -> int:
    """Returns how many audit lines it should leave. Each inspected tunnel has one of its own."""
    with ThreadPoolExecutor(7) as pool:
        loads = [pool.submit(lab.load, "get", proxy, 16, 2000, PLAIN, 1000),
                 pool.submit(lab.load, "tls", proxy, 1, 300, TLS, 200),
                 pool.submit(lab.load, "h2", proxy, 2, 300, TLS, 8),
                 pool.submit(lab.load, "h2", proxy, 2, 300, HTTP2, 8),
                 pool.submit(lab.load, "socks", proxy, 4, 200, SMALL, 1024),
                 pool.submit(lab.load, "tunnel", proxy, 8, 300, SMALL, 1024),
                 pool.submit(lab.load, "tunnel", proxy, 1, 1, BULK, BULK_BYTES)]
        count = mishaps(proxy, turn) + socks_mishaps(proxy, turn) + http2_mishaps(proxy)
        proxy.process.send_signal(signal.SIGHUP)
    for load in loads:
        load.result()
    return count + 2000 + (1 + 300) + 2 * (2 + 300) + 200 + 300 + 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=3)
    end = time.monotonic() + 60 * parser.parse_args().minutes
    with stage() as lab:
        socks = ["--listen-socks", f"127.0.0.1:{lab.next_port + 2}"]
        proxy, requests = lab.start([*lab.serve_command(lab.policy(), workers=2), *socks]), 0
        proxy.await_ready()
        memory: list[int] = []
        descriptors: list[int] = []
        while time.monotonic() < end or len(memory) < 8:
            requests += one_turn(lab, proxy, len(memory))
            memory.append(proxy.memory())
            descriptors.append(len(os.listdir(f"/proc/{proxy.process.pid}/fd")))
        proxy.process.terminate()
        proxy.process.wait()
        with (lab.folder / f"{proxy.port}.log").open() as log:
            ids = [json.loads(line)["id"] for line in log]

    quarter, flat = len(memory) // 4, True
    for name, values in (("resident bytes", memory), ("descriptors", descriptors)):
        early, late = median(values[quarter:2 * quarter]), median(values[-quarter:])
        print(f"{name}: {early:,.0f} in the second quarter, {late:,.0f} in the last")
        flat &= late <= early * 1.1 + 16
    print(f"{requests:,} requests, {len(memory)} reloads, {len(ids):,} audit lines, {len(set(ids)):,} distinct ids")
    raise SystemExit(0 if flat and requests == len(ids) == len(set(ids)) else "the soak failed")


if __name__ == "__main__":
    main()
