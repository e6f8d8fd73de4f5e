"""Sallyport beside Squid, Tinyproxy, nginx, mitmproxy and another build of itself, in interleaved rounds. Start it
with bench/run."""
import argparse
import functools
import socket
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from stage import BULK, BULK_BYTES, HTTP2, IDLE, PLAIN, PROGRAM, SMALL, TLS, Running, Stage, open_tunnel, stage

Figures = dict[str, float]
Starters = dict[str, Callable[[], Running]]
OURS, BASELINE = "Sallyport", "Baseline"
# Sallyport again, at the simpler work that a row is compared with.
SIMPLER = "Sallyport, simpler work"
PEERS = ["Squid", "Tinyproxy", "nginx", "mitmproxy"]
# Slow programs get this fraction of the requests, so that they do not take up the whole run.
SHARES = {"Tinyproxy": 0.1, "mitmproxy": 0.03}
ROWS = ["get", "large", "setup", "bulk", "inspected", "h2", "h2-origin", "idle", "latency", "start"]
MANY_NAMES = 100_000
IDLE_TUNNELS = 3000


@dataclass
class Load:
    """The arguments of bench_load."""
    mode: str
    connections: int
    count: int
    origin: str
    amount: int = 0


def idle_memory(lab: Stage, proxy: Running) -> float:
    """KiB for each tunnel that has carried a ClientHello and 1 KiB, in a fresh process."""
    lab.load("tunnel", proxy, 4, 100, SMALL, 1024)
    before, hello, held = proxy.memory(), (lab.folder / "hello").read_bytes(), []
    for _ in range(IDLE_TUNNELS):
        client = socket.create_connection(("127.0.0.1", proxy.port))
        open_tunnel(client, IDLE)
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


