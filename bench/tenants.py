"""The time of small jobs from 50 clients: alone, and then beside an abusive tenant while the service is killed at
random. Fails if an admitted job is lost. Start it with bench/run tenants."""
import argparse
import contextlib
import dataclasses
import json
import random
import socket
import statistics
import subprocess
import tempfile
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from job_service import RUNNER, SMALL_JOB, JobService

CLIENTS = {f"client-{number}": f"tenant-{number % 10}" for number in range(50)}
LONG_JOB = "import time; time.sleep(2)\n" + SMALL_JOB
# Seconds: between the jobs of a client, between kills, and between requests.
MEAN_PAUSE = 100
MEAN_LIFE = 15
POLL_PAUSE = 0.05


@dataclasses.dataclass
class Sample:
    start: float
    end: float
    attempts: int


def pause(sample: Sample) -> None:
    """Longer as the job takes longer, or the clients' own requests would take the processors from the jobs."""
    time.sleep(max(POLL_PAUSE, (time.monotonic() - sample.start) / 20))


def run_to_release(service: JobService, principal: str, code: str) -> Sample:
    """Retries as a careful client does: with the same key after no answer, and with a new one after a crash."""
    sample = Sample(time.monotonic(), 0, 0)
    state = ""
    while state != "released":
        sample.attempts += 1
        key = uuid.uuid4().hex
        while not (job := service.submit(principal, code, key)):
            pause(sample)
        state = "queued"
        while state in ("queued", "running"):
            pause(sample)
            status, body = service.call("GET", f"/v1/jobs/{job}", principal)
            record = json.loads(body) if status == 200 else {"state": state, "reason": None}
            if status == 404 or record["reason"] not in (None, "abandoned"):
                raise SystemExit(f"the job {job} was lost or failed: {body!r}")
            state = record["state"]
    sample.end = time.monotonic()
    return sample


def run_clients(service: JobService, seconds: float) -> list[Sample]:
    end = time.monotonic() + seconds

    def client(name: str) -> list[Sample]:
        samples = []
        while time.monotonic() + (idle := random.expovariate(1 / MEAN_PAUSE)) < end:
            time.sleep(idle)
            samples.append(run_to_release(service, name, SMALL_JOB))
        return samples

    with ThreadPoolExecutor(len(CLIENTS)) as pool:
        return [sample for samples in pool.map(client, CLIENTS) for sample in samples]


def stall_requests(service: JobService, done: threading.Event) -> None:
    with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
        for _ in range(256):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", service.port)))
            client.sendall(b"POST /v1/jobs HTTP/1.1\r\nAuthorization: Bearer staller\r\nContent-Length: 9\r\n\r\n")
        done.wait(3)


def run_with_abuse(service: JobService, seconds: float) -> tuple[list[Sample], list[float]]:
    """Also returns the times of the kills."""
    done = threading.Event()
    kills = []

    def repeat(act: Callable[[], object], interval: Callable[[], float] = lambda: 2 * POLL_PAUSE) -> None:
        while not done.wait(interval()):
            act()

    def kill() -> None:
        kills.append(time.monotonic())
        service.kill()
        service.start()

    with ThreadPoolExecutor(4) as pool:
        abuses = [pool.submit(repeat, lambda: service.submit("flooder", LONG_JOB)),
                  pool.submit(repeat, lambda: service.submit("flooder", LONG_JOB, large=True)),
                  pool.submit(repeat, lambda: stall_requests(service, done)),
                  pool.submit(repeat, kill, lambda: random.uniform(0, 2 * MEAN_LIFE))]
        try:
            samples = run_clients(service, seconds)
        finally:
            done.set()
    for abuse in abuses:
        abuse.result()
    return samples, kills


def show(name: str, samples: list[Sample], bound: float) -> None:
    times = sorted(sample.end - sample.start for sample in samples)
    if times:
        print(f"{name:36}{len(times):5}{statistics.median(times):8.2f} s{times[len(times) * 9 // 10]:8.2f} s"
              f"{times[-1]:8.2f} s{times[-1] / bound:8.2f}{sum(each > bound for each in times):6}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120, help="with the abuser; the quiet phase is half as long")
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory() as scratch:
        service = JobService(Path(scratch, "site"), 4760, CLIENTS | {"flooder": "abusive", "staller": "abusive"},
                             {"running": 2, "waiting": 100}, 20_000_000)
        try:
            long_job = run_to_release(service, "flooder", LONG_JOB)
            quiet = run_clients(service, seconds / 2)
            abused, kills = run_with_abuse(service, seconds)
        finally:
            service.stop()
        listed = subprocess.run([*RUNNER, "job", "list", "--state", service.state], capture_output=True, check=True)

    records = [json.loads(line) for line in listed.stdout.splitlines()]
    admitted = sum(record["principal"] in CLIENTS for record in records)
    if admitted != sum(sample.attempts for sample in quiet + abused):
        raise SystemExit("the clients' jobs and the records differ in number")
    if any(record["state"] != "queued" and record["events"][-1]["event"] != "disposed" for record in records):
        raise SystemExit("a job was not disposed of")

    bound = 2 * statistics.median(sample.end - sample.start for sample in quiet) + long_job.end - long_job.start
    print(f"{len(kills)} kills; {len(records) - admitted} jobs of the abuser; no job lost, and none admitted twice")
    print(f"The bound, twice the quiet median plus one of the abuser's jobs, is {bound:.2f} s")
    print(f"{'':36}{'jobs':>5}{'median':>10}{'90th pct':>10}{'slowest':>10}{'/bound':>8}{'over':>6}")
    show("quiet", quiet, bound)
    show("beside the abuser", abused, bound)
    hit = [each for each in abused if any(each.start < kill < each.end for kill in kills)]
    show("  not under way at a kill", [each for each in abused if each not in hit], bound)
    show("  under way at a kill", hit, bound)


if __name__ == "__main__":
    main()
