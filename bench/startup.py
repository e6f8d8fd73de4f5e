#!/usr/bin/env python3
"""Compares the jail's start-up with bubblewrap's, by running /bin/true in each.

Each run follows an idle pause, as a real job does: a tight loop hides kernel locks that are slow only when cold.
The contenders take turns, in a shuffled order, so that a change in the machine's load touches them alike.
"""
import argparse
import os
import platform
import random
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

PEER = "bwrap --unshare-all"


def contenders(runner: str, gvisor: bool) -> dict[str, list[str]]:
    system = ["--ro-bind", "/usr", "/usr"]
    for folder in ("/bin", "/lib", "/lib64"):
        if os.path.islink(folder):
            system += ["--symlink", os.readlink(folder), folder]
        elif os.path.exists(folder):
            system += ["--ro-bind", folder, folder]
    commands = {
        PEER: [shutil.which("bwrap") or sys.exit("install bubblewrap"), "--unshare-all", *system,
               "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"],
        "run, offline": [runner, "run"],
        "run, private proxy": [runner, "run", "--allow", "api.example.com"],
    }
    if gvisor:
        commands["run, gVisor, offline"] = [runner, "run", "--runtime", "gvisor"]
    return {name: [*command, "--", "/bin/true"] for name, command in commands.items()}


def milliseconds(command: list[str], pause: float) -> float:
    time.sleep(pause)
    start = time.perf_counter()
    subprocess.run(command, stdin=subprocess.DEVNULL, check=True)
    return (time.perf_counter() - start) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[1] / "build/release")
    parser.add_argument("--runs", type=int, default=60)
    parser.add_argument("--pause", type=float, default=0.2, help="idle seconds before each run")
    parser.add_argument("--gvisor", action="store_true", help="time that runtime too")
    parser.add_argument("--proxy-socket", help="time a jail attached to this running proxy too, in the role default")
    options = parser.parse_args()

    runner = str(options.build / "sallyport-runner")
    commands = contenders(runner, options.gvisor)
    if options.proxy_socket:
        commands["run, running proxy"] = [runner, "run", "--proxy-socket", options.proxy_socket, "--role", "default",
                                          "--", "/bin/true"]
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(options.runs):
        for name in random.sample(list(commands), len(commands)):
            times[name].append(milliseconds(commands[name], options.pause))

    print(f"Linux {platform.release()}, {os.cpu_count()} cores, {options.runs} runs each, {options.pause} s apart")
    print(f"{'':22}{'median':>11}{'90th pct':>11}{'ratio':>7}")
    for name, samples in times.items():
        median, slow = statistics.median(samples), statistics.quantiles(samples, n=10)[-1]
        print(f"{name:22}{median:8.1f} ms{slow:8.1f} ms{median / statistics.median(times[PEER]):7.2f}")


if __name__ == "__main__":
    main()