class Comparison:
    """Each row is a method that prints its lines of the table."""

    def __init__(self, lab: Stage, options: argparse.Namespace) -> None:
        self.lab, self.options = lab, options
        self.columns = [OURS, *([BASELINE] if options.baseline else []), *options.peers, SIMPLER]
        self.against_squid: Figures = {}

    def builds(self, names: int = 10) -> Starters:
        programs = {OURS: PROGRAM, BASELINE: self.options.baseline}
        return {name: functools.partial(self.lab.sallyport, names, program) for name, program in programs.items()}

    def chosen(self, starters: Starters) -> Starters:
        return {name: start for name, start in starters.items() if name in self.columns}

    def interleave(self, names: list[str], measure: Callable[[str], list[float]]) -> list[Figures]:
        """For each value that `measure` returns, every contender's median. A first round only warms up."""
        samples: dict[str, list[list[float]]] = {name: [] for name in names}
        for number in range(self.options.rounds + 1):
            for name in names[::-1 if number % 2 else 1]:
                samples[name].append(measure(name))
        return [{name: median(sample[index] for sample in samples[name][1:]) for name in names}
                for index in range(len(samples[OURS][0]))]

    def under_load(self, starters: Starters, measure: Callable[[str, Running], list[float]]) -> list[Figures]:
        proxies = {name: start() for name, start in self.chosen(starters).items()}
        figures = self.interleave(list(proxies), lambda name: measure(name, proxies[name]))
        for proxy in proxies.values():
            proxy.stop()
        return figures

    def per_cpu_second(self, starters: Starters, usual: Load, exceptions: dict[str, Load] | None = None) -> Figures:
        def measure(name: str, proxy: Running) -> list[float]:
            load = (exceptions or {}).get(name, usual)
            count = max(load.connections, int(load.count * self.options.scale * SHARES.get(name, 1)))
            before = proxy.cpu_seconds()
            self.lab.load(load.mode, proxy, load.connections, count, load.origin, load.amount)
            return [count / (proxy.cpu_seconds() - before)]
        return self.under_load(starters, measure)[0]

    def report(self, work: str, figures: Figures, digits: int = 0, charted_as: str = "") -> None:
        def cell(name: str) -> str:
            if name not in figures:
                return ""
            ratio = f" ({figures[OURS] / figures[name]:.2f}x)" if name != OURS and figures[name] else ""
            return f"{figures[name]:,.{digits}f}{ratio}"
        print(f"| {work} | " + " | ".join(map(cell, self.columns)) + " |", flush=True)
        if charted_as and "Squid" in figures:
            self.against_squid[charted_as] = figures[OURS] / figures["Squid"]

    def tunnellers(self) -> Starters:
        return {**self.builds(), "Squid": self.lab.squid, "Tinyproxy": self.lab.tinyproxy}

    def get(self) -> None:
        figures = self.per_cpu_second({**self.tunnellers(), "nginx": self.lab.nginx}, Load("get", 64, 30_000, PLAIN))
        self.report("1 KiB GETs per CPU-second", figures, charted_as="GETs per CPU-second")

    def large(self) -> None:
        starters: Starters = {**self.builds(MANY_NAMES), SIMPLER: self.lab.sallyport}
        self.report(f"The same with {MANY_NAMES:,} names (simpler: 10)",
                    self.per_cpu_second(starters, Load("get", 64, 30_000, PLAIN)))

    def setup(self) -> None:
        work = "Tunnel set-ups per CPU-second"
        self.report(work, self.per_cpu_second(self.tunnellers(), Load("tunnel", 64, 6000, SMALL, 1024)),
                    charted_as=work)

    def bulk(self) -> None:
        rates = self.per_cpu_second(self.tunnellers(), Load("tunnel", 4, 8, BULK, BULK_BYTES))
        self.report("Tunnel MB per CPU-second", {name: rate * BULK_BYTES / 1e6 for name, rate in rates.items()},
                    charted_as="Tunnel bytes per CPU-second")

    def inspected(self) -> None:
        starters: Starters = {**self.builds(), "Squid": functools.partial(self.lab.squid, bump=True)}
        self.report("Inspected HTTPS GETs per CPU-second", self.per_cpu_second(starters, Load("tls", 64, 30_000, TLS)),
                    charted_as="Inspected GETs per CPU-second")

    def over_http2(self, origin: str, more: Starters) -> Figures:
        """64 requests are open at once, as in the other rows."""
        starters: Starters = {**self.builds(), SIMPLER: self.lab.sallyport, "mitmproxy": self.lab.mitmproxy, **more}
        if self.options.baseline and not self.lab.offers_http2(self.options.baseline):
            del starters[BASELINE]
        return self.per_cpu_second(starters, Load("h2", 8, 30_000, origin, 8), {
            SIMPLER: Load("tls", 64, 30_000, TLS), "nginx": Load("h2-direct", 8, 30_000, origin, 8)})

    def h2(self) -> None:
        self.report("Inspected HTTP/2 GETs to an HTTP/1.1 origin, per CPU-second (simpler: all HTTP/1.1)",
                    self.over_http2(TLS, {"nginx": self.lab.nginx_http2}))

    def h2_origin(self) -> None:
        self.report("Inspected HTTP/2 GETs to an HTTP/2 origin, per CPU-second (simpler: all HTTP/1.1)",
                    self.over_http2(HTTP2, {}))

    def idle(self) -> None:
        starters = self.chosen({**self.builds(), "Squid": self.lab.squid})
        figures = {name: idle_memory(self.lab, start()) for name, start in starters.items()}
        self.report("KiB per idle tunnel", figures, 2)
        if "Squid" in figures:
            self.against_squid["Idle tunnels per MB"] = figures["Squid"] / figures[OURS]

    def latency(self) -> None:
        def measure(name: str, proxy: Running) -> list[float]:
            return [*self.lab.load("get", proxy, 16, max(100, int(4000 * self.options.scale)), PLAIN, 2000)]
        percentiles = self.under_load({**self.tunnellers(), "nginx": self.lab.nginx}, measure)
        for name, figures in zip(("p50", "p99"), percentiles):
            self.report(f"{name} at 2,000 GETs a second, microseconds", figures)

    def start(self) -> None:
        starters = self.chosen({**self.builds(MANY_NAMES), SIMPLER: self.lab.sallyport})

        def measure(name: str) -> list[float]:
            proxy = starters[name]()
            proxy.stop()
            return [proxy.start_seconds]
        self.report(f"Seconds to start with {MANY_NAMES:,} names (simpler: 10)",
                    self.interleave(list(starters), measure)[0], 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--scale", type=float, default=1, help="multiply the requests of a round by this")
    parser.add_argument("--baseline", type=Path, metavar="PATH", help="another sallyport, to run in every row")
    parser.add_argument("--only", nargs="+", choices=ROWS, default=ROWS, metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS, metavar="PEER",
                        help="only these, or none, of " + ", ".join(PEERS))
    parser.add_argument("--chart", type=Path, help="write an SVG chart of the ratios to Squid here")
    options = parser.parse_args()

    with stage() as lab:
        comparison = Comparison(lab, options)
        print("In brackets: Sallyport's figure divided by that one.\n")
        print("| Work | " + " | ".join(comparison.columns) + " |\n" + "|---" * (len(comparison.columns) + 1) + "|")
        for row in options.only:
            getattr(comparison, row.replace("-", "_"))()
    if options.chart:
        if not comparison.against_squid:
            raise SystemExit("there is nothing to chart: no row was compared with Squid")
        options.chart.write_text(chart(comparison.against_squid))


if __name__ == "__main__":
    main()
