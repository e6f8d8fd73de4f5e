"""Makes stored.tar.gz: what a user of commit 549db64 has on disk, and the records that its `job list` printed.

    SALLYPORT_BUILD=/its/build tests/e2e/in-lab /usr/bin/python3 tests/e2e/jobs/version-1/make.py

It needs that commit's programs, so the suite only opens the archive.
"""
import contextlib
import json
import shutil
import sqlite3
import sys
import tarfile
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))
from serving import SLEEP, Server, runner, writing  # noqa: E402
from test_environments import build, make_wheel, pin  # noqa: E402
from test_stored_state import COPY, Stored  # noqa: E402

with tempfile.TemporaryDirectory() as scratch:
    site = Stored(Path(scratch))
    wheel = make_wheel(site.folder)
    assert build(site.folder, pin(wheel), "--wheels", wheel.parent).returncode == 0

    server = Server(site)
    server.wait(server.post(site.request(COPY, workflow="released"), Idempotency_Key="first").json)
    server.run(writing(notes_csv="name\n=1+1\n"), workflow="spent")
    server.run("print('said'); 1 / 0", workflow="spent")
    server.wait(server.submit(SLEEP, workflow="running"), "started")
    server.submit(COPY, workflow="queued")
    server.kill()

    records = runner("job", "list", "--state", site.state).stdout
    (site.folder / "records.json").write_text(json.dumps([json.loads(line) for line in records.splitlines()]))
    with contextlib.closing(sqlite3.connect(site.state / "database/jobs.sqlite", isolation_level=None)) as database:
        # These name the cgroups of the machine that made the archive.
        database.executescript("UPDATE jobs SET cgroups = '/sys/fs/cgroup/absent' WHERE started; VACUUM")
    for path in (site.state / "database").glob("*-journal"):
        path.unlink()
    with tarfile.open(site.folder / "stored.tar.gz", "w:gz") as archive:
        for name in ("state", "catalogue", "records.json"):
            archive.add(site.folder / name, name)
    shutil.copy(site.folder / "stored.tar.gz", HERE)
