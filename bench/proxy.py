"""Sallyport beside Squid, Tinyproxy and nginx, in interleaved rounds. Start it with bench/run."""
import argparse
import socket
from collections.abc import Callable
from pathlib import Path
from statistics import median

from stage import BULK, BULK_BYTES, IDLE, PLAIN, SMALL, TLS, Running, Stage, stage

Figures = dict[str, float]
LARGE = "Sallyport, 100,000 names"
IDLE_TUNNELS = 3000


def interleave(proxies: dict[str, Running], rounds: int, measure: Callable[[str, Running], float]) -> Figures:
    """The median for each proxy. A first round warms up and is not counted."""
    samples: dict[str, list[float]] = {name: [] for name in proxies}
    for number in range(rounds + 1):
        for name in list(proxies)[::-1 if number % 2 else 1]:
            samples[name].append(measure(name, proxies[name]))
    return {name: median(values[1:]) for name, values in samples.items()}


def per_cpu_second(lab: Stage, proxies: dict[str, Running], rounds: int, mode: str, connections: int, count: int,
                   origin: str, amount: int = 0) -> Figures:
    def measure(name: str, proxy: Running) -> float:
        share = count // 10 if name == "Tinyproxy" and count > 100 else count
        before = proxy.cpu_seconds()
        lab.load(mode, proxy, connections, share, origin, amount)
        return share / (proxy.cpu_seconds() - before)
    return interleave(proxies, rounds, measure)


def idle_memory(lab: Stage, proxy: Running) -> float:
    """KiB for each tunnel that has carried a ClientHello and 1 KiB, in a fresh process."""
    lab.load("tunnel", proxy, 4, 100, SMALL, 1024)
    before, hello, held = proxy.memory(), (lab.folder / "hello").read_bytes(), []
    for _ in range(IDLE_TUNNELS):
        client = socket.create_connection(("127.0.0.1", proxy.port))
        client.sendall(f"CONNECT {IDLE} HTTP/1.1\r\nHost: {IDLE}\r\n\r\n".encode())
        if b" 200 " not in client.recv(4096):
            raise SystemExit("a tunnel was refused")
        client.sendall(hello)
        origin, _ = lab.idle_origin.accept()
        origin.recv(4096)
        origin.sendall(bytes(1024))
        client.recv(1024, socket.MSG_WAITALL)
        held += [client, origin]
    grown = proxy.memory() - before
    proxy.stop()
    for connection in held:
        connection.close()
    return grown / IDLE_TUNNELS / 1024


def latency(lab: Stage, proxies: dict[str, Running], rounds: int) -> list[Figures]:
    tails: dict[str, list[int]] = {name: [] for name in proxies}

    def measure(name: str, proxy: Running) -> float:
        middle, tail = lab.load("get", proxy, 16, 4000, PLAIN, 2000)
        tails[name].append(tail)
        return middle
    return [interleave(proxies, rounds, measure), {name: median(values[1:]) for name, values in tails.items()}]


def chart(ratios: Figures) -> str:
    scale, parts = 330 / max(ratios.values()), []
    for row, (label, ratio) in enumerate(ratios.items()):
        y = 44 + 32 * row
        parts.append(f'<text x="230" y="{y + 15}" text-anchor="end">{label}</text>'
                     f'<rect x="240" y="{y}" width="{ratio * scale:.0f}" height="20" fill="#2a6f97"/>'
                     f'<text x="{246 + ratio * scale:.0f}" y="{y + 15}">{ratio:.1f}x</text>')
    height = 70 + 32 * len(ratios)
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="630" height="{height}" font-family="sans-serif" '
        'font-size="14"><rect width="100%" height="100%" fill="#fff"/>',
        '<text x="12" y="24" font-weight="bold">Sallyport as a multiple of Squid</text>', *parts,
        f'<path d="M{240 + scale:.0f} 38V{height - 28}" stroke="#e07a1f" stroke-width="2"/>'
        f'<text x="{240 + scale:.0f}" y="{height - 12}" text-anchor="middle">Squid</text></svg>\n'])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--chart", type=Path, help="write an SVG chart here")
    options = parser.parse_args()
    rounds, ratios = options.rounds, {}
    columns = ["Sallyport", "Squid", "Tinyproxy", "nginx", LARGE]
    print("| Work | " + " | ".join(columns) + " |\n" + "|---" * (len(columns) + 1) + "|")

    def report(work: str, figures: Figures, digits: int = 0) -> float:
        cells = [f"{figures[name]:,.{digits}f}" if name in figures else "" for name in columns]
        print(f"| {work} | " + " | ".join(cells) + " |", flush=True)
        return figures["Sallyport"] / figures.get("Squid", 1)

    with stage() as lab:
        proxies = {"Sallyport": lab.sallyport(), "Squid": lab.squid(), "Tinyproxy": lab.tinyproxy()}
        relays = {**proxies, "nginx": lab.nginx()}
        everyone = {LARGE: lab.sallyport(100_000), **relays}
        ratios["GETs per CPU-second"] = report(
            "1 KiB GETs per CPU-second", per_cpu_second(lab, everyone, rounds, "get", 64, 30_000, PLAIN))
        ratios["Tunnel set-ups per CPU-second"] = report(
            "Tunnel set-ups per CPU-second", per_cpu_second(lab, proxies, rounds, "tunnel", 64, 6000, SMALL, 1024))
        bulk = per_cpu_second(lab, proxies, rounds, "tunnel", 4, 8, BULK, BULK_BYTES)
        ratios["Tunnel bytes per CPU-second"] = report(
            "Tunnel MB per CPU-second", {name: rate * BULK_BYTES / 1e6 for name, rate in bulk.items()})
        bumping = {"Sallyport": proxies["Sallyport"], "Squid": lab.squid(bump=True)}
        ratios["Inspected GETs per CPU-second"] = report(
            "Inspected HTTPS GETs per CPU-second", per_cpu_second(lab, bumping, rounds, "tls", 64, 30_000, TLS))
        fresh: dict[str, Callable[[], Running]] = {"Sallyport": lab.sallyport, "Squid": lab.squid}
        ratios["Idle tunnels per MB"] = 1 / report(
            "KiB per idle tunnel", {name: idle_memory(lab, start()) for name, start in fresh.items()}, 1)
        for name, figures in zip(("p50", "p99"), latency(lab, relays, rounds)):
            report(f"{name} at 2,000 GETs a second, microseconds", figures)
        report("Seconds to start", {name: everyone[name].start_seconds for name in ("Sallyport", LARGE)}, 2)
    print("\nAgainst Squid: " + "; ".join(f"{label} {ratio:.2f}x" for label, ratio in ratios.items()))
    if options.chart:
        options.chart.write_text(chart(ratios))


if __name__ == "__main__":
    main()
