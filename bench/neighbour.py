"""One role abuses a proxy with one worker while another is timed. Fails unless the other's 99th percentile stays within
10 times its quiet value, or 20 ms, with no failure, and unless a restart under load loses no connection. Start it with
bench/run neighbour."""
import argparse
import contextlib
import fcntl
import functools
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import abuses
from abuses import Abuse, until
from lab.wire import Wire, request
from restart import restart_under_load
from stage import PLAIN, PROGRAM, Running, Stage, require, stage, wait_for

ALLOWED_FACTOR, ALLOWED_MS = 10, 20
FAILURES = (RuntimeError, OSError, subprocess.SubprocessError)


def policy_text(rules: list[str], passing_roles: int = 0) -> str:
    roles = ["default: {allow: [ok.example, '*.ok.example']}",
             f"abuser: {{source_addresses: [{abuses.SOURCE}], allow: [{', '.join(rules)}]}}",
             *(f"passing{number}: {{allow: [ok.example]}}" for number in range(passing_roles))]
    return "version: 1\nroles:\n" + "".join(f"  {role}\n" for role in roles)


@contextlib.contextmanager
def in_background(work: Callable[[], str]) -> Iterator[Callable[[], str]]:
    """Runs `work` in a child of low priority, so that it delays neither the timed client nor the DNS server, which
    share its core. Yields a function that waits for the result."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.nice(10)
            os.write(writer, b"+" + work().encode())
        except Exception as error:
            os.write(writer, f"-{error}".encode())
        finally:
            os._exit(0)
    os.close(writer)

    def result() -> str:
        text = os.read(reader, 4096).decode()
        require(text.startswith("+"), f"the abuse failed: {text[1:]}")
        return text[1:]
    try:
        yield result
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        os.close(reader)


def abuser_is_served(proxy: Running) -> bool:
    with Wire(abuses.connect(proxy)) as wire:
        return bool(wire.send(request(f"http://{abuses.PLAIN}/")).response().status == 200)


class Scenarios:
    """Each scenario gets a fresh proxy, and returns whether the neighbour was served well enough."""

    def __init__(self, lab: Stage, options: argparse.Namespace) -> None:
        self.lab, self.options = lab, options
        self.policy = lab.folder / "neighbour.yaml"

    @contextlib.contextmanager
    def proxy(self, rules: list[str], stderr: int | None = None) -> Iterator[Running]:
        self.policy.write_text(policy_text(rules))
        proxy = self.lab.start(self.lab.serve_command(self.policy, self.options.program), stderr)
        try:
            yield proxy
        finally:
            proxy.stop()

    def reload(self, proxy: Running, text: str) -> None:
        self.lab.write("neighbour.new", text).replace(self.policy)
        # In the abuser's child, Popen.send_signal would take the proxy for dead and do nothing.
        os.kill(proxy.process.pid, signal.SIGHUP)

    def tail_ms(self, proxy: Running, mode: str, seconds: float) -> float:
        rate = 200 if mode == "names" else 500
        return self.lab.load(mode, proxy, 16, int(rate * seconds), PLAIN, rate, timeout=seconds + 30)[1] / 1000

    def measure(self, name: str, proxy: Running, abuse: Abuse, mode: str = "get", lead: float = 0) -> bool:
        """The abuse starts `lead` seconds before the neighbour is timed."""
        seconds = self.options.seconds
        self.tail_ms(proxy, mode, 0.2)
        quiet = self.tail_ms(proxy, mode, seconds / 2)
        began, cpu = time.monotonic(), proxy.cpu_seconds()
        with in_background(functools.partial(abuse, proxy, began + lead + seconds + 0.1)) as result:
            time.sleep(lead)
            loud = self.tail_ms(proxy, mode, seconds)
            busy = (proxy.cpu_seconds() - cpu) / (time.monotonic() - began)
            done = result()
        verdict = "ok" if loud <= max(ALLOWED_FACTOR * quiet, ALLOWED_MS) else "FAILED"
        if quiet > ALLOWED_MS:
            verdict = "FAILED: the machine is too busy to tell"
        print(f"| {name} | {quiet:.2f} | {loud:.2f} | {busy:.0%} | {verdict} | {done} |", flush=True)
        return verdict == "ok"

    def stalled_log(self, name: str) -> bool:
        def reloads(proxy: Running, deadline: float) -> str:
            count = 0
            for count in until(deadline):
                self.reload(proxy, policy_text(abuses.RULES) + f"# {count}\n")
                time.sleep(0.01)
            require(abuser_is_served(proxy), "the role was refused before it was revoked")
            self.reload(proxy, policy_text([]))
            wait_for(lambda: not abuser_is_served(proxy), "a revoked role still works")
            return f"{count + 1:,} reloads with standard error full, then a role revoked"

        reader, writer = os.pipe()
        size = fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
        with open(reader, "rb", 0) as log, open(writer, "wb", 0) as filler, self.proxy(abuses.RULES, writer) as proxy:
            text = b""
            while b"ready" not in text:
                text += log.read(size)
            filler.write(bytes(size))
            passed = self.measure(name, proxy, reloads)
            proxy.process.terminate()
            require(proxy.process.wait(10) == 0, "SIGTERM did not end the proxy cleanly")
            return passed

    def passing_roles(self, name: str) -> bool:
        def churn(proxy: Running, deadline: float) -> str:
            slowest = 0.0
            with ThreadPoolExecutor(1) as pool:
                scrapes = pool.submit(lambda: [len(proxy.admin("/metrics")) for _ in until(deadline)])
                for _ in until(deadline):
                    began = time.monotonic()
                    proxy.admin("/healthz")
                    slowest = max(slowest, time.monotonic() - began)
                    time.sleep(0.02)
            self.reload(proxy, policy_text(abuses.RULES))
            wait_for(lambda: len(proxy.admin("/metrics")) < 2 * usual, "removed roles stay in /metrics")
            return (f"{len(scrapes.result())} scrapes of {max(scrapes.result()) / 1e6:.1f} MB, then the roles removed; "
                    f"the slowest probe took {slowest * 1000:.0f} ms")

        with self.proxy(abuses.RULES) as proxy:
            proxy.await_ready()
            usual = len(proxy.admin("/metrics"))
            self.reload(proxy, policy_text(abuses.RULES, 5000))
            wait_for(lambda: len(proxy.admin("/metrics")) > 10 * usual, "the roles never showed in /metrics")
            return self.measure(name, proxy, churn)

    def restart(self, name: str) -> bool:
        done = restart_under_load(self.lab, self.options.program, self.options.restarts)
        print(f"| {name} | | | | ok | {done} |", flush=True)
        return True


def by_client(abuse: Abuse, rules: list[str] = abuses.RULES, mode: str = "get",
              lead: float = 0) -> Callable[[Scenarios, str], bool]:
    def run(scenarios: Scenarios, name: str) -> bool:
        with scenarios.proxy(rules) as proxy:
            return scenarios.measure(name, proxy, abuse, mode, lead)
    return run


SCENARIOS: dict[str, Callable[[Scenarios, str], bool]] = {
    "gzip-bomb": by_client(abuses.gzip_bomb),
    "long-paths": by_client(abuses.long_paths, abuses.MANY_RULES),
    # The neighbour asks for new names too, from when the flood has had time to fill its share.
    "silent-names": by_client(abuses.silent_names, mode="names", lead=2.5),
    "unread-bodies": by_client(abuses.unread_bodies),
    "stalled-log": Scenarios.stalled_log,
    "passing-roles": Scenarios.passing_roles,
    "new-inspected-names": by_client(abuses.new_inspected_names),
    **{name: by_client(flood) for name, flood in abuses.HTTP2_FLOODS.items()},
    "restart": Scenarios.restart,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=5, help="how long each abuse lasts")
    parser.add_argument("--restarts", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=SCENARIOS, default=list(SCENARIOS), metavar="SCENARIO",
                        help=", ".join(SCENARIOS))
    parser.add_argument("--program", type=Path, default=PROGRAM, metavar="PATH", help="test another sallyport")
    options = parser.parse_args()

    failed = []
    with stage() as lab:
        abuses.start_origin(lab)
        lab.dns.set("*.silent.example", silent=("A", "AAAA"))
        scenarios = Scenarios(lab, options)
        print("| Scenario | Quiet p99, ms | p99 under abuse, ms | Proxy's CPU | Result | The abuse |")
        print("|---" * 6 + "|")
        for name in options.only:
            try:
                passed = SCENARIOS[name](scenarios, name)
            except FAILURES as error:
                print(f"| {name} | | | | FAILED | {error} |", flush=True)
                passed = False
            if not passed:
                failed.append(name)
    raise SystemExit("failed: " + ", ".join(failed) if failed else 0)


if __name__ == "__main__":
    main()
