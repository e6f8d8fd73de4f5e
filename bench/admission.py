"""Whether admission and metrics slow down with 200,000 records, or beside another tenant's large inputs.
Start it with bench/run admission."""
import argparse
import contextlib
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from job_service import RUNNER, SMALL_JOB, JobService

TENANTS = {"ann": "a", "bob": "b"}
EVENTS = ["admitted", "started", "execution_stopped", "inspection_completed", "released", "disposed"]


@contextlib.contextmanager
def stopped(service: JobService) -> Iterator[sqlite3.Connection]:
    """Its database. Afterwards its one slot is taken, so that the jobs whose admission is timed do not run."""
    service.stop()
    with contextlib.closing(sqlite3.connect(service.state / "database/jobs.sqlite")) as database, database:
        yield database
    service.start()
    service.submit("bob", "import time; time.sleep(999)")


def add_records(database: sqlite3.Connection, count: int) -> None:
    """All are the timed principal's, and within its budget's period: the worst case."""
    now = int(time.time() * 1000)
    database.execute("""
        WITH RECURSIVE numbers(n) AS (SELECT 1 WHERE :count > 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < :count)
        INSERT INTO jobs (id, tenant, principal, workflow, profile, profile_digest, classification, recipient,
                          code_digest, request_digest, owner, admitted, results_expire, record_expires, state, started,
                          disposed, cpu_ms)
        SELECT lower(hex(randomblob(16))), 'a', 'ann', 'old-' || n, 'small@1', '', 'public', 'reviewer', '', '', 1,
               :now - n, :now + 86400000, :now + 86400000, 'released', 1, 1, 10 FROM numbers""",
                     {"count": count, "now": now})
    for event in EVENTS:
        database.execute("INSERT INTO events SELECT id, ?, admitted FROM jobs WHERE workflow LIKE 'old-%'", [event])


def admission_ms(service: JobService) -> float:
    start = time.perf_counter()
    job = service.submit("ann", SMALL_JOB)
    took = time.perf_counter() - start
    if job is None or service.call("POST", f"/v1/jobs/{job}/cancel", "ann")[0] != 200:
        raise SystemExit("a job was refused")
    time.sleep(0.01)
    return took * 1000


def scrape_ms(service: JobService) -> float:
    start = time.perf_counter()
    if service.call("GET", "/metrics", "")[0] != 200:
        raise SystemExit("a scrape failed")
    return (time.perf_counter() - start) * 1000


def show(name: str, samples: list[float], baseline: list[float]) -> None:
    print(f"{name:48}{median(samples):8.1f} ms{max(samples):8.1f} ms{median(samples) / median(baseline):7.2f}")


def compare(empty: JobService, full: JobService, records: int, rounds: int) -> None:
    print(f"{'':48}{'median':>11}{'slowest':>11}{'ratio':>7}")
    admissions = [(admission_ms(empty), admission_ms(full)) for _ in range(rounds)]
    quiet = [pair[0] for pair in admissions]
    show("admission, no records", quiet, quiet)
    show(f"admission, {records:,} records", [pair[1] for pair in admissions], quiet)

    with ThreadPoolExecutor(10) as pool:
        large = [pool.submit(empty.submit, "bob", SMALL_JOB, large=True) for _ in range(10)]
        beside = []
        while not all(each.done() for each in large):
            beside.append(admission_ms(empty))
    if not all(each.result() for each in large):
        raise SystemExit("a large job was refused")
    show("admission, beside ten 256 MB submissions", beside, quiet)

    scrapes = [(scrape_ms(empty), scrape_ms(full)) for _ in range(rounds)]
    quiet = [pair[0] for pair in scrapes]
    show("/metrics, no records", quiet, quiet)
    show(f"/metrics, {records:,} records", [pair[1] for pair in scrapes], quiet)

    start = time.perf_counter()
    subprocess.run([*RUNNER, "job", "list", "--state", full.state], stdout=subprocess.DEVNULL, check=True)
    listing = time.perf_counter() - start

    with stopped(full) as database:
        database.execute("UPDATE jobs SET record_expires = admitted WHERE workflow LIKE 'old-%'")
        [last] = database.execute("SELECT id FROM jobs WHERE workflow = 'old-1'").fetchone()
    start = time.perf_counter()
    expiring: list[float] = []
    while not expiring or full.call("GET", f"/v1/jobs/{last}", "ann")[0] == 200:
        expiring.append(scrape_ms(full))
        time.sleep(0.02)
    show("/metrics, while they expire", expiring, quiet)
    print(f"`job list` took {listing:.1f} s, and expiry {time.perf_counter() - start:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=200_000)
    parser.add_argument("--rounds", type=int, default=100)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        services = []
        for port, records in ((4760, 0), (4761, options.records)):
            services.append(JobService(Path(scratch, str(port)), port, TENANTS, {"running": 1}, 256_000_000))
            stack.callback(services[-1].stop)
            with stopped(services[-1]) as database:
                add_records(database, records)
        compare(services[0], services[1], options.records, options.rounds)


if __name__ == "__main__":
    main()
